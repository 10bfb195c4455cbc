"""What operf samples: targets, events, rates and privileges."""

import os
import re
import resource
import signal
from pathlib import Path

import pytest

from harness import (
    NOBODY,
    PARANOIA,
    SPLIT_SECONDS,
    assert_split,
    cpu_seconds_of,
    has_run,
    needs_root,
    needs_user_events,
    share,
    wait_until,
)


@pytest.mark.parametrize("options", [[], ["-g"]])
def test_time_is_split_as_it_was_spent(opsis, build, options):
    opsis.record(*options, build("split.c"), SPLIT_SECONDS)
    assert_split(opsis.symbols())
    assert opsis.report()["samples"] == pytest.approx(997 * SPLIT_SECONDS, rel=0.05)


@needs_user_events
def test_ordinary_user_without_locked_memory(opsis, build):
    def forbid_locking():
        resource.setrlimit(resource.RLIMIT_MEMLOCK, (0, 0))

    run = opsis.record("-g", build("split.c"), SPLIT_SECONDS, preexec_fn=forbid_locking, **NOBODY)
    assert ("user code only" in run.stderr) == (PARANOIA == 2)
    assert "ulimit -l" in run.stderr
    assert_split(opsis.symbols())
    assert share(opsis.stacks(), lambda stack: "main" in stack) > 0.97


@pytest.mark.skipif(PARANOIA < 1, reason="ordinary users may sample everything here")
def test_refusal_names_the_remedy(opsis):
    run = opsis.record("--system-wide", status=1, **NOBODY)
    assert "perf_event_paranoid=0" in run.stderr
    assert not (opsis.directory / "oprofile_data").exists()


def test_frequency(opsis, build):
    opsis.record("-F", 4000, "-e", "cpu-clock", build("split.c"), 1)
    (event,) = opsis.report()["events"]
    assert event["period"] == 250000
    assert event["weight"] == pytest.approx(1e9, rel=0.1)


def test_each_page_fault_is_counted_beside_another_event(opsis, build):
    opsis.record("-e", "page-faults:1,cpu-clock:100000", build("stacks.c"), "faults")
    assert opsis.symbols("event:page-faults")["faults"] == pytest.approx(3000, abs=3)
    assert set(opsis.count_by("event")) == {"page-faults", "cpu-clock"}


def test_counted_event_is_weighted_by_its_period(opsis, build):
    opsis.record("-e", "page-faults:10", build("stacks.c"), "faults")
    (row,) = opsis.report("-l", "-i", "faults")["rows"]
    assert row["weight"] == row["samples"] * 10 == pytest.approx(3000, abs=10 * os.cpu_count())


def test_hardware_event(opsis, build):
    run = opsis.record("-e", "instructions", build("split.c"), 1, status=(0, 125))
    if run.returncode != 0:
        assert "does not support the event instructions" in run.stderr
        pytest.skip("this machine has no hardware counters")
    assert [name for name, _ in opsis.symbols().most_common(3)] == ["sixty", "thirty", "ten"]


def test_short_lived_children(opsis, build):
    opsis.record("-g", build("tasks.c"), "children")
    assert share(opsis.symbols(), "in_child") > 0.75
    assert share(opsis.count_by("image"), "[unknown]") < 0.01


def test_exec_starts_a_new_application(opsis, build):
    split = build("split.c")
    opsis.record(build("tasks.c"), "exec", split, SPLIT_SECONDS)
    assert_split(opsis.symbols(f"image:{split}"))
    assert share(opsis.symbols("comm:launcher"), "late") > 0.9


def test_names_follow_time(opsis, build):
    opsis.record(build("tasks.c"), "rename", "after")
    stacks = opsis.stacks()
    for name in "before", "after":
        assert share(stacks, (name, "late")) == pytest.approx(0.5, abs=0.15)


def test_libraries_at_one_address(opsis, build):
    libraries = [build("library.c", "-shared", "-fPIC", f"-DWORK={name}") for name in "ab"]
    opsis.record(build("tasks.c"), "libraries", *libraries)
    for library, name in zip(libraries, "ab"):
        assert share(opsis.symbols(f"lib-image:{library}"), name) > 0.95


