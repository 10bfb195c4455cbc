"""What it costs to read the frames of Python, Ruby, PHP and Perl, which are on the heap."""

import ctypes
import fcntl
import os
import shutil
import signal
import statistics
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from measure import HERE, HZ, Bench, Figures, output_of

UNPARSE = ["/usr/bin/python3", str(HERE / "unparse.py")]

SLOWDOWN, CPU, NAMED = "slowdown, %", "recorder CPU, s a second", "stacks with its frames, %"
RECORDED_SECONDS, PAIRS, BLOCKS, CALLS_IN_BLOCK = 4, 200, 8, 10
SYS_PIDFD_GETFD, EVENT_ENABLE, EVENT_DISABLE = 438, 0x2400, 0x2401


@dataclass
class Recorder:
    title: str
    command: list[str]  # --pid follows
    first_words: str  # of the line that says that it has started
    reads_frames: bool = False  # into a session of Opsis's


def operf(title: str, *words: str, reads_frames: bool = True) -> Recorder:
    return Recorder(title, ["operf", "-F", HZ, *words], "operf: Profiler started", reads_frames)


def find_peer(name: str) -> str | None:
    environment = HERE.parent / "build" / name
    if found := shutil.which(name):
        return found
    if subprocess.run([HERE.parent / "scripts/conda-environment", environment, name]).returncode:
        print(f"\nLeft out, since it was not found: {name}")
        return None
    return str(environment / "bin" / name)


def peers(name: str, words: list[str], first_words: str, modes: list[str]) -> list[Recorder]:
    """One for each mode, which is an option or nothing."""
    if not (path := find_peer(name)):
        return []
    version = output_of([path, "--version"]).strip()
    command = [path, "record", "--rate", HZ, *words]
    return [Recorder(f"by {version} {m}", [*command, *m.split()], first_words) for m in modes]


def percent_with_frames(*words: str) -> float:
    """Of the samples that `words` select, those that have a language's frame."""
    total = named = 0
    for line in output_of(["opexport", "--format", "folded", *words]).splitlines():
        frames, count = line.rsplit(" ", 1)
        total += int(count)
        named += int(count) if "_[j]" in frames else 0
    return 100 * named / max(total, 1)


def time_work(program: "subprocess.Popen[str]", seconds: float) -> float:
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
        return time_work(program, 0)

    child = start(recorder, program.pid, "-e", "cpu-clock:u")
    time_work(program, 0.5)
    with events_of(child.pid) as events:
        pairs = [(time_call(EVENT_DISABLE), time_call(EVENT_ENABLE)) for _ in range(PAIRS)]
    finish(child)
    return 100 * (statistics.median(sampled / alone for alone, sampled in pairs) - 1)


def slowdown_by_peer(program: "subprocess.Popen[str]", recorder: Recorder) -> float:
    """A peer has no events to switch, so it is started anew for each block of calls. That leaves
    more of the machine's drift in the figure."""

    def time_block() -> float:
        return statistics.median(time_work(program, 0) for _ in range(CALLS_IN_BLOCK))

    ratios = []
    for _ in range(BLOCKS):
        alone = time_block()
        child = start(recorder, program.pid)
        time_work(program, 0.2)
        ratios.append(time_block() / alone)
        finish(child)
    return 100 * (statistics.median(ratios) - 1)


def record_work(program: "subprocess.Popen[str]", recorder: Recorder) -> Figures:
    child = start(recorder, program.pid)
    time_work(program, RECORDED_SECONDS)
    figures = {CPU: finish(child) / RECORDED_SECONDS}
    if recorder.reads_frames:
        figures[NAMED] = percent_with_frames()
    is_ours = recorder.command[0] == "operf"
    figures[SLOWDOWN] = (slowdown if is_ours else slowdown_by_peer)(program, recorder)
    return figures


def measure_work(
    bench: Bench, title: str, command: list[str], others: list[Recorder], most_cpu: float | None
) -> None:
    """`most_cpu` is the target for the recorder's CPU time, as a share of the last other's."""
    ours = [
        operf("by the driver", "--unwind", "driver"),
        operf("by copy", "--unwind", "copy"),
        operf("without stacks", reads_frames=False),
        operf("with --no-runtimes", "--unwind", "driver", "--no-runtimes", reads_frames=False),
    ]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as program:
        time_work(program, 1)
        results = bench.take_turns(*(partial(record_work, program, r) for r in ours + others))

    for recorder, figures in zip(ours + others, results):
        bench.begin(f"{title} at {HZ} Hz, {recorder.title}")
        bench.show(SLOWDOWN, figures[SLOWDOWN], most=3 if recorder.reads_frames else None)
        bench.show(CPU, figures[CPU])
        if recorder.reads_frames:
            bench.show(NAMED, figures[NAMED], least=99)
        if recorder.reads_frames and others:
            bench.show("recorder CPU, against the peer's", figures[CPU], results[-1][CPU], most_cpu)


def measure_python(bench: Bench) -> None:
    words = ["--format", "raw", "-o", "py-spy.txt"]
    py_spy = peers("py-spy", words, "py-spy> Sampling", ["--nonblocking"])
    measure_work(bench, "Python's ast.unparse", UNPARSE, py_spy, 0.5)


def measure_ruby(bench: Bench) -> None:
    words = ["--silent", "--format", "collapsed", "--file", "rbspy.txt", "--raw-file", "rbspy.gz"]
    rbspy = peers("rbspy", words, "rbspy is recording", ["", "--nonblocking"])
    measure_work(bench, "Ruby's pp", ["ruby", str(HERE / "pretty_print.rb")], rbspy, None)


def measure_php(bench: Bench) -> None:
    measure_work(bench, "PHP, printing a tree", ["php", str(HERE / "unparse.php")], [], None)


def measure_perl(bench: Bench) -> None:
    measure_work(bench, "Perl's B::Deparse", ["perl", str(HERE / "deparse.pl")], [], None)
