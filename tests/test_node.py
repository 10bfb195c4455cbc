"""JavaScript frames are read from a Node that was given no flag. OPSIS_NODE chooses the Node."""

import json
import os
import re
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from harness import (
    METHODS,
    NOBODY,
    ROOT,
    cpu_seconds_of,
    finished_in_kernel,
    has_run,
    is_whole,
    line_of,
    needs_driver,
    needs_user_events,
    share,
    wait_until,
)
from own_clock import Rounds

NODE = os.environ.get("OPSIS_NODE") or shutil.which("node")
ORDINARY = pytest.param("ordinary", marks=needs_user_events)
BASELINE_ONLY = ["--always-sparkplug", "--no-opt", "--max-optimized-bytecode-size=0"]

# Who calls whom in node_calls.mjs. None stands for a caller outside it.
CALLEES = {
    None: {"main", "round"},
    "main": {"round"},
    "round": {"mix", "runFresh"},
    "runFresh": {"fresh"},
    "fresh": {"blue"},
    "mix": {"reshape", "order", "findPattern"},
    "reshape": {"red", "blue"},
    "red": {"applyRed"},
    "blue": {"applyBlue"},
    "applyRed": {"redClosure"},
    "applyBlue": {"blueClosure"},
    "redClosure": {"descend"},
    "blueClosure": {"makePoint"},
    "descend": {"descend", "makePoint"},
    "makePoint": {"Point", "norm"},
    "norm": {"square"},
    "order": {"bySquare"},
    "bySquare": {"square"},
    "Point": set(),
    "square": set(),
    "findPattern": set(),
}


def install(opsis, name):
    """Copies a program to where any user can read it."""
    return shutil.copy(ROOT / "tests/programs" / name, opsis.directory)


def record(opsis, method, *words):
    if method == "ordinary":
        return opsis.record("-g", *words, **NOBODY)
    return opsis.record("--unwind", method, *words)


def functions_in(stack):
    """Functions that share a name have their lines added to it, which this takes off."""
    return [re.sub(r"(:\d+)?_\[j\]$", "", frame) for frame in stack if frame.endswith("_[j]")]


def within(stacks, function):
    return Counter({stack: n for stack, n in stacks.items() if function in functions_in(stack)})


def has_false_call(stack):
    known = [name for name in functions_in(stack) if name in CALLEES or name == "[unknown]"]
    callers = [None if is_whole(stack) else "[unknown]", *known]
    return any(
        callee not in CALLEES[caller]
        for caller, callee in zip(callers, known)
        if "[unknown]" not in (caller, callee)
    )


def assert_calls(opsis):
    """Checks a recording of node_calls.mjs. Returns the stacks that are in its functions."""
    stacks = opsis.stacks()
    inside = within(stacks, "round")
    assert inside.total() > 1000
    assert share(inside, is_whole) > 0.99, [s for s in inside if not is_whole(s)][:5]
    assert share(stacks, is_whole) > 0.95  # Node starts deeper than an ordinary user's copy
    assert share(stacks, has_false_call) < 0.005, [s for s in stacks if has_false_call(s)][:5]
    unnamed = within(inside, "[unknown]")
    assert unnamed.total() < 0.03 * inside.total(), unnamed.most_common(5)
    for function in "redClosure", "blueClosure", "Point", "square":
        assert within(inside, function).total() > 0
    return inside


def heavy_share(counts):
    assert counts["heavy"] + counts["light"] > 500, counts
    return counts["heavy"] / (counts["heavy"] + counts["light"])


