"""The same trial of the driver, for each kernel and architecture that it runs on."""

from collections import Counter

import pytest

from harness import finished_in_kernel, has_run, is_whole, share

PROGRAMS = {
    "stacks": ["stacks.c", "-DSECONDS=1"],
    "waits": ["waits.c"],
    "questions": ["questions.c"],
}
SCRIPT = """
step deep operf --unwind driver -e cpu-clock -F 200 stacks wide
step signal operf --unwind driver -e cpu-clock -F 200 stacks other_stack
step wall operf --unwind driver --wall -F 200 waits mixed
step wakers operf --unwind driver --wall -F 200 questions locks
"""


def check_driver(steps):
    for name, shape in [("deep", "wide"), ("signal", "other_stack")]:
        stacks = Counter(
            {s: n for s, n in steps[name].succeeded().stacks().items() if s[-1] == "hot"}
        )
        assert share(stacks, is_whole) > 0.5
        assert finished_in_kernel(steps[name]) > 0.4
        assert all(has_run(stack, "main", shape) for stack in filter(is_whole, stacks))

    blocked = steps["wall"].succeeded().stacks("state:blocked")
    asleep = sum(n for stack, n in blocked.items() if is_whole(stack) and "long_sleep" in stack)
    assert asleep / 200 == pytest.approx(0.9, rel=0.4)

    rows = steps["wakers"].succeeded().report("--wakers")["rows"]
    wakers = Counter()
    for row in rows:
        if "put" in [frame["symbol"] for frame in row["stack"]]:
            wakers["flush" in [frame["symbol"] for frame in row["waker_stack"]]] += row["weight"]
    assert share(wakers, True) > 0.5 and "timer" in [row["waker"] for row in rows]
