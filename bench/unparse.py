"""For each line of input, runs ast.unparse for that many seconds, and prints the time of a call.
That is the first decile, which a machine's other work moves least. Even those calls are sampled
many times."""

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
    print(statistics.quantiles(times, n=10)[0], flush=True)
