"""A file system that stops answering holds up only what needs it."""

import os
import shutil
import re
import signal
import subprocess
import threading
import time
from pathlib import Path

import pytest

from always_on import control, run_workload, shut_down, start_daemon
from harness import METHODS, has_run, is_whole, needs_root, share, wait_until

pytestmark = needs_root

HZ = 997

# A recorder waits about 3 s for a file. The rest is for a busy machine.
PATIENCE_SECONDS = 6

# A stall ends by itself after this long, so that a tool which hangs fails its test.
STALL_SECONDS_MAX = 25


class StallingDirectory:
    """Stalls only for the commands that are run with the words in `inside` before them."""

    def __init__(self, opsis, server, path):
        path.mkdir(parents=True)
        self.path = path
        self.switch = opsis.directory / "stalled"
        self.timer = threading.Timer(STALL_SECONDS_MAX, self.switch.unlink)
        process = opsis.start("unshare", "--mount", server, path, self.switch)
        assert process.stdout.readline() == "ready\n", process.stderr.read()
        self.inside = ["nsenter", "--mount", "--target", process.pid, "env", "-C", opsis.directory]

    def stall(self):
        self.switch.touch()
        self.timer.start()

    def holds_a_request(self):
        assert self.switch.exists(), "something hung until the stall ended"
        return self.switch.stat().st_size > 0

    def resume(self):
        self.timer.cancel()
        self.switch.unlink(missing_ok=True)


@pytest.fixture
def mount(opsis, build):
    """mount(name) returns a StallingDirectory of that name."""
    if not os.access("/dev/fuse", os.R_OK | os.W_OK):
        pytest.skip("needs the privilege to use /dev/fuse")
    if subprocess.run(["unshare", "--mount", "true"]).returncode != 0:
        pytest.skip("needs the privilege to mount")
    server = build("stalling_fs.c", "-D_FILE_OFFSET_BITS=64", "-lfuse3")
    mounted = []

    def mount_one(name):
        mounted.append(StallingDirectory(opsis, server, opsis.directory / name))
        return mounted[-1]

    yield mount_one
    for directory in mounted:
        directory.resume()


def start_on_cue(opsis, *words):
    process = opsis.start(*words)
    assert process.stdout.readline() == "ready\n"
    return process


def compute(process, seconds):
    print(seconds, file=process.stdin, flush=True)
    assert process.stdout.readline() == "done\n"


def samples_of(opsis, selection):
    return opsis.report(selection)["samples"]


class StalledProgram:
    """A process whose own file stops answering, and a bystander that starts after that."""

    SECONDS = 0.5

    def __init__(self, opsis, build, mount):
        self.opsis = opsis
        self.bystander_program = build("split.c")
        self.directory = mount("remote")
        self.file = Path(shutil.copy(build("on_cue.c"), self.directory.path))
        self.process = start_on_cue(opsis, *self.directory.inside, self.file)

    def stall_around(self, start_recorder, moment):
        """Returns the recorder. The process is asleep meanwhile, so its tables are not needed."""
        if moment == "before-open":
            self.directory.stall()
        recorder = start_recorder()
        if moment == "after-open":
            time.sleep(0.5)
            self.directory.stall()
        return recorder

    def run_both(self):
        compute(self.process, self.SECONDS)
        self.bystander = run_workload(self.opsis, self.bystander_program, self.SECONDS)

    def assert_only_its_names_are_missing(self):
        assert self.directory.holds_a_request()
        self.directory.resume()
        self.file.unlink()  # or the report could take the names from it

        opsis, expected = self.opsis, pytest.approx(HZ * self.SECONDS, rel=0.1)
        assert samples_of(opsis, f"tgid:{self.process.pid}") == expected
        unnamed = opsis.report("--stats", f"tgid:{self.process.pid}")["stats"]["unnamed"]
        notes = {entry["image"]: entry["remedy"] for entry in unnamed}
        assert "answer" in notes[str(self.file)]

        assert samples_of(opsis, self.bystander) == expected
        stacks = opsis.stacks(self.bystander)
        assert share(stacks, lambda stack: is_whole(stack) and "main" in stack) > 0.95
        assert share(stacks, lambda stack: has_run(stack, "main", "outer", "sixty")) > 0.5


