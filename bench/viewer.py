"""opview's page for a million samples of a compiler, whose stacks are deep and varied; and
what opview costs for a short run of a program whose libraries are large."""

import json
import shutil

from measure import (
    COMPILE,
    HERE,
    RUST_COMPILE,
    Bench,
    Figures,
    megabytes_in,
    output_of,
    report,
    run,
)

SAMPLES = 1_000_000
HZ = 25_000

# What viewer.js measures, what that is, and its target.
TIMES = [
    ("drawn", "loaded and drawn, ms", 1000),
    ("zoom", "slowest of three zooms, ms", 100),
    ("inverted", "inverting, ms", None),
    ("range", "choosing a range, ms", None),
    ("chart", "the chart in time order, ms", None),
    ("heatMap", "the heat map, ms", None),
]


def record() -> None:
    """Compiles over and over, and cuts the last short."""
    missing = SAMPLES
    while missing > 0:
        limited = ["sh", "-c", 'timeout "$@" || true', "sh", str(missing / HZ + 0.1), *COMPILE]
        run(["operf", "-g", f"-F{HZ}", "--append", *limited])
        missing = SAMPLES - report()["samples"]


def use_page() -> Figures:
    browser = shutil.which("chromium") or shutil.which("chromium-browser") or "chromium"
    return dict(json.loads(output_of(["node", HERE / "viewer.js", browser, "page.html"])))


def measure_short_run(bench: Bench) -> None:
    run(["operf", "-g", "--session-dir=short", *RUST_COMPILE])
    opview = ["opview", "--session-dir=short", "-o", "short.html"]
    bench.begin(f"opview for {report('--session-dir=short')['samples']:,} samples of rustc")
    whole, bare = bench.take_turns(lambda: run(opview), lambda: run([*opview, "--no-source"]))
    bench.show("CPU, s", whole["CPU, s"], most=0.5)
    bench.show("CPU, against --no-source", whole["CPU, s"], bare["CPU, s"])


def measure(bench: Bench) -> None:
    measure_short_run(bench)
    run([HERE.parent / "scripts/node-modules"])
    record()
    bench.begin(f"opview's page for {report()['samples']:,} samples")
    bench.show("writing it, s", [run(["opview", "-o", "page.html"])["time, s"]])
    bench.show("size, MB", [megabytes_in("page.html")], most=10)
    (times,) = bench.take_turns(use_page)
    for key, name, target in TIMES:
        bench.show(name, times[key], most=target)
