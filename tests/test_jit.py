"""Generated code gets its name as of each sample, and stacks cross it."""

import re
import shutil
from collections import Counter
from pathlib import Path

import pytest

from harness import NOBODY, ROOT, has_run, is_whole, line_of, needs_root, needs_user_events, share

pytest_plugins = ["runtimes"]

NODE = shutil.which("node")
PYTHON = ROOT / "build/python/python"
HOT_JS, HOT_PY = ROOT / "tests/programs/hot.js", ROOT / "tests/programs/hot.py"
NAMES_IT = "echo 20000000 11 planted >"
MAP = "/tmp/perf-$$.map"


def record(opsis, *command, setup=":", flags=(), **options):
    """Records stacks, and deletes all that the runtime left. Returns what operf said."""
    script = f'echo $$; {setup}; exec "$@"'
    result = opsis.record("-g", *flags, "sh", "-c", script, "sh", *command, **options)
    pid = result.stdout.split()[0]
    in_tmp = [Path(f"/tmp/perf-{pid}.map"), Path(f"/tmp/jit-{pid}.dump")]
    for path in [*in_tmp, *opsis.directory.rglob("jit-*.dump")]:
        path.unlink(missing_ok=True)
    return result.stderr


def has(stack, pattern):
    return any(re.match(pattern, frame) for frame in stack)


def within(stacks, pattern):
    return {stack: count for stack, count in stacks.items() if has(stack, pattern)}


def toy_functions(opsis, *words):
    """Counts samples by what enter() called, and insists that their stacks are whole."""
    stacks = opsis.stacks(*words)
    assert share(stacks, lambda stack: is_whole(stack) or "native_leaf" not in stack) == 1
    counts = Counter()
    for stack, count in stacks.items():
        if "enter" in stack[:-1] and "clock_gettime" not in stack:
            name = stack[stack.index("enter") + 1]
            name = name[:-4] if name.endswith("_[j]") and name != "[unknown]_[j]" else None
            counts[name] += count
    assert sum(counts.values()) > 50
    return counts


@pytest.mark.parametrize("mode", ["reuse", "ticks", "buffered", "unlinked"])
def test_an_address_has_the_name_that_it_had_at_the_time(opsis, toy_jit, mode):
    record(opsis, toy_jit, mode)
    counts = toy_functions(opsis)
    unnamed = counts.pop(None, 0)
    assert counts.keys() == {"first", "second"}
    assert unnamed < sum(counts.values()) * (0.2 if mode == "buffered" else 0.05)
    assert share(counts, "first") == pytest.approx(1 / 3, abs=0.1)


@pytest.mark.parametrize(
    "mode, name",
    [
        ("remap", "first"),
        ("map", "first"),
        ("map-at-exit", "void A.b(int, int)"),
        ("damaged", "first"),
    ],
)
def test_a_function_is_named_between_native_frames(opsis, toy_jit, mode, name):
    record(opsis, toy_jit, mode)
    assert share(toy_functions(opsis), name) > 0.95
    leaves = within(opsis.stacks(), "native_leaf")
    assert share(leaves, lambda stack: has_run(stack, "enter", name + "_[j]", "native_leaf")) > 0.95
    assert ("is damaged at byte" in opsis.run("opreport", "--stats").stdout) == (mode == "damaged")


def test_a_huge_dump_costs_only_the_code_that_ran(opsis, toy_jit):
    record(opsis, toy_jit, "huge")
    assert share(toy_functions(opsis), "function_123456") > 0.95
    (segment,) = opsis.session.iterdir()
    assert segment.stat().st_size < 100_000


def test_a_truncated_dump_costs_only_its_names(opsis, toy_jit):
    record(opsis, toy_jit, "truncated")
    assert toy_functions(opsis).keys() <= {"first", None}
    assert "was truncated" in opsis.run("opreport", "--stats").stdout


