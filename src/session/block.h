/* The framing of a segment file: its header, and the header of each compressed block. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define SESSION_VERSION 1
#define SEGMENT_HEADER_SIZE 16
#define BLOCK_HEADER_SIZE 40

/* The most that a block may hold, compressed or not. */
#define BLOCK_SIZE_MAX (4U << 20)

enum block_kind {
    BLOCK_DEFINITIONS = 1, /* needed by all that follows */
    BLOCK_TIMED,           /* needed by nothing, so skipped when outside a report's window */
};

/* The last block of a segment holds only the end record, and has the span of the whole segment. */
struct block_header {
    uint32_t kind;
    uint32_t stored_size, plain_size;
    uint64_t first_ns, last_ns; /* the span of its records' times; 0 and 0 if none has a time */
    uint64_t anchor_ns;         /* added to a time, modulo 2^64, gives Unix time */
};

void segment_header_encode(uint8_t bytes[SEGMENT_HEADER_SIZE]);

/* Fails with ERROR_UNSUPPORTED for a later version of the format. */
bool segment_header_check(const uint8_t bytes[SEGMENT_HEADER_SIZE], GError **error);

void block_header_encode(const struct block_header *header, uint8_t bytes[BLOCK_HEADER_SIZE]);
bool block_header_decode(const uint8_t bytes[BLOCK_HEADER_SIZE], struct block_header *header,
                         GError **error);
