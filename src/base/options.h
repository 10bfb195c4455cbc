/* Command-line options, from one table that drives both getopt_long and --help.
 *
 * The scripts in completion/ read --help, and choose what to offer by the name of a value: FILE,
 * DIR, PID, EVENT or their plurals, CGROUP, SPEC, or the choices themselves, as in "a|b", or in
 * "a|b,..." if several may be given. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdio.h>

/* Exactly one of `flag`, `text` and `texts` is set. Strings are borrowed from argv. */
struct option_spec {
    const char *name;
    char letter;          /* or 0 */
    const char *argument; /* its name in --help; NULL for a flag */
    const char *help;
    bool *flag;
    const char **text;   /* the last occurrence wins */
    const char *implied; /* if set, the value is optional, and is this when left out */
    GPtrArray *texts;    /* every occurrence is appended */
};

struct option_syntax {
    const char *usage;   /* what follows the program's name in the synopsis */
    const char *summary; /* a paragraph for --help */
    /* NULL-terminated list of tables, each ending in an entry without a name. */
    const struct option_spec *const *tables;
    /* For a command that takes a profile specification: its tags, ending in an empty one. */
    const char *const *tags;
    /* If set, the first word that is no option ends the options, and long names may be cut short.
     * Otherwise options and words mix, and long names are spelt in full. */
    bool runs_command;
};

/* Stores the options in `argv` and returns the remaining words, as a NULL-terminated tail of the
 * (reordered) `argv`; or NULL with ERROR_USAGE. Uses getopt's globals, so is not thread safe. */
char **options_parse(const struct option_syntax *syntax, int argc, char **argv, GError **error);

void options_print_help(const struct option_syntax *syntax, const char *program, FILE *out);

/* Finds `value` in the NULL-terminated `choices` and returns its index, or -1 with an ERROR_USAGE
 * that lists them. `what` names the setting in that message. */
int options_choose(const char *what, const char *value, const char *const *choices, GError **error);
