"""Clicks through opview's page in Chromium, and compares its numbers with opreport's."""

import re
import shutil
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

import pytest

from browser import chromium
from harness import ROOT, Opsis, line_of, needs_root, wait_until
from scripted_session import COMPILED, IS_RUNTIME, UNNAMED_CODE, Session, native, source, stub

ROW_HEIGHT = 19
HOSTILE = "<img src=x>&amp;"


@pytest.fixture(scope="module")
def recorded(commands, scratch, build):
    with Opsis(commands, Path(tempfile.mkdtemp(dir=scratch))) as opsis:
        for name, words in {
            "threads": ["-g", build("tasks.c"), "threads"],
            "search": ["-g", build("search.cpp"), 0.2],
            "flat": ["-e", "cpu-clock:1000000,page-faults:1", build("split.c"), 0.05],
            "split": ["-g", "-e", "cpu-clock:1000000", build("split.c"), 0.3],
        }.items():
            opsis.record(*words)
            shutil.copytree(opsis.session, opsis.session.with_name(name))
        yield opsis


@pytest.fixture(scope="module")
def page():
    with chromium() as driver:
        driver.open({})
        yield driver


def visit(page, url):
    page.goto("about:blank")
    page.goto(url)
    page.waitForSelector("body[data-ready]")


def show(opsis, page, *words, at=""):
    """Each page is written once."""
    path = opsis.directory / (re.sub(r"\W", "-", " ".join(words)) + ".html")
    if not path.exists():
        opsis.run("opview", "-o", path, *words)
    visit(page, f"{path.as_uri()}#{at}")
    return path


def number(text):
    return float(re.search(r"[\d,.]+", text)[0].replace(",", ""))


def table(page, column):
    """Sums that column by the whole name of each function."""
    page.click("#functions-tab")
    names = page.evaluate("[...document.querySelectorAll('td .name')].map((name) => name.title)")
    sums = Counter()
    for name, text in zip(names, page.texts(f"td.{column}"), strict=True):
        sums[name] += number(text)
    return +sums


def rows_of(opsis, *words):
    return {row["symbol"]: row for row in opsis.report("-l", "--inclusive", *words)["rows"]}


def inclusive(opsis, *words):
    sums = Counter()
    for row in opsis.report("-l", "--inclusive", *words)["rows"]:
        sums[row["symbol"]] += row["inclusive_samples"]
    return sums


def point_at(page, depth, part=0.01):
    """Moves the pointer over the flame graph, and returns the frame's name and samples."""
    canvas = page.box("#flame-canvas")
    scrolled = page.evaluate("document.getElementById('flame').scrollTop")
    y = canvas["y"] + (depth + 0.5) * ROW_HEIGHT - scrolled
    page.mouse.move(canvas["x"] + part * canvas["width"], y)
    if not page.isVisible("#tooltip"):
        return None, 0
    return page.textContent("#tooltip .name"), number(page.texts(".amount > :last-child")[0])


def leftmost_frames(page):
    frames = []
    while (frame := point_at(page, len(frames)))[0] is not None:
        frames.append(frame)
    return frames


def heat_of(page, rows):
    return sum(number(text) for text in page.texts(f"{rows} .heat") if text)


def click(page):
    page.mouse.down()
    page.mouse.up()


def drag(page, start, end):
    tracks = page.box("#tracks")
    page.mouse.move(tracks["x"] + start * tracks["width"], tracks["y"] + 10)
    page.mouse.down()
    page.mouse.move(tracks["x"] + end * tracks["width"], tracks["y"] + 10)
    page.mouse.up()


@pytest.mark.one_build
def test_the_table_has_opreports_numbers_and_nothing_is_fetched(recorded, page):
    page.open({})
    path = show(recorded, page, "session:search")
    rows = rows_of(recorded, "session:search")
    assert table(page, "self-samples") == recorded.symbols("session:search")
    assert table(page, "total-samples") == inclusive(recorded, "session:search")
    assert table(page, "self")["untouched()"] == pytest.approx(
        rows["untouched()"]["percent"], abs=0.006
    )

    # A third of 300 samples is known to about five points.
    assert 4 < number(page.texts("td.self .margin")[1]) < 7
    assert page.requested() == [path.as_uri()]


