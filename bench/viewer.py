"""Measures opview's page for a million samples of a compiler, whose stacks are deep and varied.

usage: viewer.py DIRECTORY-OF-THE-COMMANDS [SESSION-DIRECTORY]
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from bench import COMPILE, cpu_seconds, spread

ROOT = Path(__file__).resolve().parent.parent
SAMPLES = 1_000_000
HZ = 25_000
ROUNDS = 5

# What viewer.js measures, what that is, and its target.
TIMES = [
    ("drawn", "loaded and drawn, ms", 1000),
    ("zoom", "slowest of three zooms, ms", 100),
    ("inverted", "inverting, ms", None),
    ("range", "choosing a range, ms", None),
]


def count_samples(session: str) -> int:
    command = ["opreport", "--json", "--session-dir", session]
    return int(json.loads(subprocess.check_output(command, stderr=subprocess.DEVNULL))["samples"])


def record() -> str:
    """Compiles over and over, and cuts the last short."""
    missing = SAMPLES
    while missing > 0:
        limited = ["sh", "-c", 'timeout "$@" || true', "sh", str(missing / HZ + 0.1), *COMPILE]
        cpu_seconds(["operf", "-g", f"-F{HZ}", "--append", "--session-dir=session", *limited])
        missing = SAMPLES - count_samples("session")
    return "session"


def print_figure(name: str, values: list[float], target: float | None) -> None:
    verdict = "  MISSED" if target is not None and statistics.median(values) > target else ""
    print(f"{name:32}{spread(values):32}{target or ''}{verdict}")


def measure(session: str) -> None:
    browser = shutil.which("chromium") or shutil.which("chromium-browser") or "chromium"
    seconds = cpu_seconds(["opview", "--session-dir", session, "-o", "page.html"])
    command = ["node", str(ROOT / "bench/viewer.js"), browser, "page.html"]
    rounds = [json.loads(subprocess.check_output(command)) for _ in range(ROUNDS)]

    print(f"\nopview's page for {count_samples(session):,} samples; median (range) of {ROUNDS}")
    print(f"{'':64}target")
    print_figure("opview's CPU time, s", [seconds], None)
    print_figure("size, MB", [Path("page.html").stat().st_size / 1e6], 10)
    for key, name, target in TIMES:
        print_figure(name, [times[key] for times in rounds], target)


def main() -> None:
    os.environ["PATH"] = f"{Path(sys.argv[1]).resolve()}:{os.environ['PATH']}"
    session = os.path.abspath(sys.argv[2]) if len(sys.argv) > 2 else None
    subprocess.run([ROOT / "scripts/node-modules"], check=True)
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        measure(session or record())


if __name__ == "__main__":
    main()
