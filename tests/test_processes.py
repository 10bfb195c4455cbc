"""Code keeps its own name, however its process, its file or its memory come and go."""

import os
import resource
import shutil
import signal

import pytest

from harness import (
    METHODS,
    SPLIT_SECONDS,
    assert_split,
    cpu_seconds_of,
    has_run,
    is_whole,
    needs_root,
    share,
    wait_until,
)


def renamed_split(build, name, *flags):
    return build("split.c", f"-Dsixty={name}", *flags)


def test_program_in_a_memfd(opsis, build):
    opsis.record("-g", build("tasks.c"), "memfd", build("split.c"), SPLIT_SECONDS)
    assert_split(opsis.symbols())
    assert share(opsis.stacks(), is_whole) > 0.97


@needs_root
@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_containers_with_one_path_that_are_gone(opsis, build, build_id):
    """Each file system gives its first file the same inode number."""
    (opsis.directory / "mount").mkdir()
    inside = 'mount -t tmpfs none mount && cp "$0" mount/app && exec mount/app 0.3'
    script = 'for app; do unshare -mpf sh -c "$0" "$app" & done; wait'
    apps = [
        renamed_split(build, name, f"-Wl,--build-id={build_id}") for name in ("first", "second")
    ]
    opsis.record("-g", "sh", "-c", script, inside, *apps)

    stacks = opsis.stacks("comm:app")
    for name in "first", "second":
        assert share(stacks, lambda s: s[-3:] == ("main", "outer", name)) == pytest.approx(
            0.3, abs=0.1
        )


@needs_root
def test_reused_process_id(opsis, build):
    programs = [shutil.copy(renamed_split(build, name), opsis.directory / name) for name in "ab"]
    opsis.record("-g", "unshare", "-pf", build("tasks.c"), "reuse", *programs * 10)
    outside = opsis.stacks()
    opsis.run(
        "unshare", "-pf", "--mount-proc", "operf", "-g", build("tasks.c"), "reuse", *programs * 10
    )
    assert len(opsis.count_by("process", "--by", "process", "comm:a")) <= 10

    for stacks in outside, opsis.stacks():
        hot = {(stack[0], stack[-2:]) for stack in stacks if stack[-1] in "ab"}
        assert hot == {("a", ("outer", "a")), ("b", ("outer", "b"))}


@pytest.mark.parametrize("how", ["remap", "overwrite"])
@pytest.mark.parametrize("when", ["before", "during"])
def test_text_in_anonymous_memory(opsis, build, how, when):
    if when == "during":
        opsis.record("-g", build("moved.c"), how)
    else:
        target = opsis.start(build("moved.c"), how)
        target.stdout.readline()
        recorder = opsis.start_recording("-g", "--pid", target.pid)
        target.stdin.close()
        assert recorder.wait(60) == 0
    assert share(opsis.stacks(), lambda s: is_whole(s) and has_run(s, "main", "hot")) > 0.9


@needs_root
def test_bpf_programs_that_come_and_go(opsis, build):
    opsis.record("-g", build("filtered.c"), "first", "second")
    symbols = opsis.symbols("lib-image:[[]bpf]")
    for name in "first", "second":
        assert share(symbols, lambda symbol: symbol.endswith(name)) == pytest.approx(0.5, abs=0.2)


@pytest.mark.one_build
def test_two_thousand_threads(opsis, build):
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    target = opsis.start(build("tasks.c"), "crowd")
    target.stdout.readline()
    words = "-e", "cpu-clock:100000,page-faults", "--pid", target.pid

    def limit_to(*limits):
        return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_NOFILE, limits)}

    refusal = opsis.record(*words, status=1, **limit_to(1024, 1024)).stderr
    assert "Too many open files: 2001 threads need" in refusal
    if hard < 2100 * 3 * os.cpu_count():
        pytest.skip("no privilege to open enough descriptors")

    recorder = opsis.start_recording(*words, **limit_to(1024, hard))
    target.stdin.close()
    assert recorder.wait(60) == 0
    threads = opsis.count_by("thread", "--by", "thread", "event:cpu-clock")
    assert len(threads) > 1950


@pytest.mark.parametrize("method", METHODS)
def test_library_loaded_while_the_recorder_was_stopped(opsis, build, method):
    libraries = [build("library.c", "-shared", "-fPIC", f"-DWORK={name}") for name in "ab"]
    target = opsis.start(
        "sh", "-c", 'read _; exec "$@"', "sh", build("tasks.c"), "libraries", *libraries * 50
    )
    recorder = opsis.start_recording("--unwind", method, "--pid", target.pid)
    recorder.send_signal(signal.SIGSTOP)
    target.stdin.close()
    wait_until(lambda: cpu_seconds_of(target.pid) > 0.5)
    recorder.send_signal(signal.SIGCONT)
    wait_until(lambda: cpu_seconds_of(target.pid) > 0.9)
    recorder.send_signal(signal.SIGINT)
    assert recorder.wait(60) == 0

    for library, name in zip(libraries, "ab"):
        assert share(opsis.symbols(f"lib-image:{library}"), name) > 0.95
    assert share(opsis.count_by("image"), "[unknown]") < 0.02


@pytest.mark.parametrize(
    "damage", [os.truncate, lambda path, _: (os.unlink(path), os.mkfifo(path))]
)
def test_file_that_is_damaged_during_the_recording(opsis, build, damage):
    library = shutil.copy(build("library.c", "-shared", "-fPIC"), opsis.directory / "library.so")
    script = '"$0" libraries "$1"; echo; read _; "$2" 0.2'
    words = "operf", "-g", "sh", "-c", script, build("tasks.c"), library, build("split.c")
    recorder = opsis.start(*words)
    recorder.stdout.readline()
    wait_until(lambda: "work" in opsis.run("opreport", "-l", status=(0, 1)).stdout)
    damage(library, 100)
    recorder.stdin.close()
    assert recorder.wait(60) == 0

    stacks = opsis.stacks()
    assert share(stacks, lambda s: is_whole(s) and has_run(s, "enter", "work")) > 0.35
    assert share(stacks, lambda s: is_whole(s) and "outer" in s) > 0.3