@pytest.mark.one_build
def test_the_table_sorts_and_leads_to_callers_and_callees(recorded, page):
    show(recorded, page, "session:split", at="view=functions")
    assert page.texts("td.function")[0] == "sixty"
    page.click("th.function button")
    names = page.texts("td.function")
    assert names == sorted(names, key=str.lower)
    page.click("th.function button")
    assert page.texts("td.function")[0] == names[-1]

    page.click("td.function :text-is('outer')")
    rows = rows_of(recorded, "session:split")
    assert page.texts("#callers .name") == ["main"]
    assert page.texts("#callees .name")[:2] == ["sixty", "thirty"]
    assert number(page.texts("#callees .figure")[1]) == pytest.approx(
        rows["thirty"]["inclusive_percent"], abs=0.006
    )
    page.click("#callers button")
    assert page.textContent("#details h2") == "main"


@pytest.mark.one_build
def test_recursion_counts_once(opsis, build, page):
    opsis.record("-g", build("stacks.c"), "recursive")
    show(opsis, page)
    assert table(page, "total-samples") == inclusive(opsis)

    page.click("#flame-tab")
    page.click("#collapsed")
    names = [name for name, _ in leftmost_frames(page)]
    assert names[names.index("recursive") :][:3] == ["recursive", "descend", "hot"]


@pytest.mark.one_build
def test_the_flame_graph_zooms_and_back_undoes_it(recorded, page):
    show(recorded, page, "session:split")
    rows = rows_of(recorded, "session:split")
    frames = leftmost_frames(page)
    assert frames[0] == ("all", recorded.report("session:split")["samples"])
    depth = frames.index(("sixty", rows["sixty"]["inclusive_samples"]))
    assert point_at(page, depth, 0.75) == ("thirty", rows["thirty"]["inclusive_samples"])

    click(page)
    assert point_at(page, depth)[0] == point_at(page, depth, 0.99)[0] == "thirty"
    assert page.textContent("#details h2") == "thirty"
    page.goBack()
    assert point_at(page, depth)[0] == "sixty"
    page.goForward()
    visit(page, page.url())
    assert point_at(page, depth)[0] == "thirty"


@pytest.mark.one_build
def test_inverted_and_inlined(recorded, page):
    show(recorded, page, "session:search")
    names = [name for name, _ in leftmost_frames(page)]
    assert names[names.index("count_present") :][:3] == ["count_present", "contains", "std::find"]

    page.click("#inlined")
    page.click("#inverted")
    (_, own), *_ = recorded.symbols("session:search").most_common()
    assert point_at(page, 1) == ("count_present", own) and point_at(page, 2)[0] == "main"


@pytest.mark.one_build
def test_search_counts_each_sample_once(recorded, page):
    show(recorded, page, "session:split")
    rows = rows_of(recorded, "session:split")
    for search, names in {"SIXTY": ["sixty"], "/^(outer|sixty|ten)$/": ["outer", "ten"]}.items():
        page.fill("#search", search)
        expected = sum(rows[name]["inclusive_percent"] for name in names)
        assert number(page.textContent("#matched")) == pytest.approx(expected, abs=0.006)
    assert set(table(page, "total-samples")) == {"outer", "sixty", "ten"}


@pytest.mark.one_build
def test_a_range_of_time_filters_every_view(recorded, page):
    show(recorded, page, "session:split")
    everything = table(page, "self-samples")
    drag(page, 0.01, 0.2)
    early = table(page, "self-samples")
    assert 0 < early["sixty"] < everything["sixty"] and early["ten"] == 0
    page.click("#flame-tab")
    assert point_at(page, 0)[1] == early.total()
    page.click("#source-tab")
    heat = heat_of(page, "#instructions")
    assert heat == pytest.approx(100 * early["sixty"] / early.total(), abs=0.1)

    # What a range leaves out is in the ranges beside it.
    start, end = re.search(r"from=(\d+)&to=(\d+)", page.url()).groups()
    for rest in (f"to={start}", f"from={end}&to=99999"):
        show(recorded, page, "session:split", at=rest)
        early += table(page, "self-samples")
    assert early == everything


