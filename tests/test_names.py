"""Whatever bytes are in a path, a symbol, a thread's name or a source, every output is valid."""

import gzip
import json
import re
import tempfile
import unicodedata
from pathlib import Path
from xml.etree import ElementTree

import pytest

from harness import Opsis

ODD = "<'& \x1b[J\n\"\udcff\x9b;*/"
FILE_NAME = ODD.removesuffix("/")
SOURCE = """\
#include <sys/prctl.h>
void odd(void) __asm__("\\"o<d&d \\x1b\\xff'\\"");
void odd(void) { for (volatile int i = 0; i < 1 << 25; i++) /* caf\xe9 \x1b[2J ]]> */; }
int main(int argc, char **argv) { prctl(PR_SET_NAME, argv[argc - 1]); odd(); }
"""


@pytest.fixture(scope="module")
def recorded(commands, scratch):
    with Opsis(commands, Path(tempfile.mkdtemp(dir=scratch, prefix=FILE_NAME))) as opsis:
        (opsis.directory / f"{FILE_NAME}.c").write_text(SOURCE, "latin-1", newline="\r\n")
        opsis.run("gcc", "-g", f"{FILE_NAME}.c", "-o", FILE_NAME)
        assert_plain(opsis.record("-g", "-d", FILE_NAME + "s", f"./{FILE_NAME}", ODD).stderr)
        (opsis.directory / (FILE_NAME + "s")).rename(opsis.directory / "oprofile_data")
        yield opsis


def assert_plain(text):
    """It is UTF-8, and has no control character, not even the newline in a name."""
    assert {c for c in text if unicodedata.category(c) in ("Cc", "Cs")} <= {"\n", "\t"}
    assert "[J\n" not in text


def assert_folded(text):
    assert all(re.fullmatch(r"<'& [^;]+(;[^;]+)+ \d+", line) for line in text.splitlines())


@pytest.mark.parametrize(
    "command, parse",
    [
        ("opreport -f", None),
        ("opreport -lfgd", None),
        ("opreport -cf", None),
        ("opreport --lines --stats", None),
        ("opreport --by thread", None),
        ("opreport --by process", None),
        ("opreport --stacks 3", None),
        ("opreport --diff session:current", None),
        ("opreport --xml -gd", ElementTree.fromstring),
        ("opreport --xml -c", ElementTree.fromstring),
        ("opreport --json --lines --by thread --stats", json.loads),
        ("opannotate -s", None),
        ("opannotate -sa", None),
        ("opannotate --hot", None),
        ("opannotate --hot --json", json.loads),
        ("oparchive -l", None),
        ("opexport --format svg --inline", ElementTree.fromstring),
        ("opexport --format folded", assert_folded),
        ("opexport --format callgrind", None),
        ("opexport --format perf-script", None),
        ("ocount -e task-clock {program}", None),
        ("ocount -e task-clock --json {program}", json.loads),
        ("optop --batch {program} {name}", None),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_text_outputs(recorded, command, parse):
    fill = {"{program}": f"./{FILE_NAME}", "{name}": ODD}
    run = recorded.run(*(fill.get(word, word) for word in command.split()))
    assert_plain(run.stdout + run.stderr)
    assert re.search(r"\\(x1b|u001B)", run.stdout)
    if parse is not None:
        parse(run.stdout)


def test_page_and_pprof(recorded):
    assert_plain(recorded.run("opview", "-o", "-").stdout)
    recorded.run("opexport", "-o", "profile.pb.gz")
    message = gzip.decompress((recorded.directory / "profile.pb.gz").read_bytes())
    assert b"o<d&d \\x1b\\xff'" in message and b"\x1b[J" not in message
