"""Which processes operf, optop and ocount take, and what becomes of a command's descendants."""

import json
import os
import re
import resource
import select
import shutil
import signal
from pathlib import Path

import pytest

from harness import NOBODY, needs_root, needs_user_events, preloading, share

GETPPID = "syscalls:sys_enter_getppid"
CALLS = 10  # by each worker of family.c
USERS = [
    pytest.param({}, id="self"),
    pytest.param(NOBODY, id="nobody", marks=[needs_root, needs_user_events]),
]


def start_family(opsis, program, *words, **options):
    family = opsis.start(program, *words, **options)
    assert family.stdout.readline() == "ready\n"
    return family


def unique_copy(opsis, program, suffix=""):
    """Its name is that of no process of another test."""
    return Path(shutil.copy(program, opsis.directory / f"{opsis.directory.name}{suffix}"))


def start_counting(opsis, *words, **options):
    counter = opsis.start("ocount", "--json", *words, **options)
    assert any("kill -SIGINT" in line for line in counter.stderr)
    return counter


def finish(tool, *targets):
    """Lets the targets work, and returns the output of the tool, which must end with them."""
    for target in targets:
        target.stdin.close()
    assert tool.wait(60) == 0
    return tool.stdout.read(), tool.stderr.read()


def target_pids(opsis):
    stats = opsis.run("opreport", "--stats").stdout
    return set(map(int, re.findall(r"\d+", re.search(r"Target:(.*?)\n\S", stats, re.S)[1])))


def titles(opsis):
    """The samples of each process of family.c that has a title."""
    rows = opsis.report("--by", "process")["rows"]
    return {row["command"]: row["samples"] for row in rows if "family: " in row["process"]}


def is_running(pid):
    try:
        return "\nState:\tZ" not in Path(f"/proc/{pid}/status").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return False


@pytest.mark.parametrize(
    "form", ["-p|{},{}", "-p|{}|--pid={}", "-p|{0}\n{1}\n|-p|{0}", "-p|{} {}", "-p|{}|{}|-F|997"]
)
def test_list_of_pids_is_recorded_until_all_have_ended(opsis, build, form):
    script = "sh", "-c", 'read _; exec "$0" 0.1', build("split.c")
    first, second = opsis.start(*script), opsis.start(*script)
    recorder = opsis.start_recording(*form.format(first.pid, second.pid).split("|"))
    first.communicate()
    finish(recorder, second)
    assert target_pids(opsis) == {first.pid, second.pid}
    for target in first, second:
        assert opsis.report(f"pid:{target.pid}")["samples"] == pytest.approx(100, rel=0.3)


@pytest.mark.parametrize("user", USERS)
@pytest.mark.parametrize("mode, options", [("workers", ["--children"]), ("late", [])])
def test_workers_are_recorded_with_their_titles(opsis, build, user, mode, options):
    family = start_family(opsis, build("family.c"), mode, 2, **user)
    finish(opsis.start_recording("-p", family.pid, *options, **user), family)
    assert titles(opsis) == {f"family: worker {n}": pytest.approx(200, rel=0.25) for n in (0, 1)}
    assert len(target_pids(opsis)) == (3 if options else 1)


@needs_root
def test_system_is_recorded_while_a_command_runs_and_without_titles(opsis, build):
    opsis.record("-s", "sh", "-c", '"$0" late 1; exit 3', build("family.c"), status=3)
    assert "the whole system" in opsis.run("opreport", "--stats").stdout
    assert opsis.symbols(f"image:{build('family.c')}")["work"] > 100
    assert titles(opsis) == {}


def test_processes_are_recorded_while_a_command_runs(opsis, build):
    target = opsis.start(build("split.c"), 100)
    opsis.record("-p", target.pid, "--", build("family.c"), "late", 1)
    assert share(opsis.symbols(), "sixty") > 0.8 and "work" not in opsis.symbols()
    assert target.poll() is None


def test_optop_shows_the_titles_of_matching_processes(opsis, build):
    program = unique_copy(opsis, build("family.c"))
    family = start_family(opsis, program, "workers", 2)
    top = opsis.start("optop", "-b", "-d0.1", "--name", program.name)
    top.stdout.readline()
    text, _ = finish(top, family)
    assert "family: worker 0" in text and "family: worker 1" in text


