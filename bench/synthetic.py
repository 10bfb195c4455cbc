"""Programs of a chosen size, from callers.c and copies.c."""

from pathlib import Path

from measure import HERE, build


def callers(seconds: float, functions: int = 1000, threads: int = 2, depth: int = 20) -> str:
    numbers = " ".join(f"X({n})" for n in range(functions))
    sizes = {"SECONDS": float(seconds), "COUNT": functions, "THREADS": threads, "DEPTH": depth}
    lines = [f"#define {name} {value}\n" for name, value in sizes.items()]
    Path("sizes.h").write_text("".join(lines) + f"#define EACH(X) {numbers}\n")
    name = f"callers-{seconds}-{functions}-{threads}-{depth}"
    return build(HERE / "callers.c", "-O0", "-include", "sizes.h", output=name)


def copies(kind: str, count: int) -> list[str]:
    return [build(HERE / "copies.c"), kind, str(count)]
