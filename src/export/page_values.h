/* How the parts of the page write their values. */
#pragma once

#include "base/text.h"
#include "render/json_values.h"

/* Unlike text(), this shows what the bytes were, as every report does. */
static inline json_t *printable(const char *bytes)
{
    g_autofree char *shown = text_printable(bytes);
    return json_string(shown);
}

static inline void column_append(GByteArray *column, uint64_t value)
{
    uint8_t bytes[10];
    unsigned length = 0;
    for (; value >= 0x80; value >>= 7)
        bytes[length++] = (uint8_t)(value | 0x80);
    bytes[length++] = (uint8_t)value;
    g_byte_array_append(column, bytes, length);
}
