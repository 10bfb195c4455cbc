/* Shorthand for Jansson, for the files that write JSON. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdint.h>

/* Paths and names are bytes, and JSON is Unicode. */
static inline json_t *text(const char *bytes)
{
    g_autofree char *valid = g_utf8_make_valid(bytes, -1);
    return json_string(valid);
}

static inline json_t *number(uint64_t value)
{
    return json_integer((json_int_t)MIN(value, (uint64_t)INT64_MAX));
}

static inline void set(json_t *object, const char *key, json_t *value)
{
    json_object_set_new(object, key, value);
}

static inline json_t *append_object(json_t *array)
{
    json_t *object = json_object();
    json_array_append_new(array, object);
    return object;
}

/* Escaping all but ASCII keeps control characters from a terminal, too. */
static inline void write_json(FILE *out, const json_t *value, size_t indent)
{
    json_dumpf(value, out, JSON_INDENT(indent) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(8));
    fputc('\n', out);
}
