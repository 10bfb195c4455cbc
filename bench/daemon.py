"""Measures what oprofiled costs, against its budget. It needs root.

usage: daemon.py DIRECTORY-OF-THE-COMMANDS [SECONDS [PROCESSES]]
"""

import json
import os
import re
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

SOURCE = Path(__file__).resolve().with_name("templates.cpp")
CPUS = os.sysconf("SC_NPROCESSORS_ONLN")

# Long enough for the daemon to notice that processes and images are gone.
SETTLING_SECONDS = 35


@contextmanager
def running(command: list[str]) -> Iterator["subprocess.Popen[bytes]"]:
    child = subprocess.Popen(command, start_new_session=True, stderr=subprocess.DEVNULL)
    try:
        yield child
    finally:
        os.killpg(child.pid, signal.SIGTERM)
        child.wait()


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


def cpu_seconds(pid: int) -> float:
    tasks = Path(f"/proc/{pid}/task").iterdir()
    return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9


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


def descriptors(pid: int) -> int:
    return len(os.listdir(f"/proc/{pid}/fd"))


def show(name: str, value: float, target: float | None = None) -> None:
    verdict = "" if target is None else f"{target}{'' if value <= target else '  MISSED'}"
    print(f"{name:48}{value:<12.3f}{verdict}".rstrip())


def under_compilers(seconds: float) -> None:
    loop = 'while :; do g++ -O2 -c "$0" -o /dev/null; done'
    compilers = ["sh", "-c", f"for _ in $(seq {CPUS}); do ({loop}) & done; wait", str(SOURCE)]
    memory = []
    with daemon("compilers") as pid, running(compilers):
        start, own, busy = time.monotonic(), cpu_seconds(pid), busy_cpu_seconds()
        while time.monotonic() < start + seconds:
            time.sleep(1)
            memory.append(megabytes(pid))
        subprocess.run(dump("compilers"), check=True)
        own, busy = cpu_seconds(pid) - own, busy_cpu_seconds() - busy
        elapsed = time.monotonic() - start

    size = sum(path.stat().st_size for path in Path("compilers/samples/current").iterdir())
    quarter = max(len(memory) // 4, 1)
    second, last = memory[quarter : 2 * quarter], memory[-quarter:]
    print(f"\nStacks at 99 Hz, with compilers on {CPUS} CPUs for {elapsed:.0f} s")
    print(f"{'':48}{'Opsis':12}target")
    show("share of the machine's CPU, %", 100 * own / elapsed / CPUS, 0.3)
    show("most memory, MB", max(memory), 60)
    show("memory in the second quarter, MB", statistics.median(second))
    show("memory in the last quarter, MB", statistics.median(last))
    show("on disk, MB per busy CPU-hour", size / 1e6 / (busy / 3600), 15)


def under_short_processes(count: int) -> None:
    with daemon("short") as pid:
        time.sleep(2)
        before = megabytes(pid), descriptors(pid)
        words = ["xargs", "-n1", f"-P{CPUS}", "/bin/true"]
        subprocess.run(words, input=b"x\n" * count, check=True)
        after = megabytes(pid)
        time.sleep(SETTLING_SECONDS)
        settled = megabytes(pid), descriptors(pid)

    command = ["opreport", "--json", "--session-dir", "short", "comm:true,xargs"]
    report = json.loads(subprocess.check_output(command))
    known = [row for row in report["rows"] if row["image"].startswith(("/", "[vdso]"))]
    unknown = report["samples"] - sum(row["samples"] for row in known)
    print(f"\n{count} short processes, which had {report['samples']} samples")
    show("samples without an image, %", 100 * unknown / report["samples"], 1)
    show("samples lost", report["lost"])
    show("memory before, MB", before[0])
    show("memory at the end, MB", after)
    show(f"memory {SETTLING_SECONDS} s later, MB", settled[0])
    show("descriptors gained", settled[1] - before[1])


def main() -> None:
    if os.geteuid() != 0:
        print("The daemon's benchmark needs root, and was left out.")
        return
    os.environ["PATH"] = f"{Path(sys.argv[1]).resolve()}:{os.environ['PATH']}"
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        os.environ["HOME"] = os.environ["TMPDIR"] = directory
        under_compilers(float(sys.argv[2]) if len(sys.argv) > 2 else 600)
        under_short_processes(int(sys.argv[3]) if len(sys.argv) > 3 else 50_000)


if __name__ == "__main__":
    main()
