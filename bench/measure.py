"""What the benchmarks share: workloads, timing a command, and printing and keeping the figures."""

import json
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

Figures = dict[str, float]
Word = str | Path

HERE = Path(__file__).resolve().parent
HZ = "997"
CLOCK = ["-e", "cpu-clock", "-F", HZ]
COMPILE = ["g++", "-O2", "-c", str(HERE / "templates.cpp")]
# rustup's wrapper does not work under the benchmarks' HOME, so RUSTC must name the real program.
RUSTC = os.environ.get("RUSTC", "/usr/bin/rustc")
RUST_COMPILE = [RUSTC, "-O", "--emit=obj", str(HERE.parent / "tests/programs/word_count.rs")]
PYTHON = [
    "/usr/bin/python3",
    "-c",
    "import ast, json, re, argparse, inspect\n"
    "source = inspect.getsource(argparse)\n"
    "for _ in range(80):\n"
    "    words = re.findall(r'\\w+', ast.unparse(ast.parse(source)))\n"
    "    json.loads(json.dumps(sorted(words)))",
]


def run(command: Sequence[Word]) -> Figures:
    """Returns what the command took, together with all that it waited for."""
    # A child of ours would count our own memory as its peak.
    with tempfile.TemporaryFile("w+") as messages, tempfile.NamedTemporaryFile("r") as peak:
        timed: list[Word] = ["time", "--format=%M", f"--output={peak.name}", *command]
        start = time.monotonic()
        child = subprocess.Popen(timed, stdout=subprocess.DEVNULL, stderr=messages)
        _, status, usage = os.wait4(child.pid, 0)
        if status != 0:
            messages.seek(0)
            sys.exit(f"{' '.join(map(str, command))} failed:\n{messages.read()}")
        return {
            "time, s": time.monotonic() - start,
            "CPU, s": usage.ru_utime + usage.ru_stime,
            "memory, MB": int(peak.read()) * 1024 / 1e6,
        }


@contextmanager
def running(command: list[str]) -> Iterator["subprocess.Popen[bytes]"]:
    """Runs a command for as long as the context lasts, and then ends it and all that it started."""
    child = subprocess.Popen(
        command, start_new_session=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    try:
        yield child
    finally:
        os.killpg(child.pid, signal.SIGTERM)
        child.wait()


def output_of(command: Sequence[Word]) -> str:
    return subprocess.check_output(command, stderr=subprocess.DEVNULL, text=True)


def report(*words: str) -> Any:
    return json.loads(output_of(["opreport", "--json", *words]))


def collect(recorder: Sequence[Word], workload: Sequence[Word]) -> Figures:
    """Like run(), but the CPU time is the recorder's without the workload's."""
    figures = run([*recorder, "bash", "-c", '"$@" && LC_ALL=C times >times', "bash", *workload])
    figures["CPU, s"] -= workload_seconds()
    return figures


def workload_seconds() -> float:
    """The CPU time of the workload of the last collect()."""
    amounts = [amount.rstrip("s").split("m") for amount in Path("times").read_text().split()]
    return sum(int(minutes) * 60 + float(seconds) for minutes, seconds in amounts)


def megabytes_in(path: str = "oprofile_data/samples/current") -> float:
    files = Path(path).iterdir() if os.path.isdir(path) else [Path(path)]
    return sum(file.stat().st_size for file in files) / 1e6


def build(source: Path, *flags: str, output: str = "") -> str:
    output = f"./{output or source.stem}"
    run(["gcc", "-O2", "-g", "-D_GNU_SOURCE", "-pthread", *flags, source, "-o", output])
    return output


def spread(values: list[float]) -> str:
    middle = f"{statistics.median(values):.4g}"
    return f"{middle} ({min(values):.4g}-{max(values):.4g})" if len(values) > 1 else middle


@dataclass
class Bench:
    rounds: int
    rows: list[dict[str, object]] = field(default_factory=list)
    title: str = ""

    def begin(self, title: str) -> None:
        self.title = title
        print(f"\n{title}", flush=True)

    def show(
        self,
        name: str,
        values: list[float],
        against: list[float] | None = None,
        most: float | None = None,
        least: float | None = None,
    ) -> None:
        """A target bounds the median; or with `against`, the ratio of the two medians."""
        figure = statistics.median(values)
        text = spread(values)
        if against is not None:
            figure /= statistics.median(against)
            text = f"{text:26} against {spread(against):26} ratio {figure:.3g}"
        is_met = (most is None or figure <= most) and (least is None or figure >= least)
        for word, bound in ("most", most), ("least", least):
            text += f"; target at {word} {bound:.3g}" if bound is not None else ""
        print(f"  {name:40}{text}{'' if is_met else ': MISSED'}", flush=True)
        self.rows.append(
            {"title": self.title, "name": name, "values": values, "against": against}
            | {"figure": figure, "at_most": most, "at_least": least, "is_met": is_met}
        )

    def take_turns(self, *sides: Callable[[], Figures]) -> list[dict[str, list[float]]]:
        """Runs each in turn, for all the rounds, and returns each side's values by name."""
        turns = [[side() for side in sides] for _ in range(self.rounds)]
        return [
            {name: [r[name] for r in results] for name in results[0]} for results in zip(*turns)
        ]

    def compare(
        self,
        title: str,
        measured: Callable[[], Figures],
        against: Callable[[], Figures],
        targets: Mapping[str, float | None],
    ) -> None:
        self.begin(title)
        ours, theirs = self.take_turns(measured, against)
        for name, target in targets.items():
            self.show(name, ours[name], theirs[name], target)

    def race(
        self, title: str, ours: list[str], theirs: list[str], targets: Mapping[str, float | None]
    ) -> None:
        """Compares two commands, after running each once to fill the caches."""
        run(ours)
        run(theirs)
        self.compare(title, lambda: run(ours), lambda: run(theirs), targets)
