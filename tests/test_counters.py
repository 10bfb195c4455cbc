"""What is asked of a PMU, and what comes of it, against a mock that has each vendor's rules."""

import json
import os
import re
import shutil
import subprocess

import pytest

from always_on import shut_down, start_daemon
from harness import NOBODY, is_whole, line_of, needs_root, needs_user_events, share, x86_only
from mock_machines import COMPUTING, MACHINES, WAITING

pytest_plugins = ["mock_pmu"]
pytestmark = x86_only

two_cpus = pytest.mark.skipif(os.cpu_count() != 2, reason="the hybrid machine has just two CPUs")
HYBRID = pytest.param("alder_lake", marks=two_cpus)
EVERY_MACHINE = [HYBRID if name == "alder_lake" else name for name in MACHINES]
FIRST_LEVEL = ("retiring", "bad_speculation", "front_end", "back_end")
SECOND_LEVEL = ("heavy_operations", "branch_mispredictions", "fetch_latency", "memory")


def count(opsis, pmu, *words, **options):
    run = opsis.run("ocount", "--json", *words, env=pmu.environment, **options)
    return json.loads(run.stdout)


def recorded(pmu):
    """The events of a recording, which unlike trials have the time in their samples."""
    return [event for event in pmu.opens() if event.sample_type & 1 << 2]


def assert_first_level(analysis, phase, margin):
    expected = phase.retiring, phase.bad_speculation, phase.front_end, phase.back_end
    found = [analysis[key] / 100 for key in FIRST_LEVEL]
    assert found == pytest.approx(expected, abs=margin), analysis


# Defaults.


@pytest.mark.parametrize("machine", EVERY_MACHINE)
@pytest.mark.parametrize("words", [[], ["-g"], pytest.param(["-s"], marks=needs_root)])
def test_default_is_cycles_with_guests_and_without_precision(opsis, mock_pmu, machine, words):
    pmu = mock_pmu(machine)
    opsis.record(*words, "true", env=pmu.environment)
    kinds = {(event.name, event.precise_ip, event.exclude_guest) for event in recorded(pmu)}
    assert kinds == {("cycles", 0, 0)}
    assert not pmu.refusals()


@pytest.mark.parametrize("modifier, precision", [("p", 1), ("pp", 2), ("ppp", 3)])
def test_precision_is_as_asked_and_has_no_driver(opsis, build, mock_pmu, modifier, precision):
    pmu = mock_pmu("skylake")
    opsis.record("-g", "-e", f"cycles:{modifier}", build("stalls.c"), 0.1, env=pmu.environment)
    assert {event.precise_ip for event in recorded(pmu)} == {precision}
    assert not pmu.attachments()
    assert share(opsis.stacks(), is_whole) > 0.9


@pytest.mark.parametrize("machine, event", [("intel_guest", "cycles:pp"), ("zen4", "cycles:upp")])
def test_precision_that_cannot_be_had_is_said(opsis, mock_pmu, machine, event):
    pmu = mock_pmu(machine, kernel=(6, 12))
    assert "with skid" in opsis.record("-e", event, "true", env=pmu.environment).stderr
    assert {event.precise_ip for event in recorded(pmu)} == {0}


@pytest.mark.parametrize("command", ["operf", "ocount"])
@pytest.mark.parametrize("vm_running", [False, True])
def test_no_event_keeps_a_virtual_machine_from_starting(opsis, mock_pmu, command, vm_running):
    pmu = mock_pmu("sapphire_rapids", mediated=True, vm_running=vm_running)
    assert "in virtual machines" in opsis.run(command, "true", env=pmu.environment).stderr
    assert pmu.opens() and not any(event.blocks_vms for event in pmu.opens())


@needs_root
@pytest.mark.parametrize("kvm", [False, True])
def test_daemon_leaves_guests_out_until_it_knows_kvm(opsis, mock_pmu, kvm):
    pmu = mock_pmu("sapphire_rapids", kvm=kvm)
    shut_down(start_daemon(opsis, "--events", "cycles", env=pmu.environment))
    assert {event.exclude_guest for event in recorded(pmu)} == {int(not kvm)}


