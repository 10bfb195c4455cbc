"""Chromium, through Playwright: page.mouse.click(3, 4) here is the same call there."""

import json
import shutil
import subprocess
from contextlib import contextmanager

from harness import ROOT


class Page:
    def __init__(self, driver, path=()):
        self.driver, self.path = driver, path

    def __getattr__(self, name):
        return Page(self.driver, (*self.path, name))

    def __call__(self, *arguments):
        return self.ask(self.path, arguments)["result"]

    def ask(self, path, arguments):
        """Any error in the page fails the test."""
        print(json.dumps([path, arguments]), file=self.driver.stdin, flush=True)
        answer = json.loads(self.driver.stdout.readline())
        assert not answer["faults"], "\n".join(answer["faults"])
        return answer

    def requested(self):
        return self.ask(["url"], [])["requests"]

    def texts(self, selector):
        nodes = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.evaluate(f"{nodes}.map((node) => node.textContent)")

    def box(self, selector):
        node = f"document.querySelector({json.dumps(selector)})"
        return self.evaluate(f"{node}.getBoundingClientRect().toJSON()")


@contextmanager
def chromium():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "install chromium"
    subprocess.run([ROOT / "scripts/node-modules"], check=True)
    command = ["node", ROOT / "tests/browser.js", program]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as node:
        yield Page(node)