@pytest.mark.parametrize("moment", ["before-open", "after-open"])
@pytest.mark.parametrize("ending", ["duration", "signal"])
def test_operf_ends_while_a_program_is_stalled(opsis, build, mount, moment, ending):
    duration = 5
    words = ["-g", "--system-wide", "-e", "cpu-clock", "-F", HZ]
    if ending == "duration":
        words += ["--duration", f"{duration}s"]

    stalled = StalledProgram(opsis, build, mount)
    recorder = stalled.stall_around(lambda: opsis.start_recording(*words), moment)
    started = time.monotonic()
    stalled.run_both()
    if ending == "duration":
        time.sleep(max(0, started + duration - time.monotonic()))
    else:
        recorder.terminate()
    assert recorder.wait(PATIENCE_SECONDS) == 0
    stalled.assert_only_its_names_are_missing()


@pytest.mark.parametrize("moment", ["before-open", "after-open"])
def test_daemon_goes_on_while_a_program_is_stalled(opsis, build, mount, moment):
    stalled = StalledProgram(opsis, build, mount)
    daemon = stalled.stall_around(lambda: start_daemon(opsis, "-g", "-F", HZ), moment)
    stalled.run_both()

    def is_bystander_on_disk():
        return "sixty" in opsis.run("opreport", "-l", stalled.bystander, status=(0, 1)).stdout

    wait_until(is_bystander_on_disk)
    assert f"pid {daemon.pid}" in control(opsis, "--status").stdout
    control(opsis, "--dump")
    control(opsis, "--shutdown")
    assert daemon.wait(PATIENCE_SECONDS) == 0
    stalled.assert_only_its_names_are_missing()


def test_daemon_does_not_outlive_a_loader_that_is_killed_while_stalled(opsis, build, mount):
    """They share memory, in which the loader may have held any lock."""
    stalled = StalledProgram(opsis, build, mount)
    daemon = stalled.stall_around(lambda: start_daemon(opsis, "-g"), "before-open")
    wait_until(stalled.directory.holds_a_request)

    lists = Path(f"/proc/{daemon.pid}/task").glob("*/children")
    (loader,) = [int(pid) for path in lists for pid in path.read_text().split()]
    os.kill(loader, signal.SIGKILL)
    assert daemon.wait(PATIENCE_SECONDS) == -signal.SIGKILL
    assert stalled.directory.holds_a_request()


def assert_all_was_kept(opsis, process, seconds):
    stacks = opsis.stacks(f"tgid:{process.pid}")
    kept = sum(
        n for stack, n in stacks.items() if is_whole(stack) and has_run(stack, "main", "cued")
    )
    assert kept >= 0.97 * HZ * seconds

    # The thread's own clock is no upper bound: beside other load, perf too gets up to 3% more
    # samples than that has. A sample that was written twice would have one time twice.
    script = opsis.run("opexport", "--format=perf-script", f"tgid:{process.pid}").stdout
    times = re.findall(r" ([\d.]+): +\d+ \S+:$", script, re.M)
    assert len(set(times)) == len(times) >= kept


@pytest.mark.parametrize("method", METHODS)
def test_operf_loses_nothing_while_its_session_is_stalled(opsis, build, mount, method):
    directory = mount("oprofile_data")
    process = start_on_cue(opsis, build("on_cue.c"))
    words = ["--unwind", method, "-e", "cpu-clock", "-F", HZ, "--pid", process.pid]
    recorder = opsis.start(*directory.inside, "operf", *words)
    assert any("Profiler started" in line for line in recorder.stderr)

    directory.stall()
    compute(process, 4)
    assert directory.holds_a_request()
    directory.resume()
    recorder.terminate()
    assert recorder.wait(60) == 0

    assert opsis.report()["lost"] == 0
    assert_all_was_kept(opsis, process, 4)


def test_daemon_answers_and_loses_nothing_while_its_session_is_stalled(opsis, build, mount):
    """The lock and the socket are one level up, where opcontrol itself can reach them."""
    directory = mount("oprofile_data/samples")
    process = start_on_cue(opsis, build("on_cue.c"))
    daemon = start_daemon(opsis, "-g", "-F", HZ, "--rotate=1s", wrapper=directory.inside)

    directory.stall()
    for _ in range(2):
        compute(process, 2)
        wait_until(directory.holds_a_request)
        status = opsis.run(
            *directory.inside, "opcontrol", "--session-dir=oprofile_data", "--status"
        )
        assert f"pid {daemon.pid}" in status.stdout
        assert "waiting to be written" in status.stdout
    assert directory.holds_a_request()
    directory.resume()
    shut_down(daemon)

    assert_all_was_kept(opsis, process, 4)
