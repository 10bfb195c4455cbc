/* The profile of some recent time, without the samples of idle CPUs. */
#pragma once

#include "profile/slice.h"
#include "top/live.h"

typedef struct {
    const struct profile *profile;
    profile_slice busy; /* its samples, but for those of idle CPUs */
    uint64_t samples;
    char *summary; /* a line that says what it is of, and how far to trust it */
} snapshot;

/* `since_unix_ns` is when the time begins. */
snapshot *snapshot_take(live *source, uint64_t since_unix_ns, GError **error);
void snapshot_free(snapshot *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(snapshot, snapshot_free)
