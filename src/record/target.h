/* Attaching to things that are already running: a process, a cgroup or the whole system. */
#pragma once

#include "record/proc_probe.h"
#include "record/sampler.h"

/* Each of these opens the events, and tells the probe of the processes that there are. Sampling is
 * left to be started. */

/* All threads of `pid`, present and future. Fails with ERROR_NO_PROCESS if there is none. */
bool target_attach_process(sampler *events, proc_probe *probe, uint32_t pid, GError **error);

bool target_attach_cgroup(sampler *events, proc_probe *probe, const char *path, GError **error);

bool target_attach_system(sampler *events, proc_probe *probe, GError **error);
