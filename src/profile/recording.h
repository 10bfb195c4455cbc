/* One of the recordings that a profile sums, with the evidence by which it is judged. */
#pragma once

#include "profile/heap_curve.h"
#include "session/reader.h"

/* What a recording's allocations show beside its events' amounts, before any selection. */
struct heap_summary {
    /* In the recording's window: */
    uint64_t peak_ns;
    uint64_t unknown_bytes;  /* see RELEASE_UNKNOWN */
    uint64_t exited_bytes;   /* left by processes that exited, and not counted as live */
    uint64_t interval_bytes; /* between samples, on average over all the bytes */
    struct heap_curve curve; /* of the processes that are running */

    /* In the whole recording: */
    uint64_t lost_bytes;
    bool is_damaged; /* an unknown amount was lost too */
    GArray *gaps;    /* of session_heap_gap, of every kind but HEAP_GAP_LOST */
};

struct profile_recording {
    uint32_t index;
    struct session_run run;
    bool is_from_perf;            /* perf recorded it, and opimport converted it */
    bool used_driver;             /* its stacks were walked in the kernel where that was possible */
    struct session_totals totals; /* 0 unless it finished */
    struct session_window span;   /* of all its segments; 0 and 0 if it has no times */
    struct session_window window; /* that was asked for, of this recording */
    uint32_t first_interval, interval_count; /* among the profile's, if it has those */

    /* In that window: */
    uint64_t covered_ns; /* by the segments that were read, without the holes between them */
    uint64_t samples;
    uint64_t losses[SESSION_LOSS_KINDS];
    GHashTable *usages; /* the index of an event -> the sum of its session_usage records */

    GArray *gaps;   /* of session_gap, whose `event` is an index, or PROFILE_NO_ID for all */
    GArray *advice; /* of session_advice */

    /* Of session_missing_frames in the window, whose `event` and `process` are indexes. */
    GArray *missing_frames;

    struct heap_summary heap;
};

/* For the builder. The recording borrows the texts of `run`. */
void profile_recording_init(struct profile_recording *recording, const struct session_run *run);
void profile_recording_free(struct profile_recording *recording);
void profile_recording_add_event(struct profile_recording *recording, uint32_t event);

/* Returns the sum for the event with this index, or NULL if the recording did not sample that. */
const struct session_usage *profile_recording_usage(const struct profile_recording *recording,
                                                    uint32_t event);

/* The part of the time that the event had a counter: 1, unless it had to share one. */
double profile_recording_coverage(const struct profile_recording *recording, uint32_t event);

/* Whether any of the recording lies in its window. */
static inline bool profile_recording_is_in_window(const struct profile_recording *recording)
{
    struct session_window window = recording->window;
    return session_window_is_all(window) || (recording->span.since_ns < window.until_ns &&
                                             recording->span.until_ns > window.since_ns);
}

/* The part of the recording that lies in its window. */
static inline struct session_window
profile_recording_selected_time(const struct profile_recording *recording)
{
    return session_window_intersect(recording->span, recording->window);
}

/* Whether its target was still running at the end of the part that lies in its window. */
static inline bool profile_recording_ends_while_running(const struct profile_recording *recording)
{
    bool has_finished = recording->totals.wall_ns != 0;
    return !has_finished || recording->totals.is_running != 0 ||
           recording->window.until_ns < recording->span.until_ns;
}

/* Whether its events were on whole CPUs or a cgroup, and not on chosen processes. */
static inline bool profile_recording_is_wide(const struct profile_recording *recording)
{
    return session_target_is_wide(recording->run.target);
}
