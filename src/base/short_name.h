/* Shortens the name of a function, a part at a time, for where it does not fit. */
#pragma once

#define ELLIPSIS "..."

/* Returns `name`, which earlier steps have made, after step number `step`; or NULL if only the
 * function's own name is left. */
char *short_name_step(const char *name, unsigned step);
