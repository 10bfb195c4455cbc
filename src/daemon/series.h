/* Sorts samples into the series that a fleet's server keeps: one for each service and container. */
#pragma once

#include "profile/slice.h"

/* The most in one profile. The smallest of any more are put together, as the service "other". */
#define SERIES_MAX 100

struct series {
    char *name; /* as Pyroscope writes it: SERVICE{host=HOST,container=ID} */
    const struct profile_event *event;
    GArray *tallies;
    uint64_t samples;
};

/* Returns the name of the series for a thread of `program`, a path, in `cgroup`. The service is
 * that of systemd if there is one, and otherwise the program. */
char *series_name(const char *host, const char *cgroup, const char *program);

/* Returns a GPtrArray of series, which is the same whenever the slice is. It has every tally but
 * those of idle CPUs. */
GPtrArray *series_split(const profile_slice *slice);
