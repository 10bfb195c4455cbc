"""A comparison has the same caveats and verdicts, however its sessions were kept."""

import shutil

import pytest

pytestmark = pytest.mark.one_build


def save(opsis, name):
    shutil.copytree(opsis.session, opsis.session.with_name(name))


def test_unequal_lengths_matter_where_amounts_are_compared(opsis, build):
    opsis.record(build("split.c"), 0.2)
    save(opsis, "one")
    opsis.record("--append", build("split.c"), 0.2)

    unequal = "so amounts are compared per recording"
    amounts = opsis.run("opreport", "--diff", "one", "--stats")
    assert unequal in amounts.stderr and unequal in amounts.stdout
    shares = opsis.run("opreport", "-l", "--stats", "{", "session:one", "}", "{", "}")
    assert "Caveats:" in shares.stdout and unequal not in shares.stderr + shares.stdout
