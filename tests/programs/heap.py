"""Holds 30 MB from one line and 10 MB from the next, whose native stacks are the same."""

import time


def fill(kept):
    for _ in range(100):
        kept.append(bytearray(300_000))  # the larger
        kept.append(bytearray(100_000))  # the smaller


held = []
fill(held)
time.sleep(0.2)