@pytest.mark.one_build
def test_a_lane_filters_by_thread(recorded, page):
    show(recorded, page, "session:threads")
    page.click(".choose:has-text('second')")
    tid = page.textContent(".choose[aria-pressed=true] .id")
    assert table(page, "self-samples") == recorded.symbols("session:threads", f"tid:{tid}")
    page.click(".chip")
    assert table(page, "self-samples") == recorded.symbols("session:threads")


@pytest.mark.one_build
def test_processes_with_one_name_share_a_lane(opsis, build, page):
    opsis.record("sh", "-c", f"for i in 1 2 3; do {build('split.c')} 0.03; done")
    show(opsis, page)
    page.click(".choose:has-text('split×3')")
    assert table(page, "self-samples") == opsis.symbols("comm:split")


@needs_root
@pytest.mark.one_build
def test_waiting_is_told_from_running(opsis, build, page):
    opsis.record("--wall", build("waits.c"), "mixed")
    show(opsis, page)
    assert table(page, "total-samples") == inclusive(opsis)
    page.click("#activity :text('blocked')")
    assert table(page, "total-samples") == inclusive(opsis, "state:blocked")

    # The sleep takes 0.9 s, and is still going on just before the last 0.3 s.
    slept = inclusive(opsis)["long_sleep"]
    end = round(opsis.report("--stats")["stats"]["wall_ns"] / 1e6) - 600
    show(opsis, page, at=f"from={end - 100}&to={end}")
    assert table(page, "total-samples")["long_sleep"] == pytest.approx(100, abs=3) and slept > 700


@pytest.mark.one_build
def test_generated_code_has_its_colour_and_source(opsis, page):
    # Left to itself, V8 inlines the function into the script at a moment of its own choosing.
    node = shutil.which("node"), "--perf-prof", "--no-turbo-inlining"
    opsis.record("-g", "--no-runtimes", *node, ROOT / "tests/programs/hot.js", 0.4)
    show(opsis, page)
    assert table(page, "self-samples").most_common(1) == opsis.symbols().most_common(1)
    own = next(row for name, row in rows_of(opsis).items() if "compute " in name)["percent"]
    assert number(page.textContent(".key:has-text('JIT')")) > own - 0.1
    page.dblclick("td.function:has-text('compute')")
    assert number(page.textContent("#source-lines .code-row:has-text('// loop') .heat")) > own / 2
    assert heat_of(page, "#instructions") == pytest.approx(own, abs=0.2)


@pytest.mark.one_build
def test_source_is_beside_assembly_unless_left_out(recorded, page):
    show(recorded, page, "session:search", at="view=source")
    guilty = recorded.report("--lines", "session:search")["rows"][0]
    assert guilty["line"] == line_of("GUILTY")
    row = "#source-lines .code-row:has-text('GUILTY')"
    own = rows_of(recorded, "session:search")[guilty["symbol"]]["percent"]
    assert heat_of(page, "#source-lines") == pytest.approx(own, abs=0.05)
    page.hover(f"{row} .place")
    heat = number(page.textContent(f"{row} .heat"))
    assert heat > 0.9 * own
    assert heat_of(page, "#instructions .linked") == pytest.approx(heat, abs=0.2)

    show(recorded, page, "session:search", "--no-source", at="view=source")
    assert str(guilty["line"]) in page.texts("#source-lines .place")
    assert set(page.texts("#source code")) == {""}


@pytest.mark.one_build
def test_a_comparison_shows_absolute_change(recorded, page):
    words = ["session:split", "--diff", "session:flat"]
    show(recorded, page, *words, at="view=functions")
    row, *_ = recorded.report(*words)["rows"]
    assert page.texts("td.function")[0] == row["symbol"] == "sixty"
    assert number(page.textContent("td.self .grew")) == (row["weight"] - row["base_weight"]) / 1e6

    page.click("#flame-tab")
    red, _, blue, _ = page.evaluate(
        "[...document.getElementById('flame-canvas').getContext('2d').getImageData(300,9,1,1).data]"
    )
    assert red > 2 * blue


