"""What oprofiled costs, against its budget."""

import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from measure import COMPILE, HERE, RUST_COMPILE, Bench, megabytes_in, report, running

CPUS = os.sysconf("SC_NPROCESSORS_ONLN")

# Long enough for the daemon to notice that processes and images are gone.
SETTLING_SECONDS = 35


@contextmanager
def daemon(directory: str) -> Iterator[int]:
    with running(["oprofiled", "--foreground", "-g", "--session-dir", directory]) as child:
        while subprocess.run(dump(directory), stderr=subprocess.DEVNULL).returncode != 0:
            if child.poll() is not None:
                sys.exit("oprofiled failed; run it by hand to see why")
            time.sleep(0.1)
        yield child.pid


def dump(directory: str) -> list[str]:
    return ["opcontrol", "--dump", "--session-dir", directory]


def with_loader(pid: int) -> list[int]:
    """The loader is a child process, with the same memory but its own time and descriptors."""
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    return [pid, *(int(child) for path in lists for child in path.read_text().split())]


def cpu_seconds(pid: int) -> float:
    ticks = 0
    for process in with_loader(pid):
        fields = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()
        ticks += int(fields[11]) + int(fields[12])
    return ticks / os.sysconf("SC_CLK_TCK")


def busy_cpu_seconds() -> float:
    user, nice, system, _, _, irq, softirq = map(int, Path("/proc/stat").read_text().split()[1:8])
    return (user + nice + system + irq + softirq) / os.sysconf("SC_CLK_TCK")


def megabytes(pid: int) -> float:
    """What is resident, the rings included, and what the kernel holds for BPF."""
    status = Path(f"/proc/{pid}/status").read_text()
    total = int(re.findall(r"VmRSS:\s+(\d+)", status)[0]) * 1024
    mappings = Path(f"/proc/{pid}/smaps").read_text()
    for size, counted in re.findall(r"perf_event\]\nSize:\s+(\d+).*?Rss:\s+(\d+)", mappings, re.S):
        total += (int(size) - int(counted)) * 1024
    for info in Path(f"/proc/{pid}/fdinfo").iterdir():
        with suppress(OSError):
            total += sum(map(int, re.findall(r"memlock:\s+(\d+)", info.read_text())))
    return total / 1e6


def peak_megabytes(pid: int) -> float:
    """Like megabytes(), with the most that was ever resident in place of what is now."""
    status = Path(f"/proc/{pid}/status").read_text()
    peak, now = (int(re.findall(rf"{name}:\s+(\d+)", status)[0]) for name in ("VmHWM", "VmRSS"))
    return megabytes(pid) + (peak - now) * 1024 / 1e6


def descriptors(pid: int) -> int:
    return sum(len(os.listdir(f"/proc/{process}/fd")) for process in with_loader(pid))


def under_compilers(bench: Bench, seconds: float) -> None:
    loop = 'while :; do "$@" -o /dev/null; done'
    compilers = ["sh", "-c", f"for _ in $(seq {CPUS}); do ({loop}) & done; wait", "sh", *COMPILE]
    memory = []
    with daemon("compilers") as pid, running(compilers):
        start, own, busy = time.monotonic(), cpu_seconds(pid), busy_cpu_seconds()
        while time.monotonic() < start + seconds:
            time.sleep(1)
            memory.append(megabytes(pid))
        subprocess.run(dump("compilers"), check=True)
        own, busy = cpu_seconds(pid) - own, busy_cpu_seconds() - busy
        elapsed = time.monotonic() - start

    size = megabytes_in("compilers/samples/current")
    quarter = max(len(memory) // 4, 1)
    second, last = memory[quarter : 2 * quarter], memory[-quarter:]
    bench.begin(
        f"oprofiled with stacks at 99 Hz, with compilers on {CPUS} CPUs for {elapsed:.0f} s"
    )
    bench.show("share of the machine's CPU, %", [100 * own / elapsed / CPUS], most=0.3)
    bench.show("most memory, MB", [max(memory)], most=60)
    bench.show("memory in the second quarter, MB", [statistics.median(second)])
    bench.show("memory in the last quarter, MB", [statistics.median(last)])
    bench.show("on disk, MB per busy CPU-hour", [size / (busy / 3600)], most=15)


def repeated(command: list[str]) -> list[str]:
    return ["sh", "-c", 'while "$@"; do :; done', "sh", *command]


def chromium() -> list[str]:
    """Shows a local page, and stays off the network."""
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
    flags += ["--disable-background-networking", "--disable-component-update"]
    flags += [f"--user-data-dir={Path('chromium').resolve()}"]
    if os.geteuid() == 0:
        flags.append("--no-sandbox")
    return ["chromium", *flags, (HERE / "busy_page.html").as_uri()]


def under_large_programs(bench: Bench) -> None:
    seconds = 60
    clang = ["clang++", "-std=c++17", *COMPILE[1:], "-o", "/dev/null"]
    with daemon("large") as pid:
        before = megabytes(pid)
        with running(repeated(RUST_COMPILE)), running(repeated(clang)), running(chromium()):
            time.sleep(seconds)
            subprocess.run(dump("large"), check=True)
            peak, after = peak_megabytes(pid), megabytes(pid)

    bench.begin(f"oprofiled with stacks, with rustc, clang and Chromium running for {seconds} s")
    bench.show("memory before, MB", [before])
    bench.show("most memory, MB", [peak], most=60)
    bench.show("memory at the end, MB", [after])
    for program in "rustc", "clang", "chromium":
        counts = report("--session-dir", "large", f"image:*/{program}*")
        bench.show(f"samples of {program}", [counts["samples"]], least=100)


def under_short_processes(bench: Bench, count: int) -> None:
    words = ["xargs", "-n1", f"-P{CPUS}", "/bin/true"]
    with daemon("short") as pid:
        # The tables of the C library and the like are loaded once, and stay while it is in use.
        subprocess.run(words, input=b"x\n" * (count // 10), check=True)
        time.sleep(SETTLING_SECONDS)
        before = megabytes(pid), descriptors(pid)
        subprocess.run(words, input=b"x\n" * count, check=True)
        after = megabytes(pid)
        time.sleep(SETTLING_SECONDS)
        settled = megabytes(pid), descriptors(pid)

    counts = report("--session-dir", "short", "comm:true,xargs")
    known = [row for row in counts["rows"] if row["image"].startswith(("/", "[vdso]"))]
    unknown = counts["samples"] - sum(row["samples"] for row in known)
    bench.begin(f"{count:,} short processes, after {count // 10:,}: {counts['samples']} samples")
    bench.show("samples without an image, %", [100 * unknown / counts["samples"]], most=1)
    bench.show("samples lost", [counts["lost"]])
    bench.show("memory before, MB", [before[0]])
    bench.show("memory at the end, MB", [after])
    bench.show(f"memory {SETTLING_SECONDS} s later, MB", [settled[0]])
    bench.show("descriptors gained", [settled[1] - before[1]])


def measure(bench: Bench) -> None:
    under_compilers(bench, 600)
    under_short_processes(bench, 50_000)
