#include "profile/recording.h"

#include "base/array.h"
#include "profile/recorded_text.h"

/* An event's two times are not read at the same instant, so they seldom agree exactly. */
#define FULL_COVERAGE 0.99

void profile_recording_init(struct profile_recording *recording, const struct session_run *run)
{
    recording->run = *run;
    recording->is_from_perf = recorded_by_perf(run);
    recording->used_driver = recorded_with_driver(run);
    recording->usages = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    recording->gaps = ARRAY_NEW(struct session_gap);
    recording->advice = ARRAY_NEW(struct session_advice);
    recording->missing_frames = ARRAY_NEW(struct session_missing_frames);
    recording->heap.gaps = ARRAY_NEW(struct session_heap_gap);
}

void profile_recording_free(struct profile_recording *recording)
{
    g_hash_table_unref(recording->usages);
    g_array_unref(recording->gaps);
    g_array_unref(recording->advice);
    g_array_unref(recording->missing_frames);
    g_array_unref(recording->heap.gaps);
    heap_curve_clear(&recording->heap.curve);
    g_free(recording);
}

void profile_recording_add_event(struct profile_recording *recording, uint32_t event)
{
    if (profile_recording_usage(recording, event) == NULL)
        g_hash_table_insert(recording->usages, GUINT_TO_POINTER(event),
                            g_new0(struct session_usage, 1));
}

void profile_recording_add_usage(struct profile_recording *recording, uint32_t event,
                                 const struct session_usage *more)
{
    struct session_usage *sum = g_hash_table_lookup(recording->usages, GUINT_TO_POINTER(event));
    sum->cpu_ns += more->cpu_ns;
    sum->used += more->used;
    sum->sampled += more->sampled;
    sum->enabled_ns += more->enabled_ns;
    sum->running_ns += more->running_ns;
    sum->dropped += more->dropped;
    sum->lost += more->lost;
    sum->throttles += more->throttles;
    sum->duration_ns += more->duration_ns;
    sum->is_filtered |= more->is_filtered;
}

void profile_recording_add_left_out(struct profile_recording *recording, struct session_gap more)
{
    ARRAY_FOR_EACH (struct session_gap, sum, recording->gaps) {
        if (sum->kind != more.kind)
            continue;
        more.cpu_ns += sum->cpu_ns;
        more.target_ns += sum->target_ns;
        *sum = more;
        return;
    }
    g_array_append_val(recording->gaps, more);
}

void profile_recording_add_missing_frames(struct profile_recording *recording,
                                          const struct session_missing_frames *more)
{
    GArray *all = recording->missing_frames;
    struct session_missing_frames *last =
        all->len > 0 ? &g_array_index(all, struct session_missing_frames, all->len - 1) : NULL;
    if (last != NULL && last->event == more->event && last->process == more->process &&
        last->cause == more->cause)
        last->weight += more->weight;
    else
        g_array_append_vals(all, more, 1);
}

void profile_recording_add_heap_gap(struct profile_recording *recording,
                                    const struct session_heap_gap *gap)
{
    struct heap_summary *heap = &recording->heap;
    if (gap->kind != HEAP_GAP_LOST)
        g_array_append_vals(heap->gaps, gap, 1);
    else if (gap->bytes == 0)
        heap->is_damaged = true;
    else
        heap->lost_bytes += MIN(gap->bytes, UINT64_C(1) << 52);
}

const struct session_usage *profile_recording_usage(const struct profile_recording *recording,
                                                    uint32_t event)
{
    return g_hash_table_lookup(recording->usages, GUINT_TO_POINTER(event));
}

double profile_recording_coverage(const struct profile_recording *recording, uint32_t event)
{
    const struct session_usage *usage = profile_recording_usage(recording, event);
    if (usage == NULL || usage->enabled_ns == 0)
        return 1;
    double coverage = (double)usage->running_ns / (double)usage->enabled_ns;
    return coverage < FULL_COVERAGE ? coverage : 1;
}
