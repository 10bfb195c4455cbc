"""A command cannot tell that operf runs it, and nor can the script around operf."""

import os
import re
import resource
import signal

import pytest

from harness import SPLIT_SECONDS, assert_split

CLEANS_UP = "trap 'sleep 0.3; echo cleaned; exit 7' INT TERM; echo ready; while :; do :; done"


def test_streams_pass_through(opsis):
    run = opsis.record("sh", "-c", "tr a-z A-Z; echo oops >&2", input="hello\n")
    assert run.stdout == "HELLO\n"
    assert "\noops\n" in run.stderr


@pytest.mark.parametrize("script, status", [("exit 42", 42), ("kill -TERM $$", 143)])
def test_exit_status_passes_through(opsis, script, status):
    assert "profiled app" in opsis.record("sh", "-c", script, status=status).stderr


def test_signal_state_limits_and_descriptors_pass_through(opsis):
    def disturb():
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2])
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (100, hard))

    for probe in (
        ["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"],
        ["cat", "/proc/self/limits"],
        ["ls", "/proc/self/fd"],
    ):
        bare = opsis.run(*probe, preexec_fn=disturb).stdout
        # AddressSanitizer itself turns core files off.
        assert re.sub("Max core.*", "", opsis.record(*probe, preexec_fn=disturb).stdout) == re.sub(
            "Max core.*", "", bare
        )


@pytest.mark.parametrize("send, number", [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM)])
def test_interrupted_command_cleans_up_once(opsis, send, number):
    def as_in_the_foreground():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    recorder = opsis.start("operf", "sh", "-c", CLEANS_UP, preexec_fn=as_in_the_foreground)
    assert recorder.stdout.readline() == "ready\n"
    send(recorder.pid, number)
    assert recorder.communicate(timeout=60)[0] == "cleaned\n"
    assert recorder.returncode == 7
    assert opsis.report()["warnings"] == []


@pytest.mark.parametrize(
    "words, status, message",
    [
        (["no-such-command"], 127, "not in PATH"),
        (["/etc/passwd"], 126, "Permission denied"),
        (["-e", "no-such-event", "true"], 125, "Cannot find event no-such-event"),
        (["-e", "cpu-clock:100", "true"], 125, "below the minimum"),
        (["-F", "fast", "true"], 125, "--frequency"),
        (["--vmlinux", "/bin/sh", "true"], 125, "not the running kernel"),
        (["--bogus", "true"], 125, "unknown option"),
        (["--pid", "1", "true"], 1, "exactly one"),
    ],
)
def test_failure_to_start_leaves_sessions_alone(opsis, words, status, message):
    def contents():
        return {path: path.read_bytes() for path in opsis.directory.rglob("*") if path.is_file()}

    opsis.record("true")
    opsis.record("true")
    before = contents()
    assert message in opsis.record(*words, status=status).stderr
    assert contents() == before


def test_closing_lines(opsis, build):
    command = ["sh", "-c", f"{build('split.c')} {SPLIT_SECONDS}; sleep 0.5"]
    closing = opsis.record("-d", "my dir", *command).stderr.split("\n\n")[1].splitlines()
    pattern = r"Profiling done\. (\d+) samples; (\S+) s wall, (\S+) s CPU, (\S+) s unsampled"
    samples, wall, cpu, unsampled = map(float, re.match(pattern, closing[0]).groups())

    assert samples == opsis.report("--session-dir", "my dir")["samples"]
    assert wall >= SPLIT_SECONDS + 0.5 and 0.9 * SPLIT_SECONDS < cpu < wall and unsampled >= 0.4
    assert len(closing) <= 3
    assert "sixty" in opsis.run("sh", "-c", closing[-1].removeprefix("Next: ")).stdout
    assert_split(opsis.symbols("--session-dir", "my dir", "comm:split"))
