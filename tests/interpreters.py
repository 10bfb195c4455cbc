"""What the tests of the interpreters share, and the tests that Ruby, PHP and Perl all pass. Each of
those has a program in tests/programs that does the same kinds of work, by the same names."""

import re
import shutil
import signal
import subprocess
import time
from collections import Counter
from itertools import takewhile
from pathlib import Path

import pytest

from harness import (
    NOBODY,
    ROOT,
    cpu_seconds_of,
    is_whole,
    line_of,
    needs_driver,
    needs_root,
    needs_user_events,
    share,
    wait_until,
)
from own_clock import Rounds

# Each way to record: operf's options, and who runs it.
WAYS = {
    "driver": (["--unwind", "driver"], {}),
    "copy": (["--unwind", "copy"], {}),
    "user": (["-g"], NOBODY),
}

# The share of samples whose frames must have been read. Without the driver, a thread that the
# scheduler moves to another CPU runs on before that is done, as one or two in a hundred may.
LEAST_READ = {"driver": 0.99, "copy": 0.95, "user": 0.95}

DRIVER = pytest.param("driver", marks=needs_driver)
USER = pytest.param("user", marks=needs_user_events)
every_way = pytest.mark.parametrize("way", [DRIVER, pytest.param("copy", marks=needs_root), USER])
both_users = pytest.mark.parametrize("way", [DRIVER, USER])


def record(opsis, way, *words, **options):
    flags, user = WAYS[way]
    return opsis.record("-e", "cpu-clock", *flags, *words, **user, **options)


def readable_copy(scratch, name):
    """A copy of a program that any user can read, at a path that is not ASCII."""
    folder = scratch / "été-夏"
    folder.mkdir(exist_ok=True)
    return Path(shutil.copy(ROOT / "tests/programs" / name, folder))


def work_for(target, seconds):
    end = cpu_seconds_of(target.pid) + seconds
    wait_until(lambda: cpu_seconds_of(target.pid) > end)


def record_calls(opsis, way, *command, work="calls"):
    """Attaches to that work once it is ready, and returns its stacks."""
    target = opsis.start(*command, work, 100, **WAYS[way][1])
    assert target.stdout.readline() == "ready\n", target.stderr.read()
    flags, user = WAYS[way]
    words = "-e", "cpu-clock", *flags, "--pid", target.pid

    # The first samples come before the runtime has been found.
    recorder = opsis.start_recording(*words, **user)
    work_for(target, 0.2)
    since = time.time()
    work_for(target, 1)
    recorder.send_signal(signal.SIGINT)
    assert recorder.wait() == 0
    target.terminate()
    return opsis.stacks("--since", f"@{since:.3f}")


def plain_name(symbol):
    """It lacks its class or package, and the line that reports add if a name is not unique."""
    name = re.sub(r":\d+$", "", symbol)
    if "{closure" in name:
        return "{closure}"
    return re.sub(r"[\w:]+(::|[#.])(?=[^\s>])", "", name)


def functions_in(stack):
    return [plain_name(frame[:-4]) for frame in stack if frame.endswith("_[j]")]


def samples_in(stacks, function):
    return sum(count for stack, count in stacks.items() if function in functions_in(stack))


def assert_calls(stacks, *functions):
    """Nearly all samples in the last of these functions have the others as their callers."""
    inside = Counter({s: n for s, n in stacks.items() if functions[-1] in functions_in(s)})
    assert inside.total() > 50, stacks.most_common(3)

    def has_callers(stack):
        found = functions_in(stack)
        return found[: found.index(functions[-1]) + 1][-len(functions) :] == [*functions]

    assert share(inside, has_callers) > 0.98, inside.most_common(3)
    return inside


