"""However a program was built, and wherever its debug information is, its code gets its name."""

import os
import re
import shutil
import socket
import struct
from pathlib import Path

import pytest

from harness import (
    NOBODY,
    ROOT,
    SPLIT_SECONDS,
    has_run,
    is_whole,
    line_of,
    needs_root,
    share,
    wait_until,
    x86_only,
)

PROGRAMS = ROOT / "tests/programs"
SPIN_LINES = {("burn.h", line_of("turns--) {", "burn.h") + i) for i in range(3)}


def record(opsis, *words):
    return opsis.record("-g", "-F", 2000, *words)


def hottest_line(opsis, *words, **options):
    row = opsis.report("--lines", *words, **options)["rows"][0]
    return Path(row["file"]).name, row["line"]


def without_startup(stacks):
    """On a busy host, the page faults of starting can take as long as a short program."""
    return {
        stack: count
        for stack, count in stacks.items()
        if "main" in stack or not stack[-1].endswith("_[k]")
    }


def assert_named(opsis, *words):
    """For split.c, whose `ten` is private."""
    stacks = without_startup(opsis.stacks(*words))
    assert share(stacks, lambda stack: has_run(stack, "main", "outer", "sixty")) > 0.45
    assert share(stacks, lambda stack: has_run(stack, "main", "ten")) > 0


def assert_inlining(opsis, *words):
    stacks = without_startup(opsis.stacks("--inline", *words))
    assert share(stacks, lambda stack: has_run(stack, "sixty", "burn_[i]", "spin_[i]")) > 0.4
    assert hottest_line(opsis, *words) in SPIN_LINES


def build_id_of(opsis, path):
    return re.search(r"Build ID: (\w+)", opsis.run("readelf", "-n", path).stdout)[1]


def stripped_copy(opsis, program):
    """Makes ./app and ./app.debug."""
    opsis.run("objcopy", "--only-keep-debug", program, "app.debug")
    opsis.run("strip", program, "-o", "app")


@pytest.mark.parametrize(
    "compiler, flags",
    [
        *(("gcc", f"-fuse-ld={linker} -no-pie") for linker in ("bfd", "gold", "lld", "mold")),
        *(("clang", f"-fuse-ld={linker}") for linker in ("bfd", "gold", "lld", "mold")),
        ("gcc", "-static"),
        ("gcc", "-static-pie"),
        ("gcc", "-flto"),
        ("musl-gcc", "-static"),
        pytest.param("gcc", "-m32", marks=x86_only),
        ("gcc", "-gz=zlib"),
        ("gcc", "-gz=zlib-gnu"),
        ("gcc", "-Wl,--compress-debug-sections=zstd"),
    ],
)
def test_ways_to_build(opsis, build, compiler, flags):
    record(opsis, build("split.c", *flags.split(), compiler=compiler), 0.1)
    assert_named(opsis)
    assert_inlining(opsis)


@x86_only
def test_second_code_segment_after_a_large_bss(opsis, build):
    record(opsis, build("layout.c", "-Wl,--section-start=.far=0x20000000"))
    assert share(opsis.stacks(), lambda stack: has_run(stack, "main", "far")) > 0.9
    assert hottest_line(opsis) in SPIN_LINES


@pytest.mark.parametrize(
    "flags",
    [
        "-Wl,-z,lazy",
        "-Wl,-z,now",
        "-fuse-ld=lld",
        "-fuse-ld=mold",
        pytest.param("-fcf-protection -Wl,-z,ibtplt", marks=x86_only),
        pytest.param("-m32", marks=x86_only),
    ],
)
def test_plt_stubs(opsis, build, flags):
    program = build("stubs.c", "-fno-builtin", *flags.split())
    for _ in range(20):  # in some runs a CPU hardly ever stops at the stub's one instruction
        opsis.record("-g", "-F", 5000, program)
        in_stub = [stack for stack in opsis.stacks("lib-image:*/stubs") if stack[-1] == "labs@plt"]
        if in_stub:
            break
    assert in_stub and all(stack[-3:-1] == ("main", "hot") for stack in in_stub)
    assert share(opsis.symbols("lib-image:*/stubs"), lambda s: s in ("hot", "labs@plt")) > 0.95
    assert "no source line" not in opsis.run("opreport", "--lines", "lib-image:*/stubs").stderr


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_names_outlive_the_build(opsis, build, build_id):
    shutil.copy(build("split.c", f"-Wl,--build-id={build_id}"), opsis.directory / "app")
    record(opsis, "./app", 0.1)
    shutil.copy(build("stacks.c", f"-Wl,--build-id={build_id}"), opsis.directory / "app")
    assert_named(opsis)
    assert hottest_line(opsis) == ("", 0)

    opsis.run("sh", "-c", "rm app && mv oprofile_data elsewhere")
    assert_named(opsis, "--session-dir", "elsewhere")


