/* The profile of some recent time, without the samples of idle CPUs. */
#pragma once

#include "top/live.h"

typedef struct {
    struct profile *profile; /* its tallies are those of the last snapshot_focus() */
    GArray *tallies;         /* all of them */
    uint64_t samples;
    char *summary; /* a line that says what it is of, and how far to trust it */
} snapshot;

/* `since_unix_ns` is when the time begins. */
snapshot *snapshot_take(live *source, uint64_t since_unix_ns, GError **error);
void snapshot_free(snapshot *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(snapshot, snapshot_free)

/* Leaves in the profile the samples of process `pid`, or of all for 0, that are in `function`
 * itself, unless that is NULL. Returns their weight. */
uint64_t snapshot_focus(snapshot *self, uint32_t pid, const struct profile_function *function);
