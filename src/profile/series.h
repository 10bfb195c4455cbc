/* Recordings that are runs of one thing, as operf --repeat makes them, and how much those differ.
 *
 * Weights are given as an array with an element for each of the profile's recordings. */
#pragma once

#include "profile/slice.h"

struct series_run {
    uint32_t recording;
    double scale; /* brings its weights to the mean length of a run, if rates are compared */
};

/* Returns a GArray of series_run, in the order of recording, for the recordings that the slice's
 * `event` draws on. It is empty unless there are several, and they are all of one target and either
 * ran to their own ends or came from --repeat. */
GArray *profile_series(const profile_slice *slice, const struct profile_event *event, bool is_rate);

/* Returns the slice's weight of `event` in each recording. Free it with g_free(). */
uint64_t *profile_weights_by_recording(const profile_slice *slice,
                                       const struct profile_event *event);

/* The variance between the runs; 0 if there are none, or `weights` is NULL. */
double series_spread(const GArray *runs, const uint64_t *weights);

/* One amount in each run of a profile. */
struct series_amounts {
    const struct profile *profile;
    const GArray *runs;
    const uint64_t *weights;
};

/* A busy spell on a machine slows several runs in a row, and those then say less than as many
 * independent ones would. Returns the factor, of at least 1, by which that widens the variance of a
 * mean. Either side may have no runs. */
double series_drift(struct series_amounts earlier, struct series_amounts later);

/* Whether the two took turns, so that each run of one has a run of the other beside it. A busy
 * spell then slows both alike. */
bool series_are_paired(struct series_amounts earlier, struct series_amounts later);

/* For two that are paired: the variance of the difference within a pair, and the drift of that. */
double series_paired_spread(struct series_amounts earlier, struct series_amounts later);
double series_paired_drift(struct series_amounts earlier, struct series_amounts later);

/* Whether it is a run of --repeat that failed, and so may have done only a part of the work. */
static inline bool profile_run_has_failed(const struct profile_recording *recording)
{
    return (recording->run.flags & RUN_IN_SERIES) != 0 && recording->totals.exit_status != 0;
}
