"""Signed return addresses, signal frames and the driver, on both kernels."""

from collections import Counter

import pytest

import driver_steps
import heap_steps
from guest import ARM64, boot
from harness import has_run, is_whole, share

SHAPES = ["recursive", "signalled", "realigned", "last_call", "callback", "clocks", "reads"]
COPY_SCRIPT = "".join(
    f"step {s} operf --unwind copy -e cpu-clock -F 300 brief {s}\n" for s in SHAPES
)


def boot_signing(scratch, series, script):
    programs = {
        **driver_steps.PROGRAMS,
        **heap_steps.PROGRAMS,
        "brief": ["stacks.c", "-DSECONDS=0.2"],
    }
    signed = {name: [*words, "-mbranch-protection=pac-ret"] for name, words in programs.items()}
    return boot(
        scratch, ARM64, series, "-accel tcg -cpu max,pauth-impdef=on,sve=off", signed, script
    )


@pytest.fixture(scope="module")
def steps(scratch):
    return boot_signing(scratch, "6.1", COPY_SCRIPT + heap_steps.SCRIPT + driver_steps.SCRIPT)


@pytest.mark.parametrize("shape", SHAPES)
def test_copy(steps, shape):
    stacks = steps[shape].succeeded().stacks()
    places = {"hot", "__kernel_clock_gettime", "read"}
    inside = Counter({stack: n for stack, n in stacks.items() if places & set(stack)})
    assert sum(inside.values()) > 10
    assert share(inside, lambda stack: is_whole(stack) and has_run(stack, "main", shape)) > 0.9


def test_heap(steps):
    heap_steps.check(steps, has_stacks=True)


def test_driver(steps):
    driver_steps.check_driver(steps)


def test_driver_on_the_later_kernel(scratch):
    driver_steps.check_driver(boot_signing(scratch, "6.12", driver_steps.SCRIPT))
