"""As root, a command or a process is sampled on whole CPUs: without bias, and with nobody else."""

import os
import re
import shutil
import signal
from collections import Counter
from statistics import median

import pytest

from harness import has_run, is_whole, needs_driver, needs_root, share

pytestmark = needs_root

HZ = 2000
TIMER = "-e", "cpu-clock", "-F", HZ
WAYS = [
    pytest.param([], id="flat"),
    pytest.param(["--unwind", "copy"], id="copy"),
    pytest.param(["--unwind", "driver"], id="driver", marks=needs_driver),
]


def assert_requests_are_half(symbols):
    both = {name: symbols[name] for name in ("request", "housekeeping")}
    assert share(both, "request") == pytest.approx(0.5, abs=0.12), both


def copy_of(opsis, program, name):
    return shutil.copy(program, opsis.directory / name)


@pytest.mark.parametrize("way", [*WAYS, pytest.param(["--wall"], id="wall")])
def test_threads_shorter_than_a_period(opsis, build, way):
    opsis.record(*way, build("brief.c"), "threads")
    assert_requests_are_half(opsis.symbols(*(["state:running"] if "--wall" in way else [])))


@pytest.mark.parametrize("play", ["threads", "processes"])
def test_requests_of_an_attached_server(opsis, build, play):
    server = opsis.start(build("brief.c"), play)
    recorder = opsis.start_recording("-g", "--pid", server.pid)
    server.communicate("\n")
    assert recorder.wait() == 0
    assert_requests_are_half(opsis.symbols())


def test_exits_are_sampled_to_their_end(opsis, build):
    used = float(opsis.record("-g", *TIMER, build("brief.c"), "exits").stdout)
    stacks = opsis.stacks()
    assert stacks.total() / HZ == pytest.approx(used, rel=0.15)
    assert share(stacks, lambda stack: "do_exit_[k]" in stack) > 0.1
    assert {stack[0] for stack in stacks} == {"brief"}
    assert share(stacks, is_whole) > 0.95


def test_last_moments_of_a_thread_are_its_own(opsis, build):
    opsis.record("-g", "-e", "cpu-clock", "-F", 10000, build("brief.c"), "threads")
    stacks = opsis.stacks()
    assert any("do_task_dead_[k]" in stack or "release_task_[k]" in stack for stack in stacks)
    assert {stack[0] for stack in stacks} == {"brief"}
    assert max(opsis.count_by("tid", "--by", "thread")) < 2**31


@pytest.mark.parametrize("way", WAYS)
def test_setuid_program_and_its_children(opsis, build, way):
    program = copy_of(opsis, build("tasks.c"), "setuid")
    os.chown(program, 65533, -1)
    program.chmod(0o4755)
    opsis.record(*way, *TIMER, "sh", "-c", "./setuid children; ./setuid rename after")
    symbols = opsis.symbols()
    assert symbols["in_child"] / HZ == pytest.approx(0.5, rel=0.2)
    assert symbols["late"] / HZ == pytest.approx(0.3, rel=0.2)
    assert {"before", "after"} <= set(opsis.count_by("comm", "--by", "thread"))


def test_setuid_program_keeps_its_stacks_system_wide(opsis, build):
    program = copy_of(opsis, build("stacks.c"), "setuid-reader")
    os.chown(program, 65533, -1)
    program.chmod(0o4755)
    recorder = opsis.start_recording("--unwind", "copy", "--system-wide")
    opsis.run(program, "reads")
    recorder.terminate()
    assert recorder.wait() == 0
    assert share(opsis.stacks("comm:setuid-reader"), is_whole) > 0.9


@pytest.mark.parametrize("way", WAYS)
def test_nothing_of_a_process_that_gets_an_id_of_the_target(opsis, build, way):
    """In a pid namespace of its own, so that no other test can take the ID."""
    copy_of(opsis, build("split.c"), "ours")
    copy_of(opsis, build("split.c"), "stranger")
    script = f"""
        mkfifo id done
        operf {" ".join(way)} sh -c './ours 0.1 & wait; echo $! >id; read line <done' &
        read id <id
        {build("brief.c")} as $id ./stranger 0.2 || exit
        echo >done; wait $!"""
    opsis.run("unshare", "--pid", "--fork", "--mount-proc", "sh", "-c", script)
    assert {"ours"} <= set(opsis.count_by("comm", "--by", "thread")) <= {"ours", "sh"}
    assert opsis.symbols()["sixty"] == pytest.approx(60, rel=0.4)
    assert not any("stranger" in image for image in opsis.count_by("image"))


