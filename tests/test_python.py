"""CPython's frames, with no flag. OPSIS_PYTHON names the executable, by default Debian's."""

import os
import re
import subprocess
from collections import Counter
from itertools import dropwhile
from pathlib import Path

import pytest

from harness import ROOT, is_whole, line_of, needs_driver, needs_root, share, wait_until
from interpreters import DRIVER, WAYS, both_users, every_way, readable_copy, record, record_calls
from own_clock import Rounds

PYTHON = Path(os.environ.get("OPSIS_PYTHON", "/usr/bin/python3")).resolve()
LOOP = "_PyEval_EvalFrameDefault"

CALLEES = {
    "<module>": {"calls"},
    "calls": {"repeat"},
    "repeat": {"mixture"},
    "mixture": {"descend", "__init__", "__add__", "thrower", "parent"},
    "descend": {"descend", "relay", "key"},
    "relay": {"numbers"},
    "numbers": {"leaf"},
    "key": {"leaf"},
    "__init__": {"leaf"},
    "thrower": {"delegate"},
    "delegate": {"catcher"},
    "catcher": {"leaf"},
    "parent": {"child"},
    "child": {"leaf"},
}


def ask_python(expression):
    command = [PYTHON, "-c", f"import sys, sysconfig; print({expression})"]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


@pytest.fixture(scope="module")
def minor():
    return int(ask_python("sys.version_info.minor"))


@pytest.fixture(scope="module")
def work(scratch):
    return readable_copy(scratch, "python_work.py")


def plain_name(symbol):
    """It lacks the class that 3.11 adds, and the line that reports add if a name is not unique."""
    return symbol.split(".")[-1].split(":")[0]


def functions_in(stack):
    return [plain_name(frame[:-4]) for frame in stack if frame.endswith("_[j]")]


def within(stacks, function):
    inside = Counter({s: n for s, n in stacks.items() if function in functions_in(s)})
    assert inside.total() > 50, stacks.most_common(3)
    return inside


def assert_calls(stacks, *functions):
    """Nearly all samples in the last of these functions have the others as their callers."""
    inside = within(stacks, functions[-1])
    ends_so = share(inside, lambda stack: functions_in(stack)[-len(functions) :] == [*functions])
    assert ends_so > 0.98, inside.most_common(3)
    return inside


def is_in_place(stack):
    """Whether each run of Python frames is directly inside the interpreter's loop."""
    pairs = zip(stack, stack[1:])
    return all(a.endswith("_[j]") or a.startswith(LOOP) for a, b in pairs if b.endswith("_[j]"))


@every_way
def test_split(opsis, work, way):
    rounds = Rounds(record(opsis, way, PYTHON, work, "split", 1).stdout)
    stacks = opsis.stacks()
    major = assert_calls(stacks, "<module>", "split", "major").total()
    minor = assert_calls(stacks, "<module>", "split", "minor").total()
    rows = [row for row in opsis.report("--lines")["rows"] if row["file"] == str(work)]
    long, short = (
        sum(row["samples"] for row in rows if row["line"] == line_of(marker, work.name))
        for marker in ("# long line", "# short line")
    )
    assert major / (major + minor) == rounds.share([0], [1])
    assert long / (long + short) == rounds.share([2], [3])


def assert_call_graph(stacks, minor):
    def known_functions(stack):
        """3.9 loses a generator's callers while an exception is thrown through it."""
        functions = functions_in(stack)
        if minor == 9 and functions[:1] == ["[unknown]"]:
            known = dropwhile("[unknown]".__eq__, functions)
            return ["<module>", "calls", "repeat", "mixture", "thrower", *known]
        return functions

    def is_true(stack):
        functions = known_functions(stack)
        pairs = zip(functions, functions[1:])
        return functions[:1] in ([], ["<module>"]) and all(
            callee in CALLEES.get(caller, ()) or callee == "__del__" for caller, callee in pairs
        )

    assert stacks.total() > 300
    assert share(stacks, is_whole) > 0.99
    assert share(stacks, is_true) > 0.995, [functions_in(s) for s in stacks if not is_true(s)]
    assert share(stacks, lambda stack: "calls" in known_functions(stack)) > 0.99
    seen = {function for stack in stacks for function in functions_in(stack)}
    assert seen >= {"key", "numbers", "catcher", "child", "__init__"}


@every_way
def test_call_graph(opsis, work, way, minor):
    stacks = record_calls(opsis, way, PYTHON, work)
    assert_call_graph(stacks, minor)

    # Without the driver, a busy machine makes some captures too late to be joined.
    assert share(stacks, is_in_place) > (0.99 if way == "driver" else 0.5)


@needs_driver
def test_stripped(opsis, work, minor):
    stripped = opsis.directory / "server"
    subprocess.run(["objcopy", "-S", "-R", ".note.gnu.build-id", PYTHON, stripped], check=True)
    home = f"PYTHONHOME={ask_python('sys.prefix')}"
    assert_call_graph(record_calls(opsis, "driver", "env", home, stripped, work), minor)


