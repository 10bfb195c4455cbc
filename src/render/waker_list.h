/* opreport --wakers: the stacks that waited, each with the one that woke it. */
#pragma once

#include "profile/wakers.h"
#include "render/json.h"
#include "render/view.h"

/* Without a threshold, only the first few rows are written. */
void render_waker_list(const struct view *view, const profile_table *table, const waker_list *list,
                       bool has_threshold);

/* Returns the fields that it adds to the report. */
json_t *waker_list_to_json(const profile_table *table, const waker_list *list,
                           const struct json_style *style);
