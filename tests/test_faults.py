"""The machine lets the tools down: no room, no permission, no target, a clock that steps."""

import os
import re
import shlex
import signal
import subprocess
from datetime import datetime, timedelta, timezone
from pathlib import Path

import pytest

from harness import NOBODY, needs_root, needs_user_events, wait_until


@pytest.fixture
def small_disk(opsis):
    """Returns the words that run a command with a disk of 256 KiB at ./disk, and where that is."""
    if subprocess.run(["unshare", "--mount", "true"]).returncode != 0:
        pytest.skip("needs the privilege to mount")
    script = "mkdir disk && mount -t tmpfs -o size=256k none disk && echo ready && exec cat"
    keeper = opsis.start("unshare", "--mount", "sh", "-c", script)
    assert keeper.stdout.readline() == "ready\n"
    words = ["nsenter", "--mount", "--root", "--wd", "--target", keeper.pid]
    return words, Path(f"/proc/{keeper.pid}/cwd/disk")


@needs_root
def test_full_disk(opsis, build, small_disk):
    inside, disk = small_disk
    fill = "cat /dev/zero >disk/filler 2>&-"
    written = "$(stat -c %s disk/samples/current/*)"
    burn = f"{build('split.c')} 0.1"
    begin = f"until [ {written} -gt 4096 ]; do {burn}; done; sleep 0.3"
    script = f"{begin}; {fill}; {burn}; {burn}; echo finished"
    words = ["operf", "-d", "disk", "-g", "-e", "cpu-clock:100000", "sh", "-c", script]
    run = opsis.run(*inside, *words, status=125)
    assert run.stdout == "finished\n" and "No space left on device; make room" in run.stderr

    kept = opsis.run(*inside, "opreport", "-l", "--session-dir=disk")
    assert "sixty" in kept.stdout and "cut short" in kept.stderr
    refused = opsis.run(*inside, "operf", "-d", "disk", "echo", "ran", status=125)
    assert refused.stdout == "" and "No space left" in refused.stderr
    assert os.listdir(disk / "samples") == ["current"]

    for words in (
        ["opreport", "-o", "disk/report"],
        ["opexport", "-o", "disk/profile.pb.gz"],
        ["opview", "--no-source", "-o", "disk/page.html"],
        ["opgprof", "-o", "disk/gmon.out", build("split.c")],
        ["opannotate", "-s", "-o", "disk/sources", build("split.c")],
        ["oparchive", "-o", "disk/archive", "-x", build("split.c")],
    ):
        run = opsis.run(*inside, *words, "--session-dir=disk", status=1)
        assert "No space left" in run.stderr, words


@pytest.mark.parametrize(
    "command, status",
    [
        ("opreport --help", 1),
        ("ophelp", 1),
        ("ocount -e task-clock true", 125),
        ("optop --batch --iterations 1 true", 1),
    ],
)
def test_output_that_cannot_be_written_is_a_failure(opsis, command, status):
    assert "No space" in opsis.run("sh", "-c", f"{command} >/dev/full", status=status).stderr


@needs_user_events
def test_read_only_directory(opsis, build):
    opsis.record(build("split.c"), 0.05)
    symbols = opsis.symbols()
    opsis.run("chmod", "-R", "a=rX", ".")

    for words in [], ["--append"], ["-d", "new"]:
        run = opsis.record(*words, "echo", "ran", status=125, **NOBODY)
        assert run.stdout == "" and "Permission denied; choose a writable place" in run.stderr
    assert "cannot write opview.html" in opsis.run("opview", status=1, **NOBODY).stderr
    assert opsis.report(**NOBODY)["samples"] == symbols.total()
    opsis.run("chmod", "-R", "u+w", ".")


def test_command_gets_the_hang_up_and_the_session_is_finished(opsis):
    script = "trap 'exit 9' HUP; echo ready; while :; do :; done"
    recorder = opsis.start("env", "--default-signal=HUP", "operf", "sh", "-c", script)
    assert recorder.stdout.readline() == "ready\n"
    recorder.stderr.close()  # as a terminal that has gone would be
    recorder.send_signal(signal.SIGHUP)
    assert recorder.wait(60) == 9
    assert opsis.report()["warnings"] == []


def test_command_ends_while_the_recorder_is_stopped(opsis, build):
    script = f"read go; {shlex.quote(str(build('split.c')))} 0.2; echo finished; exit 3"
    recorder = opsis.start_recording("-e", "cpu-clock", "sh", "-c", script)
    recorder.send_signal(signal.SIGSTOP)
    recorder.stdin.close()
    assert recorder.stdout.readline() == "finished\n"
    recorder.send_signal(signal.SIGCONT)
    assert recorder.wait(60) == 3
    assert opsis.symbols()["sixty"] == pytest.approx(120, rel=0.15)


@needs_user_events
@pytest.mark.parametrize(
    "words", [["operf", "--unwind=copy"], ["ocount", "-e", "task-clock"]], ids=lambda w: w[0]
)
def test_target_dies_during_attach(opsis, words):
    """It is not reaped meanwhile, so its id stays its own."""
    for lifetime in 0, 0.01, 0.02, 0.04, 0.08:
        target = opsis.start("sleep", lifetime)
        run = opsis.run(*words, "-p", target.pid, status=(0, 2))
        if run.returncode == 2:
            assert re.search("Unable to find process|No such process", run.stderr)
        elif words[0] == "operf":
            assert opsis.report()["warnings"] == []


@pytest.mark.one_build
@pytest.mark.parametrize("step", [-7200, 7200])
def test_clock_steps(opsis, build, step):
    shim = {"LD_PRELOAD": str(build("stepped_clock.c", "-shared", "-fPIC"))}
    split = build("split.c")
    script = f"unset LD_PRELOAD; {split} 0.1; read go; {build('stacks.c')} recursive; cat"
    recorder = opsis.start_recording("sh", "-c", script, env=shim)
    wait_until(lambda: "sixty" in opsis.symbols())
    (opsis.directory / "step").symlink_to(str(step))
    print(file=recorder.stdin, flush=True)
    wait_until(lambda: "hot" in opsis.symbols())
    wall = float(re.search(r"(\S+) s wall", recorder.communicate()[1])[1])
    assert recorder.returncode == 0 and wall < 600

    whole = opsis.symbols()
    midway = (datetime.now(timezone.utc) + timedelta(seconds=step / 2)).isoformat()
    sides = opsis.symbols("--until", midway), opsis.symbols("--since", midway)
    before, after = sides if step > 0 else reversed(sides)
    assert before["sixty"] == whole["sixty"] and after["hot"] == whole["hot"]
    assert before + after == whole
    assert opsis.report()["warnings"] == [] and opsis.stacks().total() == whole.total()


@pytest.mark.one_build
@pytest.mark.parametrize("step", [-7200, 7200])
def test_optop_carries_on_when_the_clock_steps(opsis, build, step):
    shim = {"LD_PRELOAD": str(build("stepped_clock.c", "-shared", "-fPIC"))}
    script = f"unset LD_PRELOAD; ln -s -- {step} step; exec {build('split.c')} 100"
    shown = opsis.run(
        "optop", "-n", 1, "-d", "0.3", "-w", "1d", "sh", "-c", script, env=shim
    ).stdout
    assert "sixty" in shown and float(re.search(r" in (\S+) s", shown)[1]) < 60
