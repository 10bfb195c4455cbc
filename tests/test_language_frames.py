"""What the readers make of language frames, in sessions whose every stack is scripted."""

import pytest

from scripted_session import (
    COMPILED,
    COPY_FULL,
    FLAT,
    INLINED,
    IS_RUNTIME,
    KERNEL,
    UNNAMED_CODE,
    WHOLE,
    Frame,
    Session,
    dumped,
    library,
    native,
    source,
    stub,
)

PYTHON, PACKAGES = "/opt/py/bin/python3", "/opt/py/lib/python3.12/site-packages"
MAIN, EVAL, CALL, LONG_ADD = (
    native(PYTHON, name, IS_RUNTIME) for name in ("main", "eval", "PyObject_Vectorcall", "long_add")
)
MODULE = source("/srv/service.py", "<module>", 1, 20)
HANDLE = source("/srv/service.py", "handle", 6, 8)
NUMPY_SORT = library(f"{PACKAGES}/numpy/fromnumeric.py", "sort", 900, 1017)
DISPATCHER, ARRAY_SORT, QUICKSORT = (
    native(f"{PACKAGES}/numpy/_umath.so", name) for name in ("dispatch", "array_sort", "quicksort")
)
DUMPS = library("/opt/py/lib/python3.12/json/__init__.py", "dumps", 183, 231)
ENCODE = library("/opt/py/lib/python3.12/json/encoder.py", "encode", 183, 200)
FAULT = Frame(KERNEL, "/proc/kallsyms", "page_fault")

OUTER = source("a/A.java", "A.outer", 3, 4, COMPILED)
INNER = source("a/A.java", "A.inner", 7, 8, INLINED)
RUN = source("a/A.java", "A.run", 11, 12)
WITH_INLINING = dumped("outer()", ("a/A.java", 8, "inner()"), ("a/A.java", 4, ""))
WITH_LINES = dumped("outer()", ("a/A.java", 8, ""))

# A stack and its root; then what is shown with --frames all, native and language.
CHOICES = {
    "interpreter": (
        [MAIN, EVAL, MODULE, HANDLE, LONG_ADD],
        WHOLE,
        "main eval <module>_[j] handle_[j] long_add",
        "main eval long_add",
        "<module>_[j] handle_[j]",
    ),
    "no-language": ([MAIN, FAULT], WHOLE, *["main page_fault_[k]"] * 2, "[native]"),
    "kernel-thread": ([FAULT], WHOLE, *["page_fault_[k]"] * 2, "[kernel]"),
    "generated": (
        [MAIN, UNNAMED_CODE, stub("entry"), UNNAMED_CODE, OUTER, INNER, UNNAMED_CODE],
        WHOLE,
        "main entry A.outer_[j] A.inner_[j] [unknown]",
        "main [unknown] [unknown] [unknown]",
        "A.outer_[j] A.inner_[j]",
    ),
    "perf-map": (
        [dumped("Interpreter"), RUN, dumped("outer()"), OUTER, dumped("other()")],
        WHOLE,
        "A.run_[j] A.outer_[j] other()_[j]",
        "Interpreter_[j] outer()_[j] other()_[j]",
        "A.run_[j] A.outer_[j] other()_[j]",
    ),
    "dump-with-inlining": ([WITH_INLINING, OUTER, INNER], WHOLE, *["outer()_[j]"] * 3),
    "dump-without-inlining": (
        [WITH_LINES, OUTER, INNER],
        WHOLE,
        "A.outer_[j] A.inner_[j]",
        "outer()_[j]",
        "A.outer_[j] A.inner_[j]",
    ),
    "dump-of-interpreter": ([WITH_LINES, RUN], WHOLE, "A.run_[j]", "outer()_[j]", "A.run_[j]"),
    "only-the-map-has-a-name": (
        [dumped("outer()"), library("[java]", "[unknown]", 0, 0, COMPILED)],
        WHOLE,
        *["outer()_[j]"] * 3,
    ),
    "trampoline": (
        [dumped("py::handle:/srv/service.py"), EVAL, HANDLE],
        WHOLE,
        "eval handle_[j]",
        "py::handle:/srv/service.py_[j] eval",
        "handle_[j]",
    ),
    "cut": (
        [MODULE, stub("[missing]"), EVAL, HANDLE],
        COPY_FULL,
        "[truncated] <module>_[j] [missing] eval handle_[j]",
        "[truncated] eval",
        "[truncated] <module>_[j] handle_[j]",
    ),
    "flat": ([UNNAMED_CODE, OUTER, INNER], FLAT, "A.inner_[j]", "[unknown]", "A.inner_[j]"),
    "flat-in-a-file": ([EVAL, OUTER], FLAT, "A.outer_[j]", "eval", "A.outer_[j]"),
}


def folded(opsis, *words):
    return {" ".join(stack[1:]): count for stack, count in opsis.stacks(*words).items()}


