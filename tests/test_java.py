"""Java's frames, read from a JVM that was given no flag for that. OPSIS_JAVA names the `java`."""

import os
import re
import shutil
import subprocess
from collections import Counter
from itertools import pairwise
from pathlib import Path

import pytest

from harness import (
    NOBODY,
    ROOT,
    finished_in_kernel,
    is_whole,
    line_of,
    needs_driver,
    needs_root,
    needs_user_events,
    share,
)
from own_clock import Rounds

pytest_plugins = ["runtimes"]

JAVA = Path(shutil.which(os.environ.get("OPSIS_JAVA", "java"))).resolve()
DRIVER = pytest.param(["--unwind", "driver"], {}, id="driver", marks=needs_driver)
COPY = pytest.param(["--unwind", "copy"], {}, id="copy")
USER = pytest.param([], NOBODY, id="nobody", marks=[needs_root, needs_user_events])


@pytest.fixture(scope="module")
def version():
    said = subprocess.run([JAVA, "-version"], check=True, capture_output=True, text=True).stderr
    return int(re.search(r'version "(\d+)', said)[1])


@pytest.fixture(scope="module")
def jvm(scratch):
    """The start of a command, to which flags and a class are added."""
    classes = scratch / "java-classes"
    sources = [ROOT / f"tests/programs/{name}.java" for name in ("Calls", "Parked", "Split")]
    subprocess.run([JAVA.with_name("javac"), "-d", classes, *sources], check=True)
    return [JAVA, "-XX:+UseG1GC", "-XX:-UsePerfData", "-Xmn16m", "-cp", classes]


def methods_in(stack):
    """Without the line by which overloads are told apart."""
    return [re.sub(r"(:\d+)?_\[j\]$", "", frame) for frame in stack if frame.endswith("_[j]")]


def stacks_with_lines(opsis, *words):
    """Counts samples by their Java frames, innermost first, each a name and a line."""
    counts = Counter()
    for row in opsis.report("--stacks", 100000, "--frames", "language", *words)["rows"]:
        frames = [(re.sub(r":\d+$", "", frame["symbol"]), frame["line"]) for frame in row["stack"]]
        counts[tuple(frames)] += row["samples"]
    return counts


def assert_split(opsis, rounds):
    """Of the samples that the program measured itself."""
    stacks = stacks_with_lines(opsis)
    leaves, calls = Counter(), Counter()
    for stack, count in stacks.items():
        names = [name for name, _ in stack]
        if names[1:4] == ["Split.both", "Split.measure", "Split.main"]:
            leaves[stack[0]] += count
            calls[stack[1][1]] += count
    measured = sum(n for stack, n in stacks.items() if "Split.measure" in dict(stack))
    assert leaves.total() > 0.9 * measured > 500, stacks.most_common(5)

    for name, part in ("heavy", rounds.share([0], [1])), ("light", rounds.share([1], [0])):
        leaf = (f"Split.{name}", line_of(f"// {name}", "Split.java"))
        call = line_of(f"// calls {name}", "Split.java")
        assert share(leaves, leaf) == part, leaves
        assert share(calls, call) == part, calls


@pytest.mark.parametrize("method, user", [DRIVER, USER])
def test_a_split_by_method_and_line(opsis, jvm, method, user):
    """Both methods are inlined, and the JVM is the child of a shell."""
    command = ["sh", "-c", '"$@"; true', "sh", *jvm, "-Xbatch", "Split", 1]
    result = opsis.record("-g", "-F", 2000, *method, *command, **user)
    assert_split(opsis, Rounds(result.stdout))
    assert "run java with" not in result.stderr


@pytest.mark.one_build
def test_a_split_in_the_interpreter(opsis, jvm):
    result = opsis.record("-g", "-F", 2000, *jvm, "-Xint", "Split", 1)
    assert_split(opsis, Rounds(result.stdout))


@pytest.mark.one_build
def test_each_frame_appears_once_beside_the_agent(opsis, jvm, agents):
    flags = ["-Xbatch", "-XX:+PreserveFramePointer", f"-agentpath:{agents}/libjvmti_oprofile.so"]
    env = {"JITDUMPDIR": opsis.directory, "LD_LIBRARY_PATH": agents}
    result = opsis.record("-g", "-F", 2000, *jvm, *flags, "Split", 1, env=env)
    assert_split(opsis, Rounds(result.stdout))
    stacks = opsis.stacks()
    callers = ["Split.main_[j]", "Split.measure_[j]", "Split.both_[j]"]
    heavy = Counter({s: n for s, n in stacks.items() if s[-1] == "Split.heavy_[j]"})
    assert share(heavy, lambda stack: list(stack[-4:-1]) == callers) > 0.9, heavy


def test_compiled_methods_are_named_without_stacks(opsis, jvm):
    rounds = Rounds(opsis.record("-F", 2000, *jvm, "-Xbatch", "Split", 1).stdout)
    symbols = opsis.symbols()
    both = {name: symbols[name] for name in ("Split.heavy", "Split.light")}
    assert sum(both.values()) > 1000, symbols.most_common(5)
    assert share(both, "Split.heavy") == rounds.share([0], [1])