@needs_root
@two_cpus
def test_architectural_event_counts_on_every_type_of_core(opsis, mock_pmu):
    pmu = mock_pmu("alder_lake")
    count(opsis, pmu, "-s", "--duration", "0.05s", "-e", "UNHALTED_CORE_CYCLES")
    assert {(e.pmu, e.cpu) for e in pmu.opens()} == {("cpu_core", 0), ("cpu_atom", 1)}

    refusal = opsis.run("ocount", "-e", "UOPS_ISSUED", "true", env=pmu.environment, status=125)
    assert "libpfm4 is older than this CPU" in refusal.stderr


@needs_root
def test_uncore_event_is_summed_and_scaled(opsis, mock_pmu):
    """Each read is of 64 bytes."""
    pmu = mock_pmu("sapphire_rapids", rates={"cas_count_read": 1})
    units = [unit for unit in pmu.machine.pmus if unit.name.startswith("uncore_imc")]
    events = "cas_count_read,uncore_imc_1/cas_count_read/"
    every, one = count(opsis, pmu, "-s", "--duration", "0.3s", "-e", events)["rows"]
    assert every["count"] / one["count"] == pytest.approx(len(units), rel=0.2)
    assert (every["unit"], every["percent_counted"]) == ("MiB", 100)
    assert every["amount"] == pytest.approx(every["count"] * 64 / 2**20)


@needs_root
@pytest.mark.parametrize("kernel", [(6, 1), (6, 12), (7, 3)])
@pytest.mark.parametrize("event", ["ibs_op//", "ibs_op//:1000001"])
def test_ibs_by_name(opsis, build, mock_pmu, kernel, event):
    pmu = mock_pmu("zen3", kernel=kernel)
    opsis.record("-g", "-e", event, build("stalls.c"), 0.1, env=pmu.environment)
    assert opsis.symbols()["chase"] > 0
    assert not pmu.attachments()


@pytest.mark.parametrize("machine", EVERY_MACHINE)
def test_each_event_is_listed_once(opsis, mock_pmu, machine):
    listed = opsis.run("ophelp", env=mock_pmu(machine).environment).stdout
    names = re.findall(r"^(\S+): \(counter", listed, re.M)
    assert "instructions" in names and len(names) == len(set(names))


# Groups.


def test_groups_are_opened_as_given(opsis, mock_pmu):
    pmu = mock_pmu("zen4")
    events = "{instructions,cycles},{branches,branch-misses},cache-misses"
    opsis.record("-e", events, "true", env=pmu.environment)
    leaders = {event.name: event.leader for event in recorded(pmu)}
    assert leaders == {
        "instructions": "",
        "cycles": "instructions",
        "branches": "",
        "branch-misses": "branches",
        "cache-misses": "",
    }


@two_cpus
def test_group_on_a_hybrid_machine_is_one_for_each_type_of_core(opsis, build, mock_pmu):
    pmu = mock_pmu("alder_lake")
    counts = count(opsis, pmu, "-e", "{cycles,instructions}", build("stalls.c"), 0.1)
    assert counts["ratios"][0]["value"] == pytest.approx(COMPUTING.ipc, rel=0.05)
    members = {(event.pmu, event.leader) for event in pmu.opens() if event.inherit and event.leader}
    assert members == {("cpu_core", "cycles"), ("cpu_atom", "cycles")}


@pytest.mark.parametrize(
    "machine, events, cause",
    [
        ("zen4", "{r1,r2,r3,r4,r5,r6,r7}", "must fit the CPU's counters"),
        ("zen4", "{r1,r2,r3,r4,r5,r6}", "nmi_watchdog=0"),
        ("icelake", "topdown-retiring", "slots leads"),
        ("icelake", "{cycles,topdown-retiring}", "slots must lead"),
    ],
)
@pytest.mark.parametrize("command", ["operf", "ocount"])
def test_group_that_cannot_run_is_refused(opsis, mock_pmu, command, machine, events, cause):
    pmu = mock_pmu(machine, watchdog=True)
    assert cause in opsis.run(command, "-e", events, "true", env=pmu.environment, status=125).stderr