@needs_driver
def test_embedded(opsis, work, build, minor):
    name = "'{LIBDIR}/libpython{LDVERSION}.so.1.0'.format(**sysconfig.get_config_vars())"
    home = f"PYTHONHOME={ask_python('sys.prefix')}"
    command = "env", home, build("python_host.c"), ask_python(name), work
    stacks = record_calls(opsis, "driver", *command)
    assert_call_graph(stacks, minor)
    assert share(stacks, is_in_place) > 0.99


@needs_driver
def test_with_trampolines_each_frame_appears_once(opsis, work, minor):
    python = PYTHON if minor >= 12 else ROOT / "build/python/python"
    if "OPSIS_PYTHON" in os.environ and minor < 12:
        pytest.skip("-X perf came with 3.12")
    assert_call_graph(record_calls(opsis, "driver", python, "-X", "perf", work), max(minor, 12))
    Path(f"/tmp/perf-{opsis.children[0].pid}.map").unlink()


@both_users
def test_parked_threads(opsis, work, way):
    target = opsis.start(PYTHON, work, "parked", 0, **WAYS[way][1])

    def dump():
        """Each parked thread's frames, innermost first."""
        print(file=target.stdin, flush=True)
        text = "".join(iter(target.stdout.readline, "end\n")).encode().decode("unicode_escape")
        threads = [re.findall(r'File "(.*)", line (\d+) in (.*)', t) for t in text.split("\n\n")]
        return sorted(frames for frames in threads if frames[0][2] != "parked")

    wait_until(lambda: [frames[0][2] for frames in dump()].count("inner") == 2)
    record(opsis, way, "--wall", "--pid", target.pid, "--duration", "0.7s")
    found = [
        [
            (frame["file"], str(frame["line"]), plain_name(frame["symbol"]))
            for frame in row["stack"]
            if frame["image"].endswith(".py")
        ]
        for row in opsis.report("--stacks", 100)["rows"]
    ]
    expected = dump()
    assert len(expected) == 5
    for frames in expected:
        assert frames in found


@needs_driver
def test_waiting_for_the_gil(opsis, work):
    if ask_python("sysconfig.get_config_var('Py_GIL_DISABLED')") == "1":
        pytest.skip("this build has no GIL")
    record(opsis, "driver", "--wall", PYTHON, work, "contended", 0.6)
    stacks = opsis.stacks()
    waits = Counter({s: n for s, n in stacks.items() if any("cond_timedwait" in f for f in s)})
    assert share(waits, lambda stack: functions_in(stack)[-2:] == ["repeat", "major"]) > 0.6


@both_users
def test_many_threads(opsis, work, way, minor):
    record(opsis, way, PYTHON, work, "crowd", 0.6)
    stacks = opsis.stacks()
    assert_calls(stacks, "run", "work", "repeat", "major")
    inside = assert_calls(stacks, "run", "work", "repeat", "größe_計算")
    assert share(inside, lambda stack: not stack[-1].endswith("_[j]")) > 0.8
    assert ("Thread.run_[j]" if minor >= 11 else "run_[j]") in inside.most_common(1)[0][0]


@both_users
def test_fork_and_exec(opsis, work, way):
    record(opsis, way, PYTHON, work, "family", 0.6)
    stacks = opsis.stacks()
    assert_calls(stacks, "run", "fork", "repeat", "major")
    assert_calls(stacks, "<module>", "after_exec", "repeat", "minor")


@needs_root
@pytest.mark.parametrize("way", [DRIVER, "copy"])
def test_pid_namespace(opsis, work, way):
    record(opsis, way, "unshare", "--pid", "--fork", PYTHON, work, "contended", 0.4)
    assert_calls(opsis.stacks(), "run", "repeat", "major")


@both_users
def test_deep_recursion(opsis, work, way):
    record(opsis, way, PYTHON, work, "deep", 0.4)
    assert_calls(opsis.stacks(), "<module>", "deep", *["recurse"] * 1000, "repeat", "major")


@both_users
def test_freed_code_is_never_misnamed(opsis, work, way):
    record(opsis, way, PYTHON, work, "generated", 1)
    named = 0
    for row in opsis.report("--stacks", 10000)["rows"]:
        frames = [f for f in row["stack"] if f["image"].endswith((".py", ">", "[python]"))]
        for inner, outer in zip(frames, frames[1:]):
            if inner["symbol"].startswith("marker_") and outer["symbol"] != "[unknown]":
                number = outer["symbol"].removeprefix("part_")
                assert outer["image"] == f"<{number}>"
                assert inner["symbol"] == f"marker_{int(number) % 2}"
                named += 1
    assert named > 0