@pytest.mark.one_build
@pytest.mark.parametrize("method", [*METHODS, ORDINARY])
def test_time_is_split_by_function_and_by_line(opsis, method):
    program = install(opsis, "node_split.cjs")
    result = record(opsis, method, "-F", 3001, NODE, program, 0.7, 1000000)
    expected = Rounds(result.stdout).share([0], [1])
    assert "run node with" not in result.stderr

    stacks = within(opsis.stacks(), "main")
    assert (
        heavy_share(Counter({f: within(stacks, f).total() for f in ("heavy", "light")})) == expected
    )

    rows = [row for row in opsis.report("--lines")["rows"] if row["file"] == program]
    by_function, by_line = Counter(), Counter()
    for row in rows:
        by_function[row["symbol"]] += row["samples"]
        by_line[row["symbol"], row["line"]] += row["samples"]
    assert heavy_share(by_function) == expected
    for function in "heavy", "light":
        loop = line_of("// " + function, "node_split.cjs")
        assert by_line[function, loop] > by_function[function] / 2, by_line


@pytest.mark.one_build
@pytest.mark.parametrize("flags", [BASELINE_ONLY, []], ids=["baseline", "optimised"])
def test_compiled_functions_are_named_without_stacks(opsis, flags):
    opsis.record(NODE, *flags, install(opsis, "node_split.cjs"), 0.4, 100000)
    rows = opsis.report("-l")["rows"]
    named = {row["symbol"] for row in rows if row["image"].endswith("node_split.cjs")}
    assert named >= {"heavy", "light"}, rows[:10]
    assert sum(row["percent"] for row in rows if "[unknown]" in row["symbol"]) < 3


def assert_calls_beside_the_collector(opsis, method):
    program = install(opsis, "node_calls.mjs")
    record(opsis, method, "-F", 3001, NODE, "--max-semi-space-size=1", program, 1)
    inside = assert_calls(opsis)
    assert share(inside, lambda stack: any("Scavenge" in frame for frame in stack)) > 0.005


@pytest.mark.parametrize("method", METHODS)
def test_no_call_is_invented_while_the_collector_and_compilers_are_busy(opsis, method):
    assert_calls_beside_the_collector(opsis, method)


# An ordinary user's recorder has no priority. Slowed by sanitizers too, it can fall so far behind
# that the functions which Node compiles afresh are freed before it names them.
@pytest.mark.one_build
@needs_user_events
def test_no_call_is_invented_for_an_ordinary_user(opsis):
    assert_calls_beside_the_collector(opsis, "ordinary")


@pytest.mark.one_build
def test_young_closures_are_named_by_their_bytecode(opsis):
    program = install(opsis, "node_calls.mjs")
    record(opsis, "copy", "-F", 3001, NODE, "--jitless", "--max-semi-space-size=1", program, 0.8)
    assert_calls(opsis)


@needs_driver
@pytest.mark.one_build
def test_the_driver_finishes_the_stacks_of_a_running_process(opsis):
    node = opsis.start(NODE, install(opsis, "node_calls.mjs"), 60)
    assert node.stdout.readline() == "ready\n"
    recorder = opsis.start_recording("-g", "-F", 3001, "--pid", node.pid)
    start = cpu_seconds_of(node.pid)
    wait_until(lambda: cpu_seconds_of(node.pid) > start + 1.5)
    node.kill()
    assert recorder.wait() == 0
    assert_calls(opsis)
    assert finished_in_kernel(opsis) > 0.6  # the rest goes to learning the rules of V8's C++


def is_parked(pid):
    """Whether every thread is asleep."""
    tasks = Path(f"/proc/{pid}/task")
    return all(") S " in (task / "stat").read_text() for task in tasks.iterdir())


@needs_driver
@pytest.mark.parametrize("turns", [0, 4000], ids=["interpreted", "compiled"])
def test_parked_threads_have_the_stacks_that_v8_gives(opsis, turns):
    node = opsis.start(NODE, install(opsis, "node_parked.mjs"), turns, encoding="utf-8")
    expected = []
    for _ in "main", "worker":
        sites = [*json.loads(node.stdout.readline()), {"name": "wait", "file": None}]
        expected.append([(site["name"], site["file"] or "[javascript]") for site in sites])
    wait_until(lambda: is_parked(node.pid))
    opsis.record("--wall", "--pid", node.pid, "--duration", "0.3s")

    rows = opsis.report("--stacks", 10, "--frames", "language", "--long-filenames")["rows"]
    found = [[(frame["symbol"], frame["image"]) for frame in row["stack"][::-1]] for row in rows]
    found = [[(re.sub(r":\d+$", "", name), file) for name, file in stack] for stack in found]
    for stack in expected:
        assert stack in found