def test_name_longer_than_the_kernel_keeps(opsis):
    programs = [unique_copy(opsis, "/bin/cat", f"-long-{end}") for end in ("one", "other")]
    one, other = (opsis.start(program) for program in programs)
    for target in one, other:
        print(file=target.stdin, flush=True)
        target.stdout.readline()
    opsis.record("--name", programs[0].name, "--duration", "1ms")
    assert target_pids(opsis) == {one.pid}
    opsis.record("--name", f"{opsis.directory.name}*-o*", "--duration", "1ms")
    assert target_pids(opsis) == {one.pid, other.pid}


@pytest.mark.parametrize("tool, status", [("operf", 2), ("ocount", 2), ("optop", 1)])
def test_tool_does_not_match_itself(opsis, commands, tool, status):
    copy = unique_copy(opsis, commands / tool)
    opsis.record("true")  # or skip, if this user may not
    run = opsis.run(copy, "--name", copy.name, status=status)
    assert f"no process has a name that matches '{copy.name}'" in run.stderr


@needs_root
@needs_user_events
@pytest.mark.parametrize("tool", ["operf", "ocount"])
def test_processes_of_other_users(opsis, build, tool):
    program = unique_copy(opsis, build("family.c"))
    theirs = start_family(opsis, program, "workers", 1)
    words = tool, "--duration", "1ms", "--name", program.name
    assert "not allowed to profile any" in opsis.run(*words, status=1, **NOBODY).stderr

    start_family(opsis, program, "workers", 0, **NOBODY)
    assert "left out 2 processes" in opsis.run(*words, **NOBODY).stderr
    refusal = opsis.run(*words, "--pid", theirs.pid, status=1, **NOBODY).stderr
    assert f"not allowed to profile process {theirs.pid}" in refusal


@pytest.mark.parametrize(
    "words, message",
    [
        (["operf", "-p", ""], "the list is empty"),
        (["operf", "-p", "1,x"], "not a list of IDs"),
        (["operf", "--children", "true"], "--children needs --pid or --name"),
        (["operf", "--name", "a", "b"], "put -- before it"),
        (["operf", "--cgroup=a", "--cgroup=b"], "only one cgroup"),
        (["optop", "--cgroup=a", "--cgroup=b"], "only one cgroup"),
        (["ocount", "--cgroup=a", "--cgroup=b"], "only one cgroup"),
    ],
)
def test_refusals(opsis, words, message):
    assert message in opsis.run(*words, status=1).stderr


def test_lists_of_threads_add_up(opsis):
    pids = [opsis.start("cat").pid for _ in range(2)]
    words = "-t", "-e", "task-clock", "-r", pids[1], "-r", pids[0], "--duration", "1ms"
    rows = json.loads(opsis.run("ocount", "--json", *words).stdout)["rows"]
    assert [row["tid"] for row in rows] == sorted(pids)


@needs_root
@pytest.mark.parametrize("mode, count", [("workers", 300), ("forking", 600)])
def test_each_worker_is_recorded_once(opsis, build, mode, count):
    family = start_family(opsis, build("family.c"), mode, count)
    finish(opsis.start_recording("-e", GETPPID, "-p", family.pid, "--children"), family)
    calls = opsis.count_by("process", "--by", "process")
    assert list(calls.values()) == [CALLS] * int(family.stdout.read())


@needs_root
@pytest.mark.parametrize("mode, count", [("workers", 300), ("forking", 600)])
def test_each_worker_is_counted_once(opsis, build, mode, count):
    family = start_family(opsis, build("family.c"), mode, count)
    counts, _ = finish(start_counting(opsis, "-e", GETPPID, "-p", family.pid, "--children"), family)
    assert json.loads(counts)["rows"][0]["count"] == CALLS * int(family.stdout.read())


def test_too_many_processes_for_the_descriptors(opsis, build):
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128))

    family = start_family(opsis, build("family.c"), "workers", 100)
    for tool in "operf", "ocount":
        run = opsis.run(tool, "-p", family.pid, "--children", status=1, preexec_fn=limit)
        assert "101 threads need" in run.stderr


