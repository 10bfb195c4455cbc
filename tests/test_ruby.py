"""Ruby's frames, with no flag. OPSIS_RUBY names the executable, by default Debian's."""

import os
import subprocess
from pathlib import Path

import pytest

from harness import finished_in_kernel, is_whole, needs_driver, share
from interpreters import (
    LEAST_READ,
    WAYS,
    InterpreterTests,
    assert_calls,
    both_users,
    functions_in,
    record,
    record_calls,
    samples_in,
)
from own_clock import Rounds
from web_server import await_server, free_port, record_requests, under_own_name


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
    LEAST_NAMED = 0.3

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
        self.assert_call_graph(record_calls(opsis, way, *with_yjit), LEAST_READ[way])
        assert any("anon" in image for image in opsis.count_by("image", "--frames", "native"))
        assert way != "driver" or finished_in_kernel(opsis) > 0.8

    @both_users
    def test_split_with_yjit(self, opsis, with_yjit, way):
        words = *with_yjit[:2], "--yjit-call-threshold=1", *with_yjit[2:]
        rounds = Rounds(record(opsis, way, *words, "split", 1).stdout)
        stacks = opsis.stacks()
        major, minor = (samples_in(stacks, name) for name in ("major", "minor"))
        assert major / (major + minor) == rounds.share([0], [1])

    @needs_driver
    def test_relative_path_is_made_absolute(self, opsis, command):
        relative = os.path.relpath(command[-1], opsis.directory)
        record(opsis, "driver", *command[:-1], relative, "after_exec", 0.1)
        assert opsis.report("--lines")["rows"][0]["file"] == str(command[-1])

    @both_users
    def test_threads(self, opsis, command, way):
        record(opsis, way, *command, "threads", 0.3)
        for name in "major", "minor":
            stacks = assert_calls(opsis.stacks(), "repeat", "block (2 levels) in threads", name)
            assert {functions_in(stack)[0] for stack in stacks} == {"block in threads"}

    @needs_driver
    def test_waiting_for_the_lock(self, opsis, command):
        record(opsis, "driver", "--wall", *command, "threads", 0.5)
        stacks = opsis.stacks("state:blocked")
        for name in "major", "minor":
            assert_calls(stacks, "repeat", "block (2 levels) in threads", name)

    @needs_driver
    def test_while_the_collector_moves_objects(self, opsis, command):
        """It locks the pages that it has emptied, so some of its own samples have no frames."""
        stacks = record_calls(opsis, "driver", *command, work="compacting")
        self.assert_call_graph(stacks, least_read=0.9)
        assert share(stacks, lambda stack: "compact" in functions_in(stack)) > 0.02


RACK_APPLICATION = """
def render = (1..3000).map { |number| number.to_s }.sort.size
run(lambda do |_request|
  render
  [200, {}, ["done"]]
end)
"""


@both_users
@pytest.mark.skipif("OPSIS_RUBY" in os.environ, reason="Puma is installed for Debian's Ruby alone")
def test_rack_server(opsis, way):
    port, (flags, user) = free_port(), WAYS[way]
    (opsis.directory / "config.ru").write_text(RACK_APPLICATION)
    server = under_own_name(opsis, TestRuby.EXECUTABLE)
    options = "--workers", 2, "--threads", "2:2", "--bind", f"tcp://127.0.0.1:{port}", "--silent"
    opsis.start(server, "/usr/bin/puma", *options, "--environment", "production", **user)
    await_server(port, "/")
    warm = record_requests(opsis, server.name, port, ["/"], 500, *flags, **user)

    stacks = opsis.stacks(*warm)
    assert share(stacks, is_whole) > 0.99
    inside = assert_calls(stacks, "render")
    assert share(inside, lambda stack: "handle_request" in functions_in(stack)) > 0.99

    # Puma is a package, so the application's own line is blamed.
    (top, *_) = opsis.report("--lines")["rows"]
    assert (Path(top["file"]).name, top["line"]) == ("config.ru", 2)
