/* A bounds-checked reader over untrusted bytes, shared by every decoder.
 *
 * Failure is sticky: a read past the end yields zero and sets `failed`, and so does every read
 * after it. A decoder can therefore read a whole structure and test once. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct cursor {
    const uint8_t *start, *at, *end;
    bool big_endian;
    bool failed;
};

/* A cursor over little-endian data, which it borrows. */
static inline struct cursor cursor_over(const void *data, size_t size)
{
    const uint8_t *bytes = data != NULL ? data : "";
    return (struct cursor){.start = bytes, .at = bytes, .end = bytes + size};
}

/* A cursor over data in this machine's byte order. */
static inline struct cursor cursor_over_native(const void *data, size_t size)
{
    struct cursor cursor = cursor_over(data, size);
    cursor.big_endian = G_BYTE_ORDER == G_BIG_ENDIAN;
    return cursor;
}

static inline size_t cursor_left(const struct cursor *cursor)
{
    return (size_t)(cursor->end - cursor->at);
}

static inline size_t cursor_offset(const struct cursor *cursor)
{
    return (size_t)(cursor->at - cursor->start);
}

static inline void cursor_fail(struct cursor *cursor)
{
    cursor->failed = true;
    cursor->at = cursor->end;
}

/* Steps over `size` bytes and returns them, or NULL on failure. */
static inline const uint8_t *cursor_bytes(struct cursor *cursor, uint64_t size)
{
    if (cursor->failed || size > cursor_left(cursor)) {
        cursor_fail(cursor);
        return NULL;
    }
    cursor->at += size;
    return cursor->at - size;
}

/* Moves to `offset` bytes from the start. */
static inline void cursor_seek(struct cursor *cursor, uint64_t offset)
{
    cursor->at = cursor->start;
    cursor_bytes(cursor, offset);
}

/* Steps over `size` bytes and returns a cursor confined to them. Its offsets are the parent's. */
static inline struct cursor cursor_take(struct cursor *cursor, uint64_t size)
{
    struct cursor part = *cursor;
    cursor_bytes(cursor, size);
    part.end = cursor->at;
    if (cursor->failed)
        cursor_fail(&part);
    return part;
}

/* Reads an unsigned integer of 1 to 8 bytes. */
static inline uint64_t cursor_uint(struct cursor *cursor, unsigned size)
{
    const uint8_t *bytes = cursor_bytes(cursor, size);
    uint64_t value = 0;
    if (bytes == NULL)
        return 0;
    memcpy(&value, bytes, size);
    return cursor->big_endian ? GUINT64_FROM_BE(value) >> (64 - 8 * size) : GUINT64_FROM_LE(value);
}

/* Reads a two's complement integer of 1 to 8 bytes. */
static inline int64_t cursor_int(struct cursor *cursor, unsigned size)
{
    unsigned unused_bits = 64 - 8 * size;
    return (int64_t)(cursor_uint(cursor, size) << unused_bits) >> unused_bits;
}

static inline uint8_t cursor_u8(struct cursor *cursor)
{
    return (uint8_t)cursor_uint(cursor, 1);
}

static inline uint16_t cursor_u16(struct cursor *cursor)
{
    return (uint16_t)cursor_uint(cursor, 2);
}

static inline uint32_t cursor_u32(struct cursor *cursor)
{
    return (uint32_t)cursor_uint(cursor, 4);
}

static inline uint64_t cursor_u64(struct cursor *cursor)
{
    return cursor_uint(cursor, 8);
}

/* Reads a varint (LEB128) of at most ten bytes. */
static inline uint64_t cursor_uleb(struct cursor *cursor)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && cursor->at < cursor->end; shift += 7) {
        uint8_t byte = *cursor->at++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    cursor_fail(cursor);
    return 0;
}

static inline int64_t cursor_sleb(struct cursor *cursor)
{
    const uint8_t *first = cursor->at;
    uint64_t value = cursor_uleb(cursor);
    size_t bits = 7 * (size_t)(cursor->at - first);
    if (cursor->failed || bits >= 64)
        return (int64_t)value;
    return (int64_t)(value << (64 - bits)) >> (64 - bits);
}

/* Reads a NUL-terminated string in place. Yields "" on failure. */
static inline const char *cursor_string(struct cursor *cursor)
{
    size_t length = cursor->failed ? 0 : strnlen((const char *)cursor->at, cursor_left(cursor));
    const uint8_t *bytes = cursor_bytes(cursor, length + 1);
    return bytes != NULL ? (const char *)bytes : "";
}
