"""The samples a second that each stage of the recorder sustains, and how resolving scales.

The recorder is stopped while two compilers fill its rings, and they are stopped while it empties
them, so that it works flat out on recorded rings. A stage's figure is the samples over the CPU time
of all its threads. The figures for one resolver and for two are by the wall clock instead; see
resolve_replay.c.
"""

import json
import os
import shutil
import signal
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from measure import COMPILE, Bench, Figures, output_of, report, run

HZ = "20000"
# A group stays with its threads. Sampling whole CPUs this fast would slow the recorder's own.
EVENT = "{cpu-clock}"
FILL_SECONDS = 0.04  # a ring holds 0.2 s of copies, and both compilers may be on one CPU
NEEDED = 256 * 997
STAGES = {"opsis-sequence": "sequence", "opsis-resolve": "resolve", "opsis-emit": "emit"}
LOADER = "opsis-loader"


def threads_of(pid: int) -> Iterator[tuple[str, str, bool, float]]:
    """The ID and name of each thread, whether it is running, and its CPU time; children's too."""
    for task in Path(f"/proc/{pid}/task").glob("*"):
        try:
            name = (task / "comm").read_text().strip()
            is_running = ") R " in (task / "stat").read_text()
            seconds = int((task / "schedstat").read_text().split()[0]) / 1e9
            children = (task / "children").read_text().split()
        except (FileNotFoundError, ProcessLookupError):
            continue
        yield task.name, name, is_running, seconds
        for child in children:
            yield from threads_of(int(child))


def alternate(recorder: int, workload: subprocess.Popen[bytes]) -> dict[str, float]:
    """Returns the CPU time that the recorder's threads of each name took."""
    before = {tid: seconds for tid, _, _, seconds in threads_of(recorder)}
    taken: dict[str, dict[str, float]] = {name: {} for name in [*STAGES, LOADER]}
    while workload.poll() is None:
        os.kill(recorder, signal.SIGSTOP)
        os.killpg(workload.pid, signal.SIGCONT)
        time.sleep(FILL_SECONDS)
        os.killpg(workload.pid, signal.SIGSTOP)
        os.kill(recorder, signal.SIGCONT)
        is_busy = True
        while is_busy and workload.poll() is None:
            time.sleep(0.002)
            is_busy = False
            for tid, name, is_running, seconds in threads_of(recorder):
                is_busy |= is_running
                if name in taken:
                    taken[name][tid] = seconds - before.get(tid, 0)
    return {name: sum(threads.values()) for name, threads in taken.items()}


def replay(method: str) -> dict[str, float]:
    script = 'kill -STOP $$; "$@" -o a.o & "$@" -o b.o; wait'
    workload = subprocess.Popen(["sh", "-c", script, "sh", *COMPILE], start_new_session=True)
    options = ["--unwind", method, "-e", EVENT, "-F", HZ, "--pid", str(workload.pid)]
    with subprocess.Popen(
        ["operf", *options], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as recorder:
        next(line for line in recorder.stderr or [] if "started" in line)
        seconds = alternate(recorder.pid, workload)
        recorder.communicate()
    return seconds


def resolve_on(threads: int) -> Figures:
    build = Path(shutil.which("operf") or "").parent.parent
    figures: Figures = json.loads(
        output_of([build / "bench/resolve_replay", "perf.data", str(threads)])
    )
    return figures


def measure_scaling(bench: Bench) -> None:
    bench.begin("A compiler's stacks through resolve, by copy: two threads against one")
    copying = ["-e", "cpu-clock:u", "-F", "2000", "--call-graph", "dwarf,32768", "-m", "16M"]
    run(["perf", "record", *copying, *COMPILE])
    two, one = bench.take_turns(lambda: resolve_on(2), lambda: resolve_on(1))
    for name, least in ("thousands a second", 1.7), ("CPU a sample, us", None):
        bench.show(name, two[name], one[name], least=least)
    for name in "frames a stack", "whole stacks, %":
        bench.show(name, two[name][:1])


def measure(bench: Bench) -> None:
    for method, least in ("driver", NEEDED / 1000), ("copy", None):
        bench.begin(f"Thousands of a compiler's stacks a second, by {method}")
        seconds = replay(method)
        thousands = report()["samples"] / 1000
        for thread, stage in STAGES.items():
            bench.show(stage, [thousands / seconds[thread]], least=least)
        bench.show("beside them, the loader's CPU, s", [seconds[LOADER]])
    measure_scaling(bench)
