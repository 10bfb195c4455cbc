"""Spends as many seconds as it is told in two libraries, of which one is native code."""

import ast
import random
import sys
import time
import zlib

DATA = random.Random(1).randbytes(100_000)
TREE = ast.parse("def f(x):\n    return [x * y for y in range(x) if y]\n" * 20)


def handle():
    zlib.compress(DATA)  # native
    ast.unparse(TREE)  # library


left = float(sys.argv[1])
while left > 0:
    start = time.process_time()
    handle()
    left -= min(time.process_time() - start, 0.02)  # more was a stall of the machine
