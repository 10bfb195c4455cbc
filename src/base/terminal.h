/* Fitting text to a terminal. Output that goes elsewhere is plain and complete. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

struct terminal {
    unsigned width; /* 0 if the output is no terminal */
    bool has_colour;
};

enum colour { COLOUR_NONE, COLOUR_BOLD, COLOUR_DIM, COLOUR_RED, COLOUR_YELLOW, COLOUR_GREEN };

/* What a text is, which decides what it can best do without. */
enum text_kind {
    TEXT_FIXED,
    TEXT_NAME,   /* template arguments, return type, parameters and scopes, then its end */
    TEXT_PATH,   /* its start */
    TEXT_MIDDLE, /* its middle */
    TEXT_CODE,   /* its end */
};

/* Asks about `out`. NO_COLOR and TERM=dumb turn colour off. */
struct terminal terminal_of(FILE *out);

/* Whether output to `path` would reach a terminal. NULL and "-" stand for stdout. */
bool terminal_is_at(const char *path);

/* How many columns printable `text` takes. */
unsigned terminal_columns(const char *text);

/* Returns untrusted `text`, made printable and, unless `room` is 0, no wider than that. */
char *terminal_fit(const char *text, enum text_kind kind, unsigned room);

/* Writes printable `text`. */
void terminal_write(FILE *out, struct terminal terminal, enum colour colour, const char *text);

/* Writes a line of untrusted prose, wrapped if need be, with `indent` before all but the first.
 * The caller has already written that much of the first. */
void terminal_write_wrapped(FILE *out, struct terminal terminal, unsigned indent, const char *text);

enum colour colour_of_share(double percent);
