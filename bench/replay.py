"""The samples a second that each of the recorder's two threads sustains.

The recorder is stopped while two compilers fill its rings, and they are stopped while it empties
them, so that it works flat out on recorded rings.
"""

import os
import signal
import subprocess
import time
from pathlib import Path

from measure import COMPILE, Bench, report, thread_seconds

HZ = "20000"
FILL_SECONDS = 0.04  # a ring holds 0.2 s of copies, and both compilers may be on one CPU
NEEDED = 256 * 997
THREADS = {"operf": "draining", "opsis-tracker": "unwinding, naming and writing"}


def is_busy(pid: int) -> bool:
    return any(") R " in path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/stat"))


def alternate(recorder: int, workload: subprocess.Popen[bytes]) -> dict[str, float]:
    """Returns the CPU time that each thread of the recorder took."""
    before = after = dict(thread_seconds(recorder))
    while workload.poll() is None:
        after = dict(thread_seconds(recorder))
        os.kill(recorder, signal.SIGSTOP)
        os.killpg(workload.pid, signal.SIGCONT)
        time.sleep(FILL_SECONDS)
        os.killpg(workload.pid, signal.SIGSTOP)
        os.kill(recorder, signal.SIGCONT)
        while workload.poll() is None and is_busy(recorder):
            time.sleep(0.002)
    return {name: after[name] - before.get(name, 0) for name in THREADS}


def replay(method: str) -> dict[str, float]:
    script = 'kill -STOP $$; "$@" -o a.o & "$@" -o b.o; wait'
    workload = subprocess.Popen(["sh", "-c", script, "sh", *COMPILE], start_new_session=True)
    options = ["--unwind", method, "-e", "cpu-clock", "-F", HZ, "--pid", str(workload.pid)]
    with subprocess.Popen(
        ["operf", *options], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as recorder:
        next(line for line in recorder.stderr or [] if "started" in line)
        seconds = alternate(recorder.pid, workload)
        recorder.communicate()
    return seconds


def measure(bench: Bench) -> None:
    for method, least in ("driver", NEEDED / 1000), ("copy", None):
        bench.begin(f"Thousands of a compiler's stacks a second, by {method}")
        seconds = replay(method)
        thousands = report()["samples"] / 1000
        for thread, job in THREADS.items():
            bench.show(job, [thousands / seconds[thread]], least=least)
