"""What is within docs/limits.md is read, and what passes it is refused in little memory."""

import resource

import pytest

import segments
from segments import DEFINITIONS, TIMED, block, record

# Sanitizers cannot run in a small address space.
pytestmark = pytest.mark.one_build

BLOCK_MAX, NAME_MAX, DEPTH_MAX = 4 << 20, 65535, 16384
READERS = [
    ["opreport", "-l", "--inclusive"],
    ["opreport", "--xml"],
    ["opexport", "--format=pprof"],
    ["opexport", "--format=svg"],
    ["opview", "-o", "-"],
]
LAST = block(DEFINITIONS, record(segments.END))


def one_sample(name=b"f", depth=1):
    has_stacks, whole, first_stack = 1, 1, 32
    definitions = [
        record(segments.RUN, *[b""] * 6, 0, 0, 0, b"", has_stacks),
        record(segments.EVENT, b"ticks", b"", 0, b"", 1),
        *[record(segments.IMAGE, 1, b"/gone")] * 9,
        record(segments.SYMBOL, 1, 0, 1, name),
        record(segments.FRAME, 1, 0, 0),
        record(segments.STACKS, whole, depth, *[1] * depth),
    ]
    sample = record(segments.SAMPLE, 1, 1, 1, 0, 0, 0, 0, 2 * (first_stack + depth - 1))
    return block(DEFINITIONS, b"".join(definitions)) + block(TIMED, sample)


def flood(kind):
    """A record's type, its length and its fields can all be the same byte."""
    return block(DEFINITIONS, bytes([kind]) * (BLOCK_MAX // (kind + 2) * (kind + 2)))


def run_capped(opsis, *words, **options):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (200 << 20,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (10,) * 2)

    return opsis.run(*words, preexec_fn=cap, **options)


@pytest.mark.parametrize("shape", [{"name": b"f" * NAME_MAX}, {"depth": DEPTH_MAX}], ids="nd")
def test_the_most_that_is_allowed_is_read(opsis, shape):
    segments.write(opsis, one_sample(**shape), LAST)
    for words in READERS:
        assert "limit" not in run_capped(opsis, *words).stderr
    (stack,) = opsis.stacks()
    assert stack[1:] == (shape.get("name", b"f").decode(),) * shape.get("depth", 1)


EXCESSES = {
    "a name is over the limit of 65535": lambda: one_sample(name=b"f" * (NAME_MAX + 1)),
    "a stack is over the limit of 16384": lambda: one_sample(depth=DEPTH_MAX + 1),
    "a block is over the limit": lambda: one_sample() + block(TIMED, b"\0\0", 2**32 - 1),
    "a block is damaged": lambda: one_sample() + block(TIMED, bytes(4 * BLOCK_MAX), BLOCK_MAX),
    "type 6 is malformed": lambda: one_sample()
    + block(DEFINITIONS, b"\6" + segments.number(2**60)),
    "1000 times its size": lambda: one_sample() + flood(segments.FRAME) * 1000,
}


@pytest.mark.parametrize("message", EXCESSES)
def test_more_is_refused_by_name(opsis, message):
    segments.write(opsis, EXCESSES[message](), LAST)
    for words in READERS:
        assert message in run_capped(opsis, *words, status=(0, 1)).stderr


def test_want_of_memory_is_an_error_and_no_crash(opsis):
    padding = block(99, bytes(range(256)) * 400)
    segments.write(opsis, one_sample(), padding, flood(segments.FRAME) * 24, LAST)
    assert "out of memory" in run_capped(opsis, "opreport", status=1).stderr
