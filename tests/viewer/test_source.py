"""The Source view charges lines as opreport --lines does."""

import re

import pytest

from harness import ROOT, line_of, needs_root

from .actions import names_at, number, rows_of, show, table

pytestmark = pytest.mark.one_build


def heat_of(page, rows):
    return sum(number(text) for text in page.texts(f"{rows} .heat") if text)


def figures_of(page, marker):
    """The two percentages of the source line that has `marker`."""
    cells = "[...node.children].slice(0, 2).map((cell) => cell.textContent || '0')"
    return [number(text) for text in page.each("#source-lines .code-row", cells, marker)[0]]


def percent_of_line(opsis, line, source, *words, field="percent"):
    rows = opsis.report("--lines", *words)["rows"]
    own = [row[field] for row in rows if row["line"] == line and row["file"].endswith(source)]
    return pytest.approx(sum(own), abs=0.006)


def test_source_is_beside_assembly_unless_left_out(recorded, page):
    show(recorded, page, "session:search", at="view=source")
    guilty = line_of("GUILTY")
    heat, _ = figures_of(page, "GUILTY")
    assert heat == percent_of_line(recorded, guilty, "search.cpp", "session:search")
    page.hover("#source-lines .code-row", "GUILTY")
    assert heat_of(page, "#instructions .linked") == pytest.approx(heat, abs=0.2)

    # The line that inlined the guilty one has all of it in its total.
    assert figures_of(page, "CALLS_CONTAINS")[1] >= heat

    show(recorded, page, "session:search", "--no-source", at="view=source")
    assert str(guilty) in page.texts("#source-lines .place")
    assert set(page.texts("#source code")) == {""}


def test_a_library_call_is_charged_to_its_line_where_the_view_opens(recorded, page):
    show(recorded, page, "session:frames", at="view=source")
    line = line_of("CLEARS", "frames.cpp")
    heat, _ = figures_of(page, "CLEARS")
    assert heat == percent_of_line(recorded, line, "frames.cpp", "session:frames") and heat > 20
    reddest = page.each(
        "#source-lines .code-row", "node.style.getPropertyValue('--heat')", "CLEARS"
    )
    assert reddest == ["1"]
    assert heat_of(page, "#instructions .code-row:has(.comment:not(:empty))") > 0.9 * heat


def test_a_function_that_only_calls_has_a_listing(recorded, page):
    show(recorded, page, "session:frames", at="view=functions")
    page.click("td.function", "only_calls", count=2)
    line = line_of("CALLS_CLEAR", "frames.cpp")
    words = "frames.cpp", "--inclusive", "session:frames"
    own, total = figures_of(page, "CALLS_CLEAR")
    assert total == percent_of_line(recorded, line, *words, field="inclusive_percent")
    assert own < 2 and total > 20


def test_a_recursive_call_counts_each_sample_once(recorded, page):
    show(recorded, page, "session:frames", at="view=functions")
    page.click("tr:not(.part) td.function", "fib", count=2)
    through = recorded.report("session:frames", "--focus=^fib")["samples"]
    most = 100 * through / recorded.report("session:frames")["samples"]
    assert 0.7 * most < figures_of(page, "fib(n - 1)")[1] <= most + 0.006


@needs_root
def test_a_line_that_waits_has_a_listing(opsis, page):
    source = opsis.directory / "nap.c"
    source.write_text("#include <unistd.h>\nint main(void) {\n usleep(300000); /* naps */\n}\n")
    opsis.run("gcc", "-g", source, "-o", "nap")
    opsis.record("--wall", "./nap")
    show(opsis, page, at="view=source")
    heat, _ = figures_of(page, "naps")
    assert heat == percent_of_line(opsis, 3, "nap.c") and heat > 50


def test_the_copied_code_of_a_large_file_is_as_objdump_lists_it(opsis, build, page):
    program = build("split.c", "-static")
    opsis.record("-g", program, 0.1)
    show(opsis, page, at="view=functions")
    page.click("td.function", "outer", count=2)
    listed = page.each(
        "#instructions .code-row", "[...node.children].slice(2).map((n) => n.textContent)"
    )

    theirs = opsis.run("objdump", "--no-show-raw-insn", "--disassemble=outer", program).stdout
    expected = re.findall(r"^ *(\w+):\t(.*)$", theirs.replace("<outer+", "<+"), re.M)
    data = re.compile(r"(# \w+) <.*")
    assert any("<sixty>" in text for _, text in listed)
    assert listed == [[address, data.sub(r"\1", text)] for address, text in expected]


def test_a_comparison_with_a_replaced_build_shows_the_new_source(opsis, page):
    text = (ROOT / "tests/programs/search.cpp").read_text()
    for edition in text, "// edited\n" + text.replace("GUILTY", "STILL GUILTY"):
        (opsis.directory / "search.cpp").write_text(edition)
        opsis.run("g++", "-O2", "-g", f"-I{ROOT}/tests/programs", "search.cpp", "-o", "search")
        opsis.record("-g", "./search", 0.2)

    show(opsis, page, "--diff", "previous", at="view=source")
    line = line_of("GUILTY") + 1
    assert figures_of(page, "STILL GUILTY")[0] == percent_of_line(opsis, line, "search.cpp")
    assert "oparchive" in page.text("#notice")

    page.click("#flame-tab")
    names = names_at(page)
    assert names[names.index("count_present") :][:2] == ["count_present", "contains"]
    assert table(page, "self-weight", "tr.part")["contains"] > 100
    assert set(page.texts("tr.part td.self")) >= {"not compared"}
    assert "contains" not in rows_of(opsis)
