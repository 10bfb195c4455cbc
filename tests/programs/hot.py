import time


def inner():
    return sum(range(50000))


def outer():
    while time.process_time() < 0.4:
        inner()


outer()
