"""Writes perf.data files whose counters and branches a test lists, for split.c."""

import re
import subprocess
from collections import Counter

from perf_writer import Event, PerfData

BASE, PID = 0x400000, 100
CYCLES, INSTRUCTIONS, BRANCHES, BRANCH_MISSES = ((0, number) for number in (0, 1, 4, 5))
ANY_BRANCH = 1 << 3
MISPREDICTED, PREDICTED, WRONG_PATH = 1, 2, 1 << 24
METRICS = "retiring", "bad-spec", "fe-bound", "be-bound"


class Program:
    """split.c, mapped whole. Its attributes are the addresses of its functions."""

    def __init__(self, path):
        self.path = path
        listing = subprocess.run(["nm", path], capture_output=True, text=True, check=True).stdout
        for address, name in re.findall(r"^(\w+) [tT] (\w+)$", listing, re.M):
            setattr(self, name, BASE + int(address, 16))

    def recording(self, *events, **options):
        data = PerfData(*events, **options)
        data.name(PID, PID, "split")
        data.map(PID, BASE, self.path.stat().st_size, 0, self.path)
        return data

    def line_at(self, address):
        command = ["addr2line", "-i", "-e", self.path, hex(address - BASE)]
        outermost = subprocess.run(command, capture_output=True, text=True).stdout.splitlines()[-1]
        return int(re.search(r":(\d+)", outermost)[1])


def take_in(opsis, data):
    data.save(opsis.directory / "perf.data")
    opsis.run("opimport", "perf.data")


def read_group(program, script, *others, **options):
    """`script` has the address of each sample, and the slots of each metric since the last."""
    slots = Event("slots", "read", code=(4, 0x400), period=0)
    cycles = Event("cycles", "read", code=CYCLES)
    metrics = [
        Event(f"topdown-{name}", "read", code=(4, 0x8000 + (i << 8)), period=0)
        for i, name in enumerate(METRICS)
    ]
    data = program.recording(slots, cycles, *metrics, *others, **options)
    totals = Counter()
    for address, parts in script:
        totals.update({slots: sum(parts), cycles: 1234, **dict(zip(metrics, parts))})
        data.sample(cycles, address, read=totals)
    return data


def with_branches(program, samples):
    event = Event("cycles", "branches", branch_filters=ANY_BRANCH)
    data = program.recording(event)
    for tid, branches in samples:
        data.sample(event, program.main, tid=tid, branches=branches)
    return data
