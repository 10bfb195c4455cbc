"""What opview does without a browser. tests/viewer has the page itself."""

import subprocess

import pytest

from harness import ROOT, wait_until
from timed_session import TimedSession


def test_a_comparison_needs_the_same_events(opsis, build):
    opsis.record(build("split.c"), 0.02)
    opsis.record("-e", "cpu-clock:1000000,page-faults:1", build("split.c"), 0.02)
    words = ["opview", "-o", "-", "--diff", "previous"]
    assert "no samples of page-faults" in opsis.run(*words, status=1).stderr
    assert opsis.run(*words, "event:cpu-clock").stdout.startswith("<!doctype html>")


def test_objdump_runs_once_for_each_image(opsis, build):
    opsis.record("-g", build("split.c", "-static"), 0.1)
    counter = opsis.directory / "objdump"
    counter.write_text('#!/bin/sh\necho "$*" >>runs\nexec /usr/bin/objdump "$@"\n')
    counter.chmod(0o755)
    path = f"{opsis.directory}:{opsis.environment['PATH']}"
    opsis.run("opview", "-o", "page.html", "lib-image:*/split", env={"PATH": path})
    assert len((opsis.directory / "runs").read_text().splitlines()) == 1


def test_the_browser_opens_only_on_a_desktop_and_without_o(opsis):
    TimedSession(10).run(0, 10, "main").write(opsis.session)
    opener = opsis.directory / "xdg-open"
    opener.write_text('#!/bin/sh\necho "$1" >>opened\n')
    opener.chmod(0o755)
    plain = {"PATH": f"{opsis.directory}:{opsis.environment['PATH']}"}
    desktop = {**plain, "DISPLAY": ":none"}

    assert "no desktop" in opsis.run("opview", "--no-source", env=plain).stderr
    opsis.run("opview", "-o", "named.html", env=desktop)
    opsis.run("opview", "--no-source", env=desktop)
    opened = opsis.directory / "opened"
    wait_until(lambda: opened.exists() and opened.read_text())
    assert opened.read_text() == f"{opsis.directory}/opview.html\n"


NAMES = {
    "std::vector<int> ns::f<std::map<int, int> >(int, void (*)(int)) const": "ns::f",
    "bool A<B>::operator< <C>(C const&) [clone .isra.0]": "A::operator<.isra.0",
    "(anonymous namespace)::Pool::operator()(int)": "Pool::operator()",
    "operator new(unsigned long)": "operator new",
    "render[abi:cxx11](int)": "render",
    "alloc::slice::<impl [T]>::sort::<u8>": "alloc::slice::sort",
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
