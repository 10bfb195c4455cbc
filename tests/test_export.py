"""Each format of opexport is read back by a program that people really read it with."""

import os
import pty
import re
import shutil
import subprocess
import tempfile
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import pytest

from browser import open_browser
from harness import ROOT, Opsis, line_of, needs_root, wait_until

SVG = "{http://www.w3.org/2000/svg}"
HOSTILE = "# 1 <b>;]]>\udcff\n"


@pytest.fixture(scope="module")
def recorded(commands, scratch, build):
    """Its sessions: "search" has inlined C++, "events" two events, and "odd" a hostile name."""
    with Opsis(commands, Path(tempfile.mkdtemp(dir=scratch))) as opsis:
        odd = shutil.copy(build("tasks.c"), opsis.directory / "a (b) & <c>")
        for name, words in {
            "events": [build("split.c"), 0.05],
            "odd": [odd, "rename", os.fsencode(HOSTILE)],
            "search": [build("search.cpp"), 0.2],
        }.items():
            events = "cpu-clock:1000000" + (",page-faults:1" if name == "events" else "")
            opsis.record("-g", "-e", events, *words)
            shutil.copytree(opsis.session, opsis.session.with_name(name))
        yield opsis


def export(opsis, name, *words):
    opsis.run("opexport", "-o", name, *words)
    return opsis.directory / name


def read_with(*command):
    result = subprocess.run(command, cwd="/", capture_output=True, text=True, check=True)
    assert result.stderr == ""
    return result.stdout


def inclusive(opsis, *words):
    rows = opsis.report("-l", "--inclusive", *words)["rows"]
    return {row["symbol"]: row["inclusive_samples"] for row in rows}


def pprof_top(path, *options):
    """Returns flat and cumulative values by name."""
    text = read_with("go", "tool", "pprof", "-top", "-nodefraction=0", *options, path)
    rows = re.findall(r"^ *(\d+)\S* +\S+% +\S+% +(\d+)\S* +\S+%  (.*)$", text, re.M)
    flat, cumulative = Counter(), Counter()
    for own, total, name in rows:
        flat[name] += int(own)
        cumulative[name] += int(total)
    return +flat, cumulative


def test_pprof_agrees_with_opreport(recorded):
    path = export(recorded, "profile.pb.gz")
    flat, cumulative = pprof_top(path, "-sample_index=samples", "-noinlines", "-symbolize=none")
    assert flat == recorded.symbols()
    assert cumulative["main"] == inclusive(recorded)["main"]

    weights, _ = pprof_top(path, "-unit=ns")
    assert weights.total() == recorded.report()["events"][0]["weight"]


def test_pprof_has_lines_and_inlined_frames(recorded):
    _, lines = pprof_top(export(recorded, "lines.pprof"), "-sample_index=samples", "-lines")
    guilty = f"contains {ROOT}/tests/programs/search.cpp:{line_of('GUILTY')} (inline)"
    assert lines[guilty] > 0.5 * recorded.report()["samples"]


def test_pprof_labels_tell_threads_apart(recorded):
    path = export(recorded, "odd.pb.gz", "session:odd")
    flat, _ = pprof_top(path, "-sample_index=samples", "-tagfocus=comm=^before$")
    assert flat.total() == recorded.report("session:odd", "comm:before")["samples"] > 0


def test_pprof_and_callgrind_hold_every_event(recorded):
    clock, faults = recorded.report("session:events")["events"]
    path = export(recorded, "events.pb.gz", "session:events")
    assert pprof_top(path, "-sample_index=samples")[0].total() == clock["samples"]
    assert pprof_top(path, "-sample_index=page_faults")[0].total() == faults["weight"]

    path = export(recorded, "events.callgrind", "session:events")
    assert callgrind_costs(path, "--show=Events2")[1].total() == faults["weight"] > 0


def callgrind_costs(path, *options):
    """Returns the stated total, and the cost of each function."""
    text = read_with("callgrind_annotate", "--threshold=100", "--auto=no", *options, path)
    costs = Counter()
    for cost, name in re.findall(r"^ *([\d,]+) \( ?[\d.]+%\) +(.*)$", text, re.M):
        costs[re.sub(r"^[^:]*:| \[[/[]\S*\]$", "", name)] += int(cost.replace(",", ""))
    return costs.pop("PROGRAM TOTALS"), costs


def test_callgrind_agrees_with_opreport(recorded):
    path = export(recorded, "callgrind.out.1")
    total, costs = callgrind_costs(path, "--show=Samples")
    assert total == recorded.report()["samples"]
    assert costs == recorded.symbols()

    _, costs = callgrind_costs(path, "--show=Samples", "--inclusive=yes")
    for name in ("main", "untouched()"):
        assert costs[name] == inclusive(recorded)[name]

    source = read_with("callgrind_annotate", "--show=Samples", path)
    calls = re.search(r"HEAVY_CALL\n *(\d+) .*=> .*count_present", source)
    assert int(calls[1]) == pytest.approx(0.5 * total, rel=0.3)


def test_callgrind_can_charge_inlined_code_to_its_own_file(recorded):
    path = export(recorded, "inlined.callgrind", "--inline")
    assert callgrind_costs(path, "--show=Samples")[1] == recorded.symbols()
    assert "burn.h:untouched()" in read_with("callgrind_annotate", "--auto=no", path)


