"""For each line of input, runs ast.unparse for that many seconds, and prints a call's median time.
A call is long enough to be sampled many times."""

import argparse
import ast
import inspect
import statistics
import sys
import time

tree = ast.parse(inspect.getsource(argparse))
for line in sys.stdin:
    end = time.monotonic() + float(line)
    times = []
    while (start := time.monotonic()) < end:
        ast.unparse(tree)
        times.append(time.monotonic() - start)
    print(statistics.median(times), flush=True)
