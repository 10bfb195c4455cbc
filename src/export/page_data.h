/* What the page is given: a JSON head, and columns of numbers that it can use where they lie.
 *
 * A column is an array of the narrowest little-endian type that holds all its values: unsigned, of
 * 1, 2 or 4 bytes, or else double. The head's "columns" has [offset, length, width] for each name.
 * web/profile.js is the reader, and web/head.js declares the types of all the rest of the head. */
#pragma once

#include "base/json_values.h"
#include "base/text.h"
#include "profile/profile.h"

typedef struct {
    json_t *head;
    GByteArray *columns;
} page_data;

page_data page_data_make(void);
void page_data_clear(page_data *data);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(page_data, page_data_clear)

void page_data_add_column(page_data *data, const char *name, const uint64_t *values, size_t length);

/* Returns base64 of gzip of: the head on one line, padded to a multiple of 8, then the columns. */
char *page_data_encode(const page_data *data);

/* Unlike text(), this shows what the bytes were, as every report does. */
static inline json_t *printable(const char *bytes)
{
    g_autofree char *shown = text_printable(bytes);
    return json_string(shown);
}

/* For a number that may be PROFILE_NO_ID. */
static inline json_t *id_or_null(uint32_t id)
{
    return id != PROFILE_NO_ID ? number(id) : json_null();
}
