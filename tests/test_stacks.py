"""Stacks are whole, or marked."""

from collections import Counter

import pytest

from harness import METHODS, has_run, is_whole, needs_driver, needs_root, share, x86_only


def stacks_in_hot(opsis, program, shape, *options):
    opsis.record("-g", *options, program, shape)
    stacks = [stack for stack in opsis.stacks().elements() if stack[-1] == "hot"]
    assert len(stacks) > 100
    return set(stacks)


def count_cuts(opsis):
    cuts = opsis.report("--stats")["stats"]["truncations"]
    return Counter({cut["reason"]: cut["count"] for cut in cuts})


@pytest.mark.parametrize(
    "flags",
    [
        [],
        ["-no-pie"],
        ["-static"],
        ["-fno-asynchronous-unwind-tables"],
        ["-m32"],
        ["-fno-asynchronous-unwind-tables", "-g0"],
    ],
)
def test_exact_stack(opsis, build, flags):
    (stack,) = stacks_in_hot(opsis, build("stacks.c", *flags), "recursive")
    assert stack[1] == "_start"
    assert stack[-103:] == ("main", "recursive", *["descend"] * 100, "hot")


@pytest.mark.parametrize(
    "shape, inner",
    [
        ("signalled", ("handler", "hot")),
        ("realigned", ("realigned", "hot")),
        ("last_call", ("last_call", "never_returns", "hot")),
        ("callback", ("compare", "hot")),
    ],
)
@pytest.mark.parametrize("method", METHODS)
def test_awkward_frames(opsis, build, shape, inner, method):
    (stack,) = stacks_in_hot(opsis, build("stacks.c"), shape, "--unwind", method)
    assert stack[1] == "_start"
    assert has_run(stack, "main", shape)
    assert stack[-len(inner) :] == inner


@pytest.mark.parametrize(
    "shape, reason", [("too_deep", "copy-full"), ("other_stack", "other-stack")]
)
def test_cut_stacks_are_marked_with_their_reason(opsis, build, shape, reason):
    for stack in stacks_in_hot(opsis, build("stacks.c"), shape, "--unwind", "copy"):
        assert not is_whole(stack) and "main" not in stack
    report = opsis.report("--stats")
    cuts = {cut["reason"]: cut for cut in report["stats"]["truncations"]}
    assert cuts[reason]["count"] > 0.95 * report["samples"]
    assert cuts[reason]["remedy"] in opsis.run("opreport", "--stats").stdout
    assert "truncated" in opsis.run("opreport", "--inclusive").stderr


def test_frameless_generated_code_has_its_true_caller(opsis, build):
    opsis.record("-g", build("stacks.c", "-fno-omit-frame-pointer"), "generated")
    stacks = opsis.stacks("lib-image:anon*")
    assert sum(stacks.values()) > 100
    assert share(stacks, is_whole) > 0.95
    for stack in filter(is_whole, stacks):
        assert stack[-3:] == ("main", "generated", "[unknown]")


@pytest.mark.parametrize("flags", [[], ["-static"]])
@pytest.mark.parametrize("shape", ["callback", "signalled"])
def test_musl_has_no_tables_and_whole_stacks(opsis, build, flags, shape):
    (stack,) = stacks_in_hot(opsis, build("stacks.c", *flags, compiler="musl-gcc"), shape)
    assert stack[1] == "_start" and has_run(stack, "main", shape)


@pytest.mark.parametrize(
    "shape, flags, compiler, function",
    [
        ("coroutine", [], "gcc", "in_coroutine"),
        ("threaded", [], "musl-gcc", "in_thread"),
        ("signalled", ["-m32"], "gcc", "signalled"),
    ],
)
def test_unstated_roots_and_trampolines(opsis, build, shape, flags, compiler, function):
    (stack,) = stacks_in_hot(opsis, build("stacks.c", *flags, compiler=compiler), shape)
    assert is_whole(stack) and function in stack


