"""Ruby's frames, with no flag. OPSIS_RUBY names the executable, by default Debian's."""

import os
import subprocess
from pathlib import Path

import pytest

from harness import finished_in_kernel, line_of, needs_driver
from interpreters import (
    InterpreterTests,
    assert_calls,
    both_users,
    functions_in,
    record,
    record_calls,
)


class TestRuby(InterpreterTests):
    EXECUTABLE = Path(os.environ.get("OPSIS_RUBY", "/usr/bin/ruby")).resolve()
    OPTIONS = ["--disable-gems"]
    PROGRAM = "ruby_work.rb"
    REPEATED = ["{}", "repeat", "block in {}"]
    ROOTS = {"<main>", "producer"}
    CALLEES = {
        "<main>": {"calls", "compacting"},
        "calls": {"repeat"},
        "compacting": {"repeat"},
        "repeat": {"mixture", "now"},
        "mixture": {"descend", "catcher", "matcher", "make", "method_missing", "leaf", "resume"},
        "descend": {"descend", "sort_by"},
        "sort_by": {"key"},
        "key": {"leaf"},
        "catcher": {"thrower", "leaf"},
        "thrower": {"leaf", "raise"},
        "matcher": {"leaf"},
        "make": {"leaf"},
        "method_missing": {"leaf"},
        "producer": {"leaf", "yield"},
    }

    # The collector frees a part within milliseconds, and sometimes before it has been read.
    LEAST_NAMED = 0.1

    def is_runner(self, frame):
        """Debian's build has no name for the loop. YJIT's own frame is not shown."""
        return frame.startswith(("vm_exec", "rb_vm_exec", "vm_sendish", "libruby"))

    def is_like(self, found, expected):
        """A backtrace gives a method that is written in C the place of its caller, and from 3.4 one
        that is built in too. The innermost, sleep, was not in it."""
        frames = []
        for file, line, name in reversed(found[1:]):
            is_hidden = file == "[ruby]" or (file.startswith("<internal:") and "#" in name)
            frames.insert(0, (*frames[0][:2], name) if is_hidden and frames else (file, line, name))
        return frames == expected

    @pytest.fixture
    def with_yjit(self, command):
        words = [command[0], "--yjit", "--yjit-exec-mem-size=8", *command[1:]]
        if b"+YJIT" not in subprocess.run([*words[:3], "-v"], capture_output=True).stdout:
            pytest.skip("this build has no YJIT")
        return words

    @both_users
    def test_call_graph_with_yjit(self, opsis, with_yjit, way):
        self.assert_call_graph(record_calls(opsis, way, *with_yjit))
        assert any("anon" in image for image in opsis.count_by("image", "--frames", "native"))
        assert way != "driver" or finished_in_kernel(opsis) > 0.8

    @both_users
    def test_split_with_yjit(self, opsis, with_yjit, way):
        """YJIT's code does not say which line it is at, and none is made up."""
        words = *with_yjit[:2], "--yjit-call-threshold=1", *with_yjit[2:]
        spent = [float(word) for word in record(opsis, way, *words, "split", 1).stdout.split()]
        stacks = opsis.stacks()
        major, minor = (
            assert_calls(stacks, "repeat", "block in split", name).total()
            if name == "major"
            else sum(n for s, n in stacks.items() if name in functions_in(s))
            for name in ("major", "minor")
        )
        assert major / (major + minor) == pytest.approx(spent[0] / sum(spent[:2]), abs=0.03)

    @both_users
    def test_threads(self, opsis, command, way):
        record(opsis, way, *command, "threads", 0.3)
        for name in "major", "minor":
            stacks = assert_calls(opsis.stacks(), "repeat", "block (2 levels) in threads", name)
            assert {functions_in(stack)[0] for stack in stacks} == {"block in threads"}

    @needs_driver
    def test_waiting_for_the_lock(self, opsis, command):
        record(opsis, "driver", "--wall", *command, "threads", 0.5)
        rows = opsis.report("--lines", "--inclusive", "state:sleeping")["rows"]
        line = line_of("end", self.PROGRAM)
        assert line in {row["line"] for row in rows}

    @needs_driver
    def test_while_the_collector_moves_objects(self, opsis, command):
        record(opsis, "driver", *command, "compacting", 1)
        stacks = opsis.stacks()
        self.assert_call_graph(stacks)
