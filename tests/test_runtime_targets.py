"""Language frames for each kind of target. Each runtime's own file tests how exact they are."""

import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

import nested_calls
from always_on import shut_down, start_daemon
from harness import (
    METHODS,
    NOBODY,
    has_run,
    is_whole,
    needs_root,
    needs_user_events,
    share,
    wait_until,
)
from nested_calls import PROGRAMS, assert_frames, functions_in

EXECUTABLES = {
    "python": os.environ.get("OPSIS_PYTHON", "/usr/bin/python3"),
    "java": os.environ.get("OPSIS_JAVA", shutil.which("java")),
    "node": os.environ.get("OPSIS_NODE", shutil.which("node")),
    "ruby": os.environ.get("OPSIS_RUBY", "/usr/bin/ruby"),
    "php": os.environ.get("OPSIS_PHP", "/usr/bin/php"),
    "perl": os.environ.get("OPSIS_PERL", "/usr/bin/perl"),
}
RATE = "-e", "cpu-clock", "-F", 997
SECONDS = 0.3
UNTIL_KILLED = 1000


@pytest.fixture(scope="module")
def scripts(scratch):
    return nested_calls.install(scratch / "nested")


@pytest.fixture(params=[("python", "java", "node"), ("ruby", "php", "perl")], ids="-".join)
def languages(request):
    """Those that run at once. More would keep the recorder from a CPU for much of a test."""
    return request.param


def command_of(language, folder, seconds):
    return [*PROGRAMS[language].command(folder, EXECUTABLES[language]), seconds]


def start_warm(opsis, commands, **options):
    """Starts a command for each language, and returns their process ids once they are warm."""
    children = {language: opsis.start(*words, **options) for language, words in commands.items()}
    for child in children.values():
        assert child.stdout.readline() == "ready\n", child.stderr.read()
    return {language: child.pid for language, child in children.items()}


def start_all(opsis, scripts, languages, **options):
    commands = {language: command_of(language, scripts, UNTIL_KILLED) for language in languages}
    return start_warm(opsis, commands, **options)


