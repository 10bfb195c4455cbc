"""One small program in each language whose frames are read, and what its profile must show."""

import re
import shutil
import subprocess
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from harness import ROOT, is_whole, share

CALLS = ["main", "outer", "middle", "inner"]


@dataclass
class Program:
    runtime: str  # the name of its executable
    source: str
    arguments: str  # {} is the folder that install() filled; the seconds to run for follow
    has_lines: bool

    def command(self, folder, executable=None):
        return [executable or self.runtime, *self.arguments.format(folder).split()]

    def lines_of(self, function):
        """The lines that end in a comment with the function's name."""
        lines = (ROOT / "tests/programs" / self.source).read_text().splitlines()
        return {n for n, line in enumerate(lines, 1) if re.search(f"(#|//) {function}$", line)}


# The flags keep the frames that no profiler could see otherwise: V8's inlined functions, and a
# method that HotSpot has inlined where there is no safepoint. A loop has a safepoint, and so a
# line, under G1, which is not the default on a machine with one CPU.
JAVA_FLAGS = (
    "-XX:+UseG1GC -Xbatch -XX:CompileCommand=quiet -XX:CompileCommand=dontinline,Nested::inner"
)
PROGRAMS = {
    "python": Program("python3", "nested.py", "{}/nested.py", has_lines=True),
    "java": Program("java", "Nested.java", JAVA_FLAGS + " -cp {} Nested", has_lines=True),
    "node": Program("node", "nested.js", "--no-turbo-inlining {}/nested.js", has_lines=False),
    "ruby": Program("ruby", "nested.rb", "--disable-gems {}/nested.rb", has_lines=True),
    "php": Program("php", "nested.php", "-n {}/nested.php", has_lines=True),
    "perl": Program("perl", "nested.pl", "{}/nested.pl", has_lines=True),
}


def install(folder):
    """Puts the programs there, ready to run."""
    folder.mkdir()
    for program in PROGRAMS.values():
        shutil.copy(ROOT / "tests/programs" / program.source, folder)
    subprocess.run(["javac", "--release", "11", folder / "Nested.java"], check=True)
    return folder


def function_of(name):
    """Both "long Nested.inner(int)" and "main::inner" give "inner"."""
    return re.split(r"[. :#]", name.partition("(")[0].strip())[-1]


def functions_in(stack):
    return [function_of(frame.removesuffix("_[j]")) for frame in stack if frame.endswith("_[j]")]


def assert_frames(opsis, program, *words, least=20):
    """Checks the samples that `words` select, of which at least `least` must be in `inner`.
    Returns their stacks."""
    stacks = opsis.stacks(*words)
    inside = Counter({s: n for s, n in stacks.items() if "inner" in functions_in(s)})
    assert inside.total() >= least, stacks.most_common(5)
    assert share(inside, is_whole) > 0.9, inside.most_common(5)

    # Under emulation, much of a program's time can go in warming up.
    known = CALLS, ["main", "warmUp", *CALLS[1:]]
    is_right = share(inside, lambda s: any(functions_in(s)[-len(c) :] == c for c in known))
    assert is_right > 0.9, inside.most_common(5)

    rows = opsis.report("--lines", "--inclusive", *words)["rows"]
    own = [row for row in rows if Path(row["file"] or "").name == program.source]
    assert {function_of(row["symbol"]) for row in own} >= set(CALLS), rows[:20]
    for function in CALLS if program.has_lines else []:
        lines = Counter()
        for row in own:
            if function_of(row["symbol"]) == function:
                lines[row["line"]] += row["inclusive_samples"]
        assert lines.most_common(1)[0][0] in program.lines_of(function), (function, lines)
    return stacks
