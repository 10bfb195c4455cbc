"""Reports on real runtimes. For scripted sessions, see test_language_frames.py."""

import os
import re
import shutil
import signal

from harness import ROOT, line_of, share

PROGRAMS = ROOT / "tests/programs"


def test_pythons_libraries_are_charged_to_the_line_that_calls_them(opsis):
    script = shutil.copy(PROGRAMS / "service.py", opsis.directory)
    opsis.record("-g", "/usr/bin/python3", script, 1)
    report = opsis.report("--lines")
    own = {row["line"]: row for row in report["rows"] if row["file"] == script}
    native, library = (own[line_of(marker, "service.py")] for marker in ("# native", "# library"))
    assert native["percent"] + library["percent"] > 70
    assert re.search("compress|deflate", native["callee"]) and library["callee"] == "unparse"
    assert not any("no source line" in warning for warning in report["warnings"])

    opsis.run("oparchive", "-o", "kept")
    (opsis.directory / "service.py").unlink()
    hot = opsis.run("opannotate", "--hot", "archive:kept").stdout
    assert re.search(r"[\d.]+% +\d+ \| +zlib.compress", hot)

    by_kind = [opsis.stacks("--frames", kind) for kind in ("all", "native", "language")]
    assert {sum(stacks.values()) for stacks in by_kind} == {report["samples"]}
    assert not any(frame.endswith("_[j]") for stack in by_kind[1] for frame in stack)


def test_a_source_that_was_edited_while_its_program_ran_draws_a_warning(opsis):
    script = opsis.directory / "spin.py"
    text = "import os\nif os.fork(): os.wait()\nprint(os.getpid(), flush=True)\nwhile 1: pass\n"
    script.write_text(text)
    parent = opsis.start("/usr/bin/python3", script)
    child = int(parent.stdout.readline())

    def complaints():
        opsis.record("-g", "--pid", child, "--duration", "0.3s")
        shown = opsis.run("opannotate", "--hot")
        assert "while 1" in shown.stdout
        return shown.stderr

    try:
        assert "was changed" not in complaints()
        script.write_text(text + "# a comment\n")
        assert "was changed after the program started" in complaints()
    finally:
        parent.kill()
        os.kill(child, signal.SIGKILL)


def test_a_function_that_node_also_dumps_appears_once_and_keeps_its_assembly(opsis):
    flags = ["--perf-prof", "--no-turbo-inlining"]
    opsis.record("-g", shutil.which("node"), *flags, PROGRAMS / "hot.js", 0.4)
    stacks = opsis.stacks()
    assert share(stacks, lambda stack: stack.count("compute_[j]") == 1) > 0.1
    assert share(stacks, lambda stack: any("compute " in frame for frame in stack)) < 0.01
    assembly = opsis.run("opannotate", "--assembly", "--frames=native", "-t5").stdout
    assert re.search(r"compute .*\n.*[0-9a-f]+:\t", assembly)
