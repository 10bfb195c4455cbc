"""Recording a compile with stacks: what it costs, and how many of them are whole."""

import re
import shutil
import subprocess
from collections.abc import Callable
from functools import partial

from measure import (
    COMPILE,
    HZ,
    PYTHON,
    Bench,
    Figures,
    collect,
    megabytes_in,
    output_of,
    report,
    run,
)

COLLECTOR, WITH_REPORT, SIZE = "collector CPU, s", "collector + report CPU, s", "on disk, MB"
SAMPLY = ["samply", "record", "--save-only", "--rate", HZ, "-o", "samply.json.gz", "--"]


def record(recorder: list[str], reporter: list[str], data: str) -> Figures:
    seconds = collect(recorder, COMPILE)["CPU, s"]
    reporting = run(reporter)["CPU, s"]
    return {COLLECTOR: seconds, WITH_REPORT: seconds + reporting, SIZE: megabytes_in(data)}


def with_opsis(method: str) -> Figures:
    return record(
        ["operf", "--unwind", method, "-F", HZ, "-d", method],
        ["opreport", "-l", "--inclusive", "--session-dir", method],
        f"{method}/samples/current",
    )


def with_perf() -> Figures:
    return record(
        ["perf", "record", "--call-graph", "dwarf", "-F", HZ],
        ["perf", "report", "--stdio", "--children", "--no-inline", "-g", "none"],
        "perf.data",
    )


def samply_runs() -> bool:
    return (
        shutil.which("samply") is not None
        and subprocess.run([*SAMPLY, "true"], capture_output=True).returncode == 0
    )


def show_whole_stacks(bench: Bench, method: str, program: str, least: float) -> None:
    words = ["--session-dir", method, f"comm:{program}"]
    counts = report(*words)
    whole = 100 - 100 * counts["truncated"] / counts["samples"]
    stats = output_of(["opreport", "--stats", *words])
    finished = [float(share) for share in re.findall(r"the driver finished ([\d.]+)%", stats)]
    is_compile_by_driver = len(finished) > 0 and program == "cc1plus"
    bench.show(f"{program}, {method}", [whole], least=99.7 if is_compile_by_driver else least)
    if is_compile_by_driver:
        bench.show("finished in the kernel", finished, least=95)


def measure(bench: Bench) -> None:
    sides: list[Callable[[], Figures]] = [partial(with_opsis, way) for way in ("auto", "copy")]
    sides.append(with_perf)
    if samply_runs():
        sides.append(partial(record, SAMPLY, ["true"], "samply.json.gz"))
    auto, copy, perf, *samply = bench.take_turns(*sides)

    for method, ours, targets in ("auto", auto, (0.4, 0.08, 0.005)), ("copy", copy, (1, 0.2, 0.01)):
        bench.begin(f"A compile with --unwind {method}, against perf record --call-graph dwarf")
        for name, target in zip((COLLECTOR, WITH_REPORT, SIZE), targets):
            bench.show(name, ours[name], perf[name], target)
    for theirs in samply:
        bench.begin("A compile with --unwind auto, against samply")
        for name in COLLECTOR, SIZE:
            bench.show(name, auto[name], theirs[name])

    bench.begin("Whole stacks, %")
    for method in "auto", "copy":
        show_whole_stacks(bench, method, "cc1plus", 97)
        run(["operf", "--unwind", method, "-F", HZ, "-d", method, *PYTHON])
        show_whole_stacks(bench, method, "python3", 99)
