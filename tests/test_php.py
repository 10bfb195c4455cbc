"""PHP's frames, with no flag. OPSIS_PHP names the executable, by default Debian's, and
OPSIS_PHP_FPM that of its FastCGI server."""

import os
from pathlib import Path

from interpreters import InterpreterTests


class TestPhp(InterpreterTests):
    EXECUTABLE = Path(os.environ.get("OPSIS_PHP", "/usr/bin/php")).resolve()
    OPTIONS = ["-n"]
    PROGRAM = "php_work.php"
    REPEATED = ["{}", "repeat"]

    # A fiber is unlinked from what resumed it just before it is left.
    ROOTS = {"{main}", "producer"}
    CALLEES = {
        "{main}": {"calls"},
        "calls": {"repeat"},
        "repeat": {"mixture", "now"},
        "mixture": {"descend", "catcher", "outer_relay", "__construct", "__call", "__destruct"}
        | {"resume"},
        "descend": {"descend", "usort"},
        "usort": {"compare"},
        "compare": {"leaf"},
        "catcher": {"thrower", "leaf"},
        "thrower": {"leaf", "__construct"},
        "outer_relay": {"relay"},
        "relay": {"numbers"},
        "numbers": {"leaf"},
        "__construct": {"leaf"},
        "__call": {"leaf"},
        "__destruct": {"leaf"},
        "resume": {"producer"},
        "producer": {"leaf", "suspend"},
    }

    def is_runner(self, frame):
        """Debian's build has no name for the loop's cold part, or for the start of a fiber."""
        return frame.startswith(("execute_ex", "php", "trampoline", "make_fcontext", "zend_fiber"))

    def is_like(self, found, expected):
        """The innermost, fgets, was not in the backtrace."""
        return found[1:] == expected
