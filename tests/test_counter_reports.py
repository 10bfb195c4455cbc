"""Ratios, top-down, branches and memory, from files whose every sample is scripted."""

import random
import re
import shutil
import subprocess
from collections import Counter

import pytest

from harness import ROOT, x86_only
from perf_writer import FEATURE_RELEASE, KERNEL, MMAP, Event, counted, padded, words
from scripted_counters import BASE, BRANCH_MISSES, BRANCHES, CYCLES, INSTRUCTIONS, MISPREDICTED, PID
from scripted_counters import PREDICTED, WRONG_PATH, Program, read_group, take_in, with_branches
from terminal import on_terminal

pytestmark = x86_only


LOAD, STORE, NO_ACCESS = 2, 4, 1
L1, L3, RAM = ((level | 2) << 5 for level in (0x08, 0x40, 0x80))
MODIFIED = 0x10 << 19


@pytest.fixture
def program(build):
    return Program(build("split.c", "-pie"))


def perf_script(opsis, fields):
    return opsis.run("sh", "-c", f"perf script -i - -F {fields} <perf.data").stdout


def ratios_by(opsis, key, *options):
    return {row[key]: row["ratios"] for row in opsis.report(*options)["rows"]}


# Ratios.


@pytest.fixture
def four_events(opsis, program):
    cycles = Event("cycles", code=CYCLES, period=3000)
    instructions = Event("instructions", code=INSTRUCTIONS, period=1000)
    branches = Event("branches", code=BRANCHES, period=1000)
    misses = Event("branch-misses", code=BRANCH_MISSES, period=10)
    data = program.recording(cycles, instructions, branches, misses)
    for address, counts in (program.sixty, (200, 1500, 400, 800)), (program.ten, (4, 3, 0, 0)):
        for event, count in zip(data.events, counts):
            for _ in range(count):
                data.sample(event, address)
    take_in(opsis, data)


def test_ratios_by_function_and_line(opsis, program, four_events):
    by_function = ratios_by(opsis, "symbol", "-l")
    values = {name: {r["name"]: r["value"] for r in found} for name, found in by_function.items()}
    assert values == {
        "sixty": {"instructions per cycle": 2.5, "branch miss rate": 0.02},
        "ten": {"instructions per cycle": 0.25},
    }
    assert ratios_by(opsis, "symbol", "--lines") == by_function

    for view in "--lines", "--ratios":
        text = opsis.run("opreport", view).stdout
        assert re.search(r" 2\.00% +2\.50 .* sixty$", text, re.M)
        assert re.search(r" - +~0\.25 .* ten$", text, re.M)


def test_ratios_leave_oprofiles_layout_to_scripts(opsis, four_events):
    piped = opsis.run("opreport", "-l")
    assert [len(line.split()) for line in piped.stdout.splitlines()[-2:]] == [9, 9]
    assert "instructions per cycle: 2.46; --ratios" in piped.stderr
    assert "IPC" in on_terminal(opsis, "opreport", "-l", columns=200)


def test_events_of_different_recordings_have_no_ratio(opsis, build, sharing):
    opsis.record("-e", "cycles", build("split.c"), 0.05, env=sharing)
    opsis.record("--append", "-e", "instructions", build("split.c"), 0.05, env=sharing)
    assert "ratios" not in opsis.report("-l")
    assert "--events cycles,instructions" in opsis.run("opreport", "--ratios", status=1).stderr


# Top-down.


def test_topdown_from_counts_that_were_read(opsis, program):
    script = [(program.sixty, (10, 0, 10, 80))] * 300 + [(program.ten, (20, 50, 20, 10))] * 100
    take_in(opsis, read_group(program, script))
    report = opsis.report("--topdown")
    keys = "percent", "retiring", "bad_speculation", "front_end", "back_end"
    assert [(row["symbol"], *(row[key] for key in keys)) for row in report["rows"]] == [
        ("sixty", 75, 10, 0, 10, 80),
        ("ten", 25, 20, 50, 20, 10),
    ]
    assert report["topdown"][0]["back_end"] == 62.5
    assert "*" not in opsis.run("opreport", "--topdown").stdout

    theirs = Counter()
    for period, event in re.findall(r"(\d+) +(\S+):", perf_script(opsis, "period,event")):
        theirs[event] += int(period)
    assert {event["name"]: event["weight"] for event in report["events"]} == theirs