@needs_root
def test_kernel_names_travel_with_the_session(opsis, build):
    """An ordinary user is told no kernel addresses, and so could name nothing afresh."""
    record(opsis, build("stacks.c"), "reads")
    opsis.run("chmod", "-R", "a+rX", "oprofile_data")
    assert "vfs_read" in opsis.run("opreport", "--inclusive", **NOBODY).stdout


def test_stacks_are_stored_once_and_resolved_in_process(opsis, build, commands):
    opsis.record("-g", "-F", 10000, build("search.cpp", "-O0"), 0.2)
    report = opsis.report("--lines", "--inclusive", "--stats", env={"PATH": str(commands)})
    assert report["stats"]["bytes"] < 10000 + 10 * report["samples"]
    assert line_of("GUILTY") in [row["line"] for row in report["rows"][:4]]


def test_stripped_function_is_not_its_neighbour(opsis, build):
    program = build("split.c", "-rdynamic")
    opsis.run("strip", program, "-o", "app")
    record(opsis, "./app", SPLIT_SECONDS)
    address = re.search(r"^0*(\w+) t ten$", opsis.run("nm", program).stdout, re.M)[1]
    assert share(opsis.symbols(), f"app+0x{address}") > 0.03
    assert share(opsis.symbols(), "sixty") == pytest.approx(0.6, abs=0.07)


def test_installed_debug_symbols_of_libc(opsis, build):
    record(opsis, build("sorter.c"))
    assert share(opsis.symbols(), lambda name: "msort" in name) > 0.3
    assert hottest_line(opsis, "--lines=innermost", "lib-image:*/libc.so*")[0].endswith(
        (".c", ".S")
    )
    assert "install" not in opsis.run("opreport", "--stats").stdout


@pytest.mark.parametrize("place", ["link", "link by checksum", "tree", "unstripped copy"])
def test_debug_file_that_arrives_later(opsis, build, place):
    program = build("split.c", *(["-Wl,--build-id=none"] if "checksum" in place else []))
    stripped_copy(opsis, program)
    opsis.run("objcopy", "--add-gnu-debuglink=app.debug", "app")
    debug = (opsis.directory / "app.debug").rename(opsis.directory / "hidden")
    shutil.copy(build("stacks.c"), opsis.directory / "app.debug")
    record(opsis, "./app", 0.1)
    assert "sixty" not in opsis.symbols() and "hot" not in opsis.symbols()

    words = []
    if place == "tree":
        digits = build_id_of(opsis, program)
        destination = f"root/usr/lib/debug/.build-id/{digits[:2]}/{digits[2:]}.debug"
        words = ["--root", "root"]
    elif place == "unstripped copy":
        debug, destination, words = program, "objects/app", ["--image-path", "objects"]
    else:
        destination = ".debug/app.debug"
    opsis.run("install", "-D", debug, destination)
    assert_named(opsis, *words)
    assert_inlining(opsis, *words)


def test_mini_debug_info(opsis, build):
    stripped_copy(opsis, build("split.c"))
    opsis.run("sh", "-c", "strip -g app.debug && xz app.debug")
    opsis.run("objcopy", "--add-section", ".gnu_debugdata=app.debug.xz", "app")
    record(opsis, "./app", 0.1)
    assert_named(opsis)


def assert_needs(opsis, name):
    """The file is archived, and is missed. A FIFO in its place must not be opened."""
    assert_inlining(opsis)
    opsis.run("oparchive", "-o", "archive")
    (opsis.directory / name).unlink()
    os.mkfifo(opsis.directory / name)
    assert re.search(rf"{name}, which is missing", opsis.run("opreport", "--lines").stderr)
    assert hottest_line(opsis) in SPIN_LINES
    (opsis.directory / name).unlink()
    assert_inlining(opsis, "archive:archive")


@pytest.mark.parametrize("compiler, version", [("gcc", 4), ("gcc", 5), ("clang", 5)])
def test_split_dwarf(opsis, compiler, version):
    opsis.run(compiler, "-O2", f"-gdwarf-{version}", "-gsplit-dwarf", "-c", PROGRAMS / "split.c")
    opsis.run(compiler, "split.o")
    record(opsis, "./a.out", 0.1)
    assert_needs(opsis, "split.dwo")


