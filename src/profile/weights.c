#include "profile/weights.h"

#include "profile/slice.h"

static void set_periods(struct profile *profile)
{
    g_auto(profile_slice) whole = profile_slice_whole(profile);
    g_autofree struct profile_amount *sums = profile_sum_by_event(&whole);
    for (unsigned i = 0; i < profile->events->len; i++) {
        struct profile_event *event = profile->events->pdata[i];
        if ((event->recorded.flags & EVENT_TIMER_MODE) == 0)
            event->period = event->recorded.period ?: sums[i].weight / MAX(sums[i].samples, 1);
    }
}

static void scale_multiplexed(struct profile *profile)
{
    for (unsigned i = 0; i < profile->events->len; i++) {
        const struct profile_event *event = profile->events->pdata[i];
        if (event->missed_ns > 0)
            profile_warn(profile,
                         "%s was multiplexed, and had a counter %.0f%% of the time; its weights "
                         "are scaled up to all of it",
                         event->recorded.name, profile_event_coverage(event) * 100);
    }
    ARRAY_FOR_EACH (struct profile_tally, tally, profile->all_tallies)
        tally->amount.weight =
            profile_event_scale(profile_context(profile, tally)->event, tally->amount.weight);
    ARRAY_FOR_EACH (struct profile_arc, arc, profile->all_arcs)
        arc->amount.weight = profile_event_scale(profile_context_at(profile, arc->context)->event,
                                                 arc->amount.weight);
}

void profile_finish_weights(struct profile *profile)
{
    set_periods(profile);
    scale_multiplexed(profile);
}
