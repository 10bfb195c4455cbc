"""Time that is in no sample is in a caveat, and every command gives the same ones."""

import os
import re
import shutil
import signal

import pytest

from always_on import control, run_workload, shut_down, start_daemon
from harness import NOBODY, cpu_seconds_of, needs_root, needs_user_events, wait_until

# On a busy host, any recording may have these.
INCIDENTAL = {"unsampled", "kernel"}


def caveats_of(opsis, *words):
    return {caveat["kind"]: caveat for caveat in opsis.report(*words)["caveats"]}


def kinds_of(opsis, *words):
    return set(caveats_of(opsis, *words)) - INCIDENTAL


def warnings_in(stderr):
    return [line for line in stderr.splitlines() if line.lower().startswith("warning")]


def test_a_sound_profile_has_no_caveat(opsis, build):
    opsis.record("-g", build("split.c"), 1)
    assert kinds_of(opsis) == set()


@needs_user_events
def test_short_threads_have_their_size_in_every_command(opsis, build):
    recorded = opsis.record(build("unseen.c"), "threads", **NOBODY)
    caveats = caveats_of(opsis)
    missing = [caveats[kind]["percent"] for kind in caveats if kind != "unnamed"]
    assert sum(missing) / 100 == pytest.approx(float(recorded.stdout), abs=0.1)
    assert caveats["short-threads"]["percent"] == max(missing)
    assert "as root" in caveats["short-threads"]["remedy"]

    assert warnings_in(recorded.stderr) == warnings_in(opsis.run("opreport").stderr)
    stats = opsis.run("opreport", "--stats").stdout
    for caveat in caveats.values():
        assert caveat["cause"] in recorded.stderr and caveat["cause"] in stats


@needs_user_events
def test_exits_are_cpu_time_and_not_waiting(opsis, build):
    said = opsis.record(build("unseen.c"), "exits", **NOBODY).stderr
    assert caveats_of(opsis)["exits"]["percent"] > 10
    assert "mostly waiting" not in said and "--wall" not in said


def test_waiting_for_a_cpu_is_not_called_waiting(opsis, build):
    one_cpu = ["taskset", "-c", min(os.sched_getaffinity(0))]
    for _ in range(3):
        opsis.start(*one_cpu, build("split.c"), 60)
    said = opsis.record(*one_cpu, "nice", "-n", 3, build("split.c"), 0.2).stderr
    assert "with no CPU to run on" in said and "--wall" not in said


@needs_root
@needs_user_events
def test_a_setuid_child(opsis, build):
    setuid = opsis.directory / "setuid"
    shutil.copy(build("split.c"), setuid)
    os.chown(setuid, 65533, 65533)
    setuid.chmod(0o4755)
    opsis.record("sh", "-c", f"{build('split.c')} 0.2; ./setuid 0.6; true", **NOBODY)
    caveat = caveats_of(opsis)["detached"]
    assert caveat["percent"] == pytest.approx(75, abs=8) and "from setuid," in caveat["cause"]


def test_workers_that_were_left_out(opsis, build):
    server = opsis.start(build("family.c"), "workers", 3)
    assert server.stdout.readline() == "ready\n"
    recorder = opsis.start_recording("--pid", server.pid)
    server.stdin.close()
    said = recorder.stderr.read()
    caveat = caveats_of(opsis)["children"]
    assert caveat["percent"] > 80 and "--children" in said and "profile for longer" not in said


def test_optop_tells_of_workers_that_were_left_out(opsis, build):
    server = opsis.start("sh", "-c", f"{build('split.c')} 60 & echo $!; wait")
    worker = int(server.stdout.readline())
    shown = opsis.run("optop", "--batch", "--iterations", 1, "--pid", server.pid).stdout
    os.kill(worker, signal.SIGKILL)
    assert "100.0% children" in shown


def test_children_are_judged_by_the_window(opsis, build):
    split = build("split.c")
    script = f"exec 3<&0; (read go <&3; exec {split} 0.4) & echo ready; wait; exec {split} 2.5"
    server = opsis.start("sh", "-c", script)
    assert server.stdout.readline() == "ready\n"
    recorder = opsis.start_recording("--pid", server.pid)
    server.stdin.close()
    assert recorder.wait() == 0
    assert caveats_of(opsis)["children"]["percent"] == pytest.approx(100 * 0.4 / 2.9, abs=4)
    assert "children" not in caveats_of(opsis, "--since", "0.5s")


def test_an_attached_process_that_goes_into_the_background(opsis):
    target = opsis.start("sh", "-c", "read go; setsid sleep 60 >/dev/null 2>&1 & echo $!")
    recorder = opsis.start_recording("--pid", target.pid)
    target.stdin.close()
    pid = int(target.stdout.readline())
    said = recorder.stderr.read()
    os.kill(pid, signal.SIGKILL)
    assert f"--pid {pid}" in said and "still-running" in caveats_of(opsis)


