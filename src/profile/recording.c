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
