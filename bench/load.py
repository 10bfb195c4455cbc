"""What a recording keeps of a parallel build, and how whole a large compiler's stacks are."""

import re
from functools import partial

from measure import (
    CLOCK,
    HZ,
    RUST_COMPILE,
    Bench,
    Figures,
    collect,
    output_of,
    report,
    run,
    workload_seconds,
)

KEPT, LOST, CUT = "samples kept, % of the CPU time", "samples reported lost", "stacks cut, %"


def percent_kept(samples: int) -> float:
    """Against the workload's CPU time, so that no recorder is trusted to count its own loss."""
    return 100 * samples / (workload_seconds() * int(HZ))


def parallel_build(count: int) -> list[str]:
    script = """
        for i in $(seq "$0"); do "$@" --out-dir "out/$i" & jobs="$jobs $!"; done
        for job in $jobs; do wait "$job" || exit; done
    """
    return ["sh", "-c", script, str(count), *RUST_COMPILE]


def with_opsis(count: int) -> Figures:
    collect(["operf", "-g", *CLOCK], parallel_build(count))
    counts = report()
    return {KEPT: percent_kept(counts["samples"]), LOST: counts["lost"]}


def with_perf(count: int) -> Figures:
    perf = ["perf", "record", "--no-bpf-event", "--no-buildid", "--call-graph", "dwarf", *CLOCK]
    collect(perf, parallel_build(count))
    stats = output_of(["perf", "report", "--stats"])
    return {KEPT: percent_kept(int(re.findall(r"SAMPLE events: +(\d+)", stats)[0]))}


def cut_stacks() -> Figures:
    """The threads that run LLVM have other names."""
    run(["operf", "-g", *CLOCK, *RUST_COMPILE])
    counts = report("comm:rustc")
    return {CUT: 100 * counts["truncated"] / counts["samples"]}


def measure(bench: Bench) -> None:
    version = " ".join(output_of([RUST_COMPILE[0], "--version"]).split()[:2])
    run(RUST_COMPILE)
    for count in 16, 32:
        bench.begin(f"{count} of {version} at once, against perf record --call-graph dwarf")
        ours, theirs = bench.take_turns(partial(with_opsis, count), partial(with_perf, count))
        bench.show(KEPT, ours[KEPT], theirs[KEPT])
        bench.show(LOST, ours[LOST], most=0)

    bench.begin(f"The main compile thread of one {version}")
    (results,) = bench.take_turns(cut_stacks)
    bench.show(CUT, results[CUT], most=2)
