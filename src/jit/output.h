/* Bytes on their way into an ELF file, in its byte order. */
#pragma once

#include "jit/code.h"

struct output {
    GString *bytes;
    struct jit_target target;
};

static inline struct output output_new(struct jit_target target)
{
    return (struct output){.bytes = g_string_new(NULL), .target = target};
}

static inline void output_clear(struct output *out)
{
    if (out->bytes != NULL)
        g_string_free(g_steal_pointer(&out->bytes), TRUE);
}

static inline size_t output_size(const struct output *out)
{
    return out->bytes->len;
}

/* Appends `size` zeros, and returns where they start. */
static inline size_t output_reserve(struct output *out, size_t size)
{
    size_t offset = out->bytes->len;
    memset(g_string_set_size(out->bytes, offset + size)->str + offset, 0, size);
    return offset;
}

/* Overwrites an integer of 1 to 8 bytes. */
static inline void output_patch(struct output *out, size_t offset, uint64_t value, unsigned size)
{
    value = out->target.big_endian ? GUINT64_TO_BE(value << (64 - 8 * size)) : GUINT64_TO_LE(value);
    memcpy(out->bytes->str + offset, &value, size);
}

static inline void output_uint(struct output *out, uint64_t value, unsigned size)
{
    output_patch(out, output_reserve(out, size), value, size);
}

static inline void output_word(struct output *out, uint64_t value)
{
    output_uint(out, value, out->target.word_size);
}

static inline void output_bytes(struct output *out, const void *bytes, size_t size)
{
    g_string_append_len(out->bytes, bytes, (gssize)size);
}

/* Appends `text` and its NUL, and returns where they start. */
static inline size_t output_string(struct output *out, const char *text)
{
    size_t offset = out->bytes->len;
    output_bytes(out, text, strlen(text) + 1);
    return offset;
}

static inline void output_uleb(struct output *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        output_uint(out, value | 0x80, 1);
    output_uint(out, value, 1);
}

static inline void output_sleb(struct output *out, int64_t value)
{
    for (; value >= 0x40 || value < -0x40; value >>= 7)
        output_uint(out, (uint64_t)value | 0x80, 1);
    output_uint(out, (uint64_t)value & 0x7f, 1);
}
