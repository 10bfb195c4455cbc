"""Runs the commands as a user would, and reads what they print."""

import json
import os
import platform
import re
import signal
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
PARANOIA = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())
IS_ROOT = os.geteuid() == 0
NOBODY = {"user": 65534, "group": 65534, "extra_groups": []} if IS_ROOT else {}
SANITIZER_STATUS = 86

# A busy neighbour can keep a thread in interrupts for 50 ms, and those samples are rightly the
# kernel's. A run of split.c this long keeps its proportions even if that falls in `ten`.
SPLIT_SECONDS = 1.5

# Ubuntu's /usr/bin/perf is a script that refuses any kernel but its own.
UBUNTU_PERF = [path.parent for path in Path("/usr/lib/linux-tools").glob("*/perf")]

x86_only = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86-64 CPU")
needs_root = pytest.mark.skipif(not IS_ROOT, reason="needs root")
HAS_DRIVER = IS_ROOT and Path("/sys/kernel/btf/vmlinux").exists()
needs_driver = pytest.mark.skipif(
    not HAS_DRIVER, reason="the driver needs root, and a kernel with BTF"
)
METHODS = ["copy", pytest.param("driver", marks=needs_driver)]
needs_user_events = pytest.mark.skipif(
    PARANOIA > 2,
    reason=f"it records as an ordinary user, which kernel.perf_event_paranoid={PARANOIA} forbids",
)
CANNOT_RECORD = PARANOIA > 2 and not IS_ROOT
CANNOT_RECORD_REASON = f"needs root to record, with kernel.perf_event_paranoid={PARANOIA}"


class Opsis:
    has_recorded = False  # in any test of this process

    def __init__(self, commands, directory):
        self.directory = directory
        self.session = directory / "oprofile_data/samples/current"
        self.children = []
        self.environment = {
            "PATH": ":".join(map(str, [commands, *UBUNTU_PERF, "/usr/bin", "/bin"])),
            "HOME": str(directory),
            "LC_ALL": "C",
            "G_SLICE": "always-malloc",  # GLib's own allocator hides faults, and has a benign race
            "ASAN_OPTIONS": f"exitcode={SANITIZER_STATUS}",
            "UBSAN_OPTIONS": f"exitcode={SANITIZER_STATUS}:print_stacktrace=1",
            "TSAN_OPTIONS": os.environ.get("TSAN_OPTIONS", ""),
        }

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for child in self.children:
            if child.poll() is None:
                os.killpg(child.pid, signal.SIGKILL)
            child.wait()
        for child in self.children:
            if child.returncode == SANITIZER_STATUS and child.stderr and not child.stderr.closed:
                print(child.stderr.read())  # for the report of the failure

    def start(self, *words, **options):
        if words[0] in ("operf", "optop", "perf"):
            if CANNOT_RECORD:
                pytest.skip(CANNOT_RECORD_REASON)
            Opsis.has_recorded = True
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        options = {"cwd": self.directory, "start_new_session": True, **pipes, **options}
        options["env"] = {**self.environment, **options.get("env", {})}
        words = [word if isinstance(word, bytes) else str(word) for word in words]
        self.children.append(subprocess.Popen(words, errors="surrogateescape", **options))
        return self.children[-1]

    def run(self, *words, status=0, input="", **options):
        """Insists on the exit status, or on one of a tuple."""
        child = self.start(*words, **options)
        stdout, stderr = child.communicate(input, timeout=120)
        assert child.returncode in (status if isinstance(status, tuple) else (status,)), stderr
        return subprocess.CompletedProcess(words, child.returncode, stdout, stderr)

    def record(self, *words, **options):
        return self.run("operf", *words, **options)

    def start_recording(self, *words, **options):
        recorder = self.start("operf", *words, **options)
        assert any("Profiler started" in line for line in recorder.stderr)
        return recorder

    def report(self, *words, **options):
        return json.loads(self.run("opreport", "--json", *words, **options).stdout)

    def count_by(self, field, *words):
        counts = Counter()
        for row in self.report(*words)["rows"]:
            counts[row[field]] += row["samples"]
        return counts

    def symbols(self, *words):
        return self.count_by("symbol", "-l", *words)

    def stacks(self, *words):
        """Counts samples by the tuple of their folded line: comm, outermost, ..., innermost."""
        counts = Counter()
        for line in self.run("opexport", "--format", "folded", *words).stdout.splitlines():
            frames, samples = line.rsplit(" ", 1)
            counts[tuple(frames.split(";"))] += int(samples)
        return counts


def preloading(library):
    """The environment that puts a library ahead of a command's own, its sanitizer's included."""
    options = f"verify_asan_link_order=0:exitcode={SANITIZER_STATUS}"
    return {"LD_PRELOAD": str(library), "ASAN_OPTIONS": options}


def share(counts, wanted):
    """The part of all samples that the key `wanted` has, or the keys that pass it if a test."""
    passes = wanted if callable(wanted) else lambda key: key == wanted
    return sum(count for key, count in counts.items() if passes(key)) / sum(counts.values())


def has_run(stack, *frames):
    return any(stack[i : i + len(frames)] == frames for i in range(len(stack)))


def finished_in_kernel(opsis):
    return float(re.search(r"finished ([\d.]+)%", opsis.run("opreport", "--stats").stdout)[1]) / 100


def is_whole(stack):
    return stack[1] != "[truncated]"


def assert_split(symbols):
    """For SPLIT_SECONDS of split.c. The margins allow for a timer that misses ticks."""
    three = {name: symbols[name] for name in ("sixty", "thirty", "ten")}
    assert share(symbols, lambda name: name in three) > 0.8, symbols
    assert share(three, "sixty") == pytest.approx(0.6, abs=0.07), three
    assert share(three, "thirty") == pytest.approx(0.3, abs=0.06), three
    assert share(three, "ten") == pytest.approx(0.1, abs=0.04), three


def line_of(marker, source="search.cpp"):
    lines = (ROOT / "tests/programs" / source).read_text().splitlines()
    (number,) = [i for i, line in enumerate(lines, 1) if line.endswith(marker)]
    return number


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def cpu_seconds_of(pid):
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9


def stolen_seconds():
    """The time that a host has taken from all virtual CPUs, as far as it tells."""
    with open("/proc/stat") as accounts:
        return int(accounts.readline().split()[8]) / os.sysconf("SC_CLK_TCK")