@pytest.mark.parametrize("form", [[], ["--dwarf-5"]], ids=["gnu", "standard"])
def test_dwz(opsis, build, form):
    shutil.copy(build("split.c"), opsis.directory)
    shutil.copy(build("stacks.c"), opsis.directory)
    opsis.run("dwz", *form, "-m", "common.debug", "split", "stacks")
    record(opsis, "./split", 0.1)
    assert_needs(opsis, "common.debug")


@pytest.mark.parametrize("copy", [["cp"], ["objcopy", "-S"]], ids=["recorded", "found later"])
def test_folded_functions_are_flagged(opsis, build, copy):
    program = build("twins.c", "-ffunction-sections", "-fuse-ld=lld", "-Wl,--icf=all")
    opsis.run(*copy, program, "twins")
    record(opsis, "./twins")
    (opsis.directory / "twins").unlink()
    words = ["--image-path", program.parent] if "-S" in copy else []
    name = opsis.symbols(*words).most_common(1)[0][0]
    assert name in ("never_called [or called]", "called [or never_called]")


@pytest.mark.one_build
@pytest.mark.parametrize("mangling", [[], ["-Csymbol-mangling-version=v0"]], ids=["legacy", "v0"])
def test_rust(opsis, mangling):
    opsis.run("rustc", "-O", "-g", *mangling, PROGRAMS / "hot.rs")
    record(opsis, "./hot")
    stack = opsis.stacks().most_common(1)[0][0]
    assert re.search(r";hot::main;hot::repeat[^;]*;hot::main::\{+closure", ";".join(stack))
    assert hottest_line(opsis) == ("hot.rs", line_of("FOLDS", "hot.rs"))


@pytest.mark.parametrize(
    "flags", ["", "-s -w", "-s -w -linkmode=external"], ids=["whole", "stripped", "with C"]
)
def test_go(opsis, flags):
    opsis.run("go", "build", f"-ldflags={flags}", PROGRAMS / "hot.go")
    record(opsis, "./hot")
    assert share(opsis.symbols("lib-image:*/hot"), "main.(*counter).hot") > 0.8
    frames = ("runtime.main", "main.main", "main.outer", "main.(*counter).hot")
    assert share(opsis.stacks(), lambda stack: is_whole(stack) and stack[-4:] == frames) > 0.7
    file, line = hottest_line(opsis)
    assert file == "hot.go" and line_of("SQUARES", "hot.go") - line in (0, 1)


@pytest.fixture
def server(opsis, build):
    """Debian's debuginfod, which has the debug file and the source of ./app."""
    (opsis.directory / "served").mkdir()
    for name in "split.c", "burn.h":
        shutil.copy(PROGRAMS / name, opsis.directory / "served")
    opsis.run("gcc", "-O2", "-g", opsis.directory / "served/split.c", "-o", "served/app")
    opsis.run("strip", "served/app", "-o", "app")
    record(opsis, "./app", 0.1)

    # It cannot be told where to listen, so it gets a network with nothing but loopback.
    isolate = ["unshare", "--net", "sh", "-c", 'ip link set lo up && echo ready && exec "$@"', "sh"]
    child = opsis.start(*isolate, "debuginfod", "-d", ":memory:", "-p", 8002, "-F", "served")
    environment = {"DEBUGINFOD_URLS": "http://127.0.0.1:8002"}

    def run(*words, **options):
        return opsis.run("nsenter", "-n", "-t", child.pid, *words, env=environment, **options)

    assert child.stdout.readline() == "ready\n"
    probe = [
        "sh",
        "-c",
        "debuginfod-find source app $PWD/served/burn.h; s=$?; rm -r .cache; exit $s",
    ]
    wait_until(lambda: run(*probe, status=(0, 1)).returncode == 0)
    return run


@needs_root
def test_debuginfod(opsis, server):
    assert "sixty" not in opsis.symbols()
    assert "sixty" in server("opreport", "-l").stdout
    cache = opsis.directory / ".cache/debuginfod_client"
    assert [path.parent.name for path in cache.glob("*/debuginfo")] == [build_id_of(opsis, "app")]

    (opsis.directory / "app").unlink()
    (opsis.directory / "served/burn.h").chmod(0o600)  # only the server's copy is trusted now
    assert "value *= value" in server("opannotate", "--hot").stdout


