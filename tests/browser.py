"""Drives a page in Chromium or Firefox, with the real pointer and keys."""

import json
import shutil
import subprocess
from contextlib import ExitStack, contextmanager

from harness import ROOT, wait_until

# For each browser, what Puppeteer calls it, and the names of its program.
BROWSERS = {
    "chromium": ("chrome", ["chromium", "chromium-browser"]),
    "firefox": ("firefox", ["firefox-esr", "firefox"]),
}


def nodes_of(selector, text=""):
    """Returns JavaScript for the list of the elements that match and have that in their text."""
    every = f"[...document.querySelectorAll({json.dumps(selector)})]"
    return f"{every}.filter((node) => node.textContent.includes({json.dumps(text)}))"


class Page:
    """Where a method takes a `text`, it passes over the elements that do not have that."""

    def __init__(self, driver):
        self.driver, self.requests = driver, []

    def call(self, method, *arguments):
        """Calls a method of Puppeteer's Page. Any error in the page fails the test."""
        print(json.dumps([method.split("."), arguments]), file=self.driver.stdin, flush=True)
        answer = json.loads(self.driver.stdout.readline())
        assert not answer["faults"], "\n".join(answer["faults"])
        self.requests = answer["requests"]
        return answer["result"]

    def evaluate(self, script):
        return self.call("evaluate", script)

    def resize(self, width=1400, height=900):
        self.call("setViewport", {"width": width, "height": height})

    def goto(self, url):
        """It is loaded afresh, even if only the part after # is new."""
        self.call("goto", "about:blank")
        self.call("goto", url)

    def url(self):
        return self.evaluate("location.href")

    def go(self, steps):
        """Goes forward in the history of one page, or back."""
        listen = "addEventListener('popstate', () => done(), {once: true})"
        self.evaluate(f"new Promise((done) => {{ {listen}; history.go({steps}); }})")

    def wait_for(self, selector):
        wait_until(lambda: self.texts(selector))

    def wait_for_frame(self):
        """Events such as that of a scroll come with the next frame."""
        self.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")

    def each(self, selector, expression, text=""):
        """Returns `expression` for each `node` that matches."""
        return self.evaluate(f"{nodes_of(selector, text)}.map((node) => {expression})")

    def texts(self, selector, text=""):
        return self.each(selector, "node.textContent", text)

    def text(self, selector, text=""):
        return self.texts(selector, text)[0]

    def is_visible(self, selector, text=""):
        return any(self.each(selector, "node.getClientRects().length", text))

    def box(self, selector, text=""):
        return self.each(selector, "node.getBoundingClientRect().toJSON()", text)[0]

    def move(self, x, y):
        self.call("mouse.move", round(x), round(y))

    def hover(self, selector, text=""):
        """Fails if something else is in front of the middle of the element."""
        x, y, is_in_front = self.evaluate(
            f"""((node) => {{
                node.scrollIntoView({{block: 'nearest'}});
                const box = node.getBoundingClientRect();
                const middle = [box.x + Math.min(box.width / 2, 150), box.y + box.height / 2];
                return [...middle, node.contains(document.elementFromPoint(...middle))];
            }})({nodes_of(selector, text)}[0])"""
        )
        assert is_in_front, f"{selector} {text} cannot be reached"
        self.move(x, y)
        return round(x), round(y)

    def click(self, selector, text="", count=1):
        self.call("mouse.click", *self.hover(selector, text), {"count": count})

    def drag(self, start, end):
        self.move(*start)
        self.call("mouse.down")
        self.move(*end)
        self.call("mouse.up")

    def press(self, *keys):
        for key in keys:
            self.call("keyboard.press", key)

    def type_over(self, selector, text):
        """Replaces all the text of an input at one stroke, as a paste does."""
        self.each(selector, "{ node.focus(); node.select(); }")
        self.evaluate(f"document.execCommand('insertText', false, {json.dumps(text)})")

    def select(self, selector, value):
        self.call("select", selector, value)

    def choose_file(self, selector, path):
        self.wait_for(selector)
        file = f"new File([{json.dumps(path.read_text())}], {json.dumps(path.name)})"
        self.each(
            selector,
            f"""{{
                const chosen = new DataTransfer();
                chosen.items.add({file});
                node.files = chosen.files;
                node.dispatchEvent(new Event('change', {{bubbles: true}}));
            }}""",
        )


@contextmanager
def open_browser(name):
    kind, programs = BROWSERS[name]
    program = next(filter(None, map(shutil.which, programs)), None)
    assert program, f"install {programs[0]}"
    subprocess.run([ROOT / "scripts/node-modules"], check=True)
    command = ["node", ROOT / "tests/browser.js", kind, program]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as node:
        yield Page(node)


class Browsers(ExitStack):
    """Starts each browser when its page is first wanted."""

    def __init__(self):
        super().__init__()
        self.pages = {}

    def page(self, name):
        if name not in self.pages:
            self.pages[name] = self.enter_context(open_browser(name))
        self.pages[name].resize()
        return self.pages[name]
