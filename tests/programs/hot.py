import time


def inner():
    return sum(range(50000))


def outer():
    left = 0.4
    while left > 0:
        start = time.process_time()
        inner()
        left -= min(time.process_time() - start, 0.005)  # more was a stall of the machine


outer()
