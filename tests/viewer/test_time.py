"""The timeline, the chart in time order, the heat map and the waits."""

import shlex

import pytest

from harness import needs_root
from timed_session import NUMBERS_WAITS, RUNNABLE, WAKEUPS, WALL, TimedSession

from .actions import click_at, colours_in, command_line, drag, frames_at, inclusive, names_at
from .actions import number, point_at, run_command_line, search, show, table, visit

CHART = "#chart-boxes"


def has_paint(page, selector, **area):
    return any(opacity > 0 for *_, opacity in colours_in(page, selector, **area))


def test_the_timeline_starts_with_the_recording_and_has_clock_times(opsis, page):
    TimedSession(4000).run(2000, 3000, "main;burst").write(opsis.session)
    opsis.environment["TZ"] = "IST-5:30"
    show(opsis, page)
    quarters = [has_paint(page, ".lane canvas", x=x / 4 + 0.01, width=0.23) for x in range(4)]
    assert quarters == [False, False, True, False]
    assert page.text("#day") == "2027-01-15, UTC+05:30"
    assert {"0 s13:30:00.000", "2 s13:30:02.000"} <= set(page.texts("#axis .tick"))

    show(opsis, page, "--since=+1500ms")
    assert "2.0 s13:30:02.000" in page.texts("#axis .tick")
    assert table(page) == {"burst": 1000} == run_command_line(opsis, page)


@pytest.mark.one_build
def test_attaching_to_a_program_that_idles_shows_the_idling(opsis, page):
    target = opsis.start("sh", "-c", "read line; i=0; while [ $i -lt 50000 ]; do i=$((i+1)); done")
    recorder = opsis.start_recording("--pid", target.pid)
    opsis.run("sleep", "0.5")
    target.communicate("go\n")
    recorder.communicate()
    show(opsis, page, at="from=0&to=450")
    assert number(page.text("#shown")) < 3 < number(page.text("#facts").split("·")[1])


@pytest.mark.one_build
def test_a_range_of_time_filters_every_view(recorded, page):
    show(recorded, page, "session:split")
    everything = table(page)
    drag(page, 0.01, 0.3)
    early = table(page)
    assert 0 < early["sixty"] < everything["sixty"] and early["ten"] == 0
    assert run_command_line(recorded, page) == early
    page.click("#flame-tab")
    assert point_at(page, 0)[1] == early.total()
    page.click("#source-tab")
    heat = sum(number(text) for text in page.texts("#instructions .heat") if text)
    assert heat == pytest.approx(
        100 * table(page, "total-samples")["sixty"] / early.total(), abs=0.1
    )

    # What a range leaves out is in the ranges beside it.
    address = dict(field.split("=") for field in page.url().split("#")[1].split("&"))
    for rest in (f"to={address['from']}", f"from={address['to']}&to=99999"):
        show(recorded, page, "session:split", at=rest)
        early += table(page)
    assert early == everything


def test_the_command_line_for_several_recordings_has_unix_times(opsis, page):
    TimedSession(100).run(0, 100, "first").write(opsis.session)
    TimedSession(100, start=500).run(0, 100, "second").write(opsis.session, 2)
    show(opsis, page, "--until=@1800000009", at="from=70&to=540")
    assert page.text("#facts").startswith("200 ms")
    assert "--since=@1800000000.07" in shlex.split(command_line(page))
    assert table(page) == {"first": 30, "second": 40} == run_command_line(opsis, page)


def test_lanes_follow_the_range(opsis, page):
    session = TimedSession(1000).run(0, 600, "a", tid=2, comm="early")
    session.run(500, 800, "b", tid=3, comm="late").write(opsis.session)
    show(opsis, page)
    assert page.texts(".lane .choose")[1:] == ["early2600 ms", "late3300 ms"]
    show(opsis, page, at="from=550&to=1000")
    assert page.texts(".lane .choose") == ["app1300 ms", "late3250 ms", "early250.0 ms"]

    page.click(".choose", "late")
    opacities = "[node, ...node.querySelectorAll('.label, .label *')].map(getComputedStyle)"
    (left_out,) = page.each(".lane.left-out", f"{opacities}.map((style) => style.opacity)", "early")
    assert set(left_out) == {"1"}


def test_search_marks_its_matches_on_the_timeline(opsis, page):
    session = TimedSession(1000).run(0, 700, "main;usual").run(700, 710, "main;rare")
    session.run(710, 1000, "main;usual").write(opsis.session)
    show(opsis, page)
    assert search(page, "rare") == 1

    def is_marked(x, width):
        colours = colours_in(page, ".lane canvas", x=x, width=width)
        return any(
            blue > 200 > 120 > green and opacity == 255 for _, green, blue, opacity in colours
        )

    assert [is_marked(0, 0.68), is_marked(0.69, 0.03), is_marked(0.73, 0.27)] == [
        False,
        True,
        False,
    ]


