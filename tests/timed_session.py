"""Writes a session whose samples, waits and wake-ups are at the times that a test lists."""

import segments
from scripted_session import BY_ROOT, COMMAND, KERNEL, THREAD, WHOLE, Frame, Session, native, zigzag
from segments import record

MS = 1_000_000
START_NS = 1_800_000_000 * 1000 * MS
RUNNING, RUNNABLE, BLOCKED = range(3)
STACKS, WALL, NUMBERS_WAITS, WAKEUPS, IN_SERIES = 1, 8, 64, 128, 256
KERNEL_THREAD, EXITING, UNRECORDED, KILLS = 1, 2, 4, 8
TOTALS, USAGE, WAKEUP = 15, 22, 29


def frames_of(path):
    """In "main;read;k:pipe_read", the last is the kernel's."""
    return [
        Frame(KERNEL, "/proc/kallsyms", name[2:]) if name[:2] == "k:" else native("/app", name)
        for name in path.split(";")
    ]


class TimedSession(Session):
    """One recording at 1,000 Hz. Times are milliseconds from its start."""

    def __init__(
        self, length, flags=0, start=0, target=COMMAND, is_stopped=False, status=0, cpu=0, sampled=0
    ):
        """`cpu` is the time that the kernel says was used, of which `sampled` had samples."""
        super().__init__(native("/app", ""))
        run = f"run {start}".encode(), *[b""] * 5, 0, 1, target, b"app", STACKS | BY_ROOT | flags
        self.definitions[0] = record(segments.RUN, *run)
        self.define(TOTALS, length * MS, cpu * MS, cpu * MS or 1, 0, 0, 0, 0, is_stopped, status)
        self.start_ns, self.end_ns = START_NS + start * MS, START_NS + (start + length) * MS
        self.threads, self.stacks, self.last_stack, self.last_time = {(1, "app"): 1}, {}, 0, 0
        self.timed = [
            record(USAGE, 1, cpu * MS, cpu * MS, sampled * MS, *[0] * 4, length * MS, self.start_ns)
        ]

    def thread(self, tid, comm):
        if (tid, comm) not in self.threads:
            self.threads[tid, comm] = len(self.threads) + 1
            self.define(THREAD, 1, tid, comm, "")
        return self.threads[tid, comm]

    def path(self, path, root=WHOLE):
        if (path, root) not in self.stacks:
            self.stacks[path, root] = self.stack(root, frames_of(path))
        return self.stacks[path, root]

    def put(self, time, count, state, duration, thread, stack, *more):
        time_ns = self.start_ns + round(time * MS)
        where = zigzag(stack - self.last_stack), zigzag(time_ns - self.last_time)
        amounts = count, count * MS, state, round(duration * MS)
        self.timed.append(record(segments.SAMPLE, 1, *amounts, thread, 1, *where, 0, 0, *more))
        self.last_stack, self.last_time = stack, time_ns

    def run(self, start, end, path, tid=1, comm="app", root=WHOLE):
        for i in range(round(end - start)):
            self.put(start + i, 1, RUNNING, 0, self.thread(tid, comm), self.path(path, root))
        return self

    def wait(self, start, end, path, number=0, began=None, tid=1, comm="app", state=BLOCKED):
        """A later part of a wait has the time that the wait `began`."""
        length = round((end - (start if began is None else began)) * MS) if number else 0
        thread, stack = self.thread(tid, comm), self.path(path)
        self.put(start, round(end - start), state, end - start, thread, stack, number, length)
        return self

    def wake(self, start, end, number, path, comm="waker", flags=0):
        stack = self.path(path + ";k:try_to_wake_up;k:bpf_trace_run1")
        span = (end - start) * MS, self.start_ns + start * MS
        self.timed.append(record(WAKEUP, number, stack, 1, 9, comm.encode(), flags, *span))
        return self

    def write(self, directory, number=1):
        span = self.start_ns, self.end_ns
        directory.mkdir(parents=True, exist_ok=True)
        (directory / f"{number:08}.opsis").write_bytes(
            segments.header()
            + segments.block(segments.DEFINITIONS, b"".join(self.definitions))
            + segments.block(segments.TIMED, b"".join(self.timed), span=span)
            + segments.block(segments.DEFINITIONS, record(segments.END), span=span)
        )
