"""The driver reaches what a copy cannot, and is never the cause of a wrong frame."""

import os
import re
import signal
from collections import Counter
from pathlib import Path

import pytest

from harness import (
    NOBODY,
    finished_in_kernel,
    has_run,
    is_whole,
    needs_driver,
    needs_user_events,
    share,
    wait_until,
)


@needs_driver
@pytest.mark.parametrize(
    "shape, inner",
    [
        ("too_deep", (*["descend"] * 2000, "hot")),
        ("wide", ("hot",)),
        ("other_stack", ("handler", "hot")),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_no_copy_holds(opsis, build, shape, inner):
    opsis.record("-g", build("stacks.c", "-DSECONDS=1"), shape)
    stacks = Counter({stack: n for stack, n in opsis.stacks().items() if stack[-1] == "hot"})
    assert share(stacks, is_whole) > 0.95
    for stack in filter(is_whole, stacks):
        assert stack[1] == "_start" and has_run(stack, "main", shape)
        assert stack[-len(inner) :] == inner
    assert "by the driver" in opsis.run("opreport", "--stats").stdout


@needs_driver
@pytest.mark.parametrize("shape", ["reads", "realigned"])
def test_most_samples_finish_in_the_kernel(opsis, build, shape):
    opsis.record("-g", build("stacks.c", "-DSECONDS=1"), shape)
    assert finished_in_kernel(opsis) > 0.9
    assert share(opsis.stacks(), lambda stack: has_run(stack, "main", shape)) > 0.97


@needs_driver
def test_libraries_that_take_turns_at_one_address(opsis, build):
    libraries = [
        build(
            "library.c", "-shared", "-fPIC", "-DSECONDS=0.004", f"-DWORK={name}", f"-DFRAME={size}"
        )
        for name, size in [("a", 24), ("b", 88)]
    ]
    opsis.record("--unwind", "driver", build("tasks.c"), "libraries", *libraries * 80)
    stacks = Counter({stack: n for stack, n in opsis.stacks().items() if stack[-1] in "ab"})
    assert share(stacks, is_whole) > 0.95
    assert {stack[-3:-1] for stack in stacks if is_whole(stack)} == {("main", "enter")}
    assert share(stacks, lambda stack: stack[-1] == "a") == pytest.approx(0.5, abs=0.15)


@needs_driver
def test_each_event_keeps_its_own_samples(opsis, build):
    opsis.record("-g", "-e", "page-faults:1,cpu-clock:100000", build("stacks.c"), "faults")
    assert opsis.symbols("event:page-faults")["faults"] + opsis.report()["lost"] >= 2997
    assert opsis.symbols("event:page-faults")["faults"] <= 3003
    assert set(opsis.count_by("event")) == {"page-faults", "cpu-clock"}


@needs_driver
def test_nothing_outlives_a_killed_recorder(opsis, build):
    target = opsis.start(build("waits.c"), "stuck")
    recorder = opsis.start_recording("--wall", "--pid", target.pid)
    held = set()
    for path in Path(f"/proc/{recorder.pid}/fdinfo").iterdir():
        try:
            held.update(re.findall(r"^(prog|map)_id:\s*(\d+)", path.read_text(), re.MULTILINE))
        except OSError:
            continue
    exists = build("bpf_exists.c")

    def count_left():
        return sum(opsis.run(exists, *item, status=(0, 1)).returncode == 0 for item in held)

    assert count_left() == len(held) >= 6
    os.kill(recorder.pid, signal.SIGKILL)
    wait_until(lambda: count_left() == 0)


@needs_user_events
def test_without_privilege_it_copies_and_says_why(opsis, build):
    opsis.record("-g", build("split.c"), 0.1, **NOBODY)
    assert "no driver: it needs root" in opsis.run("opreport", "--stats").stdout
    refusal = opsis.record("--unwind", "driver", "true", status=125, **NOBODY)
    assert "needs root" in refusal.stderr and "--unwind copy" in refusal.stderr
