/* Where in the source a frame is. Each is worked out once, when first asked for, from the build
 * that was recorded. All that is returned lives as long as the profile. */
#pragma once

#include "profile/slice.h"

struct profile_source_file {
    uint32_t index;
    const char *path; /* as the compiler wrote it */
    bool is_system;   /* a header of the system or the compiler, or a language's library */

    /* The same file without "." and ".." in its path; perhaps itself. */
    const struct profile_source_file *normalized;
};

/* A line, together with the inlined calls that led to it. Equal places are the same object. */
struct profile_place {
    uint32_t index;
    const struct profile_source_file *file; /* NULL if there is no line */
    uint32_t line;
    const struct profile_function *function; /* whose machine code it is */
    const char *inlined; /* the mangled name of the function that holds the line... */
    const struct profile_place *caller;  /* ...and where that was inlined; or both NULL */
    struct source_definition definition; /* of the function that holds the line */
    uint64_t elf_address;                /* one of those that it stands for */
};

/* The innermost place of a frame. Never NULL. */
const struct profile_place *profile_frame_place(const struct profile_frame *frame);

/* The same as a view of `slice` is to show it: without a line, if the slice hides its image's. */
const struct profile_place *profile_slice_place(const profile_slice *slice,
                                                const struct profile_frame *frame);

/* Works out the places of all the stacks of `slice` now, so that the wait comes before any output.
 */
void profile_locate_stacks(const profile_slice *slice);

/* The place of a function's first byte. */
const struct profile_place *profile_function_place(const struct profile_function *function);

/* The place of any byte of a function. */
const struct profile_place *profile_place_at(const struct profile_function *function,
                                             uint64_t elf_address);

/* How many places there are so far. Every `index` is below it. */
uint32_t profile_place_count(const struct profile *profile);

/* Whether a frame is in code that came with the system: one of its libraries or a stub that leads
 * there, the part of a static program that has no lines, or a kernel that has none; or in a
 * language's library. */
bool profile_frame_is_library(const profile_slice *slice, const struct profile_frame *frame);

/* Whether a place is a line that the user could change. */
static inline bool profile_place_is_own(const struct profile_place *place)
{
    return place->file != NULL && !place->file->is_system && place->line != 0;
}

/* The line of the function whose machine code it is. */
static inline const struct profile_place *profile_place_outermost(const struct profile_place *place)
{
    while (place->caller != NULL)
        place = place->caller;
    return place;
}

/* Returns the user's line that `place` is, or was inlined into; failing that, the outermost. */
const struct profile_place *profile_place_own(const struct profile_place *place);

/* The name to show for the function, inlined or not, that holds the line. */
const char *profile_place_name(const struct profile_place *place);
