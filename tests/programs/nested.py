"""Spends the seconds given in main > outer > middle > inner. So do Nested.java and nested.js."""

import sys
import time


def inner(turns):
    value = 1
    for turn in range(turns):  # inner
        value = (value * 3 + turn) & 0xFFFF  # inner
    return value


def middle(turns):
    return inner(turns) + 1  # middle


def outer(turns):
    return middle(turns) + 1  # outer


def main(seconds):
    print("ready", flush=True)
    end = time.process_time() + seconds
    while time.process_time() < end:
        outer(10000)  # main


if __name__ == "__main__":
    main(float(sys.argv[1]))
