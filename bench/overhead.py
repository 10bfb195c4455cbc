"""What being profiled costs a program."""

import os
import sys
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from measure import (
    CLOCK,
    HERE,
    Bench,
    Figures,
    build,
    megabytes_in,
    output_of,
    report,
    run,
    running,
)

PERF = ["perf", "record", "--no-bpf-event", "-o", "perf.data"]
PAUSE, TIME_LOST = "pause, microseconds", "time lost, %"

# The most that a pause by the driver may be over the floor, for each size of frame in bytes.
DRIVER_TARGETS = {64: 1.2, 220: 1.3}


@dataclass
class Case:
    title: str
    recorder: list[str]
    program: str
    target: float | None = None


def read_pauses(command: list[str]) -> Figures:
    median, lost = output_of(command).split()
    return {PAUSE: float(median), TIME_LOST: 100 * float(lost)}


def pause(recorder: list[str], program: str) -> Figures:
    return read_pauses([*recorder, *CLOCK, program])


def pause_beside(recorder: list[str]) -> Figures:
    started = Path("started")
    started.unlink(missing_ok=True)
    with running([*recorder, *CLOCK, "sh", "-c", ": >started; exec sleep 60"]) as child:
        while not started.exists():
            if child.poll() is not None:
                sys.exit(f"{' '.join(recorder)} failed; run it by hand to see why")
            time.sleep(0.05)
        return read_pauses(["./pause"])


def cases_with_stacks(frame_bytes: int) -> list[Case]:
    size = f"-DFRAME_BYTES={frame_bytes}"
    plain = build(HERE / "pause.c", size, output=f"pause-{frame_bytes}")
    linked = build(HERE / "pause.c", size, "-fno-omit-frame-pointer", output=f"fp-{frame_bytes}")
    stack, unwind = f"of 40 frames of {frame_bytes} bytes", ["operf", "--unwind"]
    return [
        Case(f"{stack}, by the driver", [*unwind, "driver"], plain, DRIVER_TARGETS[frame_bytes]),
        Case(f"{stack}, by copy", [*unwind, "copy"], plain),
        Case(f"{stack}, by frame pointers", [*unwind, "fp"], linked),
    ]


def measure_pauses(bench: Bench) -> None:
    cases = [Case("without a stack", ["operf"], "./pause", 1.1)]
    for frame_bytes in DRIVER_TARGETS:
        cases += cases_with_stacks(frame_bytes)
    sides = [partial(pause, case.recorder, case.program) for case in cases]
    floor, *results = bench.take_turns(partial(pause, PERF, "./pause"), *sides)
    for case, ours in zip(cases, results):
        bench.begin(f"A sample {case.title}, against an address from perf record")
        bench.show(PAUSE, ours[PAUSE], floor[PAUSE], case.target)
        bench.show(TIME_LOST, ours[TIME_LOST], floor[TIME_LOST])


def measure_other_programs(bench: Bench) -> None:
    """As root, a recording of one command samples every CPU, and so interrupts other programs."""
    recorders = {
        "without stacks": ["operf"],
        "by the driver": ["operf", "--unwind", "driver"],
        "by copy": ["operf", "--unwind", "copy"],
    }
    sides = [partial(pause_beside, recorder) for recorder in recorders.values()]
    alone, *results = bench.take_turns(partial(read_pauses, ["./pause"]), *sides)
    for title, beside in zip(recorders, results):
        bench.begin(f"A program beside a recording of another {title}, against no recording")
        bench.show(PAUSE, beside[PAUSE])
        bench.show(TIME_LOST, beside[TIME_LOST], alone[TIME_LOST])


def ping_pong(recorder: list[str], data: str) -> Figures:
    alone = float(output_of(["./waits", "ping_pong"]).split()[1])
    recorded = float(output_of([*recorder, "./waits", "ping_pong"]).split()[1])
    return {"added time, s": recorded - alone, "on disk, MB": megabytes_in(data)}


def losses(method: str) -> Figures:
    script = f"for cpu in $(seq {os.cpu_count()}); do ./pause & done; wait"
    run(["operf", "--unwind", method, "-e", "cpu-clock", "-F", "20000", "sh", "-c", script])
    return {"lost": report()["lost"]}


def measure(bench: Bench) -> None:
    build(HERE / "pause.c")
    build(HERE.parent / "tests/programs/waits.c")
    measure_pauses(bench)
    measure_other_programs(bench)

    every_switch = [*PERF, "-e", "context-switches", "-c", "1", "--call-graph", "dwarf"]
    bench.compare(
        "Ping-pong with --wall, against a stack from perf at every context switch",
        partial(ping_pong, ["operf", "--wall"], "oprofile_data/samples/current"),
        partial(ping_pong, every_switch, "perf.data"),
        {"added time, s": 1 / 3, "on disk, MB": 0.001},
    )
    bench.race("operf true, against perf", ["operf", "true"], [*PERF, "true"], {"time, s": 0.33})

    bench.begin("Samples lost at 20,000 Hz, with a deep stack on every CPU")
    for method in "driver", "copy":
        (results,) = bench.take_turns(partial(losses, method))
        bench.show(f"by {method}", results["lost"], most=0)