def test_event_in_two_groups_is_counted_but_not_sampled(opsis):
    events = "{cpu-clock,page-faults},{cpu-clock,minor-faults}"
    assert "sampled twice" in opsis.record("-e", events, "true", status=125).stderr
    rows = json.loads(opsis.run("ocount", "--json", "-e", events, "true").stdout)["rows"]
    assert [row["event"] for row in rows if row["count"] > 0] == [
        "cpu-clock",
        "page-faults",
        "cpu-clock",
        "minor-faults",
    ]


@needs_root
@pytest.mark.parametrize("target", [[], ["-s"]])
def test_real_kernel_reads_a_group_with_each_sample(opsis, build, target):
    """Each run touches 3000 pages, in about a hundred samples."""
    program = shutil.copy(build("stacks.c"), opsis.directory)
    job = ["sh", "-c", f"for run in $(seq 30); do {program} faults; done"]
    opsis.record(*target, "-F", 9973, "-e", "{cpu-clock,page-faults}:S", *job)
    rows = opsis.report("event:page-faults", f"image:{program}")["rows"]
    assert sum(row["weight"] for row in rows) == pytest.approx(30 * 3000, rel=0.15)


@pytest.mark.parametrize("command", ["operf", "ocount"])
def test_group_is_opened_again_after_a_fork(opsis, build, mock_pmu, command):
    pmu = mock_pmu("zen4", target_forks=True)
    target = opsis.start(build("split.c"), 100)
    words = ["-e", "{cycles,instructions,branches}", "--pid", target.pid, "--duration", "0.1s"]
    opsis.run(command, *words, env=pmu.environment)
    assert {refusal.rule for refusal in pmu.refusals()} == {"leader-moved"}
    assert [e.name for e in pmu.opens() if e.pid == target.pid][-3:] == [
        "cycles",
        "instructions",
        "branches",
    ]


# Top-down.

WITH_SECOND_LEVEL = ["sapphire_rapids", "zen4", "zen5", "amd_guest"]
WITH_FIRST_LEVEL = ["skylake", "icelake", "intel_guest", "neoverse_n2", "neoverse_v2"]


@pytest.mark.parametrize("machine", WITH_SECOND_LEVEL + WITH_FIRST_LEVEL)
@pytest.mark.parametrize("watchdog", [False, True])
def test_topdown_counts(opsis, build, mock_pmu, machine, watchdog):
    pmu = mock_pmu(machine, watchdog=watchdog)
    (analysis,) = count(opsis, pmu, "--topdown", build("stalls.c"), 0.1)["topdown"]
    assert not pmu.refusals()
    assert_first_level(analysis, COMPUTING, 0.01)

    second = [analysis[key] for key in SECOND_LEVEL if key in analysis]
    expected = [5] if machine == "intel_guest" else []
    assert second == pytest.approx(
        [5, 8, 10, 5] if machine in WITH_SECOND_LEVEL else expected, abs=1
    )


def test_topdown_says_what_to_try(opsis, build, mock_pmu):
    rates = {"topdown-bad-spec": 7, "topdown-br-mispredict": 6, "topdown-retiring": 0.2}
    pmu = mock_pmu("sapphire_rapids", rates=rates)
    said = opsis.run("ocount", "--topdown", build("stalls.c"), 0.05, env=pmu.environment).stdout
    assert "operf --branches" in said.splitlines()[-1]


@needs_root
@two_cpus
def test_topdown_counts_each_type_of_core(opsis, mock_pmu):
    pmu = mock_pmu("alder_lake")
    big, small = count(opsis, pmu, "--topdown", "-s", "--duration", "0.1s")["topdown"]
    assert (big["pmu"], small["pmu"]) == ("cpu_core", "cpu_atom")
    assert "memory" in big and "memory" not in small
    assert_first_level(small, COMPUTING, 0.01)


