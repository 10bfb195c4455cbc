#include "top/calls.h"

#include "profile/neighbours.h"

static void add_call(page *self, const struct profile_function *function, struct call_weight call,
                     uint64_t whole)
{
    if (call.total > 0)
        page_add(self, page_function_line(function, profile_percent(call.self, whole),
                                          profile_percent(call.total, whole)));
}

/* `calls` has an element for each function of the profile. */
static void add_calls(page *self, const char *heading, const struct profile *profile,
                      const struct call_weight *calls, uint64_t whole)
{
    page_add_heading(self, heading);
    unsigned first = self->lines->len;
    for (unsigned i = 0; i < profile->functions->len; i++)
        add_call(self, profile->functions->pdata[i], calls[i], whole);
    page_sort(self, first, true);
}

void page_fill_calls(page *self, const profile_slice *slice,
                     const struct profile_function *function)
{
    uint64_t whole = profile_slice_total(slice).weight;
    g_auto(function_neighbours) neighbours = function_neighbours_make(slice, function);

    memcpy(self->labels, (const char *[]){"Self", "Total", "Symbol", "Image"}, sizeof self->labels);
    page_add_heading(self, "Function");
    add_call(self, function, neighbours.itself, whole);
    add_calls(self, "Called by", slice->profile, neighbours.callers, whole);
    add_calls(self, "Calls", slice->profile, neighbours.callees, whole);
}
