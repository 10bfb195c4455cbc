/* Attaching to things that are already running: a process, a cgroup or the whole system. */
#pragma once

#include "record/sampler.h"
#include "record/scout.h"

/* Each of these opens the events, and tells the scout of the processes that there are. Sampling is
 * left to be started. */

/* All threads of `pid`, present and future. Fails with ERROR_NO_PROCESS if there is none. */
bool target_attach_process(sampler *events, scout *lookout, uint32_t pid, GError **error);

bool target_attach_cgroup(sampler *events, scout *lookout, const char *path, GError **error);

bool target_attach_system(sampler *events, scout *lookout, GError **error);
