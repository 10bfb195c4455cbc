"""Ten times the input, against the usual size. Time may grow as the input does, and memory as the
distinct stacks do, but not with samples alone."""

import os
from collections.abc import Callable
from functools import partial

from measure import Bench, Figures, collect, report, run
from synthetic import callers, copies

RECORDING = "recorder CPU, s", "recorder memory, MB"
REPORTING = "report time, s", "report memory, MB"


def record_and_report(workload: list[str], view: list[str]) -> Figures:
    recorded = collect(["operf", "-g", "-F", "10000"], workload)
    reported = run(["opreport", *view])
    figures = recorded["CPU, s"], recorded["memory, MB"]
    return dict(zip(RECORDING + REPORTING, (*figures, reported["time, s"], reported["memory, MB"])))


def measure_segments(bench: Bench) -> None:
    """Each of the ten segments has up to a million samples, if the timer can keep up."""
    run(["operf", "-g", "-e", "cpu-clock", "-F", "50000", "-d", "large", callers(20.4)])
    run(["cp", "-r", "large", "usual"])
    for n in range(2, 11):
        run(["cp", "usual/samples/current/00000001.opsis", f"large/samples/current/{n:08}.opsis"])

    large, usual = (["opreport", "--inclusive", "--session-dir", d] for d in ("large", "usual"))
    samples = report("--session-dir", "usual")["samples"]
    title = f"On one core, ten segments against one of {samples:,} samples"
    alone = ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0)))]
    bench.race(title, alone + large, alone + usual, {"time, s": 10, "memory, MB": 1.5})
    bench.race(
        "Those ten on all cores, against one",
        large,
        alone + large,
        {"time, s": 1, "memory, MB": None},
    )


def measure(bench: Bench) -> None:
    dimensions: list[tuple[str, Callable[[int], list[str]], int, list[str], float]] = [
        ("Seconds", lambda n: [callers(n)], 1, ["--inclusive"], 1.5),
        ("Threads", lambda n: [callers(1, threads=n)], 200, ["-l", "--by", "thread"], 10),
        ("Symbols", lambda n: [callers(1, functions=n)], 1000, ["--lines", "--inclusive"], 10),
        ("Frames", lambda n: [callers(1, depth=n)], 20, ["--inclusive"], 10),
        ("Mappings", lambda n: copies("mapped", n), 2000, ["--inclusive"], 10),
        ("Generated functions", lambda n: copies("generated", n), 2000, ["--inclusive"], 10),
    ]
    for title, make, usual, view, memory in dimensions:
        bench.compare(
            f"{title}: {usual * 10:,} against {usual:,}",
            partial(record_and_report, make(usual * 10), view),
            partial(record_and_report, make(usual), view),
            dict(zip(RECORDING + REPORTING, (10, memory) * 2)),
        )
    measure_segments(bench)
