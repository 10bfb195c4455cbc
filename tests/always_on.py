"""What the tests of oprofiled share."""

import os
import signal
from contextlib import suppress
from pathlib import Path

from harness import wait_until


def start_daemon(opsis, *words, wrapper=(), **options):
    """Returns once it samples, into the directory that reports read by default."""
    words = ["oprofiled", "--foreground", "--session-dir", "oprofile_data", *words]
    daemon = opsis.start(*wrapper, *words, **options)
    line = daemon.stderr.readline()
    assert line.startswith("oprofiled started"), line
    return daemon


def control(opsis, *words, **options):
    return opsis.run("opcontrol", "--session-dir=oprofile_data", *words, **options)


def shut_down(daemon):
    """Returns its log."""
    daemon.terminate()
    log = daemon.stderr.read()
    assert daemon.wait(60) == 0, log
    return log


def run_workload(opsis, *words):
    """Returns the profile specification that selects it."""
    child = opsis.start(*words)
    assert child.wait(60) == 0
    return f"tgid:{child.pid}"


def has_ended(pid):
    """Its files stay open until its last thread has ended."""
    with suppress(FileNotFoundError, ProcessLookupError):
        status = Path(f"/proc/{pid}/status").read_text()
        return "\nState:\tZ" in status and "\nThreads:\t1\n" in status
    return True


def kill_detached(directory):
    """Kills the daemon that a test detached, if it still has its lock file open."""
    with suppress(FileNotFoundError):
        lock = directory / "lock"
        pid = int(lock.read_text())
        if lock in [path.readlink() for path in Path(f"/proc/{pid}/fd").iterdir()]:
            os.kill(pid, signal.SIGKILL)
            wait_until(lambda: has_ended(pid))