def has_false_call(stack):
    """By the rule in Calls.java. Methods of the JDK may lie between two of its own. A method that
    was freed before it was named is marked as unknown, and may be any caller."""
    own = [name for name in methods_in(stack) if name.startswith(("Calls", "[unknown]"))]
    names = [name.rpartition(".")[2] for name in own]
    callers = {"a": "applyAsInt", "applyAsInt": "work"}
    return any(
        caller != callers.get(callee, callee.rpartition("_")[0])
        for caller, callee in pairwise(["", *names] if is_whole(stack) else names)
        if caller != "[unknown]" and (callee in callers or callee.startswith("a_"))
    )


def assert_sound(stacks):
    """Returns the stacks that are not of the JVM's own threads, or of its start."""

    def is_java(stack):
        is_starting = any("create_vm" in frame for frame in stack)
        return stack[0] == "java" and not is_starting

    own = Counter({stack: count for stack, count in stacks.items() if is_java(stack)})
    assert share(own, lambda stack: "Calls$Work.a" in methods_in(stack)) > 0.2, own.most_common(5)
    for is_bad, limit in [
        (lambda stack: not is_whole(stack), 0.01),
        (has_false_call, 0.005),
        (lambda stack: any(frame.startswith("[unknown]") for frame in stack), 0.02),
    ]:
        assert share(own, is_bad) < limit, [stack for stack in own if is_bad(stack)][:5]
    return own


@pytest.mark.parametrize("method, user", [DRIVER, COPY])
def test_calls_while_code_is_compiled_and_freed(opsis, jvm, method, user):
    flags = ["-XX:ReservedCodeCacheSize=8m"]
    opsis.record("-g", "-F", 3000, *method, *jvm, *flags, "Calls", 1, "reload", **user)
    assert_sound(opsis.stacks())


@pytest.mark.one_build
@pytest.mark.parametrize(
    "flags",
    [
        "-Xint",
        "-XX:-UseG1GC -XX:+UseParallelGC -XX:-Inline -XX:+PreserveFramePointer",
        "-XX:-UseG1GC -XX:+UnlockExperimentalVMOptions -XX:+UseZGC -Xmx64m",
        "-XX:TieredStopAtLevel=3 -XX:CompileCommand=exclude,*Work::*t",
    ],
    ids=["interpreted", "parallel", "z", "adapters"],
)
def test_calls_in_other_modes(opsis, jvm, flags):
    opsis.record("-g", "-F", 3000, *jvm, *flags.split(), "Calls", 0.75, "reload")
    assert_sound(opsis.stacks())


@needs_driver
def test_the_driver_finishes_the_stacks_of_a_warm_jvm(opsis, jvm):
    target = opsis.start(*jvm, "Calls", 600)
    assert target.stdout.readline() == "ready\n"
    opsis.record("-g", "-F", 3000, "--pid", target.pid, "--duration", "2s")
    own = assert_sound(opsis.stacks())
    assert any("vtable chunks" in stack for stack in own)
    assert finished_in_kernel(opsis) > 0.6  # the rest goes to learning the rules of HotSpot's C++


@pytest.mark.one_build
def test_the_stacks_of_a_virtual_thread_are_whole_or_marked(opsis, jvm, version):
    if version < 21:
        pytest.skip("needs JDK 21")
    opsis.record("-g", "-F", 3000, *jvm, "Calls", 0.75, "virtual")
    stacks = Counter({s: n for s, n in opsis.stacks().items() if "Calls.work" in methods_in(s)})

    def is_right(stack):
        if is_whole(stack):
            return "jdk.internal.vm.Continuation.run" in methods_in(stack)
        return stack[2] == "[frozen frames of a virtual thread]"

    cuts = {cut["reason"]: cut["count"] for cut in opsis.report("--stats")["stats"]["truncations"]}
    assert cuts["frozen"] > 0.8 * sum(n for stack, n in stacks.items() if not is_whole(stack))
    assert stacks.total() > 500
    assert share(stacks, is_right) > 0.99 and share(stacks, has_false_call) < 0.005


def thread_dump(opsis, pid, **user):
    """Returns the frames of each of Parked's threads by its id, as stacks_with_lines() would."""
    dump = opsis.run(JAVA.with_name("jstack"), pid, **user).stdout
    threads = {}
    for name, tid, text in re.findall(r'^"(parked-\w+)".* nid=(\w+).*\n((?:.+\n)+)', dump, re.M):
        frames = re.findall(r"^\tat (\S+)\(.*?(?::(\d+))?\)$", text, re.M)
        threads[name, int(tid, 0)] = tuple(
            (re.sub(r"(?<=\$\$Lambda)\$\d+|/0x\w+", "", method), int(line or 0))
            for method, line in frames
        )
    return threads


@pytest.mark.parametrize("method, user", [DRIVER, USER])
def test_parked_threads_are_as_jstack_has_them(opsis, jvm, method, user):
    target = opsis.start(*jvm, "-Xbatch", "Parked", **user)
    assert target.stdout.readline() == "ready\n"
    threads = thread_dump(opsis, target.pid, **user)
    assert len(threads) == 8
    opsis.record("--wall", "-g", *method, "--pid", target.pid, "--duration", "0.5s", **user)
    target.communicate("")
    for (name, tid), frames in threads.items():
        assert stacks_with_lines(opsis, f"tid:{tid}").most_common(1)[0][0] == frames, name

    blamed = {row["file"] for row in opsis.report("--lines", "comm:parked-*")["rows"]}
    assert "Parked.java" in blamed and "java/lang/Object.java" not in blamed