def test_the_chart_has_one_threads_stacks_in_time_order(opsis, page):
    session = TimedSession(1000).run(0, 200, "main;read").run(200, 500, "main;work;sort")
    session.run(700, 1000, "main;read").run(0, 100, "helper", tid=2, comm="second")
    session.run(200, 500, "helper", tid=2, comm="second").run(
        200, 500, "helper", tid=2, comm="second"
    )
    session.write(opsis.session)
    show(opsis, page, at="view=chart")
    assert frames_at(page, 0.1, CHART) == [("main", 500), ("read", 200)]
    assert frames_at(page, 0.3, CHART) == [("main", 500), ("work", 300), ("sort", 300)]
    assert frames_at(page, 0.6, CHART) == []
    assert frames_at(page, 0.9, CHART) == [("main", 300), ("read", 300)]

    # The other thread is the busier in this box's time.
    click_at(page, 1, 0.3, CHART)
    assert page.text(".chip") == "0.200 s – 0.500 s" and page.text("#details h2") == "work"
    assert names_at(page, 0.01, CHART) == names_at(page, 0.99, CHART) == ["main", "work", "sort"]

    page.go(-1)
    page.select("#thread", page.each("#thread option", "node.value", "second")[0])
    assert frames_at(page, 0.05, CHART) == [("helper", 100)] and not frames_at(page, 0.8, CHART)


def test_a_box_of_the_chart_counts_only_the_samples_that_it_has(opsis, page):
    session = TimedSession(60000)
    for start in range(0, 60000, 50):
        session.run(start, start + 2, "main;poll").run(start + 2, start + 3, "main;log")
    session.write(opsis.session)
    show(opsis, page, at="view=chart")
    assert frames_at(page, 0.5, CHART) == [("main", 3600), ("poll", 2400)]


def test_the_heat_map_shows_a_periodic_spike(opsis, page):
    session = TimedSession(20000)
    for start in range(0, 20000, 20):
        is_spike = start % 1000 == 300
        session.run(start, start + (20 if is_spike else 2), "collect" if is_spike else "serve")
    session.write(opsis.session)
    show(opsis, page, at="view=heat-map")

    def colour_at(second, fraction):
        area = {"x": (second + 0.3) / 20, "y": fraction + 0.003, "width": 0.005, "height": 0.004}
        (colour,) = colours_in(page, "#heat-canvas", **area)
        return colour

    (spike,), (usual,) = ({colour_at(s, fraction) for s in (0, 7, 19)} for fraction in (0.3, 0.6))
    assert sum(usual) > sum(spike) + 200

    box = page.box("#heat-canvas")
    x = box["x"] + box["width"] * 7.5 / 20
    page.drag((x, box["y"] + box["height"] * 0.29), (x, box["y"] + box["height"] * 0.31))
    assert page.text(".chip") == "7.280 s – 7.320 s"
    assert table(page) == {"collect": 20, "serve": 2}


def test_the_longest_waits_and_their_wakers(opsis, page):
    session = TimedSession(1000, WALL | NUMBERS_WAITS | WAKEUPS)
    session.run(0, 100, "main").wait(100, 400, "main;lock;k:futex_wait", 1)
    session.wake(100, 400, 1, "worker;unlock;k:futex_wake", comm="holder")
    session.wait(400, 450, "main;compute", 2, state=RUNNABLE).run(450, 500, "main")
    session.wait(500, 900, "main;fetch;k:pipe_read", 3).run(900, 1000, "main")
    session.write(opsis.session)
    show(opsis, page, at="view=waits")
    longest = opsis.report("--longest=9")["rows"]
    assert [number(text) for text in page.texts("summary .length")] == [
        row["duration_ns"] / 1e6 for row in longest
    ]
    assert page.texts("summary .where") == [
        "pipe_read ← fetch ← main",
        "futex_wait ← lock ← main",
        "compute ← main",
    ]
    assert page.texts("summary .waker") == ["[not seen]", "holder 9 in unlock ← worker", ""]

    page.click("summary", "holder")
    page.wait_for(".stack")
    assert page.texts(".stack:nth-child(2) .name") == ["worker", "unlock", "futex_wake"]
    page.click("details[open] .action")
    assert page.text(".chip") == "0.100 s – 0.400 s"
    page.click("#waits-tab")
    assert page.texts("summary .where") == ["futex_wait ← lock ← main"]

    visit(page, page.url().split("#")[0] + "#view=waits&ignore=fetch&activity=blocked")
    assert page.texts("summary .where") == ["futex_wait ← lock ← main"]


def test_the_wait_of_a_thread_that_never_ran_is_shown_in_its_own_lane(opsis, page):
    session = TimedSession(1000, WALL | NUMBERS_WAITS).run(0, 900, "work")
    session.wait(900, 1000, "work;k:pipe_read", 1)
    session.wait(0, 1000, "poll;k:do_poll", 2, tid=2, comm="spare").write(opsis.session)
    show(opsis, page, at="view=waits")
    assert page.texts("summary .length") == ["100 ms"] and "never ran" in page.text("#waits .note")
    page.click(".choose", "spare")
    assert page.texts("summary .length") == ["1.00 s"]


@needs_root
@pytest.mark.one_build
def test_waiting_is_told_from_running(opsis, build, page):
    opsis.record("--wall", build("waits.c"), "mixed")
    show(opsis, page)
    assert table(page, "total-samples") == inclusive(opsis)
    page.click("#activity button", "blocked")
    assert table(page, "total-samples") == inclusive(opsis, "state:blocked")
    assert table(page) == run_command_line(opsis, page)

    # A range takes its part of a sleep of 0.9 s.
    page.click("#waits-tab")
    assert "long_sleep" in page.text("summary .where")
    start = round(1000 * number(page.text("summary .start"))) + 300
    show(opsis, page, at=f"from={start}&to={start + 100}")
    assert table(page, "total-samples")["long_sleep"] == pytest.approx(100, abs=3)