@pytest.mark.parametrize("options", [[], ["--children"]])
def test_ocount_tells_of_workers_left_out(opsis, build, options):
    family = start_family(opsis, build("family.c"), "workers", 2)
    counter = start_counting(opsis, "-e", "task-clock", "--pid", family.pid, *options)
    counts, warnings = finish(counter, family)
    assert (json.loads(counts)["rows"][0]["count"] > 0.35e9) == bool(options)
    assert bool(re.search("2 descendants .* add --children", warnings)) != bool(options)


@pytest.mark.parametrize("tool", ["operf", "ocount"])
def test_duration_ends_all_descendants_and_nothing_else(opsis, tool):
    """The tool shares its process group with a stranger, which is also its own child."""
    child = "sh -c 'echo $$; exec sleep 100 >&- 2>&-'"
    script = f"({child} &); setsid -f {child}; {child}; true"
    wrapper = 'sleep 100 >&- 2>&- & echo $!; exec "$@"'
    opsis.record("true")  # or skip, if this user may not
    run = opsis.run("sh", "-c", wrapper, "sh", tool, "--duration", "1.5s", "sh", "-c", script)
    stranger, *descendants = map(int, re.findall(r"^\d+$", run.stdout, re.M))
    survivors = [pid for pid in (stranger, *descendants) if is_running(pid)]
    for pid in survivors:
        os.kill(pid, signal.SIGKILL)
    assert len(descendants) == 3 and survivors == [stranger]


def test_duration_leaves_no_zombie(opsis):
    run = opsis.record("--duration", "0.5s", "sh", "-c", "sleep 100 & echo $!; wait")
    assert not Path(f"/proc/{int(run.stdout)}").exists()


def test_duration_kills_a_child_that_ignores_the_request(opsis):
    script = "(trap '' TERM; exec sleep 100) & wait"
    recorder = opsis.start("operf", "--duration", "0.3s", "sh", "-c", script)
    assert recorder.wait(60) == 0
    assert select.select([recorder.stdout], [], [], 0)[0], "something still holds the pipe"


@pytest.mark.parametrize("tool", ["operf", "ocount"])
def test_daemon_is_left_alone_and_has_its_usual_parent(opsis, tool):
    def start_daemon(*wrapper):
        script = "setsid sleep 100 >&- 2>&- & echo $!"
        report = 'pid=$(sh -c "$0"); echo $pid $(grep PPid /proc/$pid/status)'
        run = opsis.run(*wrapper, "sh", "-c", report, script)
        pid, _, parent = run.stdout.split()[:3]
        assert is_running(pid)
        os.kill(int(pid), signal.SIGKILL)
        return pid, parent, run.stderr

    opsis.record("true")  # or skip, if this user may not
    pid, parent, stderr = start_daemon(tool)
    assert parent == start_daemon()[1]
    if tool == "ocount":
        assert f"--pid {pid}," in stderr


@needs_root
@needs_user_events
@pytest.mark.parametrize("mode", [0o4755, 0o2755, 0o711, 0o755], ids=oct)
def test_ocount_tells_of_a_program_that_was_detached(opsis, build, mode):
    program = Path(shutil.copy(build("split.c"), opsis.directory / "guarded"))
    program.chmod(mode)
    if mode > 0o777 and os.statvfs(program).f_flag & os.ST_NOSUID:
        pytest.skip("no privilege can be gained on this file system")
    script = f"{build('split.c')} 0.1; ./guarded 0.3; true"
    stderr = opsis.run("ocount", "-e", "page-faults", "sh", "-c", script, **NOBODY).stderr
    shares = re.findall(r"([\d.]+)% of the CPU time was not counted.*\(guarded\)", stderr)
    assert list(map(float, shares)) == ([] if mode == 0o755 else [pytest.approx(75, abs=10)])


@needs_user_events
def test_event_that_missed_its_enabling_is_enabled_again(opsis, build):
    preload = preloading(build("missed_enable.c", "-shared", "-fPIC"))
    target = opsis.start("sh", "-c", f"read line; exec {build('split.c')} 1", **NOBODY)
    finish(opsis.start_recording("--pid", target.pid, env=preload, **NOBODY), target)
    assert opsis.symbols()["sixty"] == pytest.approx(600, rel=0.2)
