"""Takes segments apart and makes odd ones, from docs/session-format.md alone."""

import struct
import zlib

DEFINITIONS, TIMED = 1, 2
RUN, EVENT, IMAGE, SYMBOL, PROCESS, FRAME, STACKS, SAMPLE, END = 1, 2, 3, 5, 6, 9, 10, 11, 16
HEADER_SIZE, BLOCK_HEADER_SIZE, ZSTD_BLOCK_SIZE = 16, 40, 128 << 10


def split(segment):
    """Returns its header, and then each block."""
    parts, at = [segment[:HEADER_SIZE]], HEADER_SIZE
    while at < len(segment):
        size = BLOCK_HEADER_SIZE + struct.unpack_from("<I", segment, at + 4)[0]
        parts.append(segment[at : at + size])
        at += size
    return parts


def with_checksum(header):
    return header + struct.pack("<I", zlib.crc32(header))


def header(version=1):
    return with_checksum(b"\x89OPSIS\r\n" + struct.pack("<I", version))


def number(value):
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + number(value >> 7)


def record(kind, *fields):
    body = b"".join(f + b"\0" if isinstance(f, bytes) else number(f) for f in fields)
    return number(kind) + number(len(body)) + body


def zstd_frame(data):
    """Stores it as it is, but for pieces that are all one byte."""
    frame = b"\x28\xb5\x2f\xfd\x00\x70"
    for at in range(0, len(data), ZSTD_BLOCK_SIZE):
        piece = data[at : at + ZSTD_BLOCK_SIZE]
        is_run, is_last = piece == piece[:1] * len(piece), at + len(piece) == len(data)
        frame += (len(piece) << 3 | is_run << 1 | is_last).to_bytes(3, "little")
        frame += piece[:1] if is_run else piece
    return frame


def block(kind, data, claimed_size=None, span=(0, 0)):
    frame = zstd_frame(data)
    sizes = len(frame), claimed_size or len(data)
    return with_checksum(struct.pack("<IIIQQQ", kind, *sizes, *span, 0)) + frame


def write(opsis, *blocks):
    opsis.session.mkdir(parents=True, exist_ok=True)
    (opsis.session / "00000001.opsis").write_bytes(header() + b"".join(blocks))
