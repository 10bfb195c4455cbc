/* perf-PID.map: lines of a start and a size in hexadecimal, and a name. */
#pragma once

#include "jit/file_index.h"

/* Reads the new lines into `index`, and skips those of another form. */
bool map_scan(struct jit_file_index *index, bool is_last, GError **error);

/* Returns the name of `entry`, in `buffer`; or NULL if its line is no longer there. */
const char *map_fetch_name(const struct jit_file_index *index, const struct jit_file_entry *entry,
                           GByteArray *buffer);
