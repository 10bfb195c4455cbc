"""The address, Back, the keyboard, the focus and the layout."""

import pytest

from harness import wait_until
from timed_session import TimedSession

from .actions import click_at, drag, names_at, number, place_in, point_at, search, show, table
from .actions import tooltip, visit, write_page

pytestmark = pytest.mark.one_build


def address(page):
    return page.url().split("#")[1]


def write_server(opsis, *threads):
    """Each thread is its name, its ID and a path, and runs for 100 ms."""
    session = TimedSession(100)
    for comm, tid, path in threads:
        session.run(0, 100, path, tid=tid, comm=comm)
    session.write(opsis.session)
    (opsis.directory / "page.html").unlink(missing_ok=True)
    return write_page(opsis)


def test_the_address_means_the_same_in_another_recording(opsis, page):
    write_server(opsis, ("reader", 2, "main;read;copy"), ("writer", 3, "main;write;flush"))
    show(opsis, page)
    page.click(".choose", "writer")
    click_at(page, 3)
    chosen = page.url()

    write_server(opsis, ("writer", 7, "main;write;sync"), ("logger", 8, "main;log"))
    visit(page, chosen)
    assert page.text(".chip") == "writer 7" and page.text("#details h2") == "write"
    assert names_at(page, 0.99) == ["all", "app", "main", "write", "sync"]

    write_server(opsis, ("reader", 2, "start;a;b"), ("logger", 3, "start;c;d"))
    visit(page, chosen)
    assert point_at(page, 0) == ("all", 200) and not page.texts("#details h2")

    # Threads that share a name have only their IDs to tell them apart.
    write_server(opsis, ("worker", 2, "a"), ("worker", 3, "b"))
    show(opsis, page)
    page.click(".choose", "worker3")
    chosen = page.url()
    write_server(opsis, ("worker", 4, "a"), ("worker", 5, "b"))
    visit(page, chosen)
    assert not page.texts(".chip")


def test_a_senseless_address_shows_the_profile(recorded, page):
    nonsense = (
        "view=constructor&event=9&lane=thread-999&selected=-7&zoom=1.x&from=9&to=2&sort=__proto__"
        "&search=/(/&frames=x&activity=x&ignore=absent"
    )
    show(recorded, page, "session:split", at=nonsense)
    assert number(page.text("#shown")) == recorded.report("session:split")["samples"]


def test_back_undoes_one_step_and_never_the_theme(recorded, page):
    show(recorded, page, "session:split")
    page.press("/", *"six")
    search(page, "thirty")
    drag(page, 0.2, 0.4)
    dragged = page.text(".chip")
    page.press("ArrowRight")
    assert page.text(".chip") != dragged
    page.press("t")
    (theme,) = page.each("html", "node.dataset.theme")

    def after_back():
        page.go(-1)
        assert page.each("html", "node.dataset.theme") == [theme]
        return page.each("#search", "node.value")[0], page.texts(".chip")

    steps = [after_back() for _ in range(4)]
    assert steps == [("thirty", [dragged]), ("thirty", []), ("six", []), ("", [])]
    assert address(page) == f"theme={theme}"


def test_a_zoom_leaves_the_frame_under_the_pointer_and_the_tooltip_follows_a_scroll(opsis, page):
    deep = ";".join(f"f{depth}" for depth in range(2, 80))
    TimedSession(100).run(0, 60, deep).run(60, 100, "f2;f3;other").write(opsis.session)
    show(opsis, page)
    place = place_in(page, 20, 0.3)
    page.call("mouse.click", *place, {"count": 2})
    page.wait_for_frame()
    assert page.text("#details h2") == "f20" == tooltip(page)[0]

    page.each("#flame", "node.scrollBy(0, 19 * 5)")
    wait_until(lambda: tooltip(page)[0] != "f20")
    assert tooltip(page)[0] == "f25"


def test_the_keyboard_reaches_everything(recorded, page):
    show(recorded, page, "session:split")
    page.move(0, 0)
    for _ in range(20):
        page.press("ArrowDown")
        if page.text("#announcement").startswith("sixty:"):
            break
    page.press("ArrowRight", "Enter")
    assert page.text("#details h2") == "thirty"

    page.press("Escape", "n", "2", "ArrowDown", "Enter")
    assert page.is_visible("#source-lines code", "thirty")

    page.press("o", "ArrowDown")
    assert " s – " in page.text("#announcement")

    page.press("t", "1", "/", *"ten", "Enter")
    (theme,) = page.each("html", "node.dataset.theme")
    visit(page, page.url())
    assert page.each("#search", "node.value") == ["ten"]
    assert f"theme={theme}" in address(page)


def test_the_focus_survives_a_chip_and_a_row(recorded, page):
    def focused_part():
        return page.evaluate("document.activeElement.closest('[id]')?.id")

    show(recorded, page, "session:split", at="from=10&to=200")
    page.click(".chip")
    assert focused_part() == "flame"
    page.click("#hottest button")
    assert focused_part() == "details"
    page.click("#callers button")
    assert focused_part() == "callers"
    page.press("2", "Enter")
    assert focused_part() == "source-lines"


@pytest.mark.parametrize("width", [1024, 1280])
def test_a_narrow_window_has_room_for_names_and_chips(recorded, page, width):
    page.resize(width, 768)
    show(recorded, page, "session:threads")
    page.click(".choose", "second")
    drag(page, 0.1, 0.9)
    top = page.box("main")["y"]
    click_at(page, 2)
    assert len(page.texts(".chip")) == 3 and page.box("main")["y"] == top
    assert page.box("nav")["height"] < 50
    assert all(page.each(".chip .name", "node.scrollWidth <= node.clientWidth"))
    assert page.box("#finder")["right"] <= width
    for chip in page.texts(".chip"):
        page.hover(".chip", chip)

    assert table(page) and page.box("td.function")["width"] > 300
    assert page.box("#function-table")["right"] <= page.box("#details")["x"]


@pytest.mark.parametrize("part", [0.01, 0.2, 0.6, 0.99])
def test_a_file_that_was_cut_short_says_so(recorded, page, part):
    whole = write_page(recorded, "session:split").read_bytes()
    path = recorded.directory / "cut.html"
    path.write_bytes(whole[: int(len(whole) * part)])
    page.goto(path.as_uri())
    assert "cut short" in page.evaluate("document.body.innerText")