@needs_driver
def test_assembly_with_expressions(opsis):
    opsis.record("-g", "openssl", "speed", "-seconds", 1, "-bytes", 8192, "sha512")
    stacks = {s: n for s, n in opsis.stacks().items() if s[-1].startswith("libcrypto")}
    whole = sum(n for stack, n in stacks.items() if "__libc_start_main" in stack)
    # Samples are copied until the driver has the rules, which may take a tenth of a second.
    early = count_cuts(opsis)["red-zone"]
    assert early < 100 < whole
    assert whole + early > 0.98 * sum(stacks.values())


@x86_only
@pytest.mark.parametrize("method", METHODS)
def test_only_the_driver_sees_below_the_stack_pointer(opsis, build, method):
    opsis.record("-g", "--unwind", method, build("red_zone.c"))
    stacks = {s: n for s, n in opsis.stacks().items() if s[-1] == "spin_below"}
    cut = sum(n for stack, n in stacks.items() if not is_whole(stack))
    assert all(stack[-2] == "main" for stack in filter(is_whole, stacks))
    assert count_cuts(opsis)["red-zone"] >= cut
    low, high = {"copy": (0.98, 1), "driver": (0, 0.05)}[method]
    assert low <= cut / sum(stacks.values()) <= high


@needs_root
def test_return_address_in_a_register(opsis, build):
    opsis.record("-g", "-e", "cpu-clock:100000", build("stacks.c"), "vforks")
    stacks = Counter({s: n for s, n in opsis.stacks().items() if any("vfork" in f for f in s[:8])})
    assert sum(stacks.values()) > 20
    assert share(stacks, lambda stack: has_run(stack, "main", "vforks")) > 0.95


@pytest.mark.parametrize("flags, vdso", [([], "[vdso]"), (["-m32"], "[vdso32]")])
def test_vdso(opsis, build, flags, vdso):
    opsis.record("-g", build("stacks.c", *flags), "clocks")
    stacks = opsis.stacks(f"lib-image:{vdso}")
    assert sum(stacks.values()) > 30
    assert all(has_run(stack, "main", "clocks") and is_whole(stack) for stack in stacks)


@needs_root
def test_kernel_part_is_joined_to_the_user_part(opsis, build):
    opsis.record("-g", build("stacks.c"), "reads")

    def is_joined(stack):
        kernel = [frame for frame in stack if frame.endswith("_[k]")]
        ends_in_kernel = kernel and stack[-len(kernel) :] == tuple(kernel)
        return ends_in_kernel and has_run(stack, "main", "reads") and "do_syscall_64_[k]" in kernel

    assert share(opsis.stacks(), is_joined) > 0.9
    assert share(opsis.count_by("image"), "/proc/kallsyms") > 0.9


def test_frame_pointers_pass_frames_of_any_size_and_miss_no_caller(opsis, build):
    program = build("stacks.c", "-fno-omit-frame-pointer", "-momit-leaf-frame-pointer")
    (stack,) = stacks_in_hot(opsis, program, "recursive", "--unwind", "fp")
    assert stack[-103:] == ("main", "recursive", *["descend"] * 100, "hot")


def test_inclusive_counts_a_recursive_function_once(opsis, build):
    opsis.record("-g", build("stacks.c"), "recursive")
    report = opsis.report("--inclusive")
    rows = {row["symbol"]: row for row in report["rows"]}
    assert rows["hot"]["samples"] <= rows["descend"]["inclusive_samples"] <= report["samples"]
    assert rows["descend"]["samples"] <= 2


def test_compiler(opsis):
    (opsis.directory / "big.cpp").write_text(
        "#include <map>\n#include <string>\n#include <sstream>\n#include <algorithm>\n"
        "auto f(std::map<std::string, std::stringstream> &m) { return m[{}].str(); }\n"
    )
    opsis.record("-g", "g++", "-O2", "-c", "big.cpp")
    stacks = opsis.stacks("comm:cc1plus")
    assert share(stacks, is_whole) >= 0.97
    assert share(stacks, lambda stack: "main" in stack) >= 0.95


def test_python(opsis):
    script = "import json, time\nwhile time.process_time() < 1.5: json.loads(json.dumps([{}] * 99))"
    opsis.record("-g", "/usr/bin/python3", "-c", script)
    stacks = opsis.stacks()
    assert share(stacks, is_whole) >= 0.99
    assert share(stacks, lambda stack: "Py_BytesMain" in stack) >= 0.97
