/* The options that choose and merge the rows of a table. */
#pragma once

#include "base/options.h"
#include "profile/table.h"

struct row_options {
    const char *threshold, *merge, *include_symbols, *exclude_symbols;
    struct option_spec table[5]; /* for the tool's option_syntax */

    /* Set by row_options_parse(): */
    double percent;               /* of --threshold */
    struct table_request request; /* only its merging, and its lists of symbols */
};

/* Fills in the table, which points into `options`. */
void row_options_init(struct row_options *options);
bool row_options_parse(struct row_options *options, GError **error);
void row_options_clear(struct row_options *options);

/* Parses the value of --threshold, for a tool that has none of the other options. */
bool row_options_parse_threshold(const char *text, double *percent, GError **error);
