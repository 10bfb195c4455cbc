/* perf-PID.map: lines of a start and a size in hexadecimal, and a name. */
#pragma once

#include "jit/ledger.h"

/* Reads the new lines into `ledger`, and skips those of another form. */
bool map_scan(struct ledger *ledger, bool is_last, GError **error);

/* Returns the name of `entry`, in `buffer`; or NULL if its line is no longer there. */
const char *map_fetch_name(const struct ledger *ledger, const struct ledger_entry *entry,
                           GByteArray *buffer);