@pytest.mark.parametrize("method", METHODS)
def test_code_that_is_no_function_is_named(opsis, method):
    record(opsis, method, NODE, install(opsis, "node_stubs.mjs"), 0.6)
    stacks = within(opsis.stacks(), "repeat")
    assert share(stacks, is_whole) > 0.98
    assert share(stacks, lambda stack: any(f.startswith("[unknown]") for f in stack)) < 0.02
    assert share(within(stacks, "match"), lambda stack: "(regexp)" in stack) > 0.3
    assert share(within(stacks, "assemble"), lambda stack: "(wasm)" in stack) > 0.7

    def calls_builtin(stack):
        return has_run(tuple(functions_in(stack)), "repeat", "serialize", "stringify")

    assert share(within(stacks, "serialize"), calls_builtin) > 0.8


@pytest.mark.one_build
def test_a_stripped_child_is_read_after_fork_and_exec(opsis):
    libraries = subprocess.run(["ldd", NODE], check=True, capture_output=True, text=True).stdout
    needed = dict(re.findall(r"(\S+) => (\S+)", libraries))
    (heart,) = [path for name, path in needed.items() if "libnode" in name] or [NODE]
    stripped = opsis.directory / Path(heart).name
    subprocess.run(["strip", "-o", stripped, heart], check=True)
    folders = ":".join({str(Path(path).parent) for path in needed.values()})
    command = [stripped] if heart == NODE else ["env", f"LD_PRELOAD={stripped}", NODE]

    start = "child_process.execFileSync(process.argv[1], process.argv.slice(2))"
    child = ["env", f"LD_LIBRARY_PATH={folders}", *command, install(opsis, "node_calls.mjs"), 0.8]
    opsis.record("-g", "-F", 3001, NODE, "-e", start, *child)
    stripped.unlink()
    inside = assert_calls(opsis)
    assert share(inside, lambda stack: "Builtins_RunMicrotasks" in stack) > 0.95
    assert str(stripped) in opsis.count_by("image", "-l", "--long-filenames")


@pytest.mark.one_build
@pytest.mark.parametrize("flag", ["--perf-basic-prof", "--perf-prof"])
def test_each_frame_appears_once_beside_a_map_or_a_dump(opsis, flag):
    script = 'echo $$; exec "$@"'
    command = [
        NODE,
        flag,
        "--interpreted-frames-native-stack",
        install(opsis, "node_calls.mjs"),
        0.6,
    ]
    pid = opsis.record("-g", "sh", "-c", script, "sh", *command).stdout.split()[0]
    Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)

    # V8's own name for a function is like "JS:*mix file:///node_calls.mjs:65:13".
    stacks = Counter()
    for stack, count in opsis.stacks().items():
        plain = (re.sub(r"^\w+:\W*(\w+) \S+:\d+_\[j\]$", r"\1_[j]", frame) for frame in stack)
        stacks[tuple(plain)] += count
    inside = within(stacks, "round")
    assert inside.total() > 200
    assert share(inside, has_false_call) < 0.02, [s for s in inside if has_false_call(s)][:5]


@pytest.mark.one_build
def test_the_line_that_calls_a_package_is_blamed(opsis):
    package = opsis.directory / "node_modules/slow"
    package.mkdir(parents=True)
    (package / "index.js").write_text(
        "exports.spin = () => { while (process.cpuUsage().user < 4e5) Math.random(); };"
    )
    program = opsis.directory / "own.cjs"
    program.write_text(
        '// comment\r\n"\u2028";\nfunction own() { require("slow").spin(); }\nown();'
    )
    opsis.record("-g", NODE, program)
    hottest = opsis.report("--lines")["rows"][0]
    assert (hottest["file"], hottest["line"]) == (str(program), 4)
