"""Names are found as they are shown, told apart, and stay text. So they are in the SVG."""

import json

import pytest

from harness import wait_until
from timed_session import TimedSession

from .actions import ROW_HEIGHT, colours_in, names_at, number, rows_of, search, show, table

pytestmark = pytest.mark.one_build

HOSTILE = "<img src=x>&amp;"
SMOOTH = "_ZN3geo4GridIdE6smoothERKSt6vectorIdSaIdEE"  # it takes a vector, with an allocator

# Each search, and the percentage of write_searched() that it matches.
SEARCHES = {
    "geo::Grid::smooth": 50,
    "alloc": 10,
    "Grid<double>::smooth(std::vector": 50,
    "Grid::smooth <double>": 50,
    "smooth <float>": 0,
    "malloc ": 10,
    "/MALLOC/i": 10,
    "app": 30,
    "APP": 30,
    "/^(main|malloc)$/": 100,
    "/smooth$/": 50,
    "all": 10,
}
REFUSED = {"/(leaf/": "Not a valid regular expression", r"/(\w+)*x$/": "takes too long"}


def write_searched(opsis):
    """Its process is called app too."""
    session = TimedSession(100).run(0, 50, f"main;{SMOOTH}").run(50, 60, "main;malloc")
    session.run(60, 90, "main;app;app").run(90, 100, "main;" + "b" * 60).write(opsis.session)


def test_search_matches_functions_by_the_names_that_are_shown(opsis, page):
    write_searched(opsis)
    show(opsis, page)
    assert {text: search(page, text) for text in SEARCHES} == SEARCHES
    search(page, "/^(app|malloc)$/")
    assert set(table(page)) == {"app", "malloc"}

    for text, message in REFUSED.items():
        assert search(page, text) is None
        assert message in page.text("#search-problem") and page.is_visible("#search-problem")
    assert search(page, "/^app$/") == 30 and not page.is_visible("#search-problem")


def search_svg(page, text):
    page.evaluate(f"void (window.prompt = () => {json.dumps(text)})")
    page.click("#search")
    wait_until(lambda: page.text("#search") != "…")
    return page.text("#search")


def test_the_svg_searches_likewise_and_zooms(opsis, page):
    write_searched(opsis)
    opsis.run("opexport", "-o", "flame.svg")
    page.goto((opsis.directory / "flame.svg").as_uri())
    shares = {text: number(search_svg(page, text).split("”")[1]) for text in SEARCHES}
    assert shares == SEARCHES
    assert all(message in search_svg(page, text) for text, message in REFUSED.items())

    search_svg(page, "malloc")
    full_width = page.box("g rect")["width"]
    assert page.box(".match rect")["width"] == pytest.approx(full_width / 10, abs=2)
    page.click(".match rect")
    assert page.box(".match rect")["width"] == pytest.approx(full_width, abs=2)
    assert not [url for url in page.requests if not url.startswith(("file:", "blob:"))]


def test_the_svg_keeps_the_end_of_a_name_that_does_not_fit(opsis, page):
    TimedSession(100).run(0, 94, "main;other").run(94, 100, f"main;{SMOOTH}").write(opsis.session)
    opsis.run("opexport", "-o", "flame.svg")
    page.goto((opsis.directory / "flame.svg").as_uri())
    page.click("g", "main")
    assert page.each("g", "node.lastChild.textContent", "geo::") == ["smooth"]


def test_search_counts_each_sample_once(recorded, page):
    show(recorded, page, "session:split")
    rows = rows_of(recorded, "session:split")
    expected = rows["outer"]["inclusive_percent"] + rows["ten"]["inclusive_percent"]
    assert search(page, "/^(outer|sixty|ten)$/") == pytest.approx(expected, abs=0.006)


def test_functions_with_one_short_name_are_told_apart(recorded, page):
    show(recorded, page, "session:frames", at="view=functions")
    rows = page.texts("tr:not(.part) td.function")
    assert len(set(rows)) == len(rows)
    assert {"add(int)", "add(bool)"} <= set(rows)
    assert sorted(row[:24] for row in rows if "smooth" in row) == [
        "geo::Grid::smooth<double",
        "geo::Grid::smooth<float>",
    ]
    assert len([row for row in rows if row.startswith("helper")]) == 2

    page.click("td .name[title=main]")
    page.click("#callees .more")
    callees = page.texts("#callees .name")
    assert len(set(callees)) == len(callees) and "add(bool)" in callees


def test_inlined_functions_with_one_bare_name_stay_apart(recorded, page):
    show(recorded, page, "session:frames", "--focus=^Job::run")
    page.click("#collapsed")
    assert names_at(page).count("run") == 1

    page.click("#functions-tab")
    rows = page.texts("tr.part td.function", "run")
    assert len(set(rows)) == len(rows) == 2
    for row, share in zip(rows, page.texts("tr.part:has(.name[title=run]) .self .strong")):
        page.click("tr.part td.function", row)
        assert page.text(".card .big").startswith(share)


def test_a_search_says_when_it_matches_frames_that_are_hidden(recorded, page):
    show(recorded, page, "session:search", at="inlined=false")
    assert search(page, "contains") == 0 and "inlined" in page.text("#notice")


def test_a_name_of_one_letter_is_drawn(opsis, page):
    TimedSession(100).run(0, 98, "main").run(98, 100, "main;f").write(opsis.session)
    show(opsis, page)
    height = page.box("#flame-canvas")["height"]
    row = {"y": 3 * ROW_HEIGHT / height, "height": ROW_HEIGHT / height, "width": 0.02}
    colours = colours_in(page, "#flame-canvas", **row)
    assert any(red < 120 and opacity == 255 for red, _, _, opacity in colours)


def test_names_and_source_stay_text(opsis, page):
    source = opsis.directory / f"{HOSTILE}.c"
    comment = f"/* </script><!-- {HOSTILE} caf\xe9 */"
    source.write_bytes(
        f'void odd(void) __asm__("\\"{HOSTILE}\\"");\r\n'
        f"void odd(void) {{ for (volatile int i = 0; i < 1 << 26; i++) {comment}; }}\r\n"
        "int main(void) { odd(); }\r\n".encode("latin-1")
    )
    opsis.run("gcc", "-g", source, "-o", HOSTILE)
    opsis.record("-g", f"./{HOSTILE}", "</title><script>")
    show(opsis, page)

    assert HOSTILE in table(page) and "</title><script>" in page.text("title")
    page.click("#source-tab")
    assert f"</script><!-- {HOSTILE}" in page.text("#source-lines")
    assert page.texts("img") == []