@pytest.mark.parametrize(
    "setup, reason",
    [
        (f"mkfifo {MAP}", "not a regular file"),
        (f"{NAMES_IT} target; ln -s $PWD/target {MAP}", "not a regular file"),
        (f"{NAMES_IT} {MAP}; touch -d yesterday {MAP}", "older than the process"),
        pytest.param(f"mknod {MAP} c 1 5", "not a regular file", marks=needs_root),
        pytest.param(f"{NAMES_IT} {MAP}; chown 65534 {MAP}", "its owner", marks=needs_root),
    ],
    ids=["fifo", "symlink", "stale", "device", "owner"],
)
def test_a_false_map_is_skipped(opsis, toy_jit, setup, reason):
    record(opsis, toy_jit, "silent", setup=setup)
    assert toy_functions(opsis).keys() == {None}
    assert re.search(rf"\.map was skipped: .*{reason}", opsis.run("opreport", "--stats").stdout)


@needs_user_events
@pytest.mark.parametrize("mode", ["unlinked", "map"])
def test_an_ordinary_user_gets_names(opsis, toy_jit, mode):
    record(opsis, toy_jit, mode, **NOBODY)
    assert toy_functions(opsis)["first"] > 50


def test_generated_code_is_annotated_without_its_dump(opsis, toy_jit):
    (opsis.directory / "script.toy").write_text("begin\nrepeat\ncall\n")
    record(opsis, toy_jit, "remap")
    hottest = opsis.report("--lines")["rows"][0]
    assert (Path(hottest["file"]).name, hottest["line"]) == ("script.toy", 2)
    source = opsis.run("opannotate", "--source", "--include-symbols", "first").stdout
    assert re.search(r"^ *\d{2,} +[\d.]+ +:repeat$", source, re.M)
    assembly = opsis.run("opannotate", "--assembly", "--include-symbols", "first").stdout
    assert re.search(r"20000004:\s+imul", assembly)
    assert re.search(r"^ *\d{2,} +[\d.]+ +: *2000000[48b]:", assembly, re.M)


def test_libopagent_names_code_across_a_fork(opsis, toy_agent):
    record(opsis, toy_agent, 0.1, env={"JITDUMPDIR": opsis.directory})
    counts = toy_functions(opsis)
    expected = {"shared": 0.4, "child": 0.2, "void demo.Toy.warm(int)": 0.2, None: 0.2}
    assert {name: share(counts, name) for name in counts} == pytest.approx(expected, abs=0.07)


def assert_node_stacks(stacks):
    js = "(JS|Function|LazyCompile):"  # the last two are Node 18's
    assert share(within(stacks, rf"{js}o?[*+]"), is_whole) > 0.9
    native = within(stacks, "v8::internal::JsonStringif")
    assert share(native, lambda stack: is_whole(stack) and has(stack, rf"{js}.*hot\.js")) > 0.9
    assert share(stacks, lambda stack: re.match(rf"{js}.*hot\.js", stack[-1])) > 0.1


@pytest.mark.parametrize("flag", ["--perf-basic-prof", "--perf-prof"])
def test_node(opsis, flag):
    assert "run node with" not in record(opsis, NODE, flag, HOT_JS, 0.6, flags=["--no-runtimes"])
    assert_node_stacks(opsis.stacks())
    if flag == "--perf-prof":
        rows = [row for row in opsis.report("--lines")["rows"] if row["file"] == str(HOT_JS)]
        assert rows[0]["line"] == line_of("// loop", "hot.js")


@pytest.mark.one_build
@pytest.mark.parametrize("flag", ["--perf-basic-prof", "--perf-prof"])
def test_node_in_a_container_that_is_gone(opsis, flag):
    container = ["unshare", "-Urpfm", "--mount-proc"]
    if opsis.run(*container, "true", status=(0, 1)).returncode != 0:
        pytest.skip("needs the privilege to make namespaces")
    script = f"mount -t tmpfs none /tmp && cd /tmp && cat >hot.js && {NODE} {flag} hot.js 0.5"
    opsis.record("-g", "--no-runtimes", *container, "sh", "-c", script, input=HOT_JS.read_text())
    assert_node_stacks(opsis.stacks())


