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


EDITS = {
    "line added": lambda text: text.replace(
        b"    int count = 0;", b"    int extra;\n    int count = 0;"
    ),
    "line removed": lambda text: text.replace(b"#include <vector>\n", b""),
    "unrelated": lambda _: (ROOT / "tests/programs/stacks.c").read_bytes(),
}


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_source_that_changed_before_the_binary_was_installed(opsis, compiler):
    """No time gives these away. The program was built in a folder called '.'."""
    edits = dict(EDITS, same=lambda text: text)
    for name, edit in edits.items():
        (opsis.directory / name).mkdir()
        (opsis.directory / name / "search.cpp").write_bytes(edit(SOURCE))
    same = opsis.directory / "same"
    shutil.copy(ROOT / "tests/programs/burn.h", same)
    flags = ["-O2", "-g", f"-fdebug-prefix-map={same}=."]
    opsis.run(compiler, *flags, "search.cpp", "-o", "../search", cwd=same)
    opsis.record("-g", "./search", 0.1)

    for name in edits:
        place = {"cwd": opsis.directory / name}
        session = f"--session-dir={opsis.directory}/oprofile_data"
        for words in ["--hot"], ["--hot", "-d", "."], ["-s", "-a", "-t", 30]:
            run = opsis.run("opannotate", session, *words, **place)
            assert ("search.cpp has changed" in run.stderr) == (name != "same"), name
            assert ("GUILTY" in run.stdout) == (name == "same"), name
        listed = opsis.run("oparchive", session, "-l", "--search-dirs=.", **place).stdout
        assert ("search.cpp" in listed) == (name == "same")


def test_only_show_changed_overrides_the_check(opsis):
    source = record_copy(opsis)
    source.write_bytes(SOURCE.replace(b"wanted < 50", b"wanted < 60"))
    assert "GUILTY" not in opsis.run("opannotate", "--hot", "--search-dirs=/").stdout
    assert str(source) not in opsis.run("oparchive", "-l", "--search-dirs=/").stdout
    run = opsis.run("opannotate", "--hot", "--show-changed")
    assert GUILTY.search(run.stdout) and "search.cpp is newer" in run.stderr


@pytest.mark.parametrize("flags", [[], ["-fdebug-prefix-map={}=."]], ids=["outside", "relative"])
def test_mixed_listing_of_an_archive(opsis, flags):
    for folder in "src", "build":
        (opsis.directory / folder).mkdir()
    for name in "split.c", "burn.h":
        shutil.copy(ROOT / "tests/programs" / name, opsis.directory / "src")
    flags = [flag.format(opsis.directory) for flag in flags]
    opsis.run("gcc", "-O2", "-g", *flags, "../src/split.c", cwd=opsis.directory / "build")
    opsis.record("build/a.out", 0.1)
    opsis.run("oparchive", "-o", "archive")
    (opsis.directory / "src/burn.h").write_text("// EDITED\n" * 50)

    listing = opsis.run("opannotate", "-a", "-s", "archive:archive").stdout
    assert "value *= value" in listing and "EDITED" not in listing


def test_source_is_mixed_in_as_objdump_would(opsis, build):
    opsis.record(build("search.cpp"), 0.1)
    ours, theirs = (
        opsis.run("opannotate", "-a", "-s", "-x", *words).stdout.partition(" */\n")[2]
        for words in ([], ["--objdump-params=-S"])
    )
    assert "GUILTY" in ours and ours == theirs


def test_hot_gives_each_function_and_line_its_own_share(opsis):
    source = opsis.directory / "pair.c"
    source.write_text(
        "volatile long turns;\n"
        "void three(void) { for (turns = 0; turns < 3000000; turns++); }\n"
        "void one(void) { for (turns = 0; turns < 1000000; turns++); }\n"
        "int main(void) { for (int i = 0; i < 30; i++) three(), one(); }\n"
    )
    opsis.run("gcc", "-g", source)
    opsis.record("-F", 4000, "./a.out")
    shares = {row["symbol"]: f"{row['percent']:.1f}%" for row in opsis.report("-l")["rows"]}

    for has_source in True, False:
        output = opsis.run("opannotate", "--hot").stdout
        for line, name in (2, "three"), (3, "one"):
            assert re.search(rf"^ *{shares[name]} +\S+pair.c:{line} +{name}$", output, re.M)
            assert re.search(rf"^ +{shares[name]} +{line} \|", output, re.M)
        assert ("turns++" in output) == has_source
        source.unlink(missing_ok=True)
    lines = json.loads(opsis.run("opannotate", "--hot", "--json").stdout)["rows"][0]["source"]
    assert {line["line"] for line in lines if line["text"] is None} >= {2, 3}