def test_stalled_debuginfod_is_given_up(opsis, build):
    stripped_copy(opsis, build("split.c"))
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        environment = {"DEBUGINFOD_URLS": url, "DEBUGINFOD_TIMEOUT": "1"}
        opsis.record("./app", 0.1, env=environment)
        silent.setblocking(False)
        with pytest.raises(BlockingIOError):
            silent.accept()
        # Left to itself, the library would now go on for a quarter of an hour.
        run = opsis.run("opreport", "-l", env={**environment, "DEBUGINFOD_RETRY_LIMIT": "900"})
    assert "app+0x" in run.stdout and run.stderr.count("debuginfod sent nothing for 1 s") == 1
    assert "debuginfod" not in opsis.run("opreport", env={"LD_DEBUG": "files"}).stderr


def running_kernel_id():
    notes = Path("/sys/kernel/notes").read_bytes()
    start = notes.index(struct.pack("=III", 4, 20, 3) + b"GNU\0") + 16
    return notes[start : start + 20].hex()


@needs_root
def test_kernel_lines(opsis, build):
    """This vmlinux has the running kernel's functions at their offsets, far from their addresses,
    with one line each."""
    lines = [line.split() for line in Path("/proc/kallsyms").read_text().splitlines()]
    addresses = {name: int(address, 16) for address, _, name, *_ in lines}
    wanted = sorted(["vfs_read", "ksys_read"], key=addresses.get)
    source = ['.file 1 "/kernel/read.c"', ".text"]
    for number, name in enumerate(wanted, 10):
        end = min(address for address in addresses.values() if address > addresses[name])
        source += [f".org {addresses[name] - addresses['_stext']}", f".type {name}, %function"]
        source += [f"{name}:", f".loc 1 {number}", "nop", f".org {end - addresses['_stext']}"]
    (opsis.directory / "vmlinux.s").write_text("\n".join(source) + "\n")
    opsis.run("as", "-g", "vmlinux.s", "-o", "vmlinux.o")
    opsis.run("ld", "-e", 0, f"--build-id=0x{running_kernel_id()}", "vmlinux.o", "-o", "vmlinux")

    record(opsis, "--vmlinux", "vmlinux", build("stacks.c"), "reads")
    rows = opsis.report("--lines", "--inclusive")["rows"]
    found = {(row["symbol"], row["line"]) for row in rows if row["file"] == "/kernel/read.c"}
    assert found == {(name, number) for number, name in enumerate(wanted, 10)}


def damage_sections(data):
    struct.pack_into("=Q", data, 0x28, len(data) - 100)


def inflate_sections(data):
    """Every section that is not loaded claims a terabyte."""
    (table,), (count,) = struct.unpack_from("=Q", data, 0x28), struct.unpack_from("=H", data, 0x3C)
    for header in range(table + 64, table + 64 * (count - 1), 64):
        if struct.unpack_from("=Q", data, header + 16) == (0,):
            struct.pack_into("=Q", data, header + 32, 1 << 40)


def cut_sections(data):
    del data[len(data) * 3 // 4 :]


@pytest.mark.parametrize("damage", [damage_sections, inflate_sections, cut_sections])
def test_bad_file_costs_only_its_own_names(opsis, build, damage):
    data = bytearray(build("sorter.c").read_bytes())
    damage(data)
    program = opsis.directory / "app"
    program.write_bytes(data)
    program.chmod(0o755)
    if damage is inflate_sections:
        os.truncate(program, 1 << 41)
    record(opsis, program)

    sorting = [stack for stack in opsis.stacks() if "msort" in stack[-1]]
    assert sorting and all("__libc_start_call_main" in stack for stack in sorting)
    assert "main" not in opsis.symbols("--inclusive")
    for words in ["opreport", "--lines", "--stats"], ["opannotate", "--hot"]:
        assert "msort" in opsis.run(*words).stdout


def test_file_truncated_while_it_is_recorded(opsis, build):
    shutil.copy(build("sorter.c"), opsis.directory / "app")
    record(opsis, "sh", "-c", f"./app && : >app && {build('split.c')} 0.1")
    assert_named(opsis, "comm:split")
    assert_inlining(opsis, "comm:split")
    assert set(opsis.symbols("lib-image:*/app")) <= {"main", "compare", "[unknown]"} | {
        f"{name}@plt" for name in ("qsort", "clock_gettime")
    }