@needs_root
@needs_user_events
def test_ocount_tells_of_an_unreadable_program_after_the_attach(opsis, build):
    shutil.copy(build("split.c"), opsis.directory / "closed")
    (opsis.directory / "closed").chmod(0o711)
    target = opsis.start("sh", "-c", "echo ready; read go; ./closed 0.3; sleep 0.2", **NOBODY)
    assert target.stdout.readline() == "ready\n"
    counter = opsis.start("ocount", "-e", "task-clock", "-p", target.pid, **NOBODY)
    assert "stop counting" in counter.stdout.readline()
    target.stdin.close()
    missed = re.search(r"([\d.]+)% of the CPU time was not counted", counter.stderr.read())
    assert float(missed[1]) > 90


def test_recordings_timed_by_a_command_are_compared_by_rate(opsis, build):
    target = opsis.start(build("split.c"), 60)
    for seconds in 0.3, 0.9:
        opsis.record("--pid", target.pid, "--", "sleep", seconds)
    assert "per second" in caveats_of(opsis, "--diff", "previous")["unequal"]["cause"]


def test_a_command_that_goes_into_the_background(opsis, build):
    script = f"{build('split.c')} 60 >/dev/null 2>&1 & echo $!"
    recorded = opsis.record("sh", "-c", script)
    pid = int(recorded.stdout)
    os.kill(pid, signal.SIGKILL)
    assert f"--pid {pid}" in caveats_of(opsis)["still-running"]["remedy"]
    assert "profile for longer" not in recorded.stderr


def test_recordings_with_and_without_stacks(opsis, build):
    opsis.record("-g", build("split.c"), 0.3)
    said = opsis.record("--append", build("split.c"), 0.3).stderr
    assert "without stacks" not in said
    assert caveats_of(opsis)["mixed-stacks"]["percent"] == pytest.approx(50, abs=10)


def test_few_samples_of_one_event(opsis, build):
    opsis.record("-e", "cpu-clock:20000000,task-clock:500000", build("split.c"), 0.3)
    assert caveats_of(opsis)["few-samples"]["event"] == "cpu-clock"
    assert "few-samples" not in kinds_of(opsis, "event:task-clock")


def scale_of(opsis, *words):
    (event,) = opsis.report(*words)["events"]
    return event["weight"] / event["samples"] / event["period"]


@pytest.mark.one_build
def test_a_shared_counter_is_scaled(opsis, build, sharing):
    said = opsis.record("-e", "instructions:1000000", build("split.c"), 0.3, env=sharing).stderr
    assert "multiplexed" in said
    assert scale_of(opsis) == pytest.approx(2, rel=0.05)


@needs_root
@pytest.mark.one_build
def test_a_running_daemon_scales_and_warns(opsis, build, sharing):
    daemon = start_daemon(opsis, "--events", "instructions:1000000", env=sharing)
    workload = run_workload(opsis, build("split.c"), 0.3)
    control(opsis, "--dump")
    for window in ([], ["--since", "10s"]):
        assert scale_of(opsis, workload, *window) == pytest.approx(2, rel=0.05)
        caveat = caveats_of(opsis, workload, *window)["multiplexed"]
        assert caveat["percent"] == pytest.approx(50, abs=3)
    shut_down(daemon)


def total_line(opsis, *words):
    return re.search(r".*Total.*", opsis.run("opreport", "--diff", "previous", *words).stdout)[0]


def test_lost_samples_make_nothing_faster(opsis, build):
    command = ["sh", "-c", f"echo $$; exec {build('split.c')} 2"]
    opsis.record("--unwind", "copy", *command)
    recorder = opsis.start_recording("--unwind", "copy", *command)
    pid = int(recorder.stdout.readline())
    recorder.send_signal(signal.SIGSTOP)
    wait_until(lambda: cpu_seconds_of(pid) > 1.5)
    recorder.send_signal(signal.SIGCONT)
    assert recorder.wait(60) == 0

    assert "unknown" in total_line(opsis)
    (event,) = opsis.report("--diff", "previous")["events"]
    assert event["within_error"] and event["weight"] < 0.7 * event["base_weight"]


def test_unequal_numbers_of_recordings_are_compared_by_recording(opsis, build):
    for options in ([], [], ["--append"], ["--append"]):
        opsis.record(*options, build("split.c"), 0.3)
    assert re.search("within error +Total +cpu-clock per recording", total_line(opsis))
    report = opsis.report("--diff", "previous")
    assert report["events"][0]["rate"] == pytest.approx(0.3e9, rel=0.15)
    assert (
        "1 recording and the later 3" in caveats_of(opsis, "--diff", "previous")["unequal"]["cause"]
    )


def test_unequal_windows_are_compared_by_the_second(opsis):
    target = opsis.start("sleep", 60)
    for duration in ("300ms", "900ms"):
        opsis.record("--wall", "--pid", target.pid, "--duration", duration)
    assert re.search("within error +Total +wall-clock per second", total_line(opsis))
    (event,) = opsis.report("--diff", "previous")["events"]
    assert event["per"] == "second" and event["rate"] == pytest.approx(1e9, rel=0.1)