def test_functions_that_share_their_counts_are_marked(opsis, program):
    parts = 25, 25, 25, 25
    script = [(program.sixty, parts)] * 200 + [(program.thirty, parts), (program.ten, parts)] * 100
    take_in(opsis, read_group(program, script))
    lines = opsis.run("opreport", "--topdown", "--no-header").stdout.splitlines()
    assert {line.split()[-1] for line in lines if "*25.0%" in line} == {"thirty", "ten"}


def test_functions_that_share_their_counts_go_by_their_own_samples(opsis, program):
    samples = {
        "topdown.slots_p": 10,
        "uops_retired.slots": 1,
        "idq_uops_not_delivered.core": 2,
        "topdown.backend_bound_slots": 7,
    }
    events = [Event(name, code=(4, i)) for i, name in enumerate(samples)]
    parts = 25, 25, 25, 25
    script = [(program.sixty, parts)] * 200 + [(program.thirty, parts), (program.ten, parts)] * 100
    data = read_group(program, script, *events, cpuid="GenuineIntel,6,106,6")
    for event in events:
        for address in [program.sixty, program.ten] * samples[event.name]:
            data.sample(event, address)
    take_in(opsis, data)

    report = opsis.report("--topdown")
    assert [total["back_end"] for total in report["topdown"]] == [25]
    rows = {row["symbol"]: (row["back_end"], row["percent_blended"]) for row in report["rows"]}
    assert rows == {"sixty": (25, 0), "ten": (70, 0), "thirty": (25, 100)}


def test_topdown_from_samples_goes_by_the_recorded_cpu(opsis, program):
    samples = {
        "ls_not_halted_cyc": 10,
        "de_src_op_disp.all": 24,
        "ex_ret_ops": 18,
        "de_no_dispatch_per_slot.no_ops_from_frontend": 36,
        "de_no_dispatch_per_slot.backend_stalls": 0,
    }
    events = [Event(name, code=(4, i)) for i, name in enumerate(samples)]
    for cpuid, front_end in ("AuthenticAMD,25,17,1", 60), ("AuthenticAMD,26,2,1", 45):
        data = program.recording(*events, cpuid=cpuid)
        for event in events:
            for _ in range(samples[event.name]):
                data.sample(event, program.ten)
        take_in(opsis, data)
        (row,) = opsis.report("--topdown")["rows"]
        assert (row["front_end"], row["back_end"]) == (front_end, 0)


# Branches.


def branch_counts(opsis, *options):
    return {
        (int(row["from"]["address"], 16) + BASE, int(row["to"]["address"], 16) + BASE): (
            row["samples"],
            row["mispredicted"],
        )
        for row in opsis.report("--branches", *options)["rows"]
    }


def test_branches_are_counted_as_perf_reads_them(opsis, program):
    """They fill several blocks of the session."""
    chance = random.Random(1)
    places = [program.sixty + i for i in range(20)] + [program.ten + i for i in range(20)]

    def branch():
        return *chance.choices(places, k=2), chance.choice([MISPREDICTED, PREDICTED, PREDICTED])

    samples = [(PID, [branch() for _ in range(32)]) for _ in range(7000)]
    take_in(opsis, with_branches(program, samples))
    entries = Counter(re.findall(r"(0x\w+)/(0x\w+)/([MP])/", perf_script(opsis, "brstack")))
    assert branch_counts(opsis) == {
        (int(a, 16), int(b, 16)): (entries[a, b, "M"] + entries[a, b, "P"], entries[a, b, "M"])
        for a, b, _ in entries
    }


