/* The strings, functions and locations of a profile as every export describes them, so that all
 * formats agree. Each is made once, when first asked for, and lives as long as the dictionary.
 * Each kind is numbered from 0, in that order. */
#pragma once

#include "profile/places.h"

/* The name of the frame that stands for the missing callers of a cut stack. */
#define TRUNCATED_NAME "[truncated]"

/* Whose code a frame is, which decides its colour. web/profile.js knows these numbers. */
enum code_kind {
    CODE_USER,
    CODE_LIBRARY,
    CODE_KERNEL,
    CODE_JIT,
    CODE_LANGUAGE,         /* a function that was read from a runtime, and is the user's... */
    CODE_LANGUAGE_LIBRARY, /* ...or is not */
    CODE_OTHER,
    CODE_KINDS
};

/* How finely locations in machine code are told apart. Those in a source always have their lines.
 */
enum location_detail {
    DETAIL_FUNCTIONS, /* one location for each function, at its start */
    DETAIL_ADDRESSES, /* one for each frame */
    DETAIL_LINES,     /* likewise, with lines and inlined calls, from the debug information */
};

struct dictionary_string {
    uint32_t number;
    const char *printable;
};

/* A function that has machine code of its own, or all the inlined copies of one. */
struct dictionary_function {
    uint32_t number;
    const char *name, *mangled;          /* untrusted; the second is "" if it has no symbol */
    const struct profile_function *code; /* NULL if it is inlined */
};

struct dictionary_line {
    const struct dictionary_function *function;
    const struct profile_place *place; /* NULL for machine code without DETAIL_LINES */
};

struct dictionary_location {
    uint32_t number;
    const struct profile_frame *frame;       /* one of those that it stands for */
    const struct profile_function *function; /* whose machine code it is */
    uint64_t elf_address;
    enum code_kind kind;
    unsigned inlined_count;         /* the first so many lines are in functions that were inlined */
    unsigned line_count;            /* at least 1 */
    struct dictionary_line lines[]; /* innermost first; the last is in `function` itself */
};

typedef struct dictionary dictionary;

/* Borrows `slice`. */
dictionary *dictionary_new(const profile_slice *slice, enum location_detail detail);
void dictionary_free(dictionary *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(dictionary, dictionary_free)

/* Keeps no pointer to `text`, which may be any bytes. */
const struct dictionary_string *dictionary_string(dictionary *self, const char *text);

const struct dictionary_location *dictionary_location(dictionary *self,
                                                      const struct profile_frame *frame);

/* `number` is that of a location which the dictionary has made. */
const struct dictionary_location *dictionary_location_numbered(const dictionary *self,
                                                               uint32_t number);

enum code_kind dictionary_code_kind(const dictionary *self, const struct profile_image *image);

/* The line of a location in the function whose machine code it is. */
static inline const struct dictionary_line *
dictionary_outermost_line(const struct dictionary_location *location)
{
    return &location->lines[location->line_count - 1];
}
