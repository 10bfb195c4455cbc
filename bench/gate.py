"""How often opreport --fail-above is right, on a machine that other programs keep busy."""

import json
import os
import random
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from measure import COMPILE, Bench, run

TRIALS_PER_ROUND = 4
FIRST_RUNS = 5
LIMIT = "5"
REGRESSION_STATUS = 3

# Each neighbour compiles and rests by turns, so the load comes in spells of several seconds.
NEIGHBOUR = """
import random, subprocess, sys, time
while True:
    subprocess.run(sys.argv[1:])
    time.sleep(random.uniform(0, 4))
"""


@contextmanager
def busy_neighbours() -> Iterator[None]:
    command = [sys.executable, "-c", NEIGHBOUR, *COMPILE, "-o", os.devnull]
    neighbours = [
        subprocess.Popen(command, start_new_session=True) for _ in range(os.cpu_count() or 1)
    ]
    try:
        yield
    finally:
        for neighbour in neighbours:
            os.killpg(neighbour.pid, signal.SIGKILL)
            neighbour.wait()


def write_input() -> None:
    words = [f"{random.Random(n).getrandbits(24):x}" for n in range(2000)]
    Path("input").write_text(" ".join(random.Random(0).choices(words, k=6000)))


def record(name: str, runs: int, copies: int = 10) -> None:
    """xz compresses each copy by itself, so eleven are a tenth more work than ten."""
    run(["operf", "-d", name, "--repeat", str(runs), "xz", "-c", "-T1", *["input"] * copies])


def judge(name: str) -> Any:
    words = ["--session-dir", name, "--diff", "./base", "--fail-above", LIMIT, "--json"]
    result = subprocess.run(["opreport", *words], capture_output=True, text=True, check=False)
    if result.returncode not in (0, REGRESSION_STATUS):
        sys.exit(result.stderr)
    return json.loads(result.stdout)


def trial() -> dict[str, float]:
    record("base", FIRST_RUNS)
    record("same", FIRST_RUNS)
    runs = max(judge("same")["gates"][0]["runs_needed"], FIRST_RUNS)
    record("base", runs)
    record("same", runs)
    record("slower", runs, copies=11)
    same, slower = judge("same"), judge("slower")
    return {
        "runs": runs,
        "false alarm": same["gates"][0]["outcome"] == "failed",
        "false verdict": not same["events"][0]["within_error"],
        "caught": slower["gates"][0]["outcome"] == "failed",
        "growth": slower["gates"][0]["change_percent"],
    }


def measure(bench: Bench) -> None:
    write_input()
    with busy_neighbours():
        trials = [trial() for _ in range(TRIALS_PER_ROUND * bench.rounds)]

    def percent(name: str) -> list[float]:
        return [100 * sum(one[name] for one in trials) / len(trials)]

    bench.begin(f"--fail-above {LIMIT} on xz, in {len(trials)} trials beside compilers")
    bench.show("runs that it asked for", [one["runs"] for one in trials])
    bench.show("unchanged, and failed, %", percent("false alarm"), most=5)
    bench.show("unchanged, and slower or faster, %", percent("false verdict"))
    bench.show("a tenth more work, as measured, %", [one["growth"] for one in trials])
    bench.show("a tenth more work, and failed, %", percent("caught"), least=90)