def test_branch_has_its_lines_and_its_rate(opsis, program):
    call, back = (program.main, program.sixty), (program.ten, program.main)
    entries = [(*call, MISPREDICTED), *[(*call, PREDICTED)] * 3, (*back, 0)]
    never_taken = [(0, 0, 0), (*back, WRONG_PATH)]
    take_in(opsis, with_branches(program, [(PID, entries + never_taken)] * 10))

    first, second = opsis.run("opreport", "--branches", "-n").stdout.splitlines()
    lines = [f"split.c:{program.line_at(address)}" for address in call]
    assert re.fullmatch(rf"80.00% +40 +25.0% .*{lines[0]} +main\S+ .*{lines[1]} +sixty\S+", first)
    assert second.split()[:3] == ["20.00%", "10", "-"]
    assert list(branch_counts(opsis, "--include-symbols", "ten")) == [back]


def test_branches_follow_their_samples_into_windows_and_archives(opsis, program):
    early, late = (program.ten, program.main), (program.sixty, program.main)
    samples = [(101, [(*early, PREDICTED)])] * 1000 + [(102, [(*late, MISPREDICTED)])] * 1000
    take_in(opsis, with_branches(program, samples))
    assert branch_counts(opsis, "tid:101") == {early: (1000, 0)}

    shutil.copy(opsis.session / "00000001.opsis", opsis.session / "00000002.opsis")
    assert opsis.report()["samples"] == 4000
    assert branch_counts(opsis) == {early: (2000, 0), late: (2000, 2000)}

    opsis.run("oparchive", "-o", "archive", "tid:102")
    assert branch_counts(opsis, "archive:./archive") == {late: (2000, 2000)}
    assert branch_counts(opsis, "--since", time_of_sample(opsis, 1500)).keys() == {late}


def time_of_sample(opsis, number):
    script = opsis.run("opexport", "--format", "perf-script").stdout
    times = sorted(set(re.findall(r" (\d+\.\d{6}):", script)), key=float)
    date = subprocess.run(["date", "-u", f"-d@{times[number]}", "+%FT%T.%6NZ"], capture_output=True)
    return date.stdout.decode().strip()


def test_branches_of_an_unknown_kernel_stay_apart(opsis, program):
    text = 0xFFFFFFFF81000000
    data = with_branches(program, [])
    data.feature(FEATURE_RELEASE, counted("0.1"))
    place = b"\xff" * 4 + bytes(4) + words(text, 1 << 24, text)
    data.record(MMAP, KERNEL, place + padded("[kernel.kallsyms]_text"))
    entries = [(text + 0x10, text + 0x20, PREDICTED), (text + 0x30, program.main, PREDICTED)]
    data.sample(data.events[0], program.main, branches=entries + entries[:1])
    take_in(opsis, data)
    rows = opsis.report("--branches")["rows"]
    assert [(row["from"]["address"], row["samples"]) for row in rows] == [("0x10", 2), ("0x30", 1)]


# Memory.


class Accesses:
    def __init__(self, program):
        self.event = Event("cpu/mem-loads/P", "addr", "weight", "source", code=(4, 0x1CD))
        self.data = program.recording(self.event)

    def add(self, ip, address, source, latency, times=1, **values):
        for _ in range(times):
            self.data.sample(self.event, ip, addr=address, source=source, weight=latency, **values)


