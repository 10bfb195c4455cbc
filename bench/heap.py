"""What operf --heap costs, beside heaptrack."""

import os
import re
from collections.abc import Sequence
from functools import partial

from measure import HERE, PYTHON, Bench, Figures, Word, build, megabytes_in, output_of, report, run

RECORDERS = {"operf --heap": ["operf", "--heap"], "heaptrack": ["heaptrack", "-o", "traced"]}
PAIR = "ns"


def measure_python(bench: Bench, title: str, job: Sequence[Word], most: float | None) -> None:
    """The CPU time is that of the program and its recorder together."""
    recorders: list[list[str]] = [[], ["operf"], *RECORDERS.values()]
    commands = [[*recorder, *job] for recorder in recorders]
    for command in commands:
        run(command)
    (allocated,) = [e for e in report()["events"] if e["name"] == "heap-allocated"]
    bench.begin(f"{title}: {allocated['allocations']:,} allocations, against no recorder")

    plain, cpu_only, ours, theirs = bench.take_turns(*(partial(run, c) for c in commands))
    bench.show("operf --heap: CPU, s", ours["CPU, s"], plain["CPU, s"], most=most)
    bench.show("operf without --heap: CPU, s", cpu_only["CPU, s"], plain["CPU, s"])
    bench.show("heaptrack: CPU, s", theirs["CPU, s"], plain["CPU, s"])
    bench.show("session against heaptrack's, MB", [megabytes_in()], [megabytes_in("traced.zst")])


def time_pairs(command: Sequence[Word]) -> Figures:
    (figure,) = re.findall(r"^[\d.]+$", output_of(command), re.M)
    return {PAIR: float(figure)}


def measure_pairs(bench: Bench, loop: str) -> None:
    bench.begin("What is added to a malloc and free, on each of two threads")
    commands = [[loop], ["operf", "--heap", loop], [*RECORDERS["heaptrack"], loop, "0", "100"]]
    plain, *recorded = bench.take_turns(*(partial(time_pairs, c) for c in commands))
    for name, figures, most in zip(RECORDERS, recorded, (5, None)):
        added = [figure - base for figure, base in zip(figures[PAIR], plain[PAIR])]
        bench.show(f"{name}, ns", added, most=most)


def measure(bench: Bench) -> None:
    os.environ["PYTHONMALLOC"] = "malloc"
    measure_python(bench, "Python that only allocates", [PYTHON[0], HERE / "allocate.py"], 1.10)
    measure_python(bench, "Python that parses", PYTHON, None)
    del os.environ["PYTHONMALLOC"]

    loop = build(HERE / "malloc_loop.c")
    measure_pairs(bench, loop)
    bench.compare(
        "The recorder of a program that frees all it allocates, for 20 s against 2 s",
        partial(run, ["operf", "--heap", loop, "20"]),
        partial(run, ["operf", "--heap", loop, "2"]),
        {"memory, MB": 1.2},
    )
