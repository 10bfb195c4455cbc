"""Under operf --wall, a thread's states add up to its life, in any window of time."""

import signal
import time
from collections import Counter
from datetime import datetime
from pathlib import Path

import pytest

from harness import NOBODY, PARANOIA, needs_driver, needs_root, wait_until

needs_user = pytest.mark.skipif(
    PARANOIA != 2, reason="an ordinary user needs kernel.perf_event_paranoid=2"
)
ROOT_METHODS = [pytest.param("copy", marks=needs_root), pytest.param("driver", marks=needs_driver)]
METHODS = [*ROOT_METHODS, pytest.param("user", marks=needs_user)]
HZ = 997


def record(opsis, method, *words):
    """Returns the numbers that the program printed, by the name before them."""
    if method == "user":
        run = opsis.record("--wall", *words, **NOBODY)
    else:
        run = opsis.record("--wall", "--unwind", method, *words)
    lines = map(str.split, run.stdout.splitlines())
    return {name: [float(number) for number in numbers] for name, *numbers in lines}


def seconds_by_state(opsis, *words):
    seconds = Counter()
    for row in opsis.report(*words)["rows"]:
        seconds[row["state"]] += row["weight"] / 1e9
    return seconds


def seconds_in(opsis, function, *words):
    return sum(n for stack, n in opsis.stacks(*words).items() if function in stack) / HZ


def stop(recorder):
    recorder.send_signal(signal.SIGINT)
    assert recorder.wait(60) == 0


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", ["crowded", "server"])
def test_states_add_up_to_a_life(opsis, build, method, shape):
    lived, ran, runnable = record(opsis, method, build("lives.c"), shape)["measured"]
    seconds = seconds_by_state(opsis, "comm:measured")
    # A thread may still wait for a CPU after it has read its clocks, or its parent under its name.
    assert 0.98 * lived < seconds.total() < 1.02 * lived + 0.1
    assert seconds["running"] == pytest.approx(ran, abs=0.1)
    assert seconds["runnable"] == pytest.approx(runnable, abs=0.15)


@needs_user
def test_kernel_time_of_an_ordinary_user_is_unseen(opsis, build):
    lived, ran, _ = record(opsis, "user", build("lives.c"), "kernel")["measured"]
    assert seconds_by_state(opsis, "comm:measured").total() > 0.98 * lived
    assert seconds_in(opsis, "[unseen]", "comm:measured", "state:running") > 0.7 * ran
    for view in ("-l", "--lines"):
        assert "[unseen]" in opsis.run("opreport", view).stdout

    report = opsis.report("--stats")
    assert report["unseen"] == opsis.symbols()["[unseen]"]
    assert report["truncated"] <= report["samples"] - report["unseen"]
    assert f"Unseen:    {report['unseen']} samples" in opsis.run("opreport", "--stats").stdout


@pytest.mark.one_build
@pytest.mark.parametrize("method", METHODS)
def test_threads_that_live_for_less_than_a_period(opsis, build, method, stolen):
    _, ran, _ = record(opsis, method, build("lives.c"), "brief")["measured"]
    seconds = seconds_by_state(opsis, "comm:measured")
    # Their own clocks miss their births and exits, and stolen time. Each sleeps for 0.3 ms.
    assert 0.9 * ran < seconds["running"] < 1.5 * ran + stolen()
    assert seconds["blocked"] + seconds["runnable"] > 0.9 * 0.3


def times_scheduled(pid):
    threads = Path(f"/proc/{pid}/task").iterdir()
    return sum(int((thread / "schedstat").read_text().split()[2]) for thread in threads)


@needs_root
def test_time_of_lost_records_is_unseen(opsis, build):
    target = opsis.start(build("lives.c"), "endless")
    target.stdout.readline()
    recorder = opsis.start_recording("--wall", "--unwind", "copy", "--pid", target.pid)
    recorder.send_signal(signal.SIGSTOP)

    # On a busy machine, the thread takes longer to fill the ring with its context switches.
    enough = times_scheduled(target.pid) + 25000
    wait_until(lambda: times_scheduled(target.pid) > enough)
    recorder.send_signal(signal.SIGCONT)
    time.sleep(0.2)
    stop(recorder)

    report = opsis.report("--stats")
    wall = report["stats"]["wall_ns"] / 1e9
    assert report["lost"] > 0
    assert seconds_by_state(opsis, "comm:measured").total() == pytest.approx(wall, rel=0.03)
    assert seconds_in(opsis, "[unseen]", "comm:measured") > 0.1
    assert seconds_in(opsis, "idle", "comm:idle") == pytest.approx(wall, rel=0.03)


@pytest.mark.parametrize("method", ROOT_METHODS)
def test_a_window_holds_its_length(opsis, method):
    record(opsis, method, "sleep", "2.2")
    sampled = next(
        line for line in opsis.run("opreport", "--stats").stdout.splitlines() if "Sampled:" in line
    )
    first = datetime.fromisoformat(sampled.split()[1]).timestamp()
    since, until = (datetime.fromtimestamp(first + n).astimezone().isoformat() for n in (1, 2))
    window = ["--since", since, "--until", until]
    assert seconds_by_state(opsis, *window).total() == pytest.approx(1, abs=0.02)
    assert opsis.stacks(*window).total() == pytest.approx(HZ, abs=20)


@pytest.mark.parametrize("method", ROOT_METHODS)
def test_a_process_is_charged_while_it_is_in_the_cgroup(cgroup, opsis, method):
    def move(process, group):
        (group / "cgroup.procs").write_text(str(process.pid))
        return time.monotonic()

    leaves, joins = opsis.start("sleep", "100"), opsis.start("sleep", "100")
    move(leaves, cgroup)
    recorder = opsis.start_recording("--wall", "--unwind", method, "--cgroup", cgroup)
    time.sleep(0.4)
    move(leaves, cgroup.parent)
    joined = move(joins, cgroup)
    time.sleep(0.8)
    stayed = move(joins, cgroup.parent) - joined
    time.sleep(0.4)
    ended = time.monotonic()
    stop(recorder)

    before = opsis.report("--stats")["stats"]["wall_ns"] / 1e9 - (ended - joined)
    assert seconds_by_state(opsis, f"tgid:{leaves.pid}") == {
        "blocked": pytest.approx(before, abs=0.15)
    }
    assert seconds_by_state(opsis, f"tgid:{joins.pid}") == {
        "blocked": pytest.approx(stayed, abs=0.15)
    }
    assert seconds_in(opsis, "clock_nanosleep", f"tgid:{joins.pid}") > 0.9 * stayed - 0.15


@needs_driver
@pytest.mark.one_build
def test_comparison_beside_thousands_of_idle_threads(opsis, build):
    before = record(opsis, "driver", build("lives.c"), "among-idle", 2000)
    after = record(opsis, "driver", build("lives.c"), "among-idle", 6000)
    rows = opsis.report("--diff", "previous", "-l", "--inclusive")["rows"]
    blocked = {row["symbol"]: row for row in rows if row["state"] == "blocked"}
    for name in ("first_wait", "second_wait"):
        own = [row for row in rows if row["symbol"] == name]
        change = sum(row["inclusive_weight"] - row["base_weight"] for row in own) / 1e9
        margin = sum(row["margin"] for row in own) / 1e9
        assert change == pytest.approx(after[name][0] - before[name][0], abs=margin)
    assert not blocked["first_wait"]["within_error"]
    # Three thousand threads that wait side by side are known no better than one.
    assert blocked["idle"]["margin"] > 0.02 * blocked["idle"]["inclusive_weight"]
