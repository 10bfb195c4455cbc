"""Annotation and archives: the right text on the right line, or none."""

import json
import os
import re
import shutil

import pytest

from harness import ROOT, line_of

SOURCE = (ROOT / "tests/programs/search.cpp").read_bytes()
GUILTY = re.compile(r"^ *\d[\d. %]* [:|].*std::find.*GUILTY", re.M)


def record_copy(opsis, text=SOURCE, compiler="g++", folder="my code"):
    source = opsis.directory / folder / "search.cpp"
    source.parent.mkdir()
    source.write_bytes(text)
    shutil.copy(ROOT / "tests/programs/burn.h", source.parent)
    opsis.run(compiler, "-O2", "-g", "search.cpp", "-o", "search", cwd=source.parent)
    opsis.record("-g", source.with_name("search"), 0.2)
    return source


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_hot_is_short_and_shows_the_inlined_calls(opsis, compiler):
    record_copy(opsis, compiler=compiler)
    output = opsis.run("opannotate", "--hot").stdout
    assert GUILTY.search(output) and len(output.splitlines()) < 60
    assert re.search(r"count_present.*\n.*contains.*\n.*std::find<", output)

    hottest = json.loads(opsis.run("opannotate", "--hot", "--json").stdout)["rows"][0]
    assert hottest["line"] == line_of("GUILTY")
    assert hottest["chain"][0]["line"] == line_of("CALLS_CONTAINS")


@pytest.mark.parametrize(
    "text",
    [
        SOURCE.replace(b"\n", b"\r\n"),
        SOURCE.replace(b"\n", b"\r"),
        b"\xef\xbb\xbf" + SOURCE,
        SOURCE.replace(b"GUILTY", b"caf\xe9 \x1b[2J GUILTY").rstrip(),
    ],
    ids=["crlf", "cr", "bom", "latin-1"],
)
def test_source_as_people_save_it(opsis, text):
    record_copy(opsis, text)
    assert GUILTY.search(opsis.run("opannotate", "--hot").stdout)
    opsis.run("opannotate", "-s", "-o", "out", "-t", 0)
    listing = opsis.run("sh", "-c", "opannotate -s >listing && cat listing").stdout
    assert (opsis.directory / "listing").read_bytes().decode() == listing
    assert "\x1b" not in listing and "\ufeff" not in listing


def test_assembly_accounts_for_every_sample(opsis, build):
    opsis.record(build("split.c"))
    listing = opsis.run("opannotate", "-a", "-s", "-i", "sixty").stdout
    assert sum(map(int, re.findall(r"^ *(\d+) +\S+ :", listing, re.M))) == opsis.symbols()["sixty"]
    assert "value *= value" in listing


def test_assembly_of_many_nameless_functions(opsis):
    opsis.record("-F", 5000, "-e", "cpu-clock", "objdump", "-dl", "/bin/bash")
    selection = "lib-image:*libbfd*,*libopcodes*,*objdump"
    symbols = opsis.symbols(selection)
    listing = opsis.run("opannotate", "-a", selection).stdout
    counts = re.findall(r"^ *(\d+) +\S+ :", listing, re.M)
    assert sum(map(int, counts)) == sum(symbols.values()) - symbols["[unknown]"]


@pytest.mark.parametrize("keeps_time", [False, True])
def test_edited_source_is_never_annotated(opsis, keeps_time):
    source = record_copy(opsis)
    before = source.stat()
    source.write_bytes(b"// EDITED\n" + SOURCE)
    source.with_name("burn.h").touch()
    if keeps_time:
        os.utime(source, ns=(before.st_atime_ns, before.st_mtime_ns))

    for words in ["--hot"], ["-s"], ["-s", "-a", "-t", 10]:
        run = opsis.run("opannotate", *words)
        assert "burn.h has changed" in run.stderr and "value *= value" not in run.stdout
        assert (
            "count_present(const std" not in run.stdout and "contains(const std" not in run.stdout
        )
    opsis.run("oparchive", "-o", "archive")
    assert not list(opsis.directory.glob("archive/**/search.cpp"))


def test_touched_source_is_known_by_clangs_checksum(opsis):
    for name in "split.c", "burn.h":
        shutil.copy(ROOT / "tests/programs" / name, opsis.directory)
    opsis.run("clang", "-O2", "-g", "split.c")
    opsis.record("./a.out", 0.1)
    (opsis.directory / "burn.h").touch()
    assert "value *= value" in opsis.run("opannotate", "--hot").stdout


def test_moved_sources(opsis):
    source = record_copy(opsis)
    moved = opsis.directory / "moved"
    moved.mkdir()
    source.rename(moved / source.name)
    assert "unable to open" in opsis.run("opannotate", "--hot").stderr
    run = opsis.run("opannotate", "--hot", "-d", moved, "-b", source.parent)
    assert GUILTY.search(run.stdout) and "search.cpp" not in run.stderr


def test_rebuilt_binary_is_never_annotated(opsis, build):
    program = record_copy(opsis).with_name("search")
    (opsis.directory / "old").mkdir()
    program.rename(opsis.directory / "old/search")
    shutil.copy(build("split.c"), program)

    assert "has changed since the recording" in opsis.run("opreport", "--lines").stderr
    assert {row["line"] for row in opsis.report("--lines", f"lib-image:{program}")["rows"]} == {0}
    assert "<_Z" not in opsis.run("opannotate", "-a", "-x").stdout
    assert "has changed" in opsis.run("opgprof", program, status=1).stderr
    assert GUILTY.search(opsis.run("opannotate", "--hot", "--image-path", "old").stdout)


def test_archive_needs_nothing_else(opsis):
    source = record_copy(opsis)
    program = source.with_name("search")
    opsis.run("objcopy", "--only-keep-debug", program, f"{program}.debug")
    opsis.run("objcopy", "-g", f"--add-gnu-debuglink={program}.debug", program)
    commands = [
        ["opannotate", "--hot"],
        ["opreport", "--lines", "--inclusive"],
        ["opexport", "--inline"],
    ]
    before = [opsis.run(*words).stdout for words in commands]
    assert GUILTY.search(before[0])

    listed = opsis.run("oparchive", "-l").stdout.splitlines()
    assert {str(source), str(program), f"{program}.debug"} < set(listed)
    opsis.run("oparchive", "-o", "archive")
    opsis.run("cp", "-r", "archive", "copy without times")
    opsis.run("rm", "-r", "archive", "oprofile_data", source.parent)
    assert [opsis.run(*words, "archive:copy without times").stdout for words in commands] == before


def test_archive_takes_only_the_selected_samples(opsis, build):
    opsis.record(build("tasks.c"), "rename", "after")
    opsis.run("oparchive", "-o", "archive", "comm:after")
    assert opsis.stacks("archive:archive", "--since", "1h") == opsis.stacks("comm:after")


def test_nothing_is_written_through_a_link(opsis):
    source = record_copy(opsis)
    (opsis.directory / "out").mkdir()
    (opsis.directory / "out" / source.parts[1]).symlink_to("/" + source.parts[1])
    opsis.run("opannotate", "-s", "-o", "out", status=1)
    opsis.run("oparchive", "-o", "out", status=1)
    assert source.read_bytes() == SOURCE
