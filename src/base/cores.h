#pragma once

#include <glib.h>
#include <sched.h>

/* How many threads of ours can run at once. GLib's count ignores taskset and cpusets. */
static inline unsigned cores_usable(void)
{
    cpu_set_t allowed; /* too small beyond 1,024 CPUs */
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? (unsigned)CPU_COUNT(&allowed)
                                                               : g_get_num_processors();
}
