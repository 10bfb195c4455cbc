/* The processes, threads, CPUs or cgroups that a report can be broken down by. */
#pragma once

#include "profile/slice.h"

enum grouping { BY_NOTHING, BY_PROCESS, BY_THREAD, BY_CPU, BY_CGROUP };

/* Their names, from BY_PROCESS on; NULL-terminated. */
extern const char *const grouping_names[];

struct group {
    uint32_t index;
    uint32_t id;      /* the pid, tid or CPU; or PROFILE_NO_ID */
    const char *name; /* the command line, the thread's name, the cgroup's path, or "" */
    const struct profile_thread *thread; /* one of its own */
    uint64_t samples;
};

typedef struct {
    GPtrArray *all;
    struct group **of_context; /* for each of the profile's contexts that has a tally */
} group_set;

group_set group_set_make(const profile_slice *slice, enum grouping by);
void group_set_clear(group_set *groups);
