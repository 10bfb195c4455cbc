#include "profile/weights.h"

#include "profile/slice.h"

static void set_periods(struct profile *profile)
{
    g_auto(profile_slice) whole = profile_slice_whole(profile);
    g_autofree struct profile_amount *sums = profile_sum_by_event(&whole);
    for (unsigned i = 0; i < profile->events->len; i++) {
        struct profile_event *event = profile->events->pdata[i];
        if ((event->recorded.flags & EVENT_TIMER_MODE) == 0 && !profile_event_is_heap(event))
            event->period = event->recorded.period ?: sums[i].weight / MAX(sums[i].samples, 1);
    }
}

/* Returns whether any event had to share a counter. */
static bool set_coverages(struct profile *profile)
{
    bool is_any_shared = false;
    for (uint32_t event = 0; event < profile->events->len; event++) {
        double enabled_ns = 0, missed_ns = 0;
        for (unsigned i = 0; i < profile->recordings->len; i++) {
            const struct profile_recording *recording = profile_recording_at(profile, i);
            const struct session_usage *usage = profile_recording_usage(recording, event);
            double own_ns = usage != NULL ? (double)usage->enabled_ns : 0;
            enabled_ns += own_ns;
            missed_ns += own_ns * (1 - profile_recording_coverage(recording, event));
        }
        ((struct profile_event *)profile->events->pdata[event])->coverage =
            missed_ns > 0 ? 1 - missed_ns / enabled_ns : 1;
        is_any_shared |= missed_ns > 0;
    }
    return is_any_shared;
}

static void scale(const struct profile *profile, uint32_t context_index,
                  struct profile_amount *amount)
{
    const struct profile_context *context = profile_context_at(profile, context_index);
    double coverage = profile_recording_coverage(profile_context_recording(profile, context),
                                                 context->event->index);
    if (coverage > 0 && coverage < 1)
        amount->weight = (uint64_t)MIN((double)amount->weight / coverage, (double)INT64_MAX);
}

static void scale_multiplexed(struct profile *profile)
{
    ARRAY_FOR_EACH (struct profile_tally, tally, profile->all_tallies)
        scale(profile, tally->context, &tally->amount);
    ARRAY_FOR_EACH (struct profile_arc, arc, profile->all_arcs)
        scale(profile, arc->context, &arc->amount);
    if (profile->moments == NULL)
        return;

    g_auto(profile_slice) whole = profile_slice_whole(profile);
    g_autofree const struct profile_tally **tallies = profile_tallies_by_serial(&whole);
    ARRAY_FOR_EACH (struct profile_moment, moment, profile->moments)
        scale(profile, tallies[moment->serial]->context, &moment->amount);
}

void profile_finish_weights(struct profile *profile)
{
    set_periods(profile);
    if (set_coverages(profile))
        scale_multiplexed(profile);
}
