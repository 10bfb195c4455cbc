/* opreport --json. Programs depend on these fields, so they are only ever added to. */
#pragma once

#include "profile/table.h"

#include <stdio.h>

/* Writes the rows of `table` that reach `threshold` percent: one for each event that they have. The
 * table's columns must differ in nothing but their event. With `has_stats`, adds what --stats says.
 */
void render_json(FILE *out, const profile_table *table, double threshold, bool has_stats);