def test_pid_covers_present_and_future_threads(opsis, build):
    target = opsis.start(build("tasks.c"), "threads")
    target.stdout.readline()
    recorder = opsis.start_recording("-g", "--pid", target.pid)
    target.stdin.close()
    assert recorder.wait(60) == 0
    assert f"kill -SIGINT {recorder.pid}" in recorder.stdout.read()

    symbols = opsis.symbols()
    assert share(symbols, "early") == pytest.approx(2 / 3, abs=0.12)
    assert share(symbols, "late") == pytest.approx(1 / 3, abs=0.12)
    assert opsis.report()["truncated"] <= 3


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_signal_finishes_the_session_and_spares_the_target(opsis, build, stop):
    target = opsis.start(build("split.c"), 100)
    recorder = opsis.start_recording("--pid", target.pid)
    start = cpu_seconds_of(target.pid)
    wait_until(lambda: cpu_seconds_of(target.pid) > start + 0.2)
    recorder.send_signal(stop)
    assert recorder.wait(60) == 0
    assert target.poll() is None
    assert opsis.report()["warnings"] == []
    assert opsis.symbols()["sixty"] > 100


def test_missing_process(opsis):
    run = opsis.record("--pid", 2**22 + 1, status=2)
    assert "Unable to find process information" in run.stderr


def test_duration_ends_a_command(opsis, build):
    opsis.record("--duration", "0.4s", build("split.c"), 100)
    assert 0.4e9 <= opsis.report("--stats")["stats"]["wall_ns"] < 20e9


@needs_root
def test_system_wide(opsis, build):
    running = opsis.start(build("tasks.c"), "threads")
    running.stdout.readline()
    recorder = opsis.start_recording("-g", "--system-wide")
    running.communicate()
    started = opsis.start(build("split.c"), SPLIT_SECONDS)
    started.wait()
    recorder.send_signal(signal.SIGINT)
    assert recorder.wait(60) == 0

    assert_split(opsis.symbols(f"tgid:{started.pid}"))
    assert share(opsis.symbols(f"tgid:{running.pid}"), "early") > 0.5
    stacks = opsis.stacks(f"tgid:{started.pid}")
    assert share(stacks, lambda stack: has_run(stack, "main", "outer")) > 0.85


@needs_root
def test_cgroup(cgroup, opsis, build):
    opsis.start(build("stacks.c"), "recursive")
    recorder = opsis.start_recording("--cgroup", cgroup)
    script = 'echo $$ >"$0/cgroup.procs" && exec "$@"'
    opsis.run("sh", "-c", script, cgroup, build("split.c"), SPLIT_SECONDS)
    recorder.send_signal(signal.SIGINT)
    assert recorder.wait(60) == 0

    assert "hot" not in opsis.symbols()
    assert_split(opsis.symbols(f"cgroup:*/{cgroup.name}"))


@needs_root
def test_newcomer_is_not_mistaken_for_what_it_runs_next(cgroup, opsis):
    """By the time that its samples are read, /proc describes another program."""
    recorder = opsis.start_recording("-e", "cpu-clock", "--cgroup", cgroup)
    recorder.send_signal(signal.SIGSTOP)
    wait_until(lambda: "T (stopped)" in Path(f"/proc/{recorder.pid}/status").read_text())
    count = "i=0; while [ $i -lt 400000 ]; do i=$((i + 1)); done"
    newcomer = opsis.start("sh", "-c", f'echo $$ >"$0/cgroup.procs"; {count}; exec cat', cgroup)
    print("ready", file=newcomer.stdin, flush=True)
    assert newcomer.stdout.readline() == "ready\n"
    recorder.send_signal(signal.SIGCONT)
    recorder.send_signal(signal.SIGINT)
    assert recorder.wait(60) == 0

    assert share(opsis.stacks(), lambda stack: stack[0] == "cat") < 0.5


def test_losses_are_counted(opsis, build):
    target = opsis.start(build("split.c"), 100)
    recorder = opsis.start_recording("--unwind", "copy", "-e", "cpu-clock", "--pid", target.pid)
    recorder.send_signal(signal.SIGSTOP)
    start = cpu_seconds_of(target.pid)
    wait_until(lambda: cpu_seconds_of(target.pid) > start + 1)
    recorder.send_signal(signal.SIGCONT)
    recorder.send_signal(signal.SIGINT)
    assert re.search(r"Lost samples detected! \d+ lost \(\d+\.\d+%\)", recorder.stderr.read())

    report = opsis.report("--stats")
    assert report["lost"] > 300
    expected = report["stats"]["cpu_ns"] * 997 / 1e9
    assert report["lost"] + report["samples"] == pytest.approx(expected, rel=0.1)
    assert "Lost samples detected!" in opsis.run("opreport").stderr
