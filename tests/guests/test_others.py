"""POWER, with 64 KiB pages and counters that do not sample; and Arm, with 32-bit words."""

import json

import pytest

from guest import ARMHF, PPC64, boot
from harness import has_run, is_whole, share

PROGRAMS = {"split": ["split.c"], "stacks": ["stacks.c"]}
SCRIPT = """
step flat operf split 0.6; here_too
step stacks operf -g -F 300 stacks recursive; here_too
step counts ocount --json -e cycles,page-faults split 0.01
"""


@pytest.fixture(scope="module")
def power(scratch):
    return boot(scratch, PPC64, "6.1", "-accel tcg -cpu power9", PROGRAMS, SCRIPT)


@pytest.fixture(scope="module")
def arm(scratch):
    return boot(scratch, ARMHF, "6.1", "-accel tcg -cpu cortex-a15", PROGRAMS, SCRIPT)


@pytest.mark.parametrize("guest", ["power", "arm"])
def test_records_and_reports_alike_there_and_here(request, guest):
    steps = request.getfixturevalue(guest)
    assert "sampling the timer" in steps["flat"].succeeded().text("stderr")
    symbols = steps["flat"].symbols("lib-image:*/split")
    assert [name for name, _ in symbols.most_common(3)] == ["sixty", "thirty", "ten"]
    assert share(symbols, "sixty") == pytest.approx(0.6, abs=0.15)
    steps["flat"].assert_reported_alike()
    steps["stacks"].succeeded().assert_reported_alike()


def test_power_has_whole_stacks_and_counts_cycles(power):
    (stack,) = [stack for stack in power["stacks"].stacks() if stack[-1] == "hot"]
    assert is_whole(stack) and has_run(stack, "main", "recursive", *["descend"] * 100, "hot")
    rows = json.loads(power["counts"].succeeded().text("stdout"))["rows"]
    assert all(row["count"] > 0 for row in rows)


def test_arm_marks_what_it_cannot_unwind(arm):
    stacks = arm["stacks"].stacks("lib-image:*/stacks")
    assert share(stacks, lambda stack: stack[-1] == "hot" and not is_whole(stack)) > 0.9
