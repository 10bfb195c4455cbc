"""Choosing a stretch of time: operf --delay, +TIME, --by time, and two windows compared."""

import signal
import time

import pytest

from harness import METHODS, NOBODY, needs_root, needs_user_events, share
from scripted_session import WHOLE_SYSTEM
from timed_session import MS, NUMBERS_WAITS, START_NS, WALL, TimedSession


@pytest.fixture
def phases(opsis):
    """It idles for its first half second."""
    session = TimedSession(4000, is_stopped=True).run(500, 1000, "main;load")
    for start in range(2000, 4000, 2):
        session.run(start, start + 1, "main;serve")
    session.write(opsis.session)
    return opsis


def test_offsets_count_from_the_start_of_the_recording(phases):
    assert phases.symbols("--until", "+600ms") == {"load": 100}
    assert phases.symbols("--since", "+0.9", "--until", "+3s") == {"load": 100, "serve": 500}
    assert phases.symbols("since:+0s") == {"load": 500, "serve": 1000}
    clock = f"@{START_NS // 10**9 + 3}"
    assert phases.symbols("--since", "+1s", "--until", clock) == {"serve": 500}


@pytest.mark.parametrize(
    "words, message",
    [
        (["--since", "+soon"], "not a time from the start"),
        (["--since", "+2s", "--until", "+1s"], "must be earlier"),
        (["--until", "+0s"], "must be earlier"),
        (["--since", "+5s"], "the session lasts 4.000 s"),
        (["--since", "+1s", "since:+2s"], "give only one"),
        (["--interval", "1s"], "without --by time"),
        (["--by", "time", "--interval", "1us"], "more than 10000 rows"),
        (["--diff", "since:+9s"], "in the earlier profile"),
    ],
)
def test_bad_times(phases, words, message):
    assert message in phases.run("opreport", *words, status=1).stderr


