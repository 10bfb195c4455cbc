/* Sees to it that the session has the name and extent of every function that a frame is in.
 *
 * A frame is written at once, as an offset. Naming it may take a file's whole symbol table, so the
 * offsets are gathered, the loader is asked for them all, and the symbols are written when they
 * come. */
#pragma once

#include "emit/record_interner.h"

typedef struct function_names function_names;

/* `interner` is borrowed. */
function_names *function_names_new(record_interner *interner);
void function_names_free(function_names *self);

/* Gives up the names that the last segment never got. */
void function_names_begin_segment(function_names *self);

/* Takes a frame that has just been defined. */
void function_names_add(function_names *self, const struct image_frame *frame);

/* Asks the loader for the names of the frames so far. */
void function_names_request(function_names *self);

/* Writes the names that have come, and returns whether others are still on their way. With `waits`,
 * it asks for all, and waits with full patience; a file that outlasts that gets a note. */
bool function_names_collect(function_names *self, bool waits);
