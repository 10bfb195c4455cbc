/* What OProfile's text layouts have in common. Scripts parse these, so they stay to the byte. */
#pragma once

#include "profile/table.h"

#include <stdio.h>

struct classic_style {
    bool no_header;
    bool full_paths;
    bool global_percent; /* rows inside a block are shares of the column, not of the block */
    bool addresses;
    bool accumulated;
    bool lines;
    bool call_graph;
    bool is_reversed;
    double threshold; /* percent */
};

struct percent_text {
    char text[24];
};

/* What a column of counts holds: samples, or bytes for a heap, whose samples differ in weight. */
static inline uint64_t classic_count(const struct column *column, struct profile_amount amount)
{
    return profile_event_is_heap(column->event) ? amount.weight : amount.samples;
}

static inline const char *classic_count_name(const struct column *column)
{
    return profile_event_is_heap(column->event) ? "bytes" : "samples";
}

/* A percentage in seven characters. */
struct percent_text classic_percent(double percent);

/* Likewise with its sign, which may make it wider. */
struct percent_text classic_signed_percent(double percent);

/* The lines that name the CPU, the events and the columns, each after `prefix`. */
void classic_heading(FILE *out, const char *prefix, const profile_table *table);

/* A path as it is shown: its base name unless the style says otherwise. Still untrusted text. */
const char *classic_path(const struct classic_style *style, const char *path);

/* How many hexadecimal digits the addresses of these rows, which have functions, are given. */
int classic_address_digits(const GPtrArray *rows);

/* Writes untrusted `text`, and a newline. */
void classic_line(FILE *out, const char *text);
