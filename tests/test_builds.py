"""Names and lines come from the build that ran, in whatever form and place it was."""

import os
import re
import shutil
import struct
import zipfile
from pathlib import Path

import pytest

from harness import METHODS, NOBODY, ROOT, has_run, is_whole, needs_root, share

PROGRAMS = ROOT / "tests/programs"
ONE_ID = "-Wl,--build-id=0x0123456789abcdef0123456789abcdef01234567"
SOURCE = """#include "burn.h"
DISTINCT static void {name}(void) {{
    volatile char frame[{frame}]; frame[0] = 1; FOR_SECONDS (0.15) spin(200000 * frame[0]); }}
DISTINCT int main(void) {{ {name}(); return 0; }}
"""


def make(opsis, name, frame=400, blank_lines=0, flags=()):
    """Builds ./NAME from NAME.c. With equal frames, all such programs have the same code."""
    text = "\n" * blank_lines + SOURCE.format(name=name, frame=frame)
    (opsis.directory / f"{name}.c").write_text(text)
    opsis.run("gcc", "-O2", "-g", *flags, f"-I{PROGRAMS}", ONE_ID, f"{name}.c", "-o", name)


def files_with_lines(opsis, *words, **options):
    rows = opsis.report("--lines", "--inclusive", *words, **options)["rows"]
    return {Path(row["file"]).name for row in rows if row["symbol"] == "main" and row["file"]}


def assert_called(stacks, *frames):
    inside = {stack: n for stack, n in stacks.items() if stack[-1] == frames[-1]}
    assert share(stacks, lambda stack: stack in inside) > 0.25, stacks
    assert share(inside, lambda stack: is_whole(stack) and has_run(stack, *frames)) > 0.95


@pytest.mark.parametrize("method", METHODS)
def test_two_builds_with_one_id_run_from_one_path(opsis, method):
    make(opsis, "plum")
    make(opsis, "kiwi", frame=4000)
    script = "for p in plum kiwi; do install $p app; ./app; done"
    opsis.record("-g", "--unwind", method, "sh", "-c", script)
    for name in "plum", "kiwi":
        assert_called(opsis.stacks(), "main", name)
    assert files_with_lines(opsis) == {"kiwi.c"}

    (opsis.directory / "old").mkdir()
    shutil.copy(opsis.directory / "plum", opsis.directory / "old/app")
    opsis.run("oparchive", "-o", "kept", "-p", "old")
    opsis.run("rm", "-r", "app", "old")
    assert files_with_lines(opsis, "archive:kept") == {"plum.c", "kiwi.c"}


def test_rebuild_with_the_same_id_gives_no_lines(opsis):
    make(opsis, "plum")
    opsis.run("cp", "plum", "app")
    opsis.record("-g", "./app")
    opsis.run("cp", "plum", "app")
    assert files_with_lines(opsis) == {"plum.c"}
    opsis.run("objcopy", "--only-keep-debug", "--compress-debug-sections", "app", "app.debug")
    opsis.run("objcopy", "--strip-all", "--add-gnu-debuglink=app.debug", "app")
    assert files_with_lines(opsis) == {"plum.c"}

    for name, changes in ("kiwi", {}), ("plum", {"frame": 500}), ("plum", {"blank_lines": 1}):
        make(opsis, name, **changes)
        opsis.run("cp", name, "app")
        assert files_with_lines(opsis) == set()
        assert "has changed" in opsis.run("opreport", "--lines").stderr


def test_debug_link_tells_apart_builds_of_one_size(opsis):
    for name in "plum", "kiwi":
        make(opsis, name)
        opsis.run("objcopy", "--only-keep-debug", name, f"{name}.debug")
    opsis.run("objcopy", "--strip-all", "--add-gnu-debuglink=plum.debug", "plum", "app")
    opsis.run("mv", "plum.debug", "right.debug")
    opsis.run("mv", "kiwi.debug", "plum.debug")
    opsis.record("-g", "./app")
    assert "kiwi" not in opsis.symbols()
    opsis.run("mv", "right.debug", "plum.debug")
    assert share(opsis.symbols(), "plum") > 0.5


def test_debug_file_of_another_build_with_the_same_id(opsis):
    make(opsis, "plum")
    make(opsis, "kiwi", flags=["-O0"])
    opsis.run("strip", "plum", "-o", "app")
    opsis.record("-g", "./app")
    for name in "plum", "kiwi":
        place = opsis.directory / f"{name}.d/.build-id/01"
        place.mkdir(parents=True)
        debug_file = place / (ONE_ID.split("0x01")[1] + ".debug")
        opsis.run("objcopy", "--only-keep-debug", name, debug_file)

    for _ in "with the binary", "without it":
        assert "kiwi" not in opsis.symbols("-p", "kiwi.d")
        assert share(opsis.symbols("-p", "plum.d"), "plum") > 0.5
        (opsis.directory / "app").unlink(missing_ok=True)