def test_offsets_count_in_each_recording(opsis):
    for number, start in (1, 0), (2, 60_000):
        session = TimedSession(300, start=start).run(0, 100, "main;load")
        session.run(100, 300, "main;serve").write(opsis.session, number)
    assert opsis.symbols("--since", "+100ms") == {"serve": 400}
    rows = opsis.report("--by", "time", "--interval", "100ms")["rows"]
    assert [row["offset_ns"] // MS for row in rows] == [0, 100, 200] * 2


def test_a_row_for_each_interval(phases):
    rows = phases.report("--by", "time", "--interval", "1s")["rows"]
    assert [(r["time_ns"] - START_NS, r["load"], r["symbol"]) for r in rows] == [
        (0, 0.5, "load"),
        (1000 * MS, 0, None),
        (2000 * MS, 0.5, "serve"),
        (3000 * MS, 0.5, "serve"),
    ]
    chosen = phases.report("--by", "time")
    assert chosen["interval_ns"] == 100 * MS and sum(r["samples"] for r in chosen["rows"]) == 1500
    by_symbol = phases.report("--by", "time", "-l", "--interval", "2s", "--since", "+0.75s")["rows"]
    assert {(r["offset_ns"] // MS, r["symbol"], r["samples"]) for r in by_symbol} == {
        (750, "load", 250),
        (750, "serve", 375),
        (2750, "serve", 625),
    }
    text = phases.run("opreport", "--by", "time", "--interval", "1s", env={"TZ": "UTC"}).stdout
    assert text.splitlines()[4].split()[:4] == ["+2s", "08:00:02", "500", "0.50"]


def test_a_long_wait_is_shared_among_its_intervals(opsis):
    session = TimedSession(1000, WALL | NUMBERS_WAITS).run(0, 150, "main;work")
    session.wait(150, 850, "main;lock;k:schedule", 1).run(850, 1000, "main;work")
    session.wait(0, 1000, "idle;k:schedule", 2, tid=2, comm="pool").write(opsis.session)
    report = opsis.report("--by", "time", "--interval", "250ms")
    assert [row["blocked_ns"] // MS for row in report["rows"]] == [100, 250, 250, 100]
    assert [row["load"] for row in report["rows"]] == [0.6, 0, 0, 0.6]
    assert {(r["blocked_symbol"], r["never_ran_ns"]) for r in report["rows"]} == {
        ("lock", 250 * MS)
    }
    assert report["never_ran"]["threads"] == [{"pid": 1, "tid": 2, "comm": "pool"}]


def test_idle_cpus_are_no_load(opsis):
    session = TimedSession(1000, target=WHOLE_SYSTEM).run(0, 200, "main;work")
    session.define(6, 0, 0, 0)
    session.define(8, 2, 0, "swapper", "")
    session.threads[0, "swapper"] = 2
    session.run(200, 1000, "k:idle", tid=0, comm="swapper").write(opsis.session)
    (row,) = opsis.report("--by", "time", "--interval", "1s")["rows"]
    assert (row["samples"], row["load"], row["symbol"]) == (1000, 0.2, "work")


@pytest.mark.parametrize("earlier", ["until:+1s", "--since +0s --until=+1s", "current until:+1s"])
@pytest.mark.parametrize("until", ["+3s", "+4s"])
def test_two_windows_are_compared_per_second(phases, earlier, until):
    report = phases.report("--since", "+2s", "--until", until, "--diff", earlier)
    (event,) = report["events"]
    assert (event["per"], event["rate"], event["base_rate"]) == ("second", 500 * MS, 500 * MS)
    assert {r["symbol"]: r["verdict"] for r in report["rows"]} == {
        "load": "faster",
        "serve": "slower",
    }


def test_both_jobs_skip_their_start(opsis):
    """Per second, a job that takes longer at the same load would seem unchanged."""
    for name, length in ("previous", 1500), ("current", 2000):
        session = TimedSession(length).run(0, 500, "main;load").run(500, length, "main;serve")
        session.write(opsis.session.with_name(name))
    (event,) = opsis.report("--diff", "previous", "--since", "+500ms")["events"]
    assert (event["base_samples"], event["samples"], event["verdict"]) == (1000, 1500, "slower")


def test_the_phases_of_a_real_program(opsis, build):
    lines = opsis.record("-g", build("questions.c"), "phases").stdout.splitlines()
    phases = {name: (float(start), float(length)) for name, start, length in map(str.split, lines)}
    rows = opsis.report("--by", "time", "--interval", "100ms")["rows"]
    for name, (start, length) in phases.items():
        inside = [r for r in rows if start < r["time_ns"] / 1e9 < start + length - 0.1]
        assert {row["symbol"] for row in inside} == {None if name == "rest" else name}


@pytest.mark.parametrize("user", [{}, pytest.param(NOBODY, marks=[needs_root, needs_user_events])])
@pytest.mark.parametrize("mode", ["-g", "--wall"])
def test_delay_leaves_out_the_start_of_a_command(opsis, build, mode, user):
    """The program is an orphan by then, and is sampled all the same."""
    script = f"({build('questions.c')} phases &) | cat"
    opsis.record(mode, "--delay", "0.8s", "sh", "-c", script, **user)
    report = opsis.report("--stats", "comm:questions")
    stacks = opsis.stacks("comm:questions")
    assert share(opsis.stacks("comm:questions", "state:running"), lambda s: "serve" in s) > 0.5
    assert not any("warm_up" in stack for stack in stacks)
    assert 0.6e9 < report["stats"]["wall_ns"] < 1.4e9
    assert not {"exits", "children", "unsampled"} & {c["kind"] for c in report["caveats"]}
    if mode == "--wall":
        assert report["events"][0]["weight"] == pytest.approx(report["stats"]["wall_ns"], rel=0.1)


@pytest.mark.parametrize("method", METHODS)
def test_delay_comes_before_the_duration_of_a_process(opsis, build, method):
    busy = opsis.start(build("split.c"), 60)
    start = time.time()
    opsis.record("--unwind", method, "--pid", busy.pid, "--delay", 0.5, "--duration", 0.3)
    rows = opsis.report("--by", "time")["rows"]
    assert rows[0]["time_ns"] / 1e9 > start + 0.5 and sum(row["samples"] for row in rows) > 20
    assert sum(row["duration_ns"] for row in rows) < 0.45e9


def test_a_recording_that_ends_in_its_delay_says_so(opsis):
    run = opsis.record("--delay", "1h", "sh", "-c", "exit 5", status=5)
    assert "before its --delay was over" in run.stderr and opsis.report()["samples"] == 0

    recorder = opsis.start("operf", "--delay", "1h", "--pid", opsis.start("sleep", 60).pid)
    assert any("sampling starts in 3600 s" in line for line in recorder.stderr)
    recorder.send_signal(signal.SIGINT)
    assert "before its --delay was over" in recorder.communicate(timeout=60)[1]
