/* opreport's views that need more than the rows of a table: --topdown, --branches and --memory;
 * --by time, --longest and --wakers; and the decision of --fail-above. */
#pragma once

#include "profile/accesses.h"
#include "profile/branches.h"
#include "profile/longest.h"
#include "profile/time_rows.h"
#include "profile/wakers.h"
#include "render/json.h"
#include "render/view.h"
#include "tools/report_options.h"

/* What one of those views shows. It starts as zero, and stays so for any other view. */
typedef struct {
    const struct report_options *options;
    GArray *topdowns;
    branch_list branches;
    access_summary accesses;
    GArray *contended;
    time_rows times;
    longest_list longest;
    waker_list wakers;
    GArray *gates;
} special_view;

/* Fails, with how to record it, if the table's samples lack what the view is about. It borrows
 * `options`. */
bool special_view_compute(special_view *self, const struct report_options *options,
                          const profile_table *table, GError **error);

void special_view_clear(special_view *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(special_view, special_view_clear)

/* Returns the view's own fields, or NULL if it has none. */
json_t *special_view_to_json(const special_view *self, const profile_table *table,
                             const struct json_style *style);

/* For the views from VIEW_TOPDOWN on. */
void special_view_write(const special_view *self, const struct view *view,
                        const profile_table *table);
