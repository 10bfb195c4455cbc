import shutil
import tempfile
from pathlib import Path

import pytest

from browser import BROWSERS, Browsers
from harness import Opsis


@pytest.fixture(scope="package")
def browsers():
    with Browsers() as started:
        yield started


@pytest.fixture(params=BROWSERS)
def page(request, browsers):
    """A test that has this runs once in each browser."""
    return browsers.page(request.param)


@pytest.fixture(scope="package")
def recorded(commands, scratch, build):
    """Its saved sessions are of real programs."""
    second_unit = build("frames.cpp", "-c", "-DSECOND_UNIT")
    with Opsis(commands, Path(tempfile.mkdtemp(dir=scratch))) as opsis:
        events = "cpu-clock:1000000,page-faults:1,major-faults:1"
        for name, words in {
            "threads": ["-g", build("tasks.c"), "threads"],
            "search": ["-g", build("search.cpp"), 0.2],
            "frames": ["-g", build("frames.cpp", second_unit)],
            "flat": ["-e", events, build("split.c"), 0.05],
            "split": ["-g", "-e", "cpu-clock:1000000", build("split.c"), 0.3],
        }.items():
            opsis.record(*words)
            shutil.copytree(opsis.session, opsis.session.with_name(name))
        yield opsis
