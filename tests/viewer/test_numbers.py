"""The page's numbers are opreport's, under every filter."""

import shutil

import pytest

from harness import ROOT, x86_only
from heap_reports import row_of, totals
from scripted_counters import MISPREDICTED, PID, PREDICTED, Program, read_group, take_in
from scripted_counters import with_branches
from scripted_session import COMPILED, IS_RUNTIME, UNNAMED_CODE, Session, native, source, stub
from timed_session import TimedSession

from .actions import click_at, colours_in, frames_at, inclusive, names_at, number, point_at
from .actions import rows_of, run_command_line, show, table, visit

pytestmark = pytest.mark.one_build


def test_the_table_has_opreports_numbers_and_nothing_is_fetched(recorded, page):
    path = show(recorded, page, "session:search")
    rows = rows_of(recorded, "session:search")
    assert table(page) == recorded.symbols("session:search")
    assert table(page, "total-samples") == inclusive(recorded, "session:search")
    assert table(page, "self")["untouched()"] == pytest.approx(
        rows["untouched()"]["percent"], abs=0.006
    )

    # A third of 300 samples is known to about five points.
    assert 4 < number(page.texts("tr:not(.part) td.self .margin")[1]) < 7
    assert {url.split("#")[0] for url in page.requests if not url.startswith("data:")} <= {
        path.as_uri()
    }


def test_the_table_sorts_and_leads_to_callers_and_callees(recorded, page):
    show(recorded, page, "session:split", at="view=functions&inlined=false")
    assert page.text("td.function") == "sixty"
    page.click("th.function button")
    names = page.texts("td.function .last")
    assert names == sorted(names, key=str.lower)
    page.click("th.function button")
    assert page.text("td.function .last") == names[-1]

    page.click("td.function .name[title=outer]")
    thirty = rows_of(recorded, "session:split")["thirty"]
    assert page.texts("#callers .name") == ["main"]
    assert page.texts("#callees .name")[:2] == ["sixty", "thirty"]
    assert number(page.texts("#callees .figure")[1]) == pytest.approx(
        thirty["inclusive_percent"], abs=0.006
    )
    assert page.texts("#callees .weight")[1].endswith(" ms")
    assert number(page.texts("#callees .weight")[1]) == thirty["inclusive_weight"] / 1e6
    page.click("#callers button")
    assert page.text("#details h2") == "main"


def test_the_flame_graph_zooms_and_back_undoes_it(recorded, page):
    show(recorded, page, "session:split")
    rows = rows_of(recorded, "session:split")
    frames = frames_at(page)
    assert frames[0] == ("all", recorded.report("session:split")["samples"])
    depth = frames.index(("sixty", rows["sixty"]["inclusive_samples"]))
    assert point_at(page, depth, 0.75) == ("thirty", rows["thirty"]["inclusive_samples"])

    click_at(page, depth, 0.75)
    assert point_at(page, depth)[0] == point_at(page, depth, 0.99)[0] == "thirty"
    assert page.text("#details h2") == "thirty"
    page.go(-1)
    assert point_at(page, depth)[0] == "sixty"
    page.go(1)
    visit(page, page.url())
    assert point_at(page, depth)[0] == "thirty"


def test_inverted_and_inlined(recorded, page):
    show(recorded, page, "session:search")
    names = names_at(page)
    assert names[names.index("count_present") :][:3] == ["count_present", "contains", "std::find"]

    page.click("#inlined")
    page.click("#inverted")
    (_, own), *_ = recorded.symbols("session:search").most_common()
    assert point_at(page, 1) == ("count_present", own) and point_at(page, 2)[0] == "main"


def test_an_inlined_function_has_a_row_and_its_hosts_self_is_explained(recorded, page):
    show(recorded, page, "session:search")
    host, own = recorded.symbols("session:search").most_common(1)[0]
    point_at(page, names_at(page).index("count_present"))
    assert number(page.text(".amount", "Self").split(" ms")[1]) == own
    assert "inlined into it" in page.text("#tooltip")

    through = recorded.report("session:search", "--focus=^contains$")["samples"]
    assert table(page, "total-samples", "tr.part")["contains"] == through
    assert 0.8 * own < table(page, "self-samples", "tr.part")["contains"] <= own
    page.click("tr.part .name[title=contains]")
    assert page.each("#callers .name", "node.title") == [host]
    page.click("#callers button")
    assert number(page.text(".card", "Self").split("·")[1]) == own
    assert "contains" in page.texts("#inlined-calls .name")

    page.click("#inlined")
    assert not page.texts("tr.part")


