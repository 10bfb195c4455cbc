#include "tools/heap_overview.h"

#include "profile/heap_totals.h"
#include "profile/order.h"
#include "render/heap_summary.h"

bool heap_overview_is_due(const profile_slice *slice)
{
    return !slice->profile->selects_events && profile_slice_has_heap(slice);
}

void heap_overview_write(const struct view *view, const profile_slice *slice,
                         struct table_request request)
{
    if (request.level == LEVEL_IMAGE || request.level == LEVEL_STACK)
        request.level = LEVEL_LINE;
    if (request.by == BY_TIME)
        request = (struct table_request){.level = LEVEL_LINE};
    request.merging = MERGE_ALL_BUT_EVENTS;
    request.details = false;

    render_heap_totals(view, slice);
    g_autoptr(GPtrArray) events = profile_heap_events(slice->profile);
    for (unsigned i = 0; i < events->len; i++) {
        g_auto(profile_slice) part =
            profile_slice_narrow(slice, (struct slice_filter){.event = events->pdata[i]});
        g_autoptr(profile_table) table = profile_table_new(&part, &request);
        row_order_apply_default(table);
        render_heap_top(view, table);
    }
}
