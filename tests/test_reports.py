"""The basic reports of a native session."""

import re
import shutil
from datetime import datetime, timezone

import pytest

from harness import ROOT, share


def test_text_and_json_agree(opsis, build):
    opsis.record("-g", build("split.c"))
    report = opsis.report("--inclusive")
    rows = {row["symbol"]: row for row in report["rows"]}
    assert sum(row["samples"] for row in report["rows"]) == report["samples"]
    assert sum(opsis.stacks().values()) == report["samples"]
    assert rows["sixty"]["image"] == str(build("split.c"))

    lines = opsis.run("opreport", "-l").stdout.splitlines()
    assert lines[0].startswith("CPU: ") and lines[1].startswith("Counted ")
    assert lines[2].startswith("samples  %        ") and lines[2].endswith("symbol name")
    sixty = rows["sixty"]
    assert re.fullmatch(rf"{sixty['samples']:<8} {sixty['percent']:7.4f}  .*sixty", lines[3])

    summary = opsis.run("opreport", "--no-header").stdout
    assert summary.startswith(f"{report['samples']:9} 100.000 split\n")
    outer = rows["outer"]
    assert outer["inclusive_samples"] >= sixty["samples"] + rows["thirty"]["samples"]
    inclusive = opsis.run("opreport", "--inclusive", "-n", "-i", "outer").stdout
    assert inclusive.split()[2] == str(outer["inclusive_samples"])


def test_overloads_stay_apart(opsis, build):
    opsis.record(build("overloads.cpp"))
    symbols = opsis.symbols()
    assert share(symbols, "shop::Till<long>::add(int)") == pytest.approx(2 / 3, abs=0.12)
    assert share(symbols, "shop::Till<long>::add(bool)") == pytest.approx(1 / 3, abs=0.12)
    assert "_ZN4shop4TillIlE3addEi" in opsis.symbols("--demangle", "none")


def test_separate_threads_are_columns(opsis, build):
    opsis.record("--separate-thread", build("tasks.c"), "threads")
    tids = re.findall(r"thread ID of (\d+)", opsis.run("opreport", "-l").stdout)
    assert len(tids) >= 2
    assert sum(opsis.report(f"tid:{tid}")["samples"] for tid in tids) == opsis.report()["samples"]
    assert "thread ID" not in opsis.run("opreport", "-l", "--merge", "tid").stdout


def test_names_stay_text(opsis, build):
    program = opsis.directory / 'a;"b\n\x1b[2J\udcff'
    shutil.copy(build("split.c"), program)
    opsis.record("-g", program)
    for words in [], ["-l", "-f"], ["--stats"], ["--json"]:
        output = opsis.run("opreport", *words).stdout
        assert "\x1b" not in output and "\udcff" not in output
    assert all(stack[0] == 'a:"b\\x0a\\x1b[2J\\xff' for stack in opsis.stacks())


def test_empty_session_says_why(opsis):
    opsis.record("-F", 1, "-e", "cpu-clock", "sleep", 0.3)
    message = opsis.run("opreport", status=1).stderr
    assert "cpu-clock was sampled every" in message and "waiting" in message
    assert opsis.report()["rows"] == []


@pytest.mark.parametrize(
    "words, message",
    [
        (["--session-dir", "elsewhere"], "No sample found"),
        (["tid:1"], "profile specification too strict"),
        (["event:CPU_CLK_HALTED"], "Nothing matches event:CPU_CLK_HALTED; the session has c"),
        (["state:blocked"], "record with operf --wall"),
        (["state:asleep"], "runnable"),
        (["comm:other"], "the session has split."),
        (["--lines", "mine"], "Nothing matches mine, taken as the path of an image"),
        (["--inclusive"], "record with operf -g"),
        (["-t", "101"], "illegal threshold value"),
        (["-w"], "meaningless without --symbols"),
        (["-o", "/dev/full"], "No space left"),
    ],
)
def test_errors(opsis, build, words, message):
    opsis.record(build("split.c"), 0.05)
    assert message in opsis.run("opreport", *words, status=1).stderr


@pytest.mark.parametrize("page", sorted((ROOT / "man").glob("*.1.scd")), ids=lambda p: p.name)
def test_manual_page_has_every_option(opsis, page):
    usage = opsis.run(page.name.split(".")[0], "--help").stdout
    options = set(re.findall(r"^ +(?:-., )?(--[a-z-]+)", usage, re.M))
    assert {"--help", "--version"} < options
    assert options <= set(re.findall(r"--[a-z-]+", page.read_text()))


def test_window_may_end_later_today(opsis, build):
    opsis.record(build("split.c"))
    opsis.environment["TZ"] = f"NOON{datetime.now(timezone.utc).hour - 12:+}"
    assert opsis.report("--since", "11:00", "--until", "14:00")["samples"] > 0
    refusal = opsis.run("opreport", "--since", "11:00", "--until", "10:00", status=1)
    assert "must be earlier" in refusal.stderr