def test_recursion_counts_once_and_folds_through_inlined_frames(recorded, page):
    show(recorded, page, "session:frames")
    assert table(page, "total-samples") == inclusive(recorded, "session:frames")

    show(recorded, page, "session:frames", "--focus=^fib")
    assert sum(name.startswith("fib") for name in names_at(page)) > 2
    page.click("#collapsed")
    folded = [frame for frame in frames_at(page) if frame[0].startswith("fib")]
    assert [samples for _, samples in folded] == [point_at(page, 0)[1]]


def test_a_lane_filters_by_thread(recorded, page):
    show(recorded, page, "session:threads")
    page.click(".choose", "second")
    tid = page.text(".choose[aria-pressed=true] .id")
    expected = recorded.symbols("session:threads", f"tid:{tid}")
    assert table(page) == expected == run_command_line(recorded, page)
    page.click(".chip")
    assert table(page) == recorded.symbols("session:threads")


def test_processes_with_one_name_share_a_lane_and_are_told_by_their_commands(opsis, build, page):
    jobs = {"src/a/main.c": 0.02, "src/b/main.c": 0.08, "src/b/other.c": 0.04}
    opsis.record("sh", "-c", ";".join(f"{build('split.c')} {jobs[job]} {job}" for job in jobs))
    show(opsis, page)

    # The shell's children have lanes too, if they were sampled before they ran the program.
    names = page.texts(".lane .name")
    telling = [name.removeprefix("split") for name in names if name.startswith("split ")]
    assert telling == [" 0.08 b/main.c", " 0.04 other.c", " 0.02 a/main.c"]
    assert page.each(".choose", "node.title", "0.08")[0].endswith("split 0.08 src/b/main.c")

    page.click(".choose", "split×3")
    assert table(page) == opsis.symbols("image:*/split") == run_command_line(opsis, page)


def test_focus_and_ignore_from_any_frame(opsis, page):
    session = TimedSession(100).run(0, 40, "main;parse;it's[a|b]").run(40, 70, "main;parse;lex")
    session.run(70, 90, "main;emit;lex").run(90, 100, "main;parser").write(opsis.session)
    show(opsis, page)
    click_at(page, 3, button="right")
    page.click("#frame-menu .action", "Focus")
    assert point_at(page, 0) == ("all", 70)
    assert table(page) == {"it's[a|b]": 40, "lex": 30} == run_command_line(opsis, page)

    page.click("#flame-tab")
    assert point_at(page, 4)[0] == "it's[a|b]"
    page.press("x")
    visit(page, page.url())
    assert table(page) == {"lex": 30} == run_command_line(opsis, page)

    page.click(".chip", "Only parse")
    page.click("td .name[title=emit]")
    page.click("#details .action", "Ignore")
    assert table(page) == {"lex": 30, "parser": 10} == run_command_line(opsis, page)


def test_language_and_native_frames_can_be_switched(opsis, page):
    script = opsis.directory / "job.py"
    script.write_text("def work():\n    total = add()\n    return total\n")
    main, evaluate, add, collect = (
        native("/opt/python", name, IS_RUNTIME) for name in ("main", "eval", "add", "collect")
    )
    outside = [main, UNNAMED_CODE, stub("entry"), evaluate]
    session = Session(main).add(60, *outside, source(script, "work", 1, 2), add)
    late = [main, UNNAMED_CODE, evaluate, collect]
    session.add(10, *outside, source(script, "work", 1, 2, COMPILED), native_stack=late)
    session.add(20, *outside, source(script, "work", 1, 3), native("/lib/libc.so.6", "memcpy"))
    session.add(10, main, collect).write(opsis.session)

    show(opsis, page)
    assert frames_at(page) == [("all", 100), ("app", 100), ("work", 90), ("memcpy", 20)]
    assert table(page) == {"work": 70, "memcpy": 20, "collect": 10}
    page.click("#source-tab")
    heated = page.texts("#source-lines .code-row:has(.heat:not(:empty))")
    assert heated == ["70.00%70.00%2    total = add()", "20.00%20.00%3    return total"]

    page.click("#flame-tab")
    page.click("#frames button", "all")
    assert names_at(page) == ["all", "app", "main", "entry", "eval", "work", "add"]
    for frames in "all", "language", "native":
        page.click("#frames button", frames)
        assert table(page) == +opsis.symbols(f"--frames={frames}") == run_command_line(opsis, page)
    assert table(page)["collect"] == 20

    # Mixed frames lack this one, so they could not show the path through it.
    show(opsis, page, at="focus=add")
    assert page.text("#frames [aria-pressed=true]") == "all" and table(page) == {"add": 60}
    page.press("v")
    assert page.text("#frames [aria-pressed=true]") == "language"
    assert "language frames do not include" in page.text("#notice")
    show(opsis, page, "--frames=native")
    assert not page.is_visible("#frames")


