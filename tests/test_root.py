"""Root can work in a directory that others write, and on their sessions and programs."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest

from harness import NOBODY, ROOT, Opsis, needs_root

pytestmark = needs_root
OTHER = NOBODY.get("user")


@pytest.fixture(scope="module")
def session(commands, scratch, build):
    with Opsis(commands, Path(tempfile.mkdtemp(dir=scratch))) as opsis:
        opsis.directory.chmod(0o755)
        opsis.record(build("split.c"), 0.05)
        yield f"session:{opsis.session}"


@pytest.fixture
def vault(opsis):
    """A directory of root's, which must be the same afterwards."""
    vault = opsis.directory / "vault"
    (vault / "samples/current").mkdir(parents=True)
    files = [vault / name for name in ("file", "lock", "samples/current/00000001.opsis")]
    for path in files:
        path.write_text("precious")
    before = sorted(vault.rglob("*"))
    yield vault
    assert sorted(vault.rglob("*")) == before
    assert all(path.read_text() == "precious" for path in files)


def plant(link, target):
    link.symlink_to(target)
    os.lchown(link, OTHER, OTHER)


@pytest.mark.parametrize(
    "name, target, command",
    [
        ("opview.html", "file", "opview --no-source {session}"),
        ("gmon.out", "new", "opgprof {session} {program}"),
        ("out", "file", "opreport -o out {session}"),
        ("out", ".", "opexport -o out/file.folded {session}"),
        ("out", ".", "opannotate -s -o out/below {session}"),
        ("out", ".", "oparchive -x -o out/ {session}"),
        ("out", "file", "ocount -e task-clock -f out true"),
        ("code.elf", "file", "opjitconv code.map"),
        ("oprofile_data", ".", "operf true"),
        ("out", ".", "operf -d out/below true"),
        ("out", ".", "optop --batch --session-dir out true"),
        ("oprofile_data", ".", "opimport perf.data"),
        ("out", ".", "oprofiled --foreground --session-dir out"),
        ("out", ".", "opcontrol --session-dir out --reset"),
        (".oprofile", ".", "opcontrol --callgraph 8"),
    ],
)
def test_planted_link_is_refused(opsis, build, session, vault, name, target, command):
    (opsis.directory / "code.map").write_text("1000 10 f\n")
    plant(opsis.directory / name, vault / target)
    words = command.format(session=session, program=build("split.c")).split()
    message = opsis.run(*words, status=(1, 125)).stderr
    assert f"{opsis.directory / name} is a symbolic link" in message and "real path" in message


@pytest.mark.parametrize("name", ["samples", "samples/current", "samples/previous", "lock"])
def test_link_inside_the_session_directory(opsis, vault, name):
    link = opsis.directory / "oprofile_data" / name
    link.parent.mkdir(parents=True)
    plant(link, vault / name.replace("previous", "current"))
    for words in ["operf", "--append", "true"], ["operf", "true"], ["operf", "true"]:
        opsis.run(*words, status=(0, 125))
    opsis.run("opcontrol", "--session-dir=oprofile_data", "--reset", status=(0, 1))


@pytest.mark.parametrize("mode", [0o777, 0o1777], ids=oct)
def test_planted_fifo_and_hard_link(opsis, session, vault, mode):
    opsis.directory.chmod(mode)
    os.mkfifo(opsis.directory / "fifo")
    os.chown(opsis.directory / "fifo", OTHER, OTHER)
    os.link(vault / "file", opsis.directory / "twin")
    assert "special file" in opsis.run("opreport", session, "-o", "fifo", status=1).stderr
    assert "hard link" in opsis.run("opreport", session, "-o", "twin", status=1).stderr


def test_roots_own_links_are_followed_up_to_a_planted_one(opsis, session, vault):
    opsis.directory.chmod(0o1777)
    expected = opsis.run("opreport", session).stdout
    (opsis.directory / "own").symlink_to("report")
    for _ in "created", "replaced":
        opsis.run("opreport", session, "-o", "own")
        assert (opsis.directory / "report").read_text() == expected
    for stream in "/dev/stdout", "/proc/self/fd/1":
        assert opsis.run("opreport", session, "-o", stream).stdout == expected

    (opsis.directory / "loop").symlink_to("loop")
    assert "Too many levels" in opsis.run("opreport", session, "-o", "loop", status=1).stderr
    (opsis.directory / "report").unlink()
    plant(opsis.directory / "report", vault / "file")
    assert "report is a symbolic" in opsis.run("opreport", session, "-o", "own", status=1).stderr


def test_ordinary_users_links_are_their_own_affair(opsis, session):
    plant(opsis.directory / "link", "report")
    opsis.run("opreport", session, "-o", "link", **NOBODY)
    assert "split" in (opsis.directory / "report").read_text()


@pytest.mark.parametrize("way", ["named", "linked"])
@pytest.mark.parametrize(
    "modes", [(0o755, 0o600), (0o700, 0o644), (0o750, 0o644)], ids=["file", "directory", "group"]
)
def test_another_user_cannot_have_a_private_file_shown(opsis, way, modes):
    private = opsis.directory / "private"
    private.mkdir(modes[0])
    for name in "split.c", "burn.h":
        Path(shutil.copy(ROOT / "tests/programs" / name, private)).chmod(modes[1])
    elsewhere = f"-fdebug-prefix-map={private}={opsis.directory}/src"
    opsis.run("gcc", "-O2", "-g", elsewhere, private / "split.c")
    opsis.record("./a.out", 0.05)
    opsis.directory.chmod(0o1777)
    (opsis.directory / "src").symlink_to(private)
    assert "value *= value" in opsis.run("opannotate", "--hot").stdout

    os.lchown(opsis.directory / {"named": "a.out", "linked": "src"}[way], OTHER, OTHER)
    run = opsis.run("opannotate", "--hot", extra_groups=[0])
    assert "burn.h is private" in run.stderr and "value *= value" not in run.stdout
    assert "burn.h" not in opsis.run("oparchive", "-l").stdout
    copy = shutil.copytree(private, opsis.directory / "copy")
    run = opsis.run("opannotate", "--hot", "-d", copy, "-b", opsis.directory / "src")
    assert "value *= value" in run.stdout
