"""Reads the heap's events from opreport's JSON."""

from collections import Counter

import pytest

MB = 1000 * 1000
EVENTS = "heap-live", "heap-peak", "heap-allocated"


def totals(opsis, *words):
    return {event["name"]: event for event in opsis.report(*words)["events"]}


def rows_of(opsis, event, *words):
    return opsis.report(*words, f"event:{event}")["rows"]


def bytes_by_site(opsis, event, *words):
    """Counts bytes by the function that they are charged to, which is the user's."""
    sites = Counter()
    for row in rows_of(opsis, event, "--lines", *words):
        sites[row["symbol"]] += row["weight"]
    return sites


def row_of(opsis, event, function, *words):
    rows = rows_of(opsis, event, "-l", *words)
    (row,) = [row for row in rows if row["symbol"] == function]
    return row


def assert_within_margin(amount, expected, slack=0):
    """A margin is three standard errors, and twice that is never reached by chance."""
    allowed = 2 * amount["sampling_margin"] + slack
    assert amount["weight"] == pytest.approx(expected, abs=allowed, rel=0.001), amount


def heap_caveats(opsis, *words):
    caveats = opsis.report(*words)["caveats"]
    return {c["kind"]: c for c in caveats if c["kind"].startswith("heap-")}