def test_a_comparison_shows_absolute_change(recorded, page):
    words = ["session:split", "--diff", "session:flat"]
    show(recorded, page, *words, at="view=functions&inlined=false")
    row, *_ = recorded.report(*words)["rows"]
    assert page.text("td.function") == row["symbol"] == "sixty"
    assert number(page.text("td.self .grew")) == (row["weight"] - row["base_weight"]) / 1e6

    page.click("#flame-tab")
    ((red, _, blue, _),) = colours_in(page, "#flame-canvas", 0.3, 0.005, 0.01, 0.005)
    assert red > 2 * blue


def test_each_event_has_its_own_samples_unit_and_caveats(recorded, page):
    show(recorded, page, "session:flat")
    assert "operf -g" in page.text("#notice")
    assert names_at(page)[:4] == ["all", "split", "split", "sixty"]
    caveats = recorded.report("session:flat")["caveats"]
    assert "cpu-clock" in {caveat["event"] for caveat in caveats}
    for event in "page-faults", "cpu-clock":
        page.select("#event", event)
        symbols = recorded.symbols("session:flat", f"event:{event}")
        assert table(page) == symbols == run_command_line(recorded, page)
        assert page.text("#facts").endswith(f" {symbols.total()} samples")

        page.click("#trust")
        assert page.each("dt", "node.nextSibling.textContent", "Samples") == [str(symbols.total())]
        own = [caveat["cause"] for caveat in caveats if caveat["event"] == event]
        assert page.each(".caveats li", "node.firstChild.textContent") == own

    show(recorded, page, "session:flat", at="event=page-faults")
    assert page.text("#shown").endswith(" faults")


def test_an_event_without_samples_is_still_offered(opsis, build, page):
    opsis.record("-e", "cpu-clock:1000000,emulation-faults:1", build("split.c"), 0.02)
    show(opsis, page)
    page.select("#event", "emulation-faults")
    assert page.text("#notice") == "There are no samples of emulation-faults."
    for tab in page.each("[role=tab]:not([hidden])", "node.id"):
        page.click(f"#{tab}")
    assert "0 faults" in page.text(".events [aria-pressed=true]")


def test_the_summary_gives_each_doubt_its_remedy(opsis, build, page):
    opsis.record("--unwind", "copy", build("stacks.c", "-s"), "other_stack")
    show(opsis, page)
    page.click("#trust")
    summary, report = page.text("#summary"), opsis.report("--stats")
    findings = report["stats"]["truncations"] + report["stats"]["unnamed"]
    assert len(findings) >= 2 and all(finding["remedy"] in summary for finding in findings)
    assert number(page.text(".stacks.worrying .verdict")) == report["truncated"]
    assert report["caveats"] and all(caveat["cause"] in summary for caveat in report["caveats"])
    assert number(page.text("#trust")) == len(report["caveats"])
    assert "stacks other_stack" in summary and report["events"][0]["name"] in summary


def test_time_that_no_sample_has_is_a_caveat(opsis, page):
    TimedSession(1000, cpu=1000, sampled=400).run(0, 400, "main").write(opsis.session)
    (caveat,) = opsis.report()["caveats"]
    show(opsis, page, at="view=summary")
    assert page.text("#trust") == "1 caveat" and caveat["cause"] in page.text(".caveats")


def test_a_check_is_marked_only_by_a_caveat_about_its_own_figure(opsis, build, page):
    opsis.record("-F", 200, build("split.c", "-s"), 0.1)
    opsis.record("-F", 200, build("split.c"), 0.1)
    show(opsis, page, "--diff", "previous")
    page.click("#trust")
    assert "shares are rough" in page.text(".caveats")
    assert page.is_visible(".checks:not(:last-child) .names.sound")
    assert page.is_visible(".checks:last-child .names.worrying")
    assert not page.is_visible(".losses.worrying")