def cpu_seconds_of_all_threads(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def let_run(pids):
    """Lets each process have its CPU time, however busy the machine is, and then stops it. It stays
    for a recorder that is behind to read names from."""
    goals = {pid: cpu_seconds_of_all_threads(pid) + SECONDS for pid in pids.values()}
    wait_until(lambda: all(cpu_seconds_of_all_threads(pid) > goals[pid] for pid in goals))
    for pid in goals:
        os.kill(pid, signal.SIGSTOP)


def record_running(opsis, pids, *words, **options):
    recorder = opsis.start_recording(*RATE, *words, **options)
    let_run(pids)
    recorder.terminate()
    messages = recorder.stderr.read()
    assert recorder.wait(60) == 0, messages


def pid_option(pids):
    return "--pid=" + ",".join(map(str, pids.values()))


def assert_all_frames(opsis, pids, *words):
    for language, pid in pids.items():
        stacks = assert_frames(opsis, PROGRAMS[language], f"tgid:{pid}", *words)
        assert share(stacks, lambda stack: "inner" in functions_in(stack)) > 0.5, language


@pytest.mark.parametrize("method", METHODS)
def test_running_processes(opsis, scripts, languages, method):
    pids = start_all(opsis, scripts, languages)
    record_running(opsis, pids, "--unwind", method, pid_option(pids))
    assert_all_frames(opsis, pids)


@needs_user_events
def test_running_processes_of_an_ordinary_user(opsis, scripts, languages):
    scope = Path("/proc/sys/kernel/yama/ptrace_scope")
    if scope.exists() and int(scope.read_text()) > 0:
        pytest.skip("Yama forbids reading a process that the recorder did not start")
    pids = start_all(opsis, scripts, languages, **NOBODY)
    record_running(opsis, pids, "-g", pid_option(pids), **NOBODY)
    assert_all_frames(opsis, pids)


@needs_root
def test_recording_that_ends_before_its_runtimes_are_found(opsis, scripts):
    """The recorder is held up, and hears of the end together with the samples."""
    fixed_addresses = ["setarch", "--addr-no-randomize"]  # which makes the copy of a stack smaller
    commands = {
        name: [*fixed_addresses, *command_of(name, scripts, UNTIL_KILLED)]
        for name in ("java", "node")
    }
    pids = start_warm(opsis, commands)
    for pid in pids.values():
        os.kill(pid, signal.SIGSTOP)
    recorder = opsis.start_recording("-F", 199, "--unwind", "copy", pid_option(pids))
    recorder.send_signal(signal.SIGSTOP)
    for pid in pids.values():
        os.kill(pid, signal.SIGCONT)
    let_run(pids)
    recorder.terminate()
    recorder.send_signal(signal.SIGCONT)
    assert recorder.wait(60) == 0
    for language, pid in pids.items():
        assert_frames(opsis, PROGRAMS[language], f"tgid:{pid}", least=3)


@needs_root
@pytest.mark.one_build
def test_whole_system(opsis, scripts, languages):
    pids = start_all(opsis, scripts, languages)
    record_running(opsis, pids, "-g", "--system-wide")
    assert_all_frames(opsis, pids)


@needs_root
@pytest.mark.one_build
def test_daemon(opsis, scripts, languages):
    daemon = start_daemon(opsis, "-g", "-F", 997)
    pids = start_all(opsis, scripts, languages)
    let_run(pids)
    shut_down(daemon)
    for language, pid in pids.items():
        assert_frames(opsis, PROGRAMS[language], f"tgid:{pid}")


@pytest.mark.parametrize("language", PROGRAMS)
def test_optop(opsis, scripts, language):
    words = command_of(language, scripts, SECONDS)
    text = opsis.run("optop", "--batch", "--delay=1m", "--rows=1000", *words).stdout
    source = re.escape(PROGRAMS[language].source)
    assert re.search(rf"%  .*\binner\b.* {source}$", text, re.M), text[:3000]


# The runtime and its program are at paths that lead nowhere outside.
CONTAINER = """
set -e
scripts=$1 home=$2; shift 2
mount -t tmpfs none root && cd root
for name in usr etc dev bin lib lib64; do
    [ ! -e /$name ] || { mkdir $name && mount --rbind /$name $name; }
done
inside=contained/${home##*/}
mkdir -p proc tmp old $inside
mount --rbind "$home" $inside
mount -t proc none proc
cp -r "$scripts" contained/scripts
/sbin/pivot_root . old && umount --lazy old
exec "$@"
"""


def in_container(language, scripts):
    executable = Path(EXECUTABLES[language]).resolve()
    home = executable.parent.parent
    inside = Path("/contained") / executable.relative_to(home.parent)
    words = [*PROGRAMS[language].command("/contained/scripts", inside), UNTIL_KILLED]
    return ["unshare", "-pfm", "sh", "-c", CONTAINER, "sh", scripts, home, *words]


@needs_root
@pytest.mark.one_build
@pytest.mark.parametrize("method", METHODS)
def test_containers(opsis, scripts, languages, method):
    if subprocess.run(["unshare", "-pfm", "true"]).returncode != 0:
        pytest.skip("needs the privilege to make namespaces")
    (opsis.directory / "root").mkdir()
    parents = start_warm(opsis, {name: in_container(name, scripts) for name in languages})
    pids = {
        language: int(Path(f"/proc/{parent}/task/{parent}/children").read_text())
        for language, parent in parents.items()
    }
    record_running(opsis, pids, "--unwind", method, pid_option(pids))
    assert_all_frames(opsis, pids)


# It runs the program, forks a child that does the same, and then becomes the command given.
FORK_AND_EXEC = f"""
import os, sys, nested
nested.main({SECONDS})
child = os.fork()
if child == 0:
    nested.main({SECONDS})
    os._exit(0)
os.wait()
print(os.getpid(), child, flush=True)
os.execv(sys.argv[1], sys.argv[1:])
"""


def python_running(code, scripts):
    return ["env", f"PYTHONPATH={scripts}", EXECUTABLES["python"], "-B", "-c", code]


@pytest.mark.one_build
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("language", ["java", "node"])
def test_fork_and_exec(opsis, scripts, language, method):
    words = [*python_running(FORK_AND_EXEC, scripts), *command_of(language, scripts, SECONDS)]
    output = opsis.record(*RATE, "--unwind", method, *words).stdout
    parent, child = re.search(r"(\d+) (\d+)", output).groups()
    assert_frames(opsis, PROGRAMS["python"], f"tgid:{child}")
    assert_frames(opsis, PROGRAMS["python"], f"tgid:{parent}", "comm:python*")
    assert_frames(opsis, PROGRAMS[language], f"tgid:{parent}", "comm:java,node*,MainThread")


MAIN_THREAD_EXITS = f"""
import ctypes, threading, nested
threading.Thread(target=nested.main, args=[{UNTIL_KILLED}]).start()
ctypes.CDLL(None).pthread_exit(None)
"""


@pytest.mark.one_build
@pytest.mark.parametrize("method", METHODS)
def test_process_whose_main_thread_has_exited(opsis, scripts, method):
    pids = start_warm(opsis, {"python": python_running(MAIN_THREAD_EXITS, scripts)})
    wait_until(lambda: ") Z " in Path(f"/proc/{pids['python']}/stat").read_text())
    record_running(opsis, pids, "--unwind", method, pid_option(pids))
    assert_all_frames(opsis, pids)


@pytest.mark.one_build
@pytest.mark.parametrize("method", METHODS)
def test_no_runtimes(opsis, scripts, languages, method):
    pids = start_all(opsis, scripts, languages)
    record_running(opsis, pids, "--no-runtimes", "--unwind", method, pid_option(pids))
    for pid in pids.values():
        stacks = opsis.stacks(f"tgid:{pid}")
        assert stacks.total() > 20
        assert not any(map(functions_in, stacks))


@pytest.mark.one_build
@pytest.mark.parametrize("language", ["ruby", "php", "perl"])
def test_heap_has_native_frames_and_says_so(opsis, scripts, language):
    opsis.record("--heap", *command_of(language, scripts, 0.05))
    caveats = opsis.report("event:heap-allocated")["caveats"]
    assert any("--heap reads only Python's" in caveat["cause"] for caveat in caveats), caveats
    assert not any(map(functions_in, opsis.stacks("event:heap-allocated")))


@pytest.mark.one_build
@needs_root
def test_start_of_a_process_is_not_said_to_lack_frames(opsis):
    """Nearly all of its time goes in the dynamic linker, and in starting and ending PHP."""
    opsis.record(
        *RATE, "-g", "sh", "-c", f"for i in 1 2 3 4 5 6; do {EXECUTABLES['php']} -r ''; done"
    )
    assert sum(c["percent"] for c in opsis.report()["caveats"] if "moved on" in c["cause"]) < 10


# The child is closed to the recorder from its start. Its parent may have been opened before.
NOT_DUMPABLE = f"""
import ctypes, os, nested
PR_SET_DUMPABLE = 4
assert ctypes.CDLL(None).prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) == 0
if os.fork() == 0:
    print(os.getpid())
    nested.main({SECONDS})
else:
    os.wait()
"""


@needs_user_events
def test_process_that_is_not_dumpable(opsis, scripts):
    run = opsis.record(*RATE, "-g", *python_running(NOT_DUMPABLE, scripts), **NOBODY)
    child = f"tgid:{run.stdout.split()[0]}"
    stacks = opsis.stacks(child)
    assert not any(map(functions_in, stacks))
    assert share(stacks, lambda s: is_whole(s) and has_run(s, "_PyEval_EvalFrameDefault")) > 0.8

    (caveat,) = [c for c in opsis.report(child)["caveats"] if "dumpable" in c["cause"]]
    assert caveat["percent"] > 80 and "root" in caveat["remedy"]
    assert "dumpable" in run.stderr
