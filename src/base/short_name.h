/* Shortens the name of a function, a part at a time, for where it does not fit. */
#pragma once

#include <stddef.h>

#define ELLIPSIS "..."

/* The length of `name` without what a compiler adds for a clone or a part of the function: that of
 * "f" for "f.isra.0.cold", and of "f(int)" for "f(int) [clone .cold]". */
size_t short_name_uncloned_length(const char *name);

/* Returns `name`, which earlier steps have made, after step number `step`; or NULL if only the
 * function's own name is left. */
char *short_name_step(const char *name, unsigned step);
