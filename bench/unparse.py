"""For each line of input, runs ast.unparse for that many seconds and at least once, and prints the
time of the last call. A call is long enough to be sampled many times."""

import argparse
import ast
import inspect
import sys
import time

tree = ast.parse(inspect.getsource(argparse))
for line in sys.stdin:
    end = time.monotonic() + float(line)
    while True:
        start = time.monotonic()
        ast.unparse(tree)
        if (now := time.monotonic()) > end:
            break
    print(now - start, flush=True)