def flame_frames(path):
    """Returns (name, samples, width) for each frame."""
    frames = []
    for group in ElementTree.parse(path).iter(f"{SVG}g"):
        title = re.fullmatch(r"(.*) \((\d+) samples, [\d.]+%\)", group.findtext(f"{SVG}title"))
        frames.append((title[1], int(title[2]), float(group.find(f"{SVG}rect").get("width"))))
    return frames


def test_svg_agrees_with_opreport(recorded):
    (name, whole, full_width), *frames = flame_frames(export(recorded, "flame.svg"))
    assert (name, whole) == ("all", recorded.report()["samples"])
    ((_, samples, width),) = [frame for frame in frames if frame[0] == "untouched()"]
    assert samples == inclusive(recorded)["untouched()"]
    assert width / full_width == pytest.approx(samples / whole, abs=0.001)

    inlined = flame_frames(export(recorded, "inlined.svg", "--inline"))
    assert "contains [inlined]" in {name for name, *_ in inlined}


def test_svg_keeps_names_as_text(recorded):
    frames = flame_frames(export(recorded, "odd.svg", "session:odd"))
    assert "# 1 <b>;]]>\\xff\\x0a" in {name for name, *_ in frames}


def perf_samples(path):
    """Returns (comm, time, symbols from the innermost) for each."""
    samples = []
    for block in path.read_text().split("\n\n")[:-1]:
        head, *frames = block.split("\n")
        fields = re.fullmatch(r"([^\s#].+?) \d+/\d+ (?:\[\d+\] )?([\d.]+): +\d+ \w+-clock:", head)
        frame = re.compile(r"\t *[0-9a-f]+ (.*?)(?:\+0x[0-9a-f]+)? \([^ ()]+\)")
        samples.append((fields[1], float(fields[2]), [frame.fullmatch(f)[1] for f in frames]))
    return samples


def test_perf_script_has_every_sample_in_order(recorded):
    samples = perf_samples(export(recorded, "odd.perf", "session:odd"))
    assert Counter(frames[0] for *_, frames in samples) == recorded.symbols("session:odd")
    times = [time for _, time, _ in samples]
    assert times == sorted(times) and 0.25 < times[-1] - times[0] < 60
    assert samples[-10][0] == "__1 <b>;]]>\\xff\\x0a"


@needs_root
def test_a_long_wait_is_spelt_out_and_labelled(opsis):
    opsis.record("--wall", "sleep", 0.2)
    blocked = opsis.report("state:blocked")["samples"]
    times = [time for _, time, _ in perf_samples(export(opsis, "sleep.perf", "state:blocked"))]
    assert len(set(times)) == blocked > 150

    path = export(opsis, "sleep.pb.gz")
    assert pprof_top(path, "-sample_index=samples", "-tagfocus=state=blocked")[0].total() == blocked
    assert "Type: wall" in read_with("go", "tool", "pprof", "-top", path)


@pytest.mark.one_build
def test_speedscope_reads_perf_script(recorded):
    path = export(recorded, "search.linux-perf.txt")
    with open_browser("chromium") as page:
        page.goto((ROOT / "node_modules/speedscope/dist/release/index.html").as_uri())
        page.choose_file("input[type=file]", path)
        wait_until(lambda: page.texts("div", "Left Heavy"))
        page.press("3")
        wait_until(lambda: page.texts("tr", "untouched()"))
        (row,) = [text for text in page.texts("tr") if text.endswith("untouched()")]

    # It weighs a sample by the time to its neighbours, which a busy machine stretches.
    expected = inclusive(recorded)["untouched()"] / recorded.report()["samples"]
    assert float(re.search(r"\(([\d.]+)%\)", row)[1]) == pytest.approx(100 * expected, abs=20)


@pytest.mark.parametrize("name, remedy", [("flame.png", "--format"), ("page.html", "opview")])
def test_a_name_that_implies_no_format_is_refused(recorded, name, remedy):
    assert remedy in recorded.run("opexport", "-o", name, status=1).stderr
    assert not (recorded.directory / name).exists()
    assert export(recorded, name, "--format", "folded").read_text().startswith("search;")


def test_pprof_is_not_written_to_a_terminal(recorded):
    ours, theirs = pty.openpty()
    result = recorded.run("opexport", "--format", "pprof", stdout=theirs, status=1)
    os.close(ours), os.close(theirs)
    assert "-o profile.pb.gz" in result.stderr


@pytest.mark.parametrize("event, is_uneven", [("page-faults:10", False), ("page-faults", True)])
def test_folded_stacks_say_how_much_they_misplace(opsis, build, event, is_uneven):
    opsis.record("-e", event, build("stacks.c"), "faults")  # a rate starts from a period of 1
    report = opsis.report("-l")
    gains = [row["percent"] - 100 * row["samples"] / report["samples"] for row in report["rows"]]
    said = re.findall(r"(\d+)% of page-faults is misplaced", opsis.run("opexport").stderr)
    misplaced = sum(gain for gain in gains if gain > 0)
    assert [*map(int, said)] == ([pytest.approx(misplaced, abs=1)] if is_uneven else [])
