"""POWER, with 64 KiB pages and counters that do not sample; and Arm, with 32-bit words.

Both run builds that have every optional feature off.
"""

import json

import pytest

import heap_steps
from guest import ARMHF, PPC64, boot
from harness import has_run, is_whole, share

PROGRAMS = {"split": ["split.c"], "stacks": ["stacks.c"], **heap_steps.PROGRAMS}
SCRIPT = """
step flat operf split 0.6; here_too
step stacks operf -g -F 300 stacks recursive; here_too
step counts ocount --json -e cycles,page-faults split 0.01
"""
SCRIPT += heap_steps.SCRIPT

# A command that needs each optional feature, its status, and what it must say without it.
WITHOUT = {
    "libbpf": ("operf --unwind driver true", 125, "built without it; it needs libbpf"),
    "libpfm": ("ocount -e UOPS_ISSUED true", 125, "built without libpfm4"),
    "libpfm-tables": ("ophelp --cpu-type icx", 1, "built without libpfm4"),
    "libcurl": ("oprofiled -f --session-dir . --push http://127.0.0.1:1", 1, "without libcurl"),
    "ncurses": ("optop true", 0, "a build with ncurses"),
    "debuginfod": (
        "env DEBUGINFOD_URLS=file:///none opreport --lines --session-dir ../bare/oprofile_data",
        0,
        "built without libdebuginfod",
    ),
}
MINIMAL = "step bare operf bare 0.1\n"
MINIMAL += "".join(f"step {name} {command}\n" for name, (command, _, _) in WITHOUT.items())


@pytest.fixture(scope="module")
def power(scratch):
    return boot(scratch, PPC64, "6.1", "-accel tcg -cpu power9", PROGRAMS, SCRIPT)


@pytest.fixture(scope="module")
def arm(scratch):
    programs = {**PROGRAMS, "bare": ["split.c", "-g0"]}
    return boot(scratch, ARMHF, "6.1", "-accel tcg -cpu cortex-a15", programs, SCRIPT + MINIMAL)


@pytest.mark.parametrize("guest", ["power", "arm"])
def test_records_and_reports_alike_there_and_here(request, guest):
    steps = request.getfixturevalue(guest)
    assert "sampling the timer" in steps["flat"].succeeded().text("stderr")
    symbols = steps["flat"].symbols("lib-image:*/split")
    assert [name for name, _ in symbols.most_common(3)] == ["sixty", "thirty", "ten"]
    assert share(symbols, "sixty") == pytest.approx(0.6, abs=0.15)
    steps["flat"].assert_reported_alike()
    steps["stacks"].succeeded().assert_reported_alike()


@pytest.mark.parametrize("guest", ["power", "arm"])
def test_heap_has_callers_but_no_stacks(request, guest):
    heap_steps.check(request.getfixturevalue(guest), has_stacks=False)


def test_power_has_whole_stacks_and_counts_cycles(power):
    (stack,) = [stack for stack in power["stacks"].stacks() if stack[-1] == "hot"]
    assert is_whole(stack) and has_run(stack, "main", "recursive", *["descend"] * 100, "hot")
    rows = json.loads(power["counts"].succeeded().text("stdout"))["rows"]
    assert all(row["count"] > 0 for row in rows)


def test_arm_marks_what_it_cannot_unwind(arm):
    stacks = arm["stacks"].stacks("lib-image:*/stacks")
    assert share(stacks, lambda stack: stack[-1] == "hot" and not is_whole(stack)) > 0.9


@pytest.mark.parametrize("feature", WITHOUT)
def test_a_minimal_build_says_what_it_lacks(arm, feature):
    _, status, message = WITHOUT[feature]
    assert message in arm[feature].text("stderr")
    assert int(arm[feature].text("status")) == status
