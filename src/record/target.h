/* Attaching to things that are already running: processes, a cgroup or the whole system. */
#pragma once

#include "record/proc_probe.h"
#include "record/process_set.h"
#include "record/sampler.h"

/* Each of these opens the events, and tells the probe of the processes that there are. Sampling is
 * left to be started. */

/* All their threads, and all that they go on to start. See process_set_attach(). */
bool target_attach_processes(sampler *events, proc_probe *probe, process_set *processes,
                             GPtrArray *notices, GError **error);

bool target_attach_cgroup(sampler *events, proc_probe *probe, const char *path, GError **error);

bool target_attach_system(sampler *events, proc_probe *probe, GError **error);

/* Describes the processes that are in the cgroup now. */
void target_visit_cgroup(proc_probe *probe, const char *path);
