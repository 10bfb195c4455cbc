"""Stacks of precise samples, from the CPU's record of calls, and from deferred call chains."""

import platform
import shutil
import subprocess

import pytest

from harness import is_whole, needs_root, share
from perf_writer import Event, PerfData
from stepped import SHAPES, Steps

SAMPLES, SKIDS = 300, [1, 10, 40]
FRAME_POINTERS = "-fno-omit-frame-pointer"

needs_x86_64 = pytest.mark.skipif(platform.machine() != "x86_64", reason="it steps x86-64 code")


@pytest.fixture(scope="module", params=["-fomit-frame-pointer", FRAME_POINTERS])
def steps(request, build, scratch):
    program = build("short_calls.c", request.param, "-Wl,-z,now")
    path = scratch / "steps"
    skids = ",".join(map(str, SKIDS))
    subprocess.run([build("stepper.c"), path, "0", str(SAMPLES), skids, program], check=True)
    return Steps(path, SAMPLES, SKIDS)


def import_steps(opsis, steps, shape, skid, precise):
    """Returns the stack of each sample, with no thread's name, and with recursion collapsed."""
    name = f"{shape}-{skid}-{precise}"
    steps.write(opsis.directory / "perf.data", shape, steps.pairs(skid), precise)
    opsis.run("opimport", "--session-dir", name, "perf.data")
    stacks = sorted(opsis.stacks("--session-dir", name), key=lambda stack: int(stack[0]))
    assert len(stacks) == SAMPLES
    return [
        tuple(frame for outer, frame in zip(stack, stack[1:]) if not frame == outer == "recurse")
        for stack in stacks
    ]


def causes(opsis, session):
    return opsis.run("opreport", "--stats", "--session-dir", session).stdout


@needs_x86_64
@pytest.mark.parametrize("shape", SHAPES)
def test_a_precise_sample_has_its_own_callers_or_none(opsis, steps, shape):
    truth = import_steps(opsis, steps, "copy", 0, precise=0)
    assert all(stack[0] == "_start" for stack in truth)

    for skid in SKIDS:
        stacks = import_steps(opsis, steps, shape, skid, precise=2)
        for stack, true in zip(stacks, truth):
            assert stack == true or stack == ("[truncated]", *true[1 - len(stack) :])

        # The C library keeps no frame pointers, so no chain gets past it.
        if skid == 1 and shape not in ("chain", "old-chain"):
            assert sum(stack[0] == "_start" for stack in stacks) > 0.8 * SAMPLES


@needs_x86_64
@pytest.mark.parametrize("shape", ["lbr", "lbr-without-chain", "copy-without-chain"])
def test_the_checks_cut_no_ordinary_stack(opsis, steps, shape):
    truth = import_steps(opsis, steps, "copy", 0, precise=0)
    assert import_steps(opsis, steps, shape, 0, precise=0) == truth


@needs_x86_64
def test_samples_that_prove_to_be_precise_are_treated_so(opsis, steps):
    truth = import_steps(opsis, steps, "copy", 0, precise=0)
    marked = import_steps(opsis, steps, "copy-without-chain", 10, precise=2)
    assert marked != truth

    # The proof is in the first samples, however the threads of an import happen to run.
    for _ in range(5):
        unmarked = import_steps(opsis, steps, "copy-without-chain", 10, precise=0)
        assert unmarked[SAMPLES // 6 :] == marked[SAMPLES // 6 :]
        assert sum(one != other for one, other in zip(marked, unmarked)) < 0.05 * SAMPLES
        shutil.rmtree(opsis.directory / "copy-without-chain-10-0")


@needs_x86_64
def test_the_reasons_for_cuts_are_told(opsis, steps):
    import_steps(opsis, steps, "copy", 40, precise=2)
    assert "perf record -e cycles" in causes(opsis, "copy-40-2")

    short = [(event, event._replace(calls=event.calls[:1])) for event, _ in steps.pairs(0)]
    steps.write(opsis.directory / "perf.data", "lbr", short, precise=0)
    opsis.run("opimport", "--session-dir", "short", "perf.data")
    assert "16 or 32 calls" in causes(opsis, "short")
    assert "frame pointers" not in causes(opsis, "short")


@pytest.mark.parametrize("event", ["cpu-clock", "cpu-clock:ppp"])
def test_the_timer_is_never_precise(opsis, build, event):
    words = ["-q", "--no-bpf-event", "-F", 499, "-e", event, "--call-graph", "dwarf"]
    opsis.run("perf", "record", *words, "-o", "perf.data", build("sorter.c"))
    opsis.run("opimport", "--session-dir", "out", "perf.data")
    assert "precise" not in causes(opsis, "out")
    assert share(opsis.stacks("--session-dir", "out"), is_whole) > 0.9


@needs_root
def test_deferred_chains_are_joined(opsis, build):
    program = build("split.c", FRAME_POINTERS)
    recorder = opsis.run(build("deferring_recorder.c"), "perf.data", program, 0.3, status=(0, 77))
    if recorder.returncode == 77:
        pytest.skip("the kernel cannot defer call chains")
    opsis.run("opimport", "--session-dir", "out", "perf.data")
    stacks = opsis.stacks("--session-dir", "out")
    assert share(stacks, lambda stack: "main" in stack[:-1]) > 0.8, stacks


def test_a_deferred_chain_may_never_come(opsis):
    event = Event("cycles", "callchain")
    data = PerfData(event)
    data.sample(event, 0x1000, callchain=[2**64 - 640, 7])
    data.save(opsis.directory / "perf.data")
    opsis.run("opimport", "--session-dir", "out", "perf.data")
    assert "without defer" in causes(opsis, "out")
