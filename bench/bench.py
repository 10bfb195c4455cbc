"""Measures recording a compile, beside perf, in one run. It also has what the others share.

usage: bench.py DIRECTORY-OF-THE-COMMANDS [ROUNDS [JSON-FILE]]
"""

import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

Figures = dict[str, float]

HZ = "997"
SEGMENT = Path("oprofile_data/samples/current/00000001.opsis")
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
    targets: dict[str, float | None]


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


def compile_with_opsis(method: str) -> Figures:
    return compile_figures(
        ["operf", "--unwind", method, "-F", HZ],
        ["opreport", "-l", "--inclusive"],
        SEGMENT,
    )


def compile_with_perf() -> Figures:
    return compile_figures(
        ["perf", "record", "--call-graph", "dwarf", "-F", HZ],
        ["perf", "report", "--stdio", "--children", "--no-inline", "-g", "none"],
        Path("perf.data"),
    )


def spread(values: list[float]) -> str:
    return f"{statistics.median(values):.3f} ({min(values):.3f}-{max(values):.3f})"


def compare(comparison: Comparison, rounds: int) -> list[dict[str, object]]:
    results = [(comparison.opsis(), comparison.perf()) for _ in range(rounds)]
    print(f"\n{comparison.title}; median (range) of {rounds}")
    print(f"{'':32}{'Opsis':27}{'perf':30}{'ratio':9}target")
    rows: list[dict[str, object]] = []
    for name, target in comparison.targets.items():
        ours, theirs = ([result[side][name] for result in results] for side in (0, 1))
        ratio = statistics.median(ours) / statistics.median(theirs)
        verdict = "" if target is None else f"{target:.3g}{'' if ratio <= target else '  MISSED'}"
        print(f"{name:32}{spread(ours):27}{spread(theirs):30}{ratio:<9.4f}{verdict}")
        figures = {"opsis": ours, "perf": theirs, "ratio": ratio, "target": target}
        rows.append({"title": comparison.title, "figure": name, **figures})
    return rows


def run_comparisons(prepare: Callable[[], None], comparisons: list[Comparison]) -> None:
    os.environ["PATH"] = f"{Path(sys.argv[1]).resolve()}:{os.environ['PATH']}"
    rounds = int(sys.argv[2]) if len(sys.argv) > 2 else 3
    output = Path(sys.argv[3] if len(sys.argv) > 3 else os.devnull).resolve()
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        os.environ["HOME"] = directory  # perf keeps copies of binaries there
        prepare()
        rows = [row for comparison in comparisons for row in compare(comparison, rounds)]
    output.write_text(json.dumps(rows, indent=2) + "\n")


def print_whole_stacks() -> None:
    for name, workload in ("cc1plus", COMPILE), ("python3", PYTHON):
        for method in "auto", "copy":
            cpu_seconds(["operf", "--unwind", method, "-F", HZ, *workload])
            command = ["opreport", "--session-dir", "oprofile_data", f"comm:{name}"]
            report = json.loads(subprocess.check_output([*command, "--json"]))
            share = 100 - 100 * report["truncated"] / report["samples"]
            stats = subprocess.check_output([*command, "--stats"], text=True)
            finished = "".join(re.findall(r"the driver finished [\d.]+%", stats))
            print(f"{name}, --unwind {method}: {share:.2f}% of stacks whole. {finished}")


def compile_against_perf(method: str, targets: list[float]) -> Comparison:
    names = "collector CPU, s", "collector CPU + report CPU, s", "bytes on disk, MB"
    return Comparison(
        f"A compile at 997 Hz with --unwind {method}, against perf record --call-graph dwarf",
        partial(compile_with_opsis, method),
        compile_with_perf,
        dict(zip(names, targets)),
    )


if __name__ == "__main__":
    run_comparisons(
        print_whole_stacks,
        [
            compile_against_perf("auto", [0.5, 0.1, 0.005]),
            compile_against_perf("copy", [1, 0.2, 0.01]),
        ],
    )
