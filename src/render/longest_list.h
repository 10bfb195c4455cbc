/* opreport --longest: single waits or runs, each with its stack. */
#pragma once

#include "profile/longest.h"
#include "render/json.h"
#include "render/view.h"

void render_longest_list(const struct view *view, const profile_table *table,
                         const longest_list *list);

/* Returns the fields that it adds to the report. */
json_t *longest_list_to_json(const profile_table *table, const longest_list *list);