def test_a_heap_has_its_curve_and_all_three_figures(opsis, build, page):
    opsis.record("--heap", build("heap.c", "-lm"), "leak")
    show(opsis, page)
    peak = totals(opsis)["heap-peak"]["weight"] / 1e6
    assert number(page.text("#live-bytes .figure")) == pytest.approx(peak, rel=0.005)
    assert number(page.text("#facts").split("·")[2]) == pytest.approx(peak, rel=0.005)

    blocks = sum(row["allocations"] for row in opsis.report("-l", "event:heap-live")["rows"])
    assert number(page.text("#shown")) == pytest.approx(blocks, abs=2)

    page.click("#hottest button", "leak")
    for event in "heap-live", "heap-allocated":
        figure = number(page.each("#heap-figures .share", "node.lastChild.textContent", event)[0])
        assert figure == pytest.approx(row_of(opsis, event, "leak")["weight"] / 1e6, rel=0.005)


@x86_only
def test_topdown_and_branch_figures(opsis, build, page):
    program = Program(build("split.c", "-pie"))
    script = [(program.sixty, (10, 0, 10, 80))] * 300 + [(program.ten, (20, 50, 20, 10))] * 100
    take_in(opsis, read_group(program, script))
    show(opsis, page, at="view=hardware")
    cells = "[...node.cells].map((cell) => cell.textContent)"
    assert page.each(".topdown tbody tr", cells) == [
        ["sixty", "75.00%", "10.0%", "0.0%", "10.0%", "80.0%", "", "back end"],
        ["ten", "25.00%", "20.0%", "50.0%", "20.0%", "10.0%", "", "bad speculation"],
    ]
    assert "62.5%" in page.text("#hardware .panel", "back end")

    loop = [(program.sixty, program.ten, how) for how in [MISPREDICTED, *[PREDICTED] * 3]]
    take_in(opsis, with_branches(program, [(PID, [*loop, (program.ten, program.main, PREDICTED)])]))
    show(opsis, page, "session:current", at="view=hardware")
    first, second = page.each(".branches tbody tr", cells)
    assert first[0].startswith("sixtysplit.c:") and first[1].startswith("tensplit.c:")
    assert (first[2:], second[2:]) == (["80.00%", "4", "25.0%"], ["20.00%", "1", "0.0%"])


def test_a_session_from_oprofile_has_no_timeline_but_all_else(opsis, page):
    opsis.run("tar", "xf", ROOT / "tests/classic/flat.tar.gz")
    words = [f"archive:{opsis.directory}"]
    show(opsis, page, *words)
    assert table(page).total() == opsis.report(*words)["samples"]
    assert not page.is_visible("#timeline") and not page.is_visible("#chart-tab")
    assert "time" in opsis.run("opexport", "--format=perf-script", *words, status=1).stderr


def test_oprofiles_call_graph_gives_callers(opsis, page):
    opsis.run("tar", "xf", ROOT / "tests/classic/callgraph.tar.gz")
    words = [f"archive:{opsis.directory}"]
    show(opsis, page, *words)
    assert "call graph" in page.text("#notice") and "no stacks" not in page.text("#notice")

    hottest = max(opsis.report("--callgraph", *words)["rows"], key=lambda row: row["samples"])
    page.click("#hottest button")
    assert page.text("#details h2") == hottest["symbol"]
    callers = {caller["symbol"] for caller in hottest["callers"]}
    assert callers and set(page.texts("#callers .name")) == callers


def test_generated_code_has_its_colour_and_source(opsis, page):
    # Left to itself, V8 inlines the function into the script at a moment of its own choosing.
    node = shutil.which("node"), "--perf-prof", "--no-turbo-inlining"
    opsis.record("-g", "--no-runtimes", *node, ROOT / "tests/programs/hot.js", 0.4)
    show(opsis, page)
    assert table(page).most_common(1) == opsis.symbols().most_common(1)
    row = next(row for name, row in rows_of(opsis).items() if "compute " in name)
    assert number(page.text(".key", "JIT")) > row["percent"] - 0.1
    page.click("td.function", "compute", count=2)
    assert (
        number(page.text("#source-lines .code-row", "// loop").split("%")[0]) > row["percent"] / 2
    )
    heat = sum(number(text) for text in page.texts("#instructions .heat") if text)
    assert row["percent"] - 0.2 < heat < row["inclusive_percent"] + 0.2
