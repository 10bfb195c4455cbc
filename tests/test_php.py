"""PHP's frames, with no flag. OPSIS_PHP names the executable, by default Debian's."""

import os
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from harness import is_whole, needs_driver, share
from interpreters import WAYS, InterpreterTests, assert_calls, both_users, functions_in, record
from web_server import SERVERS, await_server, free_port, record_requests, under_own_name

PHP = Path(os.environ.get("OPSIS_PHP", "/usr/bin/php")).resolve()


def php_says(*words):
    return subprocess.run([PHP, "-n", *words], check=True, capture_output=True, text=True).stdout


def opcache_options():
    """From 8.5 it is built in. Another release's is beside the executable's folder."""
    folder = Path(php_says("-r", "echo ini_get('extension_dir');").rstrip("\0")).name
    found = PHP.parent.parent.glob(f"lib/php/**/{folder}/opcache.so")
    return [word for path in found for word in ("-d", f"zend_extension={path}")]


class TestPhp(InterpreterTests):
    EXECUTABLE = PHP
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

    @both_users
    def test_fork_and_exec(self, opsis, command, way):
        if "pcntl" not in php_says("-m"):
            pytest.skip("this build cannot fork")
        super().test_fork_and_exec(opsis, command, way)

    @needs_driver
    def test_jit(self, opsis, command):
        """Its code has no unwind rules, but the frames on the heap are read all the same."""
        settings = "enable_cli=1", "jit=tracing", "jit_buffer_size=16M", "file_update_protection=0"
        options = [*opcache_options(), *(f"-dopcache.{setting}" for setting in settings)]
        if php_says(*options, "-r", "echo opcache_get_status()['jit']['on'] ?? 0;") != "1":
            pytest.skip("this build has no JIT")
        record(opsis, "driver", *command[:-1], *options, command[-1], "after_exec", 0.3)
        assert any("anon" in image for image in opsis.count_by("image", "--frames", "native"))
        assert_calls(opsis.stacks(), "after_exec", "repeat", "minor")


# The pages are alike but for their letter, so each request puts its functions where the last had
# its own.
PAGE = """<?php
class Page_{0} {{
    static function render_{0}() {{
        for ($i = 0; $i < 400000; $i++);
    }}
}}
function handle_{0}() {{
    Page_{0}::render_{0}();
}}
handle_{0}();
echo 'done';
"""

POOL = """
error_log = /dev/null
[pool]
listen = {0}/fpm.socket
pm = static
pm.max_children = 2
pm.max_requests = 100
"""

NGINX = """
daemon off;
master_process off;
pid nginx.pid;
events {{}}
http {{
    access_log off;
    client_body_temp_path .; fastcgi_temp_path .; proxy_temp_path .; scgi_temp_path .;
    uwsgi_temp_path .;
    server {{
        listen 127.0.0.1:{1};
        location / {{
            fastcgi_pass unix:{0}/fpm.socket;
            fastcgi_param REQUEST_METHOD GET;
            fastcgi_param SCRIPT_FILENAME {0}$uri;
        }}
    }}
}}
"""


@both_users
@pytest.mark.parametrize("has_opcache", [False, True], ids=["plain", "opcache"])
def test_fpm_behind_nginx(opsis, way, has_opcache):
    fpm = PHP.parent.parent / "sbin" if "OPSIS_PHP" in os.environ else SERVERS
    fpm /= PHP.name.replace("php", "php-fpm")
    if "OPSIS_PHP" in os.environ and not fpm.exists():
        pytest.skip("this build has no php-fpm")
    folder, port, (flags, user) = opsis.directory, free_port(), WAYS[way]
    for letter in "abcd":
        (folder / f"{letter}.php").write_text(PAGE.format(letter))
    (folder / "pool.conf").write_text("[global]" + POOL.format(folder))
    (folder / "nginx.conf").write_text(NGINX.format(folder, port))

    server = under_own_name(opsis, fpm)
    options = [*opcache_options(), "-dopcache.file_update_protection=0"]
    options += [f"-dopcache.enable={int(has_opcache)}", f"-dopcache.lockfile_path={folder}"]
    opsis.start(server, "-n", *options, "-R", "-F", "-y", folder / "pool.conf", **user)
    nginx = under_own_name(opsis, SERVERS / "nginx")
    opsis.start(nginx, "-p", folder, "-c", "nginx.conf", "-e", "stderr", **user)
    await_server(port, "/a.php")
    pages = [f"/{letter}.php" for letter in "abcd"]
    warm = record_requests(opsis, server.name, port, pages, 600, *flags, **user)

    stacks = opsis.stacks(*warm)
    running = Counter({s: n for s, n in stacks.items() if "execute_ex" in s})

    # A copy stops at a page that is not in memory, and a new worker has not touched all its stack.
    assert share(stacks, is_whole) > (0.99 if way == "driver" else 0.95)

    # Without the driver, so short a request may be over before it is read. How often depends on how
    # busy the machine is, and a caveat must say so.
    lacking = share(running, lambda stack: not functions_in(stack))
    excused = [c["percent"] for c in opsis.report(*warm)["caveats"] if "missing" in c["cause"]]
    assert lacking < (0.1 if way == "driver" else 0.7)
    assert 100 * lacking * running.total() / stacks.total() < sum(excused) + 3
    pages_seen, unnamed = Counter(), 0
    for row in opsis.report("--stacks", 10000, "--frames", "language", *warm)["rows"]:
        frames = [(frame["symbol"], Path(frame["image"]).name) for frame in row["stack"]]
        if any(name == "[unknown]" for name, _ in frames):
            unnamed += row["samples"]
        elif len(frames) == 3:
            page = frames[-1][1]
            names = [f"Page_{page[0]}::render_{page[0]}", f"handle_{page[0]}", "{main}"]
            assert frames == [(name, page) for name in names]
            pages_seen[page] += row["samples"]
    assert len(pages_seen) == 4 and min(pages_seen.values()) > 0.15 * pages_seen.total()

    # A new worker's first samples, which have the names, may come before it can be read.
    assert unnamed < 0.05 * pages_seen.total()
