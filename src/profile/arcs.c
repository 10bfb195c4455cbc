#include "profile/arcs.h"

#include "base/array.h"

uint32_t profile_count_arc(struct profile *profile, idmap *numbers, struct profile_arc more)
{
    struct profile_arc blank = {
        .context = more.context,
        .caller = more.caller,
        .callee = more.callee,
        .serial = more.serial,
    };
    uint32_t index = idmap_intern(numbers, idmap_pair(more.caller, more.callee), more.context,
                                  profile->all_arcs, &blank);
    struct profile_arc *arc = &g_array_index(profile->all_arcs, struct profile_arc, index);
    profile_amount_add(&arc->amount, more.amount);
    return arc->serial;
}

void profile_derive_arcs(struct profile *profile, const GArray *tallies)
{
    g_auto(idmap) numbers = {0};
    ARRAY_FOR_EACH (const struct profile_tally, tally, tallies) {
        struct profile_arc arc = {
            .context = tally->context,
            .caller = PROFILE_NO_ID,
            .serial = tally->serial,
            .amount = tally->amount,
        };
        STACK_FOR_EACH (stack, profile, tally->stack) {
            arc.callee = arc.caller;
            arc.caller = prefix_tree_node(&profile->stacks, stack).label;
            if (arc.callee != PROFILE_NO_ID)
                profile_count_arc(profile, &numbers, arc);
        }
    }
}
