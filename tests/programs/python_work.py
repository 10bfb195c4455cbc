"""python_work.py WORK [SECONDS]: kinds of work whose profiles are known."""

import faulthandler
import gc
import os
import sys
import threading
import time
import zlib


def repeat(function, seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        function()


# Two functions, and two lines of a third, that share their time about 75:25.


def major():
    for _ in range(600000):
        pass


def minor():
    for _ in range(200000):
        pass


def split(seconds):
    """Prints how long each part took in each round, by the thread's own clock."""
    clock = time.thread_time
    while seconds > 0:
        times = [clock()]
        major()
        times.append(clock())
        minor()
        times.append(clock())
        sum(range(600000))  # long line
        times.append(clock())
        sum(range(200000))  # short line
        times.append(clock())
        print(*(end - start for start, end in zip(times, times[1:])))
        seconds -= min(times[-1] - times[0], 0.1)  # more was a stall of the machine


# Brief calls of every kind. test_python.py lists who calls whom.


def leaf(value):
    return value + 1


def key(value):
    return -leaf(value)


class Knot:
    def __init__(self, value):
        self.value = leaf(value)
        self.cycle = self

    def __add__(self, other):
        return self.value + other

    def __del__(self):
        self.value = None


def numbers():
    for i in range(4):
        yield leaf(i)


def relay():
    yield from numbers()


def catcher():
    try:
        yield
    except KeyError:
        yield leaf(0)


def delegate():
    yield from catcher()


def thrower():
    generator = delegate()
    next(generator)
    generator.throw(KeyError())
    next(generator, None)


async def child():
    return leaf(1)


async def parent():
    return await child() + await child()


def descend(depth):
    return descend(depth - 1) if depth else sorted(relay(), key=key)


def mixture():
    for i in range(100):
        descend(3)
        Knot(i) + 1
        thrower()
        try:
            parent().send(None)
        except StopIteration:
            pass


def calls(seconds):
    gc.set_threshold(50)
    print("ready", flush=True)
    repeat(mixture, seconds)


def recurse(depth, seconds):
    return recurse(depth - 1, seconds) if depth > 1 else repeat(major, seconds)


def deep(seconds):
    sys.setrecursionlimit(2000)
    recurse(1000, seconds)


# Code that is made and freed, at the same addresses each time.

PART = """
def part_{0:05}():
    marker_{1}()
part_{0:05}()
"""


def marker_0():
    sum(range(300000))


def marker_1():
    sum(range(300000))


def generated(seconds):
    """An even part calls marker_0, and an odd one marker_1."""
    end = time.thread_time() + seconds
    number = 0
    while time.thread_time() < end:
        names = {"marker_0": marker_0, "marker_1": marker_1}
        exec(compile(PART.format(number, number % 2), f"<{number:05}>", "exec"), names)
        names.clear()
        number += 1


# Threads and processes.


def größe_計算(data=bytes(1 << 20)):
    zlib.crc32(data)  # without the GIL


def crowd(seconds):
    """The two oldest threads work, behind hundreds that wait."""
    go, done = threading.Event(), threading.Event()

    def work(function):
        go.wait()
        repeat(function, seconds / 2)

    workers = [threading.Thread(target=work, args=[f]) for f in (major, größe_計算)]
    for thread in workers + [threading.Thread(target=done.wait) for _ in range(300)]:
        thread.start()
    go.set()
    for thread in workers:
        thread.join()
    done.set()


def family(seconds):
    """A thread forks. Its child works, and then runs a new Python that works too."""

    def fork():
        if os.fork() == 0:
            repeat(major, seconds / 2)
            os.execv(sys.executable, [sys.executable, __file__, "after_exec", str(seconds / 2)])
        os.wait()

    thread = threading.Thread(target=fork)
    thread.start()
    thread.join()


def after_exec(seconds):
    repeat(minor, seconds)


def contended(seconds):
    """Three threads compete for the GIL."""
    for _ in range(3):
        threading.Thread(target=repeat, args=[major, seconds / 3]).start()


def in_sleep():
    time.sleep(1000)


def in_lock():
    threading.Event().wait()


def in_callback():
    reader, _ = os.pipe()
    sorted([1], key=lambda _: os.read(reader, 1))


def in_generator():
    def inner():
        yield time.sleep(1000)

    def outer():
        yield from inner()

    for _ in outer():
        pass


def in_coroutine():
    import asyncio

    async def inner():
        time.sleep(1000)

    async def outer():
        await inner()

    asyncio.run(outer())


def parked(_):
    """Parks a thread in each way. Each line of input gets a dump of the stacks, and then "end"."""
    for function in in_sleep, in_lock, in_callback, in_generator, in_coroutine:
        threading.Thread(target=function, daemon=True).start()
    for _ in sys.stdin:
        faulthandler.dump_traceback(sys.stdout)
        print("end", flush=True)


if __name__ == "__main__":
    globals()[sys.argv[1]](float(sys.argv[2]))
