"""What it costs to read the frames of Python, Java and JavaScript."""

import ctypes
import fcntl
import os
import re
import shutil
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from daemon import CPUS, cpu_seconds, daemon, dump, peak_megabytes, running
from measure import HERE, HZ, Bench, Figures, output_of, run

UNPARSE = ["/usr/bin/python3", str(HERE / "unparse.py")]
RECOMPILE = ["java", str(HERE / "Recompile.java"), "-d", "classes", str(HERE / "Recompile.java")]
TRANSPILE = ["node", str(HERE / "transpile.js")]

PROGRAMS = HERE.parent / "tests/programs"
SMALL_LOOPS = {
    "Python": ["/usr/bin/python3", str(PROGRAMS / "nested.py"), "1000"],
    "Java": ["java", "-cp", "classes", "Nested", "1000"],
    "Node": ["node", str(PROGRAMS / "nested.js"), "1000"],
}

SLOWDOWN, CPU, NAMED = "slowdown, %", "recorder CPU, s a second", "stacks with its frames, %"
FINISHED = "finished by the driver, %"
RECORDED_SECONDS, WARMING_SECONDS, DAEMON_SECONDS = 4, 30, 120
PAIRS = 200
SYS_PIDFD_GETFD, EVENT_ENABLE, EVENT_DISABLE = 438, 0x2400, 0x2401


@dataclass
class Recorder:
    title: str
    command: list[str]  # --pid follows
    first_words: str  # of the line that says that it has started
    reads_frames: bool = False  # into a session of Opsis's


def operf(title: str, *words: str, reads_frames: bool = True) -> Recorder:
    return Recorder(title, ["operf", "-F", HZ, *words], "operf: Profiler started", reads_frames)


def find_py_spy() -> str | None:
    environment = HERE.parent / "build/py-spy"
    if found := shutil.which("py-spy"):
        return found
    fetched = subprocess.run([HERE.parent / "scripts/conda-environment", environment, "py-spy"])
    return str(environment / "bin/py-spy") if fetched.returncode == 0 else None


def percent_with_frames(*words: str) -> float:
    """Of the samples that `words` select, those that have a language's frame."""
    total = named = 0
    for line in output_of(["opexport", "--format", "folded", *words]).splitlines():
        frames, count = line.rsplit(" ", 1)
        total += int(count)
        named += int(count) if "_[j]" in frames else 0
    return 100 * named / max(total, 1)


def time_unparse(program: "subprocess.Popen[str]", seconds: float) -> float:
    assert program.stdin is not None and program.stdout is not None
    print(seconds, file=program.stdin, flush=True)
    return float(program.stdout.readline())


def start(recorder: Recorder, pid: int, *words: str) -> "subprocess.Popen[str]":
    command = [*recorder.command, *words, "--pid", str(pid)]
    child = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert child.stdout is not None
    if not any(line.startswith(recorder.first_words) for line in child.stdout):
        sys.exit(f"{' '.join(command)} failed; run it by hand to see why")
    return child


def finish(child: "subprocess.Popen[str]") -> float:
    """Returns all the CPU time that the recorder has taken."""
    assert child.stdout is not None
    child.send_signal(signal.SIGINT)
    child.stdout.read()
    _, _, usage = os.wait4(child.pid, 0)
    return float(usage.ru_utime + usage.ru_stime)


@contextmanager
def events_of(pid: int) -> Iterator[list[int]]:
    """Gives descriptors of our own for a process's perf events."""
    process = os.pidfd_open(pid)
    paths = Path(f"/proc/{pid}/fd").iterdir()
    numbers = [int(path.name) for path in paths if "[perf_event]" in os.path.realpath(path)]
    events = [ctypes.CDLL(None).syscall(SYS_PIDFD_GETFD, process, n, 0) for n in numbers]
    try:
        yield events
    finally:
        for descriptor in [*events, process]:
            os.close(descriptor)


def slowdown(program: "subprocess.Popen[str]", recorder: Recorder) -> float:
    """A machine's speed drifts by more than a profiler costs. So the recorder's events are switched
    off and on between calls, and each sampled call is compared with the one before. Only user code
    is sampled, as that would put the backup timer for the kernel's out of step, and double the
    interrupts."""

    def time_call(request: int) -> float:
        for event in events:
            fcntl.ioctl(event, request)
        return time_unparse(program, 0)

    child = start(recorder, program.pid, "-e", "cpu-clock:u")
    time_unparse(program, 0.5)
    with events_of(child.pid) as events:
        pairs = [(time_call(EVENT_DISABLE), time_call(EVENT_ENABLE)) for _ in range(PAIRS)]
    finish(child)
    return 100 * (statistics.median(sampled / alone for alone, sampled in pairs) - 1)


def record_unparse(program: "subprocess.Popen[str]", recorder: Recorder) -> Figures:
    child = start(recorder, program.pid)
    time_unparse(program, RECORDED_SECONDS)
    figures = {CPU: finish(child) / RECORDED_SECONDS}
    if recorder.reads_frames:
        figures[NAMED] = percent_with_frames()
    if recorder.command[0] == "operf":
        figures[SLOWDOWN] = slowdown(program, recorder)
    return figures


def measure_python(bench: Bench) -> None:
    recorders = [
        operf("by the driver", "--unwind", "driver"),
        operf("by copy", "--unwind", "copy"),
        operf("without stacks", reads_frames=False),
        operf("with --no-runtimes", "--unwind", "driver", "--no-runtimes", reads_frames=False),
    ]
    if py_spy := find_py_spy():
        words = ["record", "--nonblocking", "--rate", HZ, "--format", "raw", "-o", "py-spy.txt"]
        title = f"by {output_of([py_spy, '--version']).strip()} --nonblocking"
        recorders.append(Recorder(title, [py_spy, *words], "py-spy> Sampling"))
    else:
        print("\nLeft out, since it was not found: py-spy")

    pipe = subprocess.PIPE
    with subprocess.Popen(UNPARSE, stdin=pipe, stdout=pipe, text=True) as program:
        time_unparse(program, 1)
        results = bench.take_turns(*(partial(record_unparse, program, r) for r in recorders))

    for recorder, figures in zip(recorders, results):
        bench.begin(f"Python's ast.unparse at {HZ} Hz, {recorder.title}")
        if SLOWDOWN in figures:
            bench.show(SLOWDOWN, figures[SLOWDOWN], most=3 if recorder.reads_frames else None)
        bench.show(CPU, figures[CPU])
        if recorder.reads_frames:
            bench.show(NAMED, figures[NAMED], least=99)
        if recorder.reads_frames and py_spy:
            bench.show("recorder CPU, against py-spy's", figures[CPU], results[-1][CPU], most=0.5)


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
    measure_python(bench)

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
