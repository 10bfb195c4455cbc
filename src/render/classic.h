/* What OProfile's text layouts have in common. Scripts parse these, so they are kept to the byte.
 */
#pragma once

#include "profile/table.h"

#include <stdio.h>

struct classic_style {
    bool no_header;
    bool full_paths;
    bool global_percent; /* rows inside a block are shares of the column, not of the block */
    bool addresses;
    bool accumulated;
    double threshold; /* percent */
};

struct percent_text {
    char text[24];
};

/* A percentage in seven characters. */
struct percent_text classic_percent(double percent);

/* The lines that name the CPU, the events and the columns, each after `prefix`. */
void classic_heading(FILE *out, const char *prefix, const struct profile *profile,
                     const column_set *columns);

/* A path as it is shown: its base name unless the style says otherwise. Still untrusted text. */
const char *classic_path(const struct classic_style *style, const char *path);

/* Writes untrusted `text`, padded to `width` and followed by at least one space; or, if `width` is
 * 0, followed by a newline. */
void classic_field(FILE *out, const char *text, int width);
