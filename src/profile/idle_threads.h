/* The threads of a --wall profile that never ran, and would bury the rest under their waiting.
 *
 * To have no running sample is not enough, since a thread that mostly waits for a lock may have
 * none either. A thread never ran if one wait takes nearly all the time that it was not waiting for
 * a CPU, lasts to the end of the selected time or of its process, and is at least half of the
 * recording up to there. That must not be a wait for a lock, nor one that is known to have been
 * ended earlier by anything but its process's exit. */
#pragma once

#include "profile/slice.h"

/* What stands in place of their names. */
#define IDLE_THREADS_NAME "[never ran]"

typedef struct {
    GPtrArray *threads; /* a profile_thread for each, in the order of their tallies */
    struct profile_amount amount;
    bool *is_idle; /* by the index of a profile_thread */
} idle_threads;

/* Finds those in `slice`. There are none if the profile lacks its `wait_parts`, or if the slice has
 * no other thread: then they are what was asked for. */
idle_threads idle_threads_find(const profile_slice *slice);

idle_threads idle_threads_none(const struct profile *profile);

/* Also accepts a zeroed one. */
void idle_threads_clear(idle_threads *idle);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(idle_threads, idle_threads_clear)

static inline bool idle_threads_have(const idle_threads *idle, const struct profile *profile,
                                     const struct profile_tally *tally)
{
    return idle->is_idle[profile_context(profile, tally)->thread->index];
}
