"""Measures reports beside perf's, in one run, and how they grow with ten times the input.

usage: reports.py DIRECTORY-OF-THE-COMMANDS [ROUNDS [JSON-FILE]]
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import asdict, dataclass
from pathlib import Path

from bench import COMPILE, HZ, PYTHON, spread

PERF_REPORT = ["perf", "report", "--stdio"]
INCLUSIVE = ["opreport", "-l", "--inclusive"]
MILLION_HZ = 50_000

# Each function passes on to one of two others, so that 1,024 call paths end all over the program.
CALLERS = """
#include <pthread.h>
#include <stdlib.h>
#include <time.h>
extern void (*const functions[COUNT])(unsigned, int);
#define F(n) void f##n(unsigned path, int depth) { \\
    if (depth > 0) functions[(n * 2 + (path & 1) + 1) % COUNT](path >> 1, depth - 1); \\
    else for (volatile int i = 0; i < 3000; i++); \\
    __asm__ volatile(""); }
static void *work(void *unused) {
    struct timespec now = {0};
    for (unsigned path = 0; now.tv_sec + now.tv_nsec / 1e9 < SECONDS / THREADS; path++) {
        functions[path % 1024 * COUNT / 1024](path * 37 % 1024, DEPTH);
        if (path % 64 == 0) clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    }
    return unused;
}
int main(void) {
    static pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, work, NULL);
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
}
"""


@dataclass
class Result:
    title: str
    unit: str
    measured: list[float]
    against: list[float]
    target: float

    @property
    def ratio(self) -> float:
        return statistics.median(self.measured) / statistics.median(self.against)


def run(command: list[str]) -> tuple[float, float]:
    """Returns the seconds that the command took, and its peak memory in MB."""
    start = time.monotonic()
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status != 0:
        sys.exit(f"{' '.join(command)} failed")
    return time.monotonic() - start, usage.ru_maxrss / 1024


def race(
    title: str, commands: list[list[str]], rounds: int, time_target: float, memory_target: float = 0
) -> list[Result]:
    """Runs two commands by turns, after once to fill the caches."""
    turns = [[run(command) for command in commands] for _ in range(rounds + 1)][1:]
    results = []
    for field, (unit, target) in enumerate([("s", time_target), ("MB", memory_target)]):
        first, second = ([turn[side][field] for turn in turns] for side in (0, 1))
        if target != 0:
            results.append(Result(title, unit, first, second, target))
    for result in results:
        print(
            f"{result.title + ', ' + result.unit:46}{spread(result.measured):28}"
            f"{spread(result.against):31}{result.ratio:<8.3f}{result.target}"
            f"{'' if result.ratio <= result.target else '  MISSED'}",
            flush=True,
        )
    return results


def build_callers(seconds: float, count: int = 1000, threads: int = 2, depth: int = 20) -> str:
    name = f"./callers-{seconds}-{count}-{threads}-{depth}"
    definitions = "".join(f"F({n})\n" for n in range(count))
    names = ", ".join(f"f{n}" for n in range(count))
    table = f"void (*const functions[COUNT])(unsigned, int) = {{{names}}};\n"
    Path("callers.c").write_text(CALLERS + definitions + table)
    sizes = {"SECONDS": float(seconds), "COUNT": count, "THREADS": threads, "DEPTH": depth}
    flags = [f"-D{key}={value}" for key, value in sizes.items()]
    run(["gcc", "-g", "-pthread", *flags, "callers.c", "-o", name])
    return name


def against_perf(rounds: int) -> list[Result]:
    results = []
    by_line = PERF_REPORT + ["--sort", "sym,srcline"]
    for title, workload, ours, theirs, target in (
        ("opreport -l, a compile", COMPILE, "-l", PERF_REPORT, 0.1),
        ("opreport --lines, python3", PYTHON, "--lines", by_line, 0.05),
    ):
        run(["perf", "record", "-F", HZ, *workload])
        run(["operf", "-F", HZ, *workload])
        results += race(title, [["opreport", ours], theirs], rounds, target)

    workload = [build_callers(1e6 / MILLION_HZ)]
    run(["perf", "record", "-g", "-e", "cpu-clock", "-F", str(MILLION_HZ), *workload])
    run(["opimport", "--session-dir", "million", "perf.data"])
    report = subprocess.check_output(["opreport", "--json", "--session-dir", "million"])
    title = f"--inclusive, {json.loads(report)['samples']:,} imported samples"
    theirs = PERF_REPORT + ["--children", "--no-inline", "-g", "none"]
    return results + race(title, [INCLUSIVE + ["--session-dir=million"], theirs], rounds, 0.1, 0.25)


def growth(rounds: int) -> list[Result]:
    """Time may grow as the input does. Memory may not grow with samples alone."""
    segments = sorted(Path("million/samples/current").glob("*.opsis"))
    larger = Path("ten-million/samples/current")
    larger.mkdir(parents=True)
    for number, segment in enumerate(segments * 10, 1):
        shutil.copy(segment, larger / f"{number:08}.opsis")
    commands = [INCLUSIVE + [f"--session-dir={name}"] for name in ("ten-million", "million")]
    results = race("samples and segments", commands, rounds, 10, 1.5)

    for title, size, usual, view in (
        ("threads, 2,000 and 200", "threads", 200, ["-l", "--by", "thread"]),
        ("symbols, 10,000 and 1,000", "count", 1000, ["--lines", "--inclusive"]),
        ("stack depth, 200 and 20", "depth", 20, ["--inclusive"]),
    ):
        commands = []
        for value in usual * 10, usual:
            program = build_callers(2, **{size: value})
            run(["operf", "-g", "-F", "10000", "-d", f"{program}.data", program])
            commands.append(["opreport", *view, f"--session-dir={program}.data"])
        results += race(title, commands, rounds, 10, 10)
    return results


def main() -> None:
    os.environ["PATH"] = f"{Path(sys.argv[1]).resolve()}:{os.environ['PATH']}"
    os.environ.pop("DEBUGINFOD_URLS", None)
    rounds = int(sys.argv[2]) if len(sys.argv) > 2 else 3
    output = Path(sys.argv[3]).resolve() if len(sys.argv) > 3 else None
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        os.environ["HOME"] = directory  # perf keeps copies of binaries there
        print(f"\n{f'Reports; median (range) of {rounds}':46}{'Opsis':28}{'perf':31}ratio   target")
        results = against_perf(rounds)
        print(f"\n{'Growth':46}{'ten times':28}{'usual':31}ratio   target")
        results += growth(rounds)
    if output is not None:
        rows = [{**asdict(result), "ratio": result.ratio} for result in results]
        output.write_text(json.dumps(rows, indent=1) + "\n")


if __name__ == "__main__":
    main()
