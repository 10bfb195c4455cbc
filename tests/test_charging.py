"""Which line or function a report charges time to, and what it says that the time was in."""

import os
import re
from collections import Counter

import pytest

from harness import line_of, needs_driver, needs_root, share

METHODS = [pytest.param("copy", marks=needs_root), pytest.param("driver", marks=needs_driver)]


def weights_by(opsis, field, *words):
    weights = Counter()
    for row in opsis.report(*words)["rows"]:
        weights[row.get(field)] += row["weight"]
    return weights


def test_line_is_mostly_in_a_call_only_if_that_has_most_of_what_is_shown(opsis, build):
    opsis.record("-g", "-F", 5000, build("idle_server.c"), "format")
    line = line_of("// FORMAT", "idle_server.c")
    for words, is_said in ([], True), (["--inclusive"], False):
        (row,) = [
            row
            for row in opsis.report("--lines", *words)["rows"]
            if row["line"] == line and row["symbol"] == "format"
        ]
        assert ("snprintf" in row.get("callee", "")) == is_said
        text = opsis.run("opreport", "--lines", *words).stdout
        assert bool(re.search(rf"idle_server.c:{line} .*snprintf", text)) == is_said


@needs_root
@pytest.mark.parametrize("flag, name", [("-rdynamic", "serve$"), ("-pie", r"idle_server\+0x")])
def test_wait_in_a_stripped_program(opsis, build, flag, name):
    opsis.record("--wall", build("idle_server.c", "-s", flag))
    row = opsis.report("--lines", "state:blocked")["rows"][0]
    assert re.match(name, row["symbol"]) and row["callee"] == "epoll_wait"
    assert row["percent"] > 80

    hot = opsis.run("opannotate", "--hot", "state:blocked").stdout
    title, description = hot.split("\n\n")[1].splitlines()[:2]
    assert title.endswith(row["symbol"]) and "mostly in epoll_wait" in description
    assert opsis.report("--lines=innermost", "state:blocked")["rows"][0]["symbol"] != row["symbol"]


@pytest.mark.parametrize("method", METHODS)
def test_wait_for_a_cpu_belongs_to_the_interrupted_function(opsis, build, method):
    pinned = ["taskset", "--cpu-list", min(os.sched_getaffinity(0))]
    opsis.record("--wall", "--unwind", method, *pinned, build("idle_server.c"), "compute")
    assert share(weights_by(opsis, "symbol", "-l", "state:runnable"), "compute") > 0.7
    assert share(weights_by(opsis, "callee", "--lines", "state:runnable"), None) > 0.7
    assert re.search(r" spin +\[waiting for a CPU\]", opsis.run("opreport", "--lines").stdout)
    arcs = opsis.run("opreport", "--callgraph", "state:runnable").stdout
    assert "compute" in arcs and "asm_sysvec" not in arcs
    assert share(opsis.stacks("state:runnable"), lambda stack: stack[-1].endswith("_[k]")) > 0.7
