"""What being profiled costs a program."""

import os
from functools import partial

from measure import HERE, HZ, Bench, Figures, build, megabytes_in, output_of, report, run

PERF = ["perf", "record", "--no-bpf-event", "-o", "perf.data"]
PAUSE, TIME_LOST = "pause, microseconds", "time lost, %"


def pause(recorder: list[str]) -> Figures:
    median, lost = output_of([*recorder, "-e", "cpu-clock", "-F", HZ, "./pause"]).split()
    return {PAUSE: float(median), TIME_LOST: 100 * float(lost)}


def measure_pauses(bench: Bench) -> None:
    kinds = {
        "without a stack": (["operf"], 1.1),
        "40 frames deep, by the driver": (["operf", "--unwind", "driver"], 1.35),
        "40 frames deep, by copy": (["operf", "--unwind", "copy"], None),
    }
    recorders = [PERF] + [recorder for recorder, _ in kinds.values()]
    floor, *results = bench.take_turns(*(partial(pause, recorder) for recorder in recorders))
    for (kind, (_, target)), ours in zip(kinds.items(), results):
        bench.begin(f"A sample {kind}, against an address from perf record")
        bench.show(PAUSE, ours[PAUSE], floor[PAUSE], target)
        bench.show(TIME_LOST, ours[TIME_LOST], floor[TIME_LOST])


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
