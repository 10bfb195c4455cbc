"""What a user does with the page, and reads from it."""

import json
import re
import shlex
from collections import Counter

ROW_HEIGHT = 19


def visit(page, url):
    page.goto(url)
    page.wait_for("body[data-ready]")


def write_page(opsis, *words):
    """Each page is written once."""
    path = opsis.directory / (re.sub(r"\W", "-", " ".join(["page", *words]))[-200:] + ".html")
    if not path.exists():
        opsis.run("opview", "-o", path, *words)
    return path


def show(opsis, page, *words, at=""):
    path = write_page(opsis, *words)
    visit(page, f"{path.as_uri()}#{at}")
    return path


def number(text):
    return float(re.search(r"[\d,.]+", text)[0].replace(",", ""))


def table(page, column="self-samples", rows="tr:not(.part)"):
    """Sums that column by the whole name of each function. Inlined ones are only parts."""
    page.click("#functions-tab")
    names = page.each(f"{rows} td .name", "node.title")
    sums = Counter()
    for name, text in zip(names, page.texts(f"{rows} td.{column}"), strict=True):
        sums[name] += number(text)
    return +sums


def rows_of(opsis, *words):
    return {row["symbol"]: row for row in opsis.report("-l", "--inclusive", *words)["rows"]}


def inclusive(opsis, *words):
    sums = Counter()
    for row in opsis.report("-l", "--inclusive", *words)["rows"]:
        sums[row["symbol"]] += row["inclusive_samples"]
    return sums


def place_in(page, depth, part, boxes="#flame"):
    """The point that is so far across a row of the flame graph, or of the chart."""
    canvas = page.box(f"{boxes} canvas")
    (scrolled,) = page.each(boxes, "node.scrollTop")
    y = canvas["y"] + (depth + 0.5) * ROW_HEIGHT - scrolled
    return round(canvas["x"] + part * canvas["width"]), round(y)


def tooltip(page):
    """The name and the samples of the frame that the tooltip describes. A comparison has none."""
    if not page.is_visible("#tooltip"):
        return None, 0
    samples = re.search(r"([\d,]+) samples?$", page.text(".amount"))
    return page.text("#tooltip .name"), samples and number(samples[1])


def point_at(page, depth, part=0.01, boxes="#flame"):
    page.move(*place_in(page, depth, part, boxes))
    return tooltip(page)


def click_at(page, depth, part=0.01, boxes="#flame", **options):
    page.call("mouse.click", *place_in(page, depth, part, boxes), options)


def frames_at(page, part=0.01, boxes="#flame"):
    frames = []
    while (frame := point_at(page, len(frames), part, boxes))[0] is not None:
        frames.append(frame)
    return frames


def names_at(page, part=0.01, boxes="#flame"):
    return [name for name, _ in frames_at(page, part, boxes)]


def drag(page, start, end):
    """Over that part of the timeline."""
    tracks = page.box("#tracks")
    page.drag(*((tracks["x"] + part * tracks["width"], tracks["y"] + 10) for part in (start, end)))


def search(page, text):
    """Returns the percentage that matched, or None."""
    page.type_over("#search", text)
    page.wait_for("#matched[aria-busy=false]")
    return number(page.text("#matched")) if page.text("#matched") else None


def colours_in(page, selector, x=0.0, y=0.0, width=1.0, height=1.0):
    """The colours in that part of a canvas, each as red, green, blue and opacity."""
    area = f"{x} * node.width, {y} * node.height, {width} * node.width, {height} * node.height"
    pixels = f"new Uint32Array(node.getContext('2d').getImageData({area}).data.buffer)"
    colours = page.each(selector, f"[...new Set({pixels})]")[0]
    return {tuple(colour.to_bytes(4, "little")) for colour in colours}


def command_line(page):
    page.click("#show-command")
    line = page.text("#command-line")
    page.press("Escape")
    return line


def run_command_line(opsis, page):
    """Gives the page's command to a shell, and returns the samples of each function."""
    line = command_line(page)
    assert shlex.split(line)[0] == "opreport"
    counts = Counter()
    for row in json.loads(opsis.run("sh", "-c", f"{line} --json").stdout)["rows"]:
        counts[row["symbol"]] += row["samples"]
    return +counts
