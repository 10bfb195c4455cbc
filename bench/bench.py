"""Measures Opsis beside perf, in one run, and prints the ratios.

usage: bench.py DIRECTORY-OF-THE-COMMANDS [ROUNDS]
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

Figures = dict[str, float]

HZ = "997"
COMPILE = ["g++", "-O2", "-c", str(Path(__file__).resolve().with_name("templates.cpp"))]
PYTHON = [
    "/usr/bin/python3",
    "-c",
    "import ast, json, re, argparse, inspect\n"
    "source = inspect.getsource(argparse)\n"
    "for _ in range(80):\n"
    "    words = re.findall(r'\\w+', ast.unparse(ast.parse(source)))\n"
    "    json.loads(json.dumps(sorted(words)))",
]

# Runs the workload, then prints the CPU time of this shell and of its children.
TIMED = ["bash", "-c", '"$@" && LC_ALL=C times >workload.times', "bash"]


@dataclass
class Comparison:
    title: str
    opsis: Callable[[], Figures]
    perf: Callable[[], Figures]
    targets: Figures


def cpu_seconds(command: list[str]) -> float:
    """Runs the command, and returns the CPU time of it and all that it waited for."""
    with tempfile.TemporaryFile("w+") as messages:
        child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=messages)
        _, status, usage = os.wait4(child.pid, 0)
        if status != 0:
            messages.seek(0)
            sys.exit(f"{' '.join(command)} failed:\n{messages.read()}")
    return float(usage.ru_utime + usage.ru_stime)


def collector_seconds(recorder: list[str], workload: list[str]) -> float:
    total = cpu_seconds(recorder + TIMED + workload)
    for field in Path("workload.times").read_text().split():
        minutes, seconds = field.rstrip("s").split("m")
        total -= int(minutes) * 60 + float(seconds)
    return total


def compile_figures(recorder: list[str], report: list[str], data: Path) -> Figures:
    collector = collector_seconds(recorder, COMPILE)
    return {
        "collector CPU, s": collector,
        "collector CPU + report CPU, s": collector + cpu_seconds(report),
        "bytes on disk, MB": data.stat().st_size / 1e6,
    }


def compile_with_opsis() -> Figures:
    return compile_figures(
        ["operf", "-g", "-F", HZ],
        ["opreport", "-l", "--inclusive"],
        Path("oprofile_data/samples/current/00000001.opsis"),
    )


def compile_with_perf() -> Figures:
    return compile_figures(
        ["perf", "record", "--call-graph", "dwarf", "-F", HZ],
        ["perf", "report", "--stdio", "--children", "--no-inline", "-g", "none"],
        Path("perf.data"),
    )


def lines_figures(recorder: list[str], report: list[str]) -> Figures:
    cpu_seconds(recorder + PYTHON)
    start = time.monotonic()
    cpu_seconds(report)
    return {"report by line, s": time.monotonic() - start}


def lines_with_opsis() -> Figures:
    return lines_figures(["operf", "-F", HZ], ["opreport", "--lines"])


def lines_with_perf() -> Figures:
    report = ["perf", "report", "--stdio", "--sort", "sym,srcline"]
    return lines_figures(["perf", "record", "-F", HZ], report)


def spread(values: list[float]) -> str:
    return f"{statistics.median(values):.3f} ({min(values):.3f}-{max(values):.3f})"


def compare(comparison: Comparison, rounds: int) -> None:
    results = [(comparison.opsis(), comparison.perf()) for _ in range(rounds)]
    print(f"\n{comparison.title}; median (range) of {rounds}")
    print(f"{'':32}{'Opsis':24}{'perf':27}{'ratio':9}target")
    for name, target in comparison.targets.items():
        ours, theirs = ([result[side][name] for result in results] for side in (0, 1))
        ratio = statistics.median(ours) / statistics.median(theirs)
        verdict = "" if ratio <= target else "  MISSED"
        print(f"{name:32}{spread(ours):24}{spread(theirs):27}{ratio:<9.4f}{target}{verdict}")


def print_whole_stacks(name: str, workload: list[str]) -> None:
    cpu_seconds(["operf", "-g", "-F", HZ, *workload])
    command = ["opreport", "--json", "--session-dir", "oprofile_data", f"comm:{name}"]
    report = json.loads(subprocess.check_output(command))
    share = 100 - 100 * report["truncated"] / report["samples"]
    print(f"Whole stacks in {name}: {share:.2f}% of {report['samples']}")


COMPARISONS = [
    Comparison(
        "A compile at 997 Hz, against perf record --call-graph dwarf",
        compile_with_opsis,
        compile_with_perf,
        {"collector CPU, s": 1, "collector CPU + report CPU, s": 0.2, "bytes on disk, MB": 0.01},
    ),
    Comparison(
        "Python with its debug symbols, against perf report --sort sym,srcline",
        lines_with_opsis,
        lines_with_perf,
        {"report by line, s": 0.05},
    ),
]


def main() -> None:
    os.environ["PATH"] = f"{Path(sys.argv[1]).resolve()}:{os.environ['PATH']}"
    rounds = int(sys.argv[2]) if len(sys.argv) > 2 else 3
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        os.environ["HOME"] = directory  # perf keeps copies of binaries there
        print_whole_stacks("cc1plus", COMPILE)
        print_whole_stacks("python3", PYTHON)
        for comparison in COMPARISONS:
            compare(comparison, rounds)


if __name__ == "__main__":
    main()