def assert_java_stacks(stacks):
    for frames in [r"long Hot\.compute\(int\)_\[j\]", "deflate$"]:
        inside = within(stacks, frames)
        assert sum(inside.values()) > 30
        assert share(inside, lambda stack: is_whole(stack) and "JavaMain" in stack) > 0.9
    assert share(inside, lambda stack: has(stack, r"void Hot\.compress|Interpreter")) > 0.9


def test_java_with_the_agent(opsis, java):
    command = java("-XX:+PreserveFramePointer", "-agentlib:jvmti_oprofile")
    assert "run java with" not in record(opsis, *command, 0.6, flags=["--no-runtimes"])
    assert_java_stacks(opsis.stacks())

    rows = [row for row in opsis.report("--lines")["rows"] if row["file"] == "Hot.java"]
    assert rows[0]["line"] == line_of("// inlined", "Hot.java")
    inlined = within(opsis.stacks("--inline"), r"long Hot\.compute")
    assert share(inlined, lambda stack: stack[-1] == "long Hot.mix(long)_[i]") > 0.5


@pytest.mark.one_build
def test_java_with_a_map_at_exit(opsis, java):
    flags = ["-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit"]
    command = java("-XX:+PreserveFramePointer", *flags)
    assert "run java with" not in record(opsis, *command, 0.6, flags=["--no-runtimes"])
    assert_java_stacks(opsis.stacks())


@pytest.mark.one_build
def test_java_without_frame_pointers_skips_no_caller(opsis, java):
    said = record(opsis, *java("-agentlib:jvmti_oprofile"), 0.5, flags=["--no-runtimes"])
    assert "libjvmti_oprofile" not in said
    inside = within(opsis.stacks(), r"long Hot\.compute|deflate$")
    main = r"void Hot\.main|Interpreter"
    assert share(inside, lambda stack: has(stack, main) or not is_whole(stack)) > 0.97


@pytest.mark.one_build
def test_agent_and_recorder_attach_to_a_running_jvm(opsis, java, agents):
    jvm = opsis.start(*java("-XX:+PreserveFramePointer"), 60)
    assert jvm.stdout.readline() == "ready\n"
    opsis.run(shutil.which("jcmd"), jvm.pid, "JVMTI.agent_load", agents / "libjvmti_oprofile.so")
    opsis.record("-g", "--no-runtimes", "--pid", jvm.pid, "--duration", "1s")
    jvm.terminate()
    assert_java_stacks(opsis.stacks())


@pytest.mark.parametrize("option", ["perf", "perf_jit"])
def test_python(opsis, option):
    said = record(opsis, PYTHON, "-X", option, HOT_PY, flags=["--no-runtimes"])
    assert "to name Python functions" not in said
    expected = [f"py::{name}:{HOT_PY}_[j]" for name in ("<module>", "outer", "inner")]

    def is_right(stack):
        return is_whole(stack) and [frame for frame in stack if "py::" in frame] == expected

    assert share(opsis.stacks(), is_right) > 0.6


@pytest.mark.one_build
def test_the_flag_for_node_is_given(opsis):
    assert "--perf-basic-prof" in record(opsis, NODE, HOT_JS, 0.3, flags=["--no-runtimes"])


@pytest.mark.one_build
def test_the_flags_for_java_are_given(opsis, java):
    said = record(opsis, *java(), 0.3, flags=["--no-runtimes"])
    assert "-XX:+PreserveFramePointer" in said
    assert re.search(r"-agentpath:/\S+/oprofile/libjvmti_oprofile\.so", said)


@pytest.mark.one_build
def test_the_flag_for_python_is_given(opsis):
    assert "-X perf" in record(opsis, PYTHON, HOT_PY, flags=["--no-runtimes"])
