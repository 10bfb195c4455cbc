"""operf --wall charges time to where threads spent it, running or not."""

import signal
import time
from collections import Counter

import pytest

from harness import NOBODY, PARANOIA, has_run, is_whole, line_of, needs_driver, needs_root, share

METHODS = [pytest.param("copy", marks=needs_root), pytest.param("driver", marks=needs_driver)]
HZ = 997


def seconds_by_state(opsis, *words):
    seconds = Counter()
    for row in opsis.report(*words)["rows"]:
        seconds[row["state"]] += row["weight"] / 1e9
    return seconds


def true_times(run):
    return {name: float(seconds) for name, seconds in map(str.split, run.stdout.splitlines())}


@pytest.mark.parametrize("method", METHODS)
def test_each_part_gets_the_time_that_it_took(opsis, build, method):
    truth = true_times(opsis.record("--wall", "--unwind", method, build("waits.c"), "mixed"))
    stacks = opsis.stacks()
    for part, margin in [("long_sleep", 0.2), ("short_sleeps", 0.35), ("compute", 0.35)]:
        samples = sum(n for stack, n in stacks.items() if part in stack)
        assert samples / HZ == pytest.approx(truth[part], rel=margin)
    assert share(stacks, is_whole) > 0.9
    assert seconds_by_state(opsis)["running"] == pytest.approx(0.32, abs=0.1)
    # Even code that only computes can wait for a page.
    assert share(opsis.stacks("state:blocked"), lambda stack: "compute" in stack) < 0.05


@pytest.mark.parametrize("method", METHODS)
def test_waiting_for_a_cpu(opsis, build, method):
    truth = true_times(opsis.record("--wall", "--unwind", method, build("waits.c"), "crowded"))
    seconds = seconds_by_state(opsis)
    assert seconds["running"] == pytest.approx(0.6, rel=0.25)
    assert seconds["runnable"] > 0.35
    assert sum(seconds.values()) == pytest.approx(2 * truth["crowded"], rel=0.25)


@pytest.mark.parametrize("method", METHODS)
def test_thread_that_is_blocked_from_before_to_after(opsis, build, method):
    target = opsis.start(build("waits.c"), "stuck")
    target.stdout.readline()
    recorder = opsis.start_recording("--wall", "--unwind", method, "--pid", target.pid)
    time.sleep(0.4)
    recorder.send_signal(signal.SIGINT)
    assert recorder.wait(60) == 0

    wall = opsis.report("--stats")["stats"]["wall_ns"] / 1e9
    assert seconds_by_state(opsis, "comm:stuck") == {"blocked": pytest.approx(wall, rel=0.2)}
    for stack in opsis.stacks("comm:stuck"):
        assert is_whole(stack) and has_run(stack, "start_thread", "never_gets_the_lock")
    rows = opsis.report("--lines", "--inclusive", "comm:stuck")["rows"]
    assert line_of("/* STUCK */", "waits.c") in [row["line"] for row in rows]


@pytest.mark.parametrize("method", METHODS)
def test_children_are_followed(opsis, method):
    opsis.record("--wall", "--unwind", method, "sh", "-c", "sleep 0.4; true")
    for comm in "sh", "sleep":
        assert seconds_by_state(opsis, f"comm:{comm}")["blocked"] == pytest.approx(0.4, rel=0.4)


@pytest.mark.one_build
@pytest.mark.parametrize("method", METHODS)
def test_threads_that_wait_for_less_than_a_period(opsis, build, method):
    truth = true_times(opsis.record("--wall", "--unwind", method, build("waits.c"), "naps"))
    samples = sum(n for stack, n in opsis.stacks().items() if "nap" in stack)
    assert 0.3 < samples / HZ / truth["nap"] < 1.7


@needs_root
def test_threads_that_run_for_less_than_a_period_are_owned_up_to(opsis, build):
    assert (
        "less than one period" in opsis.record("-e", "cpu-clock", build("waits.c"), "dashes").stderr
    )
    assert "less than one period" in opsis.run("opreport", "--stats").stdout


@pytest.mark.skipif(PARANOIA != 2, reason="needs kernel.perf_event_paranoid=2")
def test_ordinary_user_gets_time_without_stacks(opsis, build):
    run = opsis.record("--wall", build("waits.c"), "mixed", **NOBODY)
    assert "without stacks" in run.stderr and "perf_event_paranoid=1" in run.stderr
    assert seconds_by_state(opsis)["blocked"] == pytest.approx(1.2, rel=0.15)
    assert set(opsis.stacks("state:blocked")) == {("waits", "[truncated]", "[unknown]")}


def test_it_is_suggested_for_a_run_that_mostly_waited(opsis):
    assert "--wall" in opsis.record("sleep", "0.3").stderr


def test_other_events_are_refused(opsis):
    assert "-F" in opsis.record("--wall", "-e", "page-faults", "true", status=125).stderr
