/* opreport --lines and --by, and on a terminal --inclusive: a row for each line, group or function.
 */
#pragma once

#include "render/view.h"

/* `table` is sorted, and has a column for each event. */
void render_breakdown(const struct view *view, const profile_table *table);

/* Writes only its first rows, and their titles. */
void render_breakdown_rows(const struct view *view, const profile_table *table, unsigned count_max);
