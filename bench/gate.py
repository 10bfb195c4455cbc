"""How often opreport --fail-above is right, on a machine that other programs keep busy."""

import json
import os
import random
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from measure import COMPILE, Bench, Figures, run, running

FIRST_RUNS = 10
LIMIT = "5"
REGRESSION_STATUS = 3

# A trial that is asked for more gets only these, and counts like any other.
RUNS_MAX = 300

# A job runs xz once for each copy, its start included, so eleven are a tenth more work than ten.
COPIES = {"base": 10, "same": 10, "slower": 11}

BUSY_LOOP = ["sh", "-c", "while :; do :; done"]
COMPILING_IN_SPELLS = [
    sys.executable,
    "-c",
    "import random, subprocess, sys, time\n"
    "while True: subprocess.run(sys.argv[1:]); time.sleep(random.uniform(0, 4))",
    *COMPILE,
    f"-o{os.devnull}",
]

Recorder = Callable[[list[str], int], None]


@contextmanager
def on_every_cpu(command: list[str]) -> Iterator[None]:
    with ExitStack() as neighbours:
        for _ in range(os.cpu_count() or 1):
            neighbours.enter_context(running(command))
        yield


def write_input() -> None:
    words = [f"{random.Random(n).getrandbits(24):x}" for n in range(2000)]
    Path("input").write_text(" ".join(random.Random(0).choices(words, k=6000)))


def job(name: str) -> list[str]:
    return ["sh", "-c", 'for file; do xz -2 -c -T1 "$file"; done', "sh", *["input"] * COPIES[name]]


def in_a_row(names: list[str], runs: int) -> None:
    for name in names:
        run(["operf", "-d", name, "--repeat", str(runs), *job(name)])


def by_turns(names: list[str], runs: int) -> None:
    for name in names:
        shutil.rmtree(name, ignore_errors=True)
    for name in names * runs:
        run(["operf", "-d", name, "--append", *job(name)])


def judge(name: str) -> Any:
    words = ["--session-dir", name, "--diff", "./base", "--fail-above", LIMIT, "--json"]
    result = subprocess.run(["opreport", *words], capture_output=True, text=True, check=False)
    if result.returncode not in (0, REGRESSION_STATUS):
        sys.exit(result.stderr)
    return json.loads(result.stdout)


def unchanged() -> Figures:
    report = judge("same")
    return {
        "runs that it asked for": report["gates"][0]["runs_needed"],
        "unchanged, and failed, %": report["gates"][0]["outcome"] == "failed",
        "unchanged, and slower or faster, %": not report["events"][0]["within_error"],
    }


def first_trial() -> Figures:
    in_a_row(["base", "same"], FIRST_RUNS)
    return unchanged()


def whole_trial(record: Recorder) -> Figures:
    asked = int(first_trial()["runs that it asked for"])
    record(["same", "base", "slower"], min(max(asked, FIRST_RUNS), RUNS_MAX))
    gate = judge("slower")["gates"][0]
    return unchanged() | {
        "runs that it asked for": asked,
        "a tenth slower, and failed, %": gate["outcome"] == "failed",
        "a tenth slower, and passed, %": gate["outcome"] == "passed",
        "a tenth slower, and sent to turns, %": gate["outcome"] == "unsure" and gate["needs_turns"],
        "percent slower, as measured": gate["change_percent"],
    }


def show(bench: Bench, title: str, trials: list[Figures]) -> None:
    bench.begin(f"--fail-above {LIMIT} on xz, in {len(trials)} trials {title}")
    for name in trials[0]:
        values = [trial[name] for trial in trials]
        bench.show(
            name,
            [100 * sum(values) / len(values)] if name.endswith("%") else values,
            most=5 if name.startswith("unchanged, and failed") else None,
            least=90 if name.startswith("a tenth slower, and failed") else None,
        )


def measure(bench: Bench) -> None:
    write_input()
    rounds = bench.rounds
    for load, command in ("compilers", COMPILING_IN_SPELLS), ("busy loops", BUSY_LOOP):
        with on_every_cpu(command):
            trials = [first_trial() for _ in range(4 * rounds)]
            show(bench, f"of {FIRST_RUNS} runs in a row, beside {load}", trials)
            trials = [whole_trial(by_turns) for _ in range(2 * rounds)]
            show(bench, f"by turns, beside {load}", trials)
            trials = [whole_trial(in_a_row) for _ in range(rounds)]
            show(bench, f"in a row, beside {load}", trials)
