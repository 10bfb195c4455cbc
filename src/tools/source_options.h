/* The options that say where source files are: --search-dirs and --base-dirs. */
#pragma once

#include "annotate/source_text.h"
#include "base/options.h"

struct source_options {
    const char *search_dirs, *base_dirs;
    struct source_search search; /* its lists are set by source_options_parse() */
    struct option_spec table[3]; /* for the tool's option_syntax */
};

/* Fills in the table, which points into `options`. With `has_letters`, the options are also -d and
 * -b. */
void source_options_init(struct source_options *options, bool has_letters);
bool source_options_parse(struct source_options *options, GError **error);
void source_options_clear(struct source_options *options);