@two_cpus
def test_time_on_another_type_of_core_is_not_multiplexing(opsis, build, mock_pmu):
    pmu = mock_pmu("alder_lake")
    said = opsis.record("--topdown", build("stalls.c"), 0.3, env=pmu.environment).stderr
    assert "multiplexed" not in said
    job = ["taskset", "-c", 0, "sh", "-c", f"{build('split.c')} 0.1; taskset -c 1 true"]
    rows = count(opsis, pmu, "--topdown", *job)["rows"]
    assert not any(row["scaled"] for row in rows)


def test_guest_whose_kernel_lists_metrics_in_vain(opsis, build, mock_pmu):
    pmu = mock_pmu("intel_guest")
    pmu.write("sys/devices/cpu/events/slots", "event=0x00,umask=0x4")
    for number, name in enumerate(["retiring", "bad-spec", "fe-bound", "be-bound"]):
        pmu.write(f"sys/devices/cpu/events/topdown-{name}", f"event=0x00,umask={0x80 + number:#x}")
    (analysis,) = count(opsis, pmu, "--topdown", build("stalls.c"), 0.1)["topdown"]
    assert_first_level(analysis, COMPUTING, 0.01)


@pytest.mark.parametrize(
    "machine, kernel, user",
    [
        ("sapphire_rapids", (7, 3), {}),
        pytest.param("sapphire_rapids", (6, 1), {}, marks=needs_root),
        pytest.param("sapphire_rapids", (6, 1), NOBODY, marks=[needs_root, needs_user_events]),
        pytest.param("icelake", (7, 3), NOBODY, marks=[needs_root, needs_user_events]),
        ("skylake", (7, 3), {}),
        ("zen5", (7, 3), {}),
        ("neoverse_v2", (7, 3), {}),
    ],
)
def test_topdown_by_function(opsis, build, mock_pmu, machine, kernel, user):
    pmu = mock_pmu(machine, kernel=kernel)
    opsis.record("--topdown", build("stalls.c"), 2, env=pmu.environment, **user)
    rows = {row["symbol"]: row for row in opsis.report("--topdown")["rows"]}
    assert_first_level(rows["guess"], COMPUTING, 0.1)
    assert_first_level(rows["contend"], WAITING, 0.1)
    assert rows["contend"]["bottleneck"] in ("back_end", "memory")

    by_line = opsis.report("--topdown", "--lines")["rows"]
    lines = {row["line"]: row for row in by_line if (row["file"] or "").endswith("stalls.c")}
    assert lines[line_of("// contend", "stalls.c")].get("percent_blended", 0) == 0
    assert_first_level(lines[line_of("// contend", "stalls.c")], WAITING, 0.1)


# Ratios, branches and memory.


def test_instructions_per_cycle_by_function(opsis, build, mock_pmu):
    pmu = mock_pmu("zen4")
    events = "{cycles:2000003,instructions:1000003}"
    opsis.record("-e", events, build("stalls.c"), 1, env=pmu.environment)
    ratios = {row["symbol"]: row["ratios"] for row in opsis.report("-l")["rows"]}
    assert ratios["guess"][0]["value"] == pytest.approx(COMPUTING.ipc, rel=0.2)
    assert ratios["contend"][0]["value"] == pytest.approx(WAITING.ipc, rel=0.2)


@pytest.mark.parametrize("machine", ["skylake", "zen4", HYBRID])
@pytest.mark.parametrize("stacks", [[], ["-g"]])
def test_branches(opsis, build, mock_pmu, machine, stacks):
    pmu = mock_pmu(machine)
    opsis.record("--branches", *stacks, build("stalls.c"), 0.3, env=pmu.environment)
    rows = {row["from"]["symbol"]: row for row in opsis.report("--branches")["rows"]}
    for name, rate in ("compute", 0), ("guess", 0.3), ("chase", 0.1):
        assert rows[name]["from"]["line"] == line_of(f"// {name}", "stalls.c")
        assert rows[name]["to"]["symbol"] == name
        assert rows[name]["mispredicted"] / rows[name]["samples"] == pytest.approx(rate, abs=0.02)
    assert not pmu.attachments()