def test_hot_spots_share_no_line(opsis):
    """There are more busy lines in a row than one spot has room for."""
    busy = "for (turns = 0; turns < 100000; turns++);\n"
    (opsis.directory / "long.c").write_text(
        "volatile long turns;\nint main(void) { for (int i = 0; i < 40; i++) {\n"
        + busy * 40
        + "}}\n"
    )
    opsis.run("gcc", "-g", "long.c")
    opsis.record("-F", 4000, "./a.out")
    spots = json.loads(opsis.run("opannotate", "--hot", "-t", 0, "--json").stdout)["rows"]
    lines = [(spot["file"], line["line"]) for spot in spots for line in spot["source"]]
    assert len(spots) > 1 and len(lines) == len(set(lines))


def test_file_with_two_names_is_annotated_once(opsis):
    (opsis.directory / "sub").mkdir()
    shutil.copy(ROOT / "tests/programs/burn.h", opsis.directory)
    (opsis.directory / "sub/f.c").write_text('#include "../burn.h"\nvoid f(void) { burn(0.1); }\n')
    (opsis.directory / "main.c").write_text(
        '#include "burn.h"\nvoid f(void);\nint main(void) { f(); burn(0.1); }\n'
    )
    opsis.run("gcc", "-O2", "-g", "main.c", "sub/f.c")
    opsis.record("./a.out")
    opsis.run("opannotate", "-s", "-o", "out")
    (annotated,) = (opsis.directory / "out").rglob("burn.h")
    shown = re.findall(r"^ *(\d+) +[\d.]+ :", annotated.read_text(), re.M)
    rows = opsis.report("--lines")["rows"]
    assert sum(map(int, shown)) == sum(r["samples"] for r in rows if r["file"].endswith("burn.h"))


def test_source_may_be_written_during_the_recording(opsis):
    script = f"cp {ROOT}/tests/programs/{{split.c,burn.h}} . && gcc -O2 -g split.c && ./a.out 0.1"
    opsis.record("-F", 4000, "bash", "-c", f"for i in {{1..20000}}; do :; done; {script}")
    assert "value *= value" in opsis.run("opannotate", "--hot", "image:*/a.out").stdout


def test_touched_source_is_known_by_clangs_checksum(opsis):
    for name in "split.c", "burn.h":
        shutil.copy(ROOT / "tests/programs" / name, opsis.directory)
    opsis.run("clang", "-O2", "-g", "split.c")
    opsis.record("./a.out", 0.1)
    (opsis.directory / "burn.h").touch()
    assert "value *= value" in opsis.run("opannotate", "--hot").stdout

    opsis.run("sh", "-c", "mkdir old; sed 's/[*]=/+=/' burn.h >old/burn.h; rm burn.h")
    os.utime(opsis.directory / "old/burn.h", (0, 0))
    run = opsis.run("opannotate", "--hot", "-d", "old", "-b", opsis.directory)
    assert "burn.h has changed" in run.stderr and "+=" not in run.stdout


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


def test_archive_keeps_sessions_apart(opsis, build):
    for directory in "long", "long", "short":
        opsis.record("--append", "-d", directory, build("split.c"), 0.05)
    for directory in "long", "short":
        opsis.run("oparchive", "-o", "archive", "--session-dir", directory)
    assert opsis.stacks("archive:archive") == opsis.stacks("--session-dir", "short")

    both = "session:./long/samples/current,./short/samples/current"
    assert "one name" in opsis.run("oparchive", "-o", "archive", both, status=1).stderr


def test_paths_from_the_recording_stay_paths_and_stay_inside(opsis):
    """The program is known as -x, and its sources by a path that climbs above the root."""
    climb = "../" * 20 + str(ROOT / "tests/programs")
    flags = [f"-fdebug-prefix-map={ROOT}/tests/programs={climb}"]
    opsis.run("gcc", "-O2", "-g", *flags, ROOT / "tests/programs/split.c", "-o", "./-x")
    opsis.record("./-x", 0.05)
    for folder in "-d", "@d":
        (opsis.directory / folder).mkdir()
        shutil.copy(opsis.directory / "-x", opsis.directory / folder)
    (opsis.directory / "d").mkdir()
    (opsis.directory / "d/-x").write_text("--version")
    (opsis.directory / "-x").unlink()
    before = set(opsis.directory.rglob("*"))

    for folder in "-d", "@d":
        assert "imul" in opsis.run("opannotate", "-a", f"--image-path={folder}").stdout
    opsis.run("opannotate", "-s", "-o", "out/text", "--image-path=-d")
    opsis.run("oparchive", "-o", "out/archive", "--image-path=-d")
    out = opsis.directory / "out"
    assert set(opsis.directory.rglob("*")) - before == {out, *out.rglob("*")}
    for top in "text", "archive/var/lib/oprofile/sources":
        assert (out / top / (ROOT / "tests/programs/burn.h").relative_to("/")).exists()


def test_nothing_is_written_through_a_link(opsis):
    source = record_copy(opsis)
    (opsis.directory / "out").mkdir()
    (opsis.directory / "out" / source.parts[1]).symlink_to("/" + source.parts[1])
    opsis.run("opannotate", "-s", "-o", "out", status=1)
    opsis.run("oparchive", "-o", "out", status=1)
    assert source.read_bytes() == SOURCE