def test_loads_by_line_source_and_latency(opsis, program):
    accesses = Accesses(program)
    accesses.add(program.sixty, 0x1000, LOAD | L1, 5, times=20)
    accesses.add(program.ten, 0x2000, LOAD | RAM, 300, times=2)
    accesses.add(program.ten, 0x3000, LOAD | L3, 100, period=3000)
    accesses.add(program.thirty, 0x4000, STORE | L1, 0, times=7)
    accesses.add(program.thirty, 0, NO_ACCESS, 0, times=9)
    take_in(opsis, accesses.data)

    report = opsis.report("--memory")
    memory = report["memory"]
    assert (memory["loads"], memory["stores"], memory["contended"]) == (23, 7, [])
    assert [(s["source"], s["percent"], s["percent_of_loads"]) for s in memory["sources"]] == [
        ("L1", 10, 80),
        ("L3", 30, 12),
        ("RAM", 60, 8),
    ]
    assert [(c["min_latency"], c["max_latency"], c["samples"]) for c in memory["latencies"]] == [
        (1, 7, 20),
        (64, 127, 1),
        (256, 511, 2),
    ]
    assert [(r["line"], r["percent"], r["mean_latency"], r["sources"]) for r in report["rows"]] == [
        (program.line_at(program.ten), 90, 180, {"L3": 60, "RAM": 40}),
        (program.line_at(program.sixty), 10, 5, {"L1": 100}),
    ]
    text = opsis.run("opreport", "--memory").stdout
    assert "Contention is unknown" in text
    assert re.search(r"^90.00% +20.00% +3 +180 +L3 60% .*split.c:\d+ +ten$", text, re.M)


def test_only_lines_that_cores_take_from_each_other_are_contended(opsis, program):
    taken = LOAD | L3 | MODIFIED
    accesses = Accesses(program)
    for tid in 101, 102:
        accesses.add(program.sixty, 0x1000 + 8 * (tid - 100), taken, 90, times=5, tid=tid)
        accesses.add(program.thirty, 0x2010, taken, 90, times=2, tid=tid)
        accesses.add(program.ten, 0x3000, LOAD | L3, 40, times=50, tid=tid)  # only read
        accesses.add(program.ten, 0x4038 + 8 * (tid - 101), taken, 90, tid=tid)  # two lines
    accesses.add(program.ten, 0x4038, taken, 90, pid=200)  # another process's address
    accesses.add(program.ten, 0x5000, taken, 90, times=3)  # its writer was not sampled
    take_in(opsis, accesses.data)

    lines = opsis.report("--memory")["memory"]["contended"]
    assert [(line["address"], line["modified"], line["sharing"]) for line in lines] == [
        ("0x1000", 10, "false"),
        ("0x2000", 4, "true"),
        ("0x5000", 3, "unknown"),
    ]
    assert [(user["offset"], user["tids"]) for user in lines[0]["users"]] == [
        (8, [101]),
        (16, [102]),
    ]
    assert "false sharing" in opsis.run("opreport", "--memory").stdout


def test_processes_share_the_kernels_lines(opsis, program):
    address = 0xFFFF888012345040
    accesses = Accesses(program)
    for pid in 100, 200:
        accesses.add(program.ten, address + pid // 100, LOAD | L3 | MODIFIED, 90, pid=pid)
    take_in(opsis, accesses.data)
    (line,) = opsis.report("--memory")["memory"]["contended"]
    assert (line["address"], [user["offset"] for user in line["users"]]) == (None, [1, 2])


@pytest.mark.parametrize("view", ["--topdown", "--branches", "--memory"])
def test_view_of_an_ordinary_session_says_how_to_record(opsis, view):
    session = f"session:{ROOT}/tests/fixtures/format-1"
    assert f"operf {view}" in opsis.run("opreport", view, session, status=1).stderr


def test_stored_session_keeps_its_details(opsis):
    session = f"session:{ROOT}/tests/fixtures/format-1-counters"
    assert opsis.report("--topdown", session)["topdown"][0]["back_end"] == 62.5
    branches = opsis.report("--branches", session)["branches"]
    assert branches == {"samples": 40, "predicted": 30, "mispredicted": 10}
    (line,) = opsis.report("--memory", session)["memory"]["contended"]
    assert (line["address"], line["modified"], line["mean_latency"]) == ("0x1000", 10, 90)
