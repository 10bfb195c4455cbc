"""What it costs to read the frames of Java and JavaScript, and the daemon those and Python's."""

import re
import subprocess
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from daemon import CPUS, cpu_seconds, daemon, dump, peak_megabytes
from interpreters import NAMED, UNPARSE, percent_with_frames
from measure import HERE, HZ, Bench, Figures, output_of, run, running

RECOMPILE = ["java", str(HERE / "Recompile.java"), "-d", "classes", str(HERE / "Recompile.java")]
TRANSPILE = ["node", str(HERE / "transpile.js")]

PROGRAMS = HERE.parent / "tests/programs"
SMALL_LOOPS = {
    "Python": ["/usr/bin/python3", str(PROGRAMS / "nested.py"), "1000"],
    "Java": ["java", "-cp", "classes", "Nested", "1000"],
    "Node": ["node", str(PROGRAMS / "nested.js"), "1000"],
}

FINISHED = "finished by the driver, %"
WARMING_SECONDS, DAEMON_SECONDS = 30, 120


def record_warm(pid: int) -> Figures:
    run(["operf", "--unwind", "driver", "-F", HZ, "--pid", str(pid), "--duration", "10s"])
    (finished,) = re.findall(r"the driver finished ([\d.]+)%", output_of(["opreport", "--stats"]))
    return {FINISHED: float(finished), NAMED: percent_with_frames()}


def measure_warm(bench: Bench, title: str, pid: int) -> None:
    (figures,) = bench.take_turns(partial(record_warm, pid))
    bench.begin(f"{title}, warm, at {HZ} Hz")
    bench.show(FINISHED, figures[FINISHED], least=95)
    bench.show(NAMED, figures[NAMED])  # the threads that compile and collect have none


def measure_daemon(bench: Bench, title: str, pids: dict[str, int]) -> None:
    """Files are read and runtimes attached only once, so the first seconds are counted apart."""
    with daemon("daemon") as pid:
        time.sleep(10)
        began, at_first = time.monotonic(), cpu_seconds(pid)
        time.sleep(DAEMON_SECONDS)
        subprocess.run(dump("daemon"), check=True)
        own, elapsed = cpu_seconds(pid) - at_first, time.monotonic() - began
        memory = peak_megabytes(pid)

    bench.begin(f"oprofiled with stacks at 99 Hz, with {title} on {CPUS} CPUs for {elapsed:.0f} s")
    bench.show("share of the machine's CPU, %", [100 * own / elapsed / CPUS], most=0.3)
    bench.show("CPU in the 10 s before that, s", [at_first])
    bench.show("most memory, MB", [memory], most=60)
    for language, target in pids.items():
        named = percent_with_frames("--session-dir", "daemon", f"tgid:{target}")
        bench.show(f"{language}: {NAMED}", [named])


def measure(bench: Bench) -> None:
    run([HERE.parent / "scripts/node-modules"])
    Path("classes").mkdir()
    with running(RECOMPILE) as java, running(TRANSPILE) as node:
        time.sleep(WARMING_SECONDS)
        jvm = output_of(["java", "--version"]).split()[1]
        measure_warm(bench, f"javac in a loop on Java {jvm}", java.pid)
        version = output_of(["node", "--version"]).strip()
        measure_warm(bench, f"TypeScript's compiler in a loop on Node {version}", node.pid)
        Path("seconds").write_text("1000\n")
        with running(["sh", "-c", 'exec "$@" <seconds', "sh", *UNPARSE]) as python:
            pids = {"Python": python.pid, "Java": java.pid, "Node": node.pid}
            measure_daemon(bench, "those three", pids)

    run(["javac", "-d", "classes", PROGRAMS / "Nested.java"])
    with ExitStack() as stack:
        pids = {
            name: stack.enter_context(running(words)).pid for name, words in SMALL_LOOPS.items()
        }
        measure_daemon(bench, "a small loop in each language", pids)