@pytest.mark.parametrize("case", CHOICES)
def test_frames_are_chosen(opsis, case):
    frames, root, *expected = CHOICES[case]
    Session(MAIN, has_stacks=root != FLAT).add(3, *frames, root=root).write(opsis.session)
    assert folded(opsis) == {expected[0]: 3}
    for choice, stack in zip(("all", "native", "language"), expected):
        assert folded(opsis, "--frames", choice) == {stack: 3}


def test_a_trampoline_stays_where_nothing_else_names_its_function(opsis):
    trampoline = dumped("py::f:x.py")
    session = Session(MAIN).add(1, MAIN, trampoline, EVAL, HANDLE).add(2, MAIN, trampoline, EVAL)
    session.add(4, MAIN, trampoline, UNNAMED_CODE, stub("entry")).write(opsis.session)
    assert folded(opsis) == {
        "main eval handle_[j]": 1,
        "main py::f:x.py_[j] eval": 2,
        "main py::f:x.py_[j] entry": 4,
    }


def test_a_late_sample_keeps_its_native_stack(opsis):
    """There are so many samples that the later segments are summed as they are read ahead."""
    session = Session(MAIN)
    session.add(1, MAIN, EVAL, HANDLE, native_stack=[MAIN, EVAL, LONG_ADD])
    session.samples.append((2, session.samples[0][1], session.stack(WHOLE, [MAIN, EVAL, CALL])))
    session.samples *= 100
    for number in 1, 2, 3:
        session.write(opsis.session, number)
    opsis.run("oparchive", "-o", "kept")

    for where in [], ["archive:kept"]:
        assert folded(opsis, *where) == {"main eval handle_[j]": 900}
        assert folded(opsis, "--frames=native", *where) == {
            "main eval long_add": 300,
            "main eval PyObject_Vectorcall": 600,
        }


def test_an_unknown_kind_of_frame_is_refused(opsis):
    for command in "opreport", "optop":
        assert "language" in opsis.run(command, "--frames=python", status=1).stderr


def charged(opsis, *words):
    rows = opsis.report("--lines", *words)["rows"]
    return {
        (row["file"].rpartition("/")[2], row["line"], row.get("callee")): row["samples"]
        for row in rows
    }


def test_the_users_line_is_charged_with_the_function_that_does_the_work(opsis):
    session, outside = Session(MAIN), [MAIN, EVAL, MODULE]
    sorting = [HANDLE, CALL, DISPATCHER, EVAL, NUMPY_SORT, CALL, ARRAY_SORT]
    session.add(30, *outside, *sorting, QUICKSORT).add(30, *outside, *sorting, FAULT)
    session.add(20, *outside, HANDLE)
    dumping = source("/srv/service.py", "handle", 6, 9)
    session.add(5, *outside, dumping, DUMPS).add(5, *outside, dumping, DUMPS, ENCODE, LONG_ADD)
    session.add(7, *outside, CALL, LONG_ADD).write(opsis.session)

    assert charged(opsis) == {
        ("service.py", 8, "array_sort"): 80,
        ("service.py", 9, "dumps"): 10,
        ("service.py", 20, "long_add"): 7,
    }
    shown = opsis.run("opreport", "--lines")
    assert "service.py:8   handle    array_sort" in shown.stdout and "warning" not in shown.stderr
    inclusive = opsis.report("--lines", "--inclusive")["rows"]
    assert {row["line"]: row["inclusive_samples"] for row in inclusive} == {20: 97, 8: 80, 9: 10}


def test_a_program_that_is_a_package_is_charged_with_its_own_lines(opsis):
    launcher = source("/opt/py/bin/pip", "<module>", 1, 8)
    install = library(f"{PACKAGES}/pip/install.py", "run", 30, 41)
    session = Session(MAIN).add(9, MAIN, EVAL, launcher, install, DUMPS, ENCODE)
    session.add(4, MAIN, EVAL, launcher, DUMPS, ENCODE).add(2, MAIN, EVAL, launcher)
    parse = library("com/sun/tools/javac/Parser.java", "Parser.parse", 50, 52)
    session.add(6, MAIN, parse, library("java/util/HashMap.java", "HashMap.get", 550, 556))
    session.write(opsis.session)
    assert charged(opsis) == {
        ("install.py", 41, "dumps"): 9,
        ("Parser.java", 52, "HashMap.get"): 6,
        ("encoder.py", 200, None): 4,
        ("pip", 8, None): 2,
    }


def test_functions_of_one_name_are_told_apart(opsis):
    first, second = (source("/srv/a.py", "<lambda>", line, line) for line in (3, 9))
    alone = source("/srv/b.py", "<lambda>", 5, 5)
    like_mangled = source("/srv/b.py", "_Z1fv", 7, 7)
    session = Session(MAIN).add(1, EVAL, first).add(2, EVAL, second).add(4, EVAL, alone)
    session.add(8, EVAL, like_mangled).write(opsis.session)
    assert opsis.symbols() == {"<lambda>:3": 1, "<lambda>:9": 2, "<lambda>": 4, "_Z1fv": 8}
