"""Each test has a directory of its own, and unless it is marked, the build with sanitizers."""

import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import IS_ROOT, ROOT, Opsis, preloading, stolen_seconds

pytest.register_assert_rewrite("interpreters")


class RecordingCheck:
    """Fails a run that skipped its way to a pass, without one recording."""

    def __init__(self):
        self.outcomes = set()
        self.has_recorded = False

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self):
        """Under xdist, only a test's report reaches the process that judges the run."""
        report = (yield).get_result()
        report.has_recorded = Opsis.has_recorded

    def pytest_runtest_logreport(self, report):
        self.has_recorded |= getattr(report, "has_recorded", False)
        if report.when == "call" or report.skipped:
            self.outcomes.add(report.outcome)

    def complaint(self):
        if "skipped" in self.outcomes and not self.has_recorded and not IS_ROOT:
            return "nothing was recorded; run 'make test', or run pytest through scripts/as-root"
        if self.outcomes == {"skipped"}:
            return "every test was skipped"
        return None

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_sessionfinish(self, session):
        """It wraps the summary, so that its verdict is the last line."""
        yield
        is_worker = hasattr(session.config, "workerinput")
        if session.exitstatus == pytest.ExitCode.OK and not is_worker and self.complaint():
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
            terminal = session.config.pluginmanager.get_plugin("terminalreporter")
            terminal.write_line(f"FAILED: {self.complaint()}", red=True, bold=True)


def pytest_addoption(parser):
    parser.addoption("--build", action="append", help="a folder of build/; may be repeated")


def pytest_configure(config):
    config.pluginmanager.register(RecordingCheck())

    # What nohup or a shell's & made us ignore, the commands under test would ignore too.
    for number in signal.SIGHUP, signal.SIGINT, signal.SIGQUIT:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_call(item):
    """A failure that is hard to repeat is reported with what may explain it."""
    stolen_before = stolen_seconds()
    outcome = yield
    opsis = item.funcargs.get("opsis")
    if outcome.excinfo and opsis and opsis.session.exists():
        stats, errors = opsis.start("opreport", "--stats").communicate(timeout=120)
        stolen = stolen_seconds() - stolen_before
        machine = f"Load {os.getloadavg()[0]:.1f}; the host took {stolen:.2f} s from the CPUs.\n"
        item.add_report_section("call", "last recording", machine + stats + errors)


def pytest_generate_tests(metafunc):
    if "commands" in metafunc.fixturenames:
        is_slow = metafunc.definition.get_closest_marker("one_build")
        builds = metafunc.config.getoption("build") or ["release" if is_slow else "sanitize"]
        metafunc.parametrize("commands", builds, indirect=True, scope="session")


@pytest.fixture(scope="session")
def scratch():
    """Unlike pytest's own, this directory is open to the ordinary user of some tests."""
    with tempfile.TemporaryDirectory(prefix="opsis-tests-") as directory:
        os.chmod(directory, 0o755)
        yield Path(directory).resolve()


@pytest.fixture(scope="session")
def commands(request, scratch):
    directory = scratch / request.param
    directory.mkdir(exist_ok=True)
    for path in (ROOT / "build" / request.param / "src").glob("o*"):
        if path.is_file():
            shutil.copy(path, directory)
    shutil.copy(ROOT / "build" / request.param / "agent/libopheap.so", directory)
    return directory


@pytest.fixture(scope="session")
def build(scratch):
    """build("split.c", "-static") returns the path of that program, compiled once."""
    built = {}

    def compile_once(source, *flags, compiler="gcc"):
        key = (source, flags, compiler)
        if key not in built:
            output = Path(tempfile.mkdtemp(dir=scratch)) / Path(source).stem
            output.parent.chmod(0o755)
            if source.endswith(".cpp"):
                compiler = {"gcc": "g++", "clang": "clang++"}[compiler]
            usual = ["-O2", "-g", "-fomit-frame-pointer", "-pthread", "-D_GNU_SOURCE"]
            path = ROOT / "tests/programs" / source
            subprocess.run([compiler, *usual, path, *flags, "-o", output], check=True)
            built[key] = output
        return built[key]

    return compile_once


@pytest.fixture
def opsis(commands, scratch):
    directory = Path(tempfile.mkdtemp(dir=scratch))
    directory.chmod(0o777)
    with Opsis(commands, directory) as tools:
        yield tools
    shutil.rmtree(directory)


@pytest.fixture
def stolen():
    """stolen() returns the seconds that a host has taken from the CPUs during this test."""
    before = stolen_seconds()
    return lambda: stolen_seconds() - before


@pytest.fixture
def sharing(build):
    """The environment for a recorder whose hardware events have a counter half of the time."""
    return preloading(build("shared_counter.c", "-shared", "-fPIC"))


@pytest.fixture
def cgroup():
    mounts = [line.split() for line in Path("/proc/self/mounts").read_text().splitlines()]
    own = [m[1] for m in mounts if m[2] == "cgroup" and "perf_event" in m[3]]
    roots = own + [m[1] for m in mounts if m[2] == "cgroup2"]
    if not roots or not os.access(roots[0], os.W_OK):
        pytest.skip("no privilege to make a cgroup")
    path = Path(roots[0]) / f"opsis-test-{os.getpid()}"
    path.mkdir()
    yield path
    path.rmdir()
