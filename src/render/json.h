/* Every view as JSON. Programs depend on these fields, so they are only ever added to. */
#pragma once

#include "profile/table.h"

#include <stdio.h>

struct json_style {
    double threshold;        /* percent */
    bool has_stats;          /* add what --stats says */
    bool has_lines;          /* give functions and addresses their file and line */
    const GArray *hot_spots; /* if not NULL, these are the only rows, and have their source */
    bool keeps_order;        /* of the table; otherwise the largest come first */
};

/* Writes the rows of `table`: one for each event that they have. The table's columns must differ in
 * nothing but their event. */
void render_json(FILE *out, const profile_table *table, const struct json_style *style);
