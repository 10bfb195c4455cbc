"""Starts web servers on loopback for a test, and puts a load on them."""

import itertools
import secrets
import shutil
import socket
import time
import urllib.request
from pathlib import Path

from harness import ROOT, wait_until

SERVERS = ROOT / "build/servers/usr/sbin"


def under_own_name(opsis, executable):
    """Returns a copy that any user can run, and whose name no other test's process has."""
    return Path(shutil.copy(executable, opsis.directory / f"web-{secrets.token_hex(4)}"))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def get(port, path):
    without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    return without_proxy.open(f"http://127.0.0.1:{port}{path}", timeout=60).read().decode()


def await_server(port, path):
    def answers():
        try:
            return bool(get(port, path))
        except OSError:
            return False

    wait_until(answers)


def record_requests(opsis, name, port, paths, count, *words, **options):
    """Records the processes of that name while they serve `count` requests, for each path in turn.
    Returns the options that leave out some before those, while the runtime was being found."""

    def request(times):
        for path in itertools.islice(itertools.cycle(paths), times):
            assert get(port, path) == "done"

    recorder = opsis.start_recording("-e", "cpu-clock", *words, "--name", name, **options)
    request(count // 3)
    since = time.time()
    request(count)
    recorder.terminate()
    messages = recorder.stderr.read()
    assert recorder.wait(60) == 0, messages
    return "--since", f"@{since:.3f}"
