/* opreport --by time: a row for each interval. */
#pragma once

#include "profile/time_rows.h"
#include "render/json.h"
#include "render/view.h"

void render_time_list(const struct view *view, const profile_table *table, const time_rows *list);

/* Returns the fields that it adds to the report. */
json_t *time_list_to_json(const profile_table *table, const time_rows *list);