@pytest.mark.one_build
def test_events_can_be_switched_and_no_stacks_are_needed(recorded, page):
    show(recorded, page, "session:flat")
    assert "operf -g" in page.innerText("#no-stacks") and page.isVisible("#no-stacks")
    assert [name for name, _ in leftmost_frames(page)][:4] == ["all", "split", "split", "sixty"]
    for event in ("page-faults", "cpu-clock"):
        page.selectOption("#event", event)
        assert table(page, "self-samples") == recorded.symbols("session:flat", f"event:{event}")


@pytest.mark.one_build
def test_the_summary_gives_each_doubt_its_remedy(opsis, build, page):
    opsis.record("--unwind", "copy", build("stacks.c", "-s"), "other_stack")
    show(opsis, page)
    page.click("#trust")
    summary, report = page.innerText("#summary"), opsis.report("--stats")
    findings = report["stats"]["truncations"] + report["stats"]["unnamed"]
    assert len(findings) >= 2 and all(finding["remedy"] in summary for finding in findings)
    assert number(page.textContent(".stacks.worrying .verdict")) == report["truncated"]
    assert report["caveats"] and all(caveat["cause"] in summary for caveat in report["caveats"])
    assert number(page.textContent("#trust")) == len(report["caveats"])
    assert "stacks other_stack" in summary and report["events"][0]["name"] in summary


@pytest.mark.one_build
def test_a_check_is_marked_only_by_a_caveat_about_its_own_figure(opsis, build, page):
    opsis.record("-F", 200, build("split.c", "-s"), 0.1)
    opsis.record("-F", 200, build("split.c"), 0.1)
    show(opsis, page, "--diff", "previous")
    page.click("#trust")
    assert "shares are rough" in page.innerText(".caveats")
    assert page.isVisible(".checks:not(:last-child) .names.sound")
    assert page.isVisible(".checks:last-child .names.worrying")
    assert not page.isVisible(".losses.worrying >> nth=0")


