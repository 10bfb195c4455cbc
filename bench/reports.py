"""How soon reports answer."""

from measure import COMPILE, HZ, PYTHON, Bench, report, run
from synthetic import callers

PERF_REPORT = ["perf", "report", "--stdio"]
BY_LINE = [*PERF_REPORT, "--sort", "sym,srcline"]
MILLION_HZ = 50_000

# perf's time grows with the samples and ours hardly does, so a short run is the harder test.
PYTHON_FOR_A_SECOND = [
    *PYTHON[:-1],
    "import os, signal\n"
    "signal.signal(signal.SIGPROF, lambda *_: os._exit(0))\n"
    "signal.setitimer(signal.ITIMER_PROF, 1)\n"
    f"while True: exec({PYTHON[-1]!r})",
]


def measure(bench: Bench) -> None:
    for title, workload, ours, theirs, target in (
        ("opreport -l, on a compile", COMPILE, "-l", PERF_REPORT, 0.1),
        ("opreport --lines, on 1 s of python3", PYTHON_FOR_A_SECOND, "--lines", BY_LINE, 0.05),
    ):
        run(["perf", "record", "-F", HZ, *workload])
        run(["operf", "-F", HZ, *workload])
        targets = {"time, s": target}
        bench.race(f"{title}, against perf", ["opreport", ours], theirs, targets)

    program = callers(1.02e6 / MILLION_HZ)
    run(["perf", "record", "-g", "-e", "cpu-clock", "-F", str(MILLION_HZ), program])
    run(["opimport", "--session-dir", "million", "perf.data"])
    bench.race(
        f"{report('--session-dir=million')['samples']:,} imported stacks, against perf report",
        ["opreport", "-l", "--inclusive", "--session-dir=million"],
        PERF_REPORT + ["--children", "--no-inline", "-g", "none"],
        {"time, s": 0.1, "memory, MB": 0.25},
    )
    measure_focus(bench)


def measure_focus(bench: Bench) -> None:
    """Keeping nearly all leaves the most to sum. Keeping few leaves the most inlining to read."""
    for view in ["-l"], ["-l", "--inclusive"]:
        whole = ["opreport", *view, "--session-dir=million"]
        for kept, expression in ("nearly all", "^work$"), ("a few", "^f77$"):
            title = f"opreport {' '.join(view)} with a --focus that keeps {kept}, against none"
            bench.race(title, [*whole, "--focus", expression], whole, {"time, s": 1.2})
