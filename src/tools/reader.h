/* What every command that reads a session does alike. */
#pragma once

#include "base/options.h"
#include "profile/query.h"
#include "profile/slice.h"

/* The row of --frames in a table of options. */
#define READER_OPTION_FRAMES(value)                                                                \
    {                                                                                              \
        "frames", 0, "all|native|language", "the kinds of frame that stacks have", .text = (value) \
    }

/* The rows of --focus and --ignore, whose values are appended to two GPtrArray. */
#define READER_OPTIONS_PATHS(focus, ignore)                                                       \
    {"focus", 0, "REGEX", "only samples with a matching frame in their stack", .texts = (focus)}, \
    {                                                                                             \
        "ignore", 0, "REGEX", "leave out such samples", .texts = (ignore)                         \
    }

struct reader_options {
    struct profile_query query; /* a tool may set what it wants */
    const char *since, *until, *frames, *demangle, *verbose;
    GPtrArray *focus, *ignore;
    const char *notice; /* what the session directory is called when it is announced; or NULL */
    bool may_be_empty;  /* an empty profile is then only a warning */

    /* For the tool's option_syntax: */
    struct option_spec table[11];
    struct option_spec naming_table[3]; /* --demangle, --exclude-dependent */
};

/* Fills in the tables, which point into `options`. */
void reader_options_init(struct reader_options *options, const char *notice);
void reader_options_clear(struct reader_options *options);

/* Opens the profile that the options and the profile specification `words` ask for, and prints its
 * warnings and caveats. An empty profile is an error that says why. */
const struct profile *reader_open(const struct reader_options *options, char *const *words,
                                  GError **error);

struct reader_comparison {
    char *const *later_words, *const *earlier_words;

    /* The earlier words are from diff_words_parse(). --since and --until are then not that
     * profile's, unless they are +TIME, it is another session, and it has no window of its own. */
    bool is_diff;
};

/* Like reader_open(), for both profiles of a comparison, but the caveats are left to the caller.
 * `pair` must be cleared either way. */
bool reader_open_pair(const struct reader_options *options, struct reader_comparison comparison,
                      profile_pair *pair, GError **error);

/* Prints the profile's warnings that have not been printed yet. */
void reader_print_warnings(const struct profile *profile);

/* Returns the words that would make another reader select the same: the options that were given,
 * each as --NAME=VALUE, and then `words`. `diff` is the value of --diff, or NULL. */
GStrv reader_selecting_words(const struct reader_options *options, const char *diff,
                             char *const *words);

/* For a view that depends on stacks: fails if there are none. */
bool reader_require_stacks(const profile_slice *slice, const char *option, GError **error);

/* For a view that can do without stacks: says so if there are none. Returns whether there are. */
bool reader_prefer_stacks(const profile_slice *slice);

/* Parses the argument of --frames, which is NULL if the option was not given. */
bool reader_parse_frames(const char *text, enum frame_choice *choice, GError **error);

/* Parses the arguments of --focus and --ignore. If there are none, `filter` is set to NULL. */
bool reader_parse_paths(const GPtrArray *focus, const GPtrArray *ignore, path_filter **filter,
                        GError **error);
