#include "top/calls.h"

struct link {
    uint64_t self, total; /* weights; self is what ended in the inner function of the two */
    const struct profile_tally *last;
};

static void count(struct link *link, const struct profile_tally *tally, bool is_leaf)
{
    link->self += is_leaf ? tally->amount.weight : 0;
    link->total += link->last != tally ? tally->amount.weight : 0;
    link->last = tally;
}

static void add_links(page *self, const char *heading, const struct profile *profile,
                      const struct link *links, uint64_t whole)
{
    page_add_heading(self, heading);
    unsigned first = self->lines->len;
    for (unsigned i = 0; i < profile->functions->len; i++) {
        if (links[i].total > 0)
            page_add(self, page_function_line(profile->functions->pdata[i],
                                              profile_percent(links[i].self, whole),
                                              profile_percent(links[i].total, whole)));
    }
    page_sort(self, first, true);
}

void page_fill_calls(page *self, snapshot *shot, uint32_t pid, struct profile_function *function)
{
    const struct profile *profile = shot->profile;
    uint64_t whole = snapshot_focus(shot, pid, NULL);
    g_autofree struct link *callers = g_new0(struct link, profile->functions->len);
    g_autofree struct link *callees = g_new0(struct link, profile->functions->len);
    g_autofree struct link *itself = g_new0(struct link, profile->functions->len);

    ARRAY_FOR_EACH (struct profile_tally, tally, profile->tallies) {
        uint32_t inner = PROFILE_NO_ID, depth = 0;
        STACK_FOR_EACH (stack, profile, tally->stack) {
            uint32_t outer = profile_stack_frame(profile, stack)->function->index;
            if (outer == function->index)
                count(&itself[outer], tally, depth == 0);
            if (outer == function->index && depth > 0)
                count(&callees[inner], tally, depth == 1);
            if (inner == function->index)
                count(&callers[outer], tally, depth == 1);
            inner = outer;
            depth++;
        }
    }

    memcpy(self->labels, (const char *[]){"Self", "Total", "Symbol", "Image"}, sizeof self->labels);
    add_links(self, "Function", profile, itself, whole);
    add_links(self, "Called by", profile, callers, whole);
    add_links(self, "Calls", profile, callees, whole);
}