def test_loss_is_the_targets_alone(opsis, build):
    """A neighbour fills the same rings while the recorder is stopped."""
    target = opsis.start("sh", "-c", f"read line; exec {build('split.c')} 0.4")
    recorder = opsis.start_recording("--unwind", "copy", *TIMER, "--pid", target.pid)
    recorder.send_signal(signal.SIGSTOP)
    neighbour = opsis.start(build("split.c"), 0.8)
    target.communicate("\n")
    neighbour.wait()
    recorder.send_signal(signal.SIGCONT)
    assert recorder.wait() == 0
    lost = opsis.report()["lost"]
    assert lost > 0
    assert (opsis.symbols().total() + lost) / HZ == pytest.approx(0.4, rel=0.3)


def test_isolated_cpu_keeps_inherited_events(opsis, build):
    """The recorder alone is told that the CPU is isolated."""
    cpu = min(os.sched_getaffinity(0))
    (opsis.directory / "isolated").write_text(f"{cpu}\n")
    script = f"""mount --bind isolated /sys/devices/system/cpu/isolated &&
        operf -g -e cpu-clock -F 200 taskset -c {cpu} sh -c '
            {build("split.c")} 0.5; {build("brief.c")} processes'"""
    opsis.run("unshare", "--mount", "sh", "-c", script)
    symbols = opsis.symbols()
    assert symbols["sixty"] == pytest.approx(0.3 * 200, rel=0.3)
    assert symbols["request"] < 20  # of the 60 or more that its time is worth


@needs_driver
@pytest.mark.parametrize("target", ["command", "system"])
def test_time_in_bpf_is_sampled_once(opsis, build, target):
    program = copy_of(opsis, build("brief.c"), f"maps-{target}")
    if target == "command":
        opsis.record("--unwind", "driver", *TIMER, program, "maps")
    else:
        recorder = opsis.start_recording("--unwind", "driver", *TIMER, "--system-wide")
        opsis.run(program, "maps")
        recorder.terminate()
        assert recorder.wait() == 0
    stacks = opsis.stacks(f"comm:{program.name}")
    for function in "look_up", "clear":
        inside = Counter({s: n for s, n in stacks.items() if has_run(s, "main", function)})
        assert inside.total() / HZ == pytest.approx(0.5, rel=0.15), function


@pytest.mark.one_build
@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")
def test_timers_of_two_cpus_do_not_expire_together(opsis, build):
    cpus = sorted(os.sched_getaffinity(0))
    first, second = cpus[0], cpus[len(cpus) // 2]
    script = "".join(f"taskset -c {cpu} {build('split.c')} 0.1 & " for cpu in (first, second))

    def distance():
        """Between the two timers, as a part of the period."""
        opsis.record("-e", "cpu-clock:1000000", "sh", "-c", script + "wait")
        text = opsis.run("opexport", "--format", "perf-script").stdout
        phases = {first: [], second: []}
        for cpu, microseconds in re.findall(r"\[(\d+)\] \d+\.\d{3}(\d{3}):", text):
            phases.get(int(cpu), []).append(int(microseconds))
        gaps = [(a - b) % 1000 / 1000 for a, b in zip(*phases.values())]
        return median(min(gap, 1 - gap) for gap in gaps)

    # A recorder that is held up while it starts them leaves them at any distance.
    assert median(distance() for _ in range(5)) > 0.2


@needs_driver
@pytest.mark.one_build
def test_a_counter_leaves_the_driver_to_sample_time_in_bpf(opsis, build, sharing):
    counter = "--unwind", "driver", "-e", f"instructions:{10**9 // HZ}"
    opsis.record(*counter, build("brief.c"), "maps", env=sharing)
    assert "stacks were then copied" in opsis.run("opreport", "--stats").stdout
    stacks = opsis.stacks()
    assert share(stacks, lambda stack: has_run(stack, "main", "look_up")) == pytest.approx(
        0.5, abs=0.06
    )
