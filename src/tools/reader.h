/* What every command that reads a session does alike. */
#pragma once

#include "base/options.h"
#include "profile/query.h"

struct reader_options {
    const char *session_directory, *since, *until, *demangle, *verbose;
    bool exclude_dependent;
    struct option_spec table[8]; /* for the tool's option_syntax */
};

/* Fills in `table`, which points into `options`. */
void reader_options_init(struct reader_options *options);

/* Opens the profile that the options and the profile specification `words` ask for, and prints its
 * warnings. An empty profile is an error that says why; with `may_be_empty`, only a warning. */
struct profile *reader_open(const struct reader_options *options, char *const *words,
                            bool may_be_empty, GError **error);

/* Says how many stacks are truncated, for a view that depends on them. */
void reader_warn_of_cut_stacks(const struct profile *profile);