class InterpreterTests:
    """A subclass gives these, and has the tests of what is particular to its language."""

    EXECUTABLE: Path
    OPTIONS: list
    PROGRAM: str
    REPEATED: list  # the frames by which `repeat` is called and calls, with {} for its caller

    # In the work `calls`, each function that may be outermost, and what each may call of those
    # that are named here.
    ROOTS: set
    CALLEES: dict

    LEAST_NAMED = 0.98  # the share of short-lived code that must have its name

    @pytest.fixture(scope="class")
    def work(self, scratch):
        return readable_copy(scratch, self.PROGRAM)

    @pytest.fixture
    def command(self, work):
        return [self.EXECUTABLE, *self.OPTIONS, work]

    def repeated_in(self, caller):
        return [name.format(caller) for name in self.REPEATED]

    def is_runner(self, frame):
        """Whether a native frame may be one that runs the language's."""
        raise NotImplementedError

    def is_in_place(self, stack):
        pairs = zip(stack, stack[1:])
        return all(a.endswith("_[j]") or self.is_runner(a) for a, b in pairs if b.endswith("_[j]"))

    def assert_call_graph(self, stacks, least_read=LEAST_READ["driver"]):
        known = set(self.CALLEES).union(*self.CALLEES.values())

        def is_true(stack):
            functions = [name for name in functions_in(stack) if name in known]
            pairs = zip(functions, functions[1:])
            return set(functions[:1]) <= self.ROOTS and all(
                callee in self.CALLEES.get(caller, ()) for caller, callee in pairs
            )

        assert stacks.total() > 300
        assert share(stacks, is_whole) > 0.99
        assert share(stacks, is_true) > 0.995, [functions_in(s) for s in stacks if not is_true(s)]
        has_frames = share(stacks, lambda stack: bool(self.ROOTS & {*functions_in(stack)}))
        assert has_frames > least_read
        assert share(stacks, lambda stack: "[unknown]" in functions_in(stack)) < 0.005
        assert {name for stack in stacks for name in functions_in(stack)} >= {"descend", "thrower"}

    @every_way
    def test_split(self, opsis, command, way):
        rounds = Rounds(record(opsis, way, *command, "split", 1).stdout)
        stacks = opsis.stacks()
        major, minor = (samples_in(stacks, name) for name in ("major", "minor"))
        rows = [row for row in opsis.report("--lines")["rows"] if row["file"] == str(command[-1])]
        long, short = (
            sum(row["samples"] for row in rows if row["line"] == line_of(marker, self.PROGRAM))
            for marker in (" long line", " short line")
        )
        assert major / (major + minor) == rounds.share([0], [1])
        assert long / (long + short) == rounds.share([2], [3])
        in_lines = (long + short) / (long + short + major + minor)
        assert in_lines == rounds.share([2, 3], [0, 1], margin=0.035)

    @both_users
    def test_call_graph(self, opsis, command, way):
        stacks = record_calls(opsis, way, *command)
        self.assert_call_graph(stacks, LEAST_READ[way])

        # Without the driver, a busy machine makes some captures too late to be joined.
        assert share(stacks, self.is_in_place) > (0.99 if way == "driver" else 0.5)

    @needs_driver
    def test_stripped_and_renamed(self, opsis, command):
        """The runtime is in the executable, or in a library that it needs."""
        needed = subprocess.run(["ldd", self.EXECUTABLE], capture_output=True, text=True).stdout
        libraries = re.findall(r"(lib(?:ruby|perl)\S*) => (\S+)", needed)
        (opsis.directory / "bin").mkdir()
        copy = executable = opsis.directory / "bin/server"
        original = libraries[0][1] if libraries else self.EXECUTABLE
        subprocess.run(["objcopy", "--strip-all", original, copy], check=True)
        if libraries:
            executable = shutil.copy(self.EXECUTABLE, opsis.directory / "bin/host")
            replacing = "--replace-needed", libraries[0][0], copy
            subprocess.run(["patchelf", *replacing, executable], check=True)

        # conda-forge's builds look for their libraries and modules beside themselves.
        (opsis.directory / "lib").symlink_to(self.EXECUTABLE.parent.parent / "lib")
        stacks = record_calls(opsis, "driver", executable, *command[1:])
        self.assert_call_graph(stacks)
        assert str(copy) in opsis.count_by("image")

    def is_like(self, found, expected):
        """Whether a stack's (file, line, name)s are those that the runtime gave."""
        return found == expected

    @both_users
    def test_parked(self, opsis, command, way):
        target = opsis.start(*command, "parked", 0, **WAYS[way][1])
        text = "".join(takewhile("ready\n".__ne__, target.stdout))
        expected = [[tuple(f.split("\t")) for f in t.splitlines()] for t in text.split("\n\n")[:-1]]
        record(opsis, way, "--wall", "--pid", target.pid, "--duration", "0.7s")
        found = [
            [
                (f["file"] or f["image"], str(f["line"] or 0), re.sub(r":\d+$", "", f["symbol"]))
                for f in row["stack"]
            ]
            for row in opsis.report("--stacks", 100, "--frames", "language")["rows"]
        ]
        assert expected, target.stderr.read()
        for frames in expected:
            assert any(self.is_like(stack, frames) for stack in found), (frames, found)

    @both_users
    def test_fork_and_exec(self, opsis, command, way):
        record(opsis, way, *command, "family", 0.3)
        stacks = opsis.stacks()
        forked = assert_calls(stacks, "major")
        assert share(forked, lambda stack: {"family", "repeat"} < {*functions_in(stack)}) > 0.98
        assert_calls(stacks, *self.repeated_in("after_exec"), "minor")

    @needs_driver
    def test_deep_recursion(self, opsis, command):
        record(opsis, "driver", *command, "deep", 0.3)
        assert_calls(
            opsis.stacks(), "deep", *["recurse"] * 999, *self.repeated_in("recurse"), "major"
        )

    @both_users
    def test_freed_code_is_never_misnamed(self, opsis, command, way):
        """Each part is made once, in a file that has its number, and calls marker_0 if that is
        even. The parts soon take each other's addresses."""
        record(opsis, way, *command, "generated", 0.7)
        named = unnamed = 0
        for row in opsis.report("--stacks", 10000, "--frames", "language")["rows"]:
            for inner, outer in zip(row["stack"], row["stack"][1:]):
                if not plain_name(inner["symbol"]).startswith("marker_"):
                    continue
                if outer["symbol"] == "[unknown]":
                    unnamed += row["samples"]
                    continue
                numbers = re.findall(r"part_(\d+)", outer["image"] + outer["symbol"])
                assert len(set(numbers)) == 1, [(f["symbol"], f["image"]) for f in row["stack"]]
                assert plain_name(inner["symbol"]) == f"marker_{int(numbers[0]) % 2}"
                named += row["samples"]
        assert named > 20 and named >= self.LEAST_NAMED * (named + unnamed)