@pytest.mark.parametrize(
    "machine, kernel, user",
    [
        ("skylake", (7, 3), {}),
        ("sapphire_rapids", (7, 3), {}),
        pytest.param("alder_lake", (7, 3), {}, marks=two_cpus),
        pytest.param("zen3", (6, 1), {}, marks=needs_root),
        pytest.param("zen5", (7, 3), NOBODY, marks=[needs_root, needs_user_events]),
        pytest.param("sapphire_rapids", (6, 1), NOBODY, marks=[needs_root, needs_user_events]),
    ],
)
def test_memory(opsis, build, mock_pmu, machine, kernel, user):
    pmu = mock_pmu(machine, kernel=kernel)
    opsis.record("--memory", build("stalls.c"), 0.3, env=pmu.environment, **user)
    report = opsis.report("--memory")
    slowest = report["rows"][0]
    assert slowest["line"] == line_of("// chase", "stalls.c")
    assert (slowest["mean_latency"], slowest["sources"]) == (300, {"RAM": 100})

    (line,) = report["memory"]["contended"]
    assert (line["threads"], line["sharing"]) == (2, "false")
    users = {(user["offset"], user["symbol"]) for user in line["users"]}
    assert users == {(offset, name) for offset in (0, 8) for name in ("contend", "publish")}


@pytest.mark.parametrize(
    "machine, words, need",
    [
        ("zen3", "ocount --topdown", "Zen 4 or 5"),
        ("neoverse_n1", "operf --topdown", "Neoverse V1"),
        ("intel_guest", "operf --branches", "LBR"),
        ("zen3", "operf --branches", "Zen 4"),
        ("neoverse_v2", "operf --branches", "BRBE"),
        ("intel_guest", "operf --memory", "PEBS"),
        ("amd_guest", "operf --memory", "IBS"),
        ("intel_guest", "operf --memory -e cycles", "PEBS"),
        ("skylake", "operf --branches -e cpu-clock", "hardware event"),
        ("skylake", "operf --memory --branches", "only one of"),
    ],
)
def test_refusal_names_what_is_needed(opsis, mock_pmu, machine, words, need):
    environment = mock_pmu(machine).environment
    refusal = opsis.run(*words.split(), "touch", "ran", env=environment, status=125)
    assert need in refusal.stderr
    assert not list(opsis.directory.iterdir())


@needs_root
@needs_user_events
def test_ibs_of_an_older_kernel_needs_root(opsis, mock_pmu):
    environment = mock_pmu("zen4", kernel=(6, 12)).environment
    refusal = opsis.record("--memory", "true", env=environment, status=125, **NOBODY)
    assert "needs root" in refusal.stderr


# This machine's own counters.


def has_counters():
    words = ["perf", "stat", "-x,", "-e", "instructions:u", "true"]
    return shutil.which("perf") and subprocess.run(words, capture_output=True).stderr[:1].isdigit()


@pytest.mark.skipif(not has_counters(), reason="needs hardware counters")
def test_group_of_real_counters_agrees_with_perf(opsis):
    """It hashes a fixed amount, and so always runs about as many instructions."""
    (opsis.directory / "zeros").write_bytes(bytes(50 << 20))
    job = ["md5sum", "zeros"]
    theirs = opsis.run("perf", "stat", "-x,", "-e", "instructions:u", *job).stderr.split(",")[0]
    opsis.run("ocount", "--json", "-f", "counts", "-e", "{cycles,instructions}:u", *job)
    ours = json.loads((opsis.directory / "counts").read_text())["rows"][1]["count"]
    assert ours == pytest.approx(int(theirs), rel=0.1)
