"""Measures what being profiled costs a program, beside perf, in one run. It needs root.

usage: overhead.py DIRECTORY-OF-THE-COMMANDS [ROUNDS [JSON-FILE]]
"""

import json
import os
import subprocess
import time
from functools import partial
from pathlib import Path

from bench import HZ, SEGMENT, Comparison, Figures, cpu_seconds, run_comparisons

HERE = Path(__file__).resolve().parent
TIMER = ["-e", "cpu-clock", "-F", HZ]
PERF = ["perf", "record", "--no-bpf-event", "-o", "perf.data"]


def output_of(command: list[str]) -> list[str]:
    return subprocess.check_output(command, stderr=subprocess.DEVNULL, text=True).split()


def pause(recorder: list[str]) -> Figures:
    median, lost = map(float, output_of([*recorder, *TIMER, "./pause"]))
    return {"pause, microseconds": median, "time lost, %": 100 * lost}


def ping_pong(recorder: list[str], data: Path) -> Figures:
    alone = float(output_of(["./waits", "ping_pong"])[1])
    recorded = float(output_of([*recorder, "./waits", "ping_pong"])[1])
    return {"added time, s": recorded - alone, "bytes on disk, MB": data.stat().st_size / 1e6}


def start_up(recorder: list[str]) -> Figures:
    start = time.monotonic()
    cpu_seconds([*recorder, "true"])
    return {"time, ms": 1000 * (time.monotonic() - start)}


def print_losses(method: str) -> None:
    """A deep stack on every CPU."""
    script = f"for cpu in $(seq {os.cpu_count()}); do ./pause & done; wait"
    cpu_seconds(["operf", "--unwind", method, "-e", "cpu-clock", "-F", "20000", "sh", "-c", script])
    report = json.loads(subprocess.check_output(["opreport", "--json"], stderr=subprocess.DEVNULL))
    print(f"At 20,000 Hz on all CPUs, by {method}: {report['lost']} lost of {report['samples']}")


def prepare() -> None:
    for source in HERE / "pause.c", HERE.parent / "tests/programs/waits.c":
        subprocess.check_call(
            ["gcc", "-O2", "-D_GNU_SOURCE", "-pthread", source, "-o", source.stem]
        )
    for method in "driver", "copy":
        print_losses(method)


def against_the_floor(title: str, options: list[str], target: float | None) -> Comparison:
    return Comparison(
        f"A sample {title}, against an address from perf record",
        partial(pause, ["operf", *options]),
        partial(pause, PERF),
        {"pause, microseconds": target, "time lost, %": None},
    )


COMPARISONS = [
    against_the_floor("without a stack", [], 1.1),
    against_the_floor("40 frames deep, by the driver", ["--unwind", "driver"], 1.35),
    against_the_floor("40 frames deep, by copy", ["--unwind", "copy"], None),
    Comparison(
        "Ping-pong with --wall, against a stack from perf at every context switch",
        partial(ping_pong, ["operf", "--wall", "--unwind", "driver"], SEGMENT),
        partial(
            ping_pong,
            [*PERF, "-e", "context-switches", "-c", "1", "--call-graph", "dwarf"],
            Path("perf.data"),
        ),
        {"added time, s": 1 / 3, "bytes on disk, MB": 0.001},
    ),
    Comparison(
        "Recording true", partial(start_up, ["operf"]), partial(start_up, PERF), {"time, ms": 0.33}
    ),
]

if __name__ == "__main__":
    run_comparisons(prepare, COMPARISONS)
