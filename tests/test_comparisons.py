"""A comparison has the same caveats and verdicts, however its sessions were kept."""

import shutil

import pytest

import segments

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


def test_a_block_that_is_cut_is_not_idle_time(opsis, build):
    busy = opsis.start(build("split.c"), 60)
    opsis.record("--pid", busy.pid, "--duration", 3.5)
    save(opsis, "whole")
    (segment,) = opsis.session.iterdir()
    parts = segments.split(segment.read_bytes())
    timed = [i for i, part in enumerate(parts) if i > 0 and part[0] == segments.TIMED]

    # The same samples are left, whether the cut is before a block or inside it.
    rates = []
    before, block = b"".join(parts[: timed[-2]]), parts[timed[-2]]
    for data in before, before + block[:-5]:
        segment.write_bytes(data)
        (event,) = opsis.report("--diff", "whole")["events"]
        assert event["per"] == "second" and event["margin"] < event["weight"]
        rates.append(event["rate"])
    assert rates[0] == rates[1]
