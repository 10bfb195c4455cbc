/* The lines in V8's dumps, which are not what the format says. */
#pragma once

#include "jit/code.h"

/* Appends to `rows` the `count` entries in `body`, for the code called `name` at `address`. Their
 * strings lie in `body` or in `script`. False if they are not to be trusted. */
bool v8_read_lines(struct cursor body, uint64_t count, const char *name, uint64_t address,
                   GArray *rows, GString *script);
