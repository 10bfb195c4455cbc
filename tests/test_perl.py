"""Perl's frames, with no flag. OPSIS_PERL names the executable, by default Debian's."""

import os
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from harness import line_of, needs_driver, share
from interpreters import InterpreterTests, assert_calls, both_users, functions_in, record

PERL = Path(os.environ.get("OPSIS_PERL", "/usr/bin/perl")).resolve()

# That of another release of Debian would look for its modules where this machine has its own.
MODULES = [
    path
    for pattern in ("lib/*/perl-base", "lib/*/perl/5.??", "share/perl/5.??")
    for path in PERL.parent.parent.glob(pattern)
]


class TestPerl(InterpreterTests):
    EXECUTABLE = PERL
    OPTIONS = [f"-I{path}" for path in MODULES]
    PROGRAM = "perl_work.pl"
    REPEATED = ["{}", "repeat"]
    ROOTS = {"(main)"}
    CALLEES = {
        "(main)": {"calls"},
        "calls": {"repeat"},
        "repeat": {"mixture", "now"},
        "mixture": {"descend", "catcher", "matcher", "new", "add", "DESTROY", "leaf"},
        "descend": {"descend", "compare", "leaf"},
        "compare": {"leaf"},
        "catcher": {"thrower", "leaf"},
        "thrower": {"leaf"},
        "matcher": {"leaf"},
        "new": {"leaf"},
        "add": {"catcher"},
        "DESTROY": {"leaf"},
    }

    def is_runner(self, frame):
        return frame in ("Perl_runops_standard", "perl_run")

    @needs_driver
    def test_condition_of_a_loop_has_its_own_line(self, opsis, command):
        record(opsis, "driver", *command, "conditions", 1)
        lines = Counter()
        for row in opsis.report("--lines", "--inclusive")["rows"]:
            if row["symbol"] == "main::conditions":
                lines[row["line"]] += row["inclusive_samples"]
        for marker in "# own condition", "# calling condition":
            assert share(lines, line_of(marker, self.PROGRAM)) > 0.1, lines
        assert sum(count for _, count in lines.most_common(2)) > 0.95 * lines.total(), lines

    @both_users
    def test_threads(self, opsis, command, way):
        settings = subprocess.run(
            [PERL, *self.OPTIONS, "-V:useithreads"], capture_output=True
        ).stdout
        if b"define" not in settings:
            pytest.skip("this build has no threads")
        record(opsis, way, *command, "threads", 0.3)
        for name in "major", "minor":
            stacks = assert_calls(opsis.stacks(), "repeat", name)
            whole = [stack for stack in stacks if not stack[1].endswith("_[j]")]
            assert whole and all(functions_in(stack) == ["repeat", name] for stack in whole)
