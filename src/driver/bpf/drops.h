/* Finds the samples that the kernel dropped because it could not run the driver on them.
 *
 * A counter goes on counting through such a sample. So the next sample that the driver does see
 * finds that the count has grown by more than a period. */
#pragma once

#include "output.h"

/* Returns this CPU's entry for the event `id`. An event that has none takes over the oldest. */
static __always_inline struct counter_reading *find_reading(struct scratch *s, __u64 id)
{
    for (int i = 0; i < COUNTER_READINGS; i++) {
        if (s->readings[i].id == id)
            return &s->readings[i];
    }
    s->newest_reading++;
    return &s->readings[s->newest_reading % COUNTER_READINGS];
}

/* Does nothing for an event that threads inherit, since the kernel will not read one here. */
static __always_inline void report_drops(struct sample_context *context, struct scratch *s)
{
    struct bpf_perf_event_value value;
    if (bpf_perf_prog_read_value((void *)context, &value, sizeof value) != 0)
        return;

    struct perf_event *event = opened_event(context);
    struct counter_reading now = {
        .id = BPF_CORE_READ(event, id),
        .count = value.counter,
        .period = context->period,
    };
    struct counter_reading *reading = find_reading(s, now.id);
    struct counter_reading last = *reading;
    *reading = now;

    /* At a frequency the period changes. Whether a sample is given the period before it or the one
     * after depends on the PMU, so the longer of the two is allowed for. */
    __u64 period = now.period > last.period ? now.period : last.period;
    __u64 growth = now.count - last.count;
    if (last.id != now.id || growth < period + period / 2)
        return;

    s->drop =
        (struct driver_drop){.source_id = now.id, .weight = growth - period, .period = period};
    send(context, s, DRIVER_SIDE_BAND, DRIVER_RECORD_DROP, sizeof s->drop);
}