@pytest.mark.one_build
def test_the_keyboard_reaches_everything(recorded, page):
    show(recorded, page, "session:split")
    for _ in range(20):
        page.keyboard.press("ArrowDown")
        if page.textContent("#announcement").startswith("sixty:"):
            break
    for key in ("ArrowRight", "Enter"):
        page.keyboard.press(key)
    assert page.textContent("#details h2") == "thirty"

    for key in ("Escape", "2", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    assert page.isVisible("#source-lines :text('thirty')")

    for key in ("t", "1", "/", "t", "e", "n", "Enter"):
        page.keyboard.press(key)
    visit(page, page.url())
    assert page.inputValue("#search") == "ten"
    assert page.getAttribute("html", "data-theme") == "dark"


@pytest.mark.one_build
def test_a_senseless_address_shows_the_profile(recorded, page):
    nonsense = (
        "view=x&event=9&lane=thread-999&selected=-7&zoom=1.x&from=9&to=2&sort=__proto__&search=/(/"
    )
    show(recorded, page, "session:split", at=nonsense)
    assert number(page.textContent("#shown")) == recorded.report("session:split")["samples"]


@pytest.mark.one_build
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

    assert HOSTILE in table(page, "self-samples") and "</title><script>" in page.title()
    page.click("#source-tab")
    assert f"</script><!-- {HOSTILE}" in page.innerText("#source-lines")
    assert page.texts("img") == []


@pytest.mark.one_build
def test_a_session_from_oprofile_has_no_timeline_but_all_else(opsis, page):
    opsis.run("tar", "xf", ROOT / "tests/classic/flat.tar.gz")
    words = [f"archive:{opsis.directory}"]
    show(opsis, page, *words)
    assert table(page, "self-samples").total() == opsis.report(*words)["samples"]
    assert not page.isVisible("#timeline")
    assert "time" in opsis.run("opexport", "--format=perf-script", *words, status=1).stderr


def test_a_comparison_needs_the_same_events(recorded):
    words = ["opview", "-o", "-", "--diff", "session:split", "session:flat"]
    assert "no samples of page-faults" in recorded.run(*words, status=1).stderr
    assert recorded.run(*words, "event:cpu-clock").stdout.startswith("<!doctype html>")


def test_the_browser_opens_only_on_a_desktop_and_without_o(recorded):
    opener = recorded.directory / "xdg-open"
    opener.write_text('#!/bin/sh\necho "$1" >>opened\n')
    opener.chmod(0o755)
    plain = {"PATH": f"{recorded.directory}:{recorded.environment['PATH']}"}
    desktop = {**plain, "DISPLAY": ":none"}

    assert "no desktop" in recorded.run("opview", "--no-source", env=plain).stderr
    recorded.run("opview", "session:search", "-o", "named.html", env=desktop)
    recorded.run("opview", "--no-source", env=desktop)
    opened = recorded.directory / "opened"
    wait_until(lambda: opened.exists() and opened.read_text())
    assert opened.read_text() == f"{recorded.directory}/opview.html\n"


NAMES = {
    "std::vector<int> ns::f<std::map<int, int> >(int, void (*)(int)) const": "ns::f",
    "bool A<B>::operator< <C>(C const&) [clone .isra.0]": "A::operator<.isra.0",
    "(anonymous namespace)::Pool::operator()(int)": "Pool::operator()",
    "operator new(unsigned long)": "operator new",
    "render[abi:cxx11](int)": "render",
    "main.(*Server).Serve": "main.(*Server).Serve",
    "<Vec<T> as core::ops::Drop>::drop": "<Vec<T> as core::ops::Drop>::drop",
    "libc.so.6+0x2724a": "libc.so.6+0x2724a",
}
GENERATED_NAMES = {
    "int java.lang.String.indexOf(int, int)": "java.lang.String.indexOf",
    "JS:*scan /srv/app/lexer.js:12:3": "JS:*scan lexer.js:12:3",
    "py::Parser.parse:/usr/lib/python3/ast.py": "py::Parser.parse:ast.py",
}


@pytest.mark.parametrize("how, names", [("Compiled", NAMES), ("Generated", GENERATED_NAMES)])
def test_short_names(how, names):
    script = (
        f"import {{ shorten{how} }} from './web/names.js';"
        f"for (const name of process.argv.slice(1)) console.log(shorten{how}(name));"
    )
    command = ["node", "--input-type=module", "-e", script, *names]
    assert subprocess.check_output(command, cwd=ROOT, text=True).splitlines() == [*names.values()]


def test_a_runtimes_internals_are_hidden_at_first(opsis, page):
    script = opsis.directory / "job.py"
    script.write_text("def work():\n    total = add()\n    return total\n")
    main, evaluate, add, collect = (
        native("/opt/python", name, IS_RUNTIME) for name in ("main", "eval", "add", "collect")
    )
    outside = [main, UNNAMED_CODE, stub("entry"), evaluate]
    session = Session(main).add(60, *outside, source(script, "work", 1, 2), add)
    session.add(10, *outside, source(script, "work", 1, 2, COMPILED))
    session.add(20, *outside, source(script, "work", 1, 3), native("/lib/libc.so.6", "memcpy"))
    session.add(10, main, collect).write(opsis.session)

    show(opsis, page)
    assert leftmost_frames(page) == [("all", 100), ("app", 100), ("work", 90), ("memcpy", 20)]
    assert table(page, "self-samples") == {"work": 70, "memcpy": 20, "collect": 10}
    page.click("#source-tab")
    assert page.texts("#source-lines .code-row:has(.heat:not(:empty)) code") == [
        "    total = add()"
    ]
    assert heat_of(page, "#source-lines") == 70

    page.click("#flame-tab")
    page.click("#internals")
    names = [name for name, _ in leftmost_frames(page)]
    assert names == ["all", "app", "main", "entry", "eval", "work", "add"]
    assert table(page, "self-samples") == +opsis.symbols()
    assert "internals=true" in page.url()

    show(opsis, page, "--frames=native")
    assert not page.isVisible("#internals")
