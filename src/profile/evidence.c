#include "profile/evidence.h"

#include "base/array.h"
#include "profile/origins.h"

static void add_usage(struct profile_recording *recording, uint32_t event,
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

/* A recording has one gap for each kind of thing that was left out. */
static void add_left_out(struct profile_recording *recording, struct session_gap more)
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

/* The causes are compared by address, so they must be from profile_keep(). */
static void add_missing_frames(struct profile_recording *recording,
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

static void add_heap_gap(struct profile_recording *recording, const struct session_heap_gap *gap)
{
    struct heap_summary *heap = &recording->heap;
    if (gap->kind != HEAP_GAP_LOST)
        g_array_append_vals(heap->gaps, gap, 1);
    else if (gap->bytes == 0)
        heap->is_damaged = true;
    else
        heap->lost_bytes += MIN(gap->bytes, UINT64_C(1) << 52);
}

static uint32_t event_index(const GPtrArray *events, uint64_t number)
{
    const struct profile_event *event = events->pdata[number];
    return event != NULL ? event->index : PROFILE_NO_ID;
}

void evidence_add(struct profile *profile, struct profile_recording *recording,
                  const GPtrArray *events, const GPtrArray *processes, struct session_record record)
{
    bool is_of_whole_recording = record.type == SESSION_TOTALS || record.type == SESSION_GAP ||
                                 record.type == SESSION_COVERAGE || record.type == SESSION_HEAP_GAP;
    if (is_of_whole_recording)
        origins_note_evidence(profile, recording);

    if (record.type == SESSION_USAGE) {
        add_usage(recording, event_index(events, record.usage.event), &record.usage);
    } else if (record.type == SESSION_COVERAGE) {
        add_usage(recording, event_index(events, record.coverage.event),
                  &(struct session_usage){
                      .enabled_ns = record.coverage.enabled_ns,
                      .running_ns = record.coverage.running_ns,
                  });
    } else if (record.type == SESSION_GAP && record.gap.kind < SESSION_GAP_KINDS) {
        record.gap.event = event_index(events, record.gap.event);
        record.gap.text = profile_keep(profile, record.gap.text);
        g_array_append_val(recording->gaps, record.gap);
    } else if (record.type == SESSION_LEFT_OUT && record.gap.kind < SESSION_GAP_KINDS) {
        record.gap.event = PROFILE_NO_ID;
        record.gap.text = profile_keep(profile, record.gap.text);
        add_left_out(recording, record.gap);
    } else if (record.type == SESSION_MISSING_FRAMES) {
        const struct profile_process *process = processes->pdata[record.missing.process];
        record.missing.process = process->index;
        record.missing.event = event_index(events, record.missing.event);
        record.missing.cause = profile_keep(profile, record.missing.cause);
        record.missing.remedy = profile_keep(profile, record.missing.remedy);
        add_missing_frames(recording, &record.missing);
    } else if (record.type == SESSION_HEAP_GAP) {
        record.heap_gap.program = profile_keep(profile, record.heap_gap.program);
        add_heap_gap(recording, &record.heap_gap);
    } else if (record.type == SESSION_ADVICE) {
        record.advice.remedy = profile_keep(profile, record.advice.remedy);
        g_array_append_val(recording->advice, record.advice);
    } else if (record.type == SESSION_LOSS && record.loss.kind < SESSION_LOSS_KINDS) {
        recording->losses[record.loss.kind] += record.loss.count;
        profile->losses[record.loss.kind] += record.loss.count;
    } else if (record.type == SESSION_TOTALS) {
        recording->totals = record.totals;
        profile->totals.wall_ns += record.totals.wall_ns;
        profile->totals.cpu_ns += record.totals.cpu_ns;
    }
}