@pytest.mark.parametrize("method", METHODS)
def test_program_without_section_headers(opsis, build, method):
    opsis.run("llvm-objcopy", "--strip-sections", build("sorter.c", "-rdynamic"), "app")
    opsis.record("-g", "--unwind", method, "./app")
    assert share(opsis.stacks(), lambda stack: is_whole(stack) and "main" in stack) > 0.7
    assert re.search(
        r"\n +\d+ +[\d.]+ *: +[0-9a-f]+:\t", opsis.run("opannotate", "-a", "./app").stdout
    )


def test_go_program_without_section_headers(opsis):
    opsis.run("go", "build", PROGRAMS / "hot.go")
    opsis.run("llvm-objcopy", "--strip-sections", "hot")
    opsis.record("-g", "./hot")
    assert_called(opsis.stacks(), "main.main", "main.outer", "main.(*counter).hot")


def pack(opsis, build, names):
    """Makes ./bundle.zip, and returns the arguments with which zip_loader.c runs its members."""
    words = ["bundle.zip"]
    page = os.sysconf("SC_PAGESIZE")
    with zipfile.ZipFile(opsis.directory / "bundle.zip", "w") as bundle:
        for name in names:
            library = build("zip_loader.c", "-shared", "-fPIC", f"-DMEMBER={name}")
            entry = zipfile.ZipInfo(f"lib/{name}.so")
            start = bundle.fp.tell() + 30 + len(entry.filename) + 4
            entry.extra = struct.pack("<HH", 0xD935, -start % page) + bytes(-start % page)
            bundle.writestr(entry, library.read_bytes())
            address = re.search(r"(\w+) T enter", opsis.run("nm", library).stdout)[1]
            words += [start + -start % page, f"0x{address}"]
    return words


@pytest.mark.parametrize("method", METHODS)
def test_libraries_in_a_zip(opsis, build, method):
    names = ["plum", "kiwi"]
    opsis.record("-g", "--unwind", method, build("zip_loader.c"), *pack(opsis, build, names))
    for name in names:
        assert_called(opsis.stacks(), "main", "enter", name)
    opsis.run("oparchive", "-o", "kept")

    for source in [], ["archive:kept"]:
        rows = opsis.report("--lines", *source)["rows"]
        found = {(row["image"], row["symbol"]) for row in rows if row["file"].endswith("burn.h")}
        assert found >= {(f"{opsis.directory}/bundle.zip!/lib/{n}.so", n) for n in names}
        assert re.search(r"<kiwi>: /\* kiwi total", opsis.run("opannotate", "-a", *source).stdout)
        (opsis.directory / "bundle.zip").unlink(missing_ok=True)
    assert "could not be found" in opsis.run("opreport", "--lines").stderr


@needs_root
@pytest.mark.parametrize("closed", ["bin", "bin/app", "debug", "source", "source/plum.c"])
def test_denied_file_is_not_called_missing(opsis, closed):
    for directory in "bin", "debug", "source":
        (opsis.directory / directory).mkdir()
    (opsis.directory / "source/plum.c").write_text(
        "int main(void) { for (volatile long i = 0; i < 100000000; i++) continue; }\n"
    )
    opsis.run("gcc", "-g", "source/plum.c", "-o", "plum")
    opsis.run("objcopy", "--only-keep-debug", "plum", "debug/app.debug")
    opsis.run("objcopy", "--strip-debug", "--add-gnu-debuglink=debug/app.debug", "plum", "bin/app")
    (opsis.directory / "bin/.debug").symlink_to("../debug")
    opsis.record("bin/app")
    opsis.run("chmod", "-R", "a+rX", ".")
    hot = "opannotate", "--hot", "lib-image:*/app"
    assert "warning" not in opsis.run(*hot, **NOBODY).stderr

    (opsis.directory / closed).chmod(0o700)
    run = opsis.run(*hot, status=(0, 1), **NOBODY)
    assert "Permission denied" in run.stderr and "a user who may read it" in run.stderr
    assert not re.search("be found|missing|has changed|with -g", run.stdout + run.stderr)


@needs_root
def test_denied_image_path(opsis, build):
    (opsis.directory / "closed/inner").mkdir(parents=True)
    opsis.run("cp", build("sorter.c"), "app")
    opsis.record("./app")
    opsis.run("mv", "app", "closed/inner")
    opsis.run("chmod", "-R", "a+rX", ".")
    (opsis.directory / "closed").chmod(0o700)
    run = opsis.run("opreport", "-p", "closed/inner", status=1, **NOBODY)
    assert "closed/inner for images: Permission denied" in run.stderr
    run = opsis.run("opreport", "--lines", "-p", ".", **NOBODY)
    assert "closed, but permission to search that is denied" in run.stderr
