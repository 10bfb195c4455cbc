"""The recorder keeps up with a busy machine, and with programs that are large."""

import os
import re
import signal
from pathlib import Path

import pytest

from always_on import start_daemon
from harness import METHODS, ROOT, has_run, is_whole, needs_driver, needs_root, share

pytestmark = [needs_root, pytest.mark.one_build]

COMPILE = ["rustc", "--emit=obj", ROOT / "tests/programs/word_count.rs"]


@pytest.mark.parametrize("method", METHODS)
def test_the_recorder_keeps_up_with_a_parallel_build(opsis, method):
    two_cpus = sorted(os.sched_getaffinity(0))[:2]
    script = 'for i in $(seq 32); do mkdir $i; "$@" --out-dir $i & done; wait'
    words = ["--unwind", method, "-e", "cpu-clock", "-F", 997, "sh", "-c", script, "sh", *COMPILE]
    opsis.record(*words, preexec_fn=lambda: os.sched_setaffinity(0, two_cpus))
    assert len(list(opsis.directory.glob("*/word_count.o"))) == 32

    # A ring holds only a tenth of a second of copies, and the recorder's priority does not count
    # against other sessions. With no priority at all, it loses about 5%.
    report = opsis.report("--stats")
    assert report["lost"] <= (0.01 * report["samples"] if method == "copy" else 0)
    assert report["samples"] == pytest.approx(997 * report["stats"]["cpu_ns"] / 1e9, rel=0.1)
    assert share(opsis.count_by("image"), "[unknown]") < 0.01


@needs_driver
def test_stacks_of_a_short_run_of_a_large_program_are_whole(opsis):
    def cut_share(method):
        opsis.record("--unwind", method, *COMPILE, "-O")
        report = opsis.report("comm:rustc")
        assert report["samples"] > 100
        return report["truncated"] / report["samples"]

    assert cut_share("copy") > 0.05, "this compiler's stacks fit the copy, so they prove nothing"
    assert cut_share("driver") <= 0.02


def peak_bytes_of(pid):
    return 1024 * int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


def test_daemons_memory_does_not_follow_the_size_of_a_programs_tables(opsis, build):
    small, large = build("many_functions.c"), build("many_functions.c", "-DCOUNT=150000")
    table_bytes = large.stat().st_size - small.stat().st_size
    assert table_bytes > 50e6

    # In a pid namespace of its own, the daemon reads the files of no program but these two. The
    # rate is low because samples also take memory, while they wait for the tables to be read.
    alone = ["unshare", "--pid", "--fork", "--mount-proc"]
    parent = start_daemon(opsis, "-g", "-F", 199, wrapper=alone)
    daemon_pid = int(Path(f"/proc/{parent.pid}/task/{parent.pid}/children").read_text())
    inside = ["nsenter", "--pid", "--mount", "--target", daemon_pid]

    def peak_after(program):
        opsis.run(*inside, program)
        opsis.run(
            *inside, "opcontrol", "--session-dir", opsis.directory / "oprofile_data", "--dump"
        )
        return peak_bytes_of(daemon_pid)

    before = peak_after(small)
    after = peak_after(large)
    os.kill(daemon_pid, signal.SIGTERM)
    assert parent.wait(60) == 0

    # The name must be the session's own, and not one that the report finds in the file.
    hidden = large.rename(large.with_suffix(".hidden"))
    stacks = opsis.stacks(f"image:{large}")
    hidden.rename(large)
    assert share(stacks, lambda stack: is_whole(stack) and has_run(stack, "main", "needle")) > 0.95
    assert after - before < table_bytes / 4
