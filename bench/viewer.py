"""opview's page for a million samples of a compiler, whose stacks are deep and varied."""

import json
import shutil

from measure import COMPILE, HERE, Bench, Figures, megabytes_in, output_of, report, run

SAMPLES = 1_000_000
HZ = 25_000

# What viewer.js measures, what that is, and its target.
TIMES = [
    ("drawn", "loaded and drawn, ms", 1000),
    ("zoom", "slowest of three zooms, ms", 100),
    ("inverted", "inverting, ms", None),
    ("range", "choosing a range, ms", None),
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


def measure(bench: Bench) -> None:
    run([HERE.parent / "scripts/node-modules"])
    record()
    bench.begin(f"opview's page for {report()['samples']:,} samples")
    bench.show("writing it, s", [run(["opview", "-o", "page.html"])["time, s"]])
    bench.show("size, MB", [megabytes_in("page.html")], most=10)
    (times,) = bench.take_turns(use_page)
    for key, name, target in TIMES:
        bench.show(name, times[key], most=target)
