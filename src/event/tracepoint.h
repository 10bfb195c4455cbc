/* The kernel's tracepoints, which tracefs lists. */
#pragma once

#include "event/kind.h"

/* Opens tracefs's directory of events. If none is mounted, root gets a mount of its own that nobody
 * else sees. Returns a descriptor, or -1 with ERROR_DENIED or ERROR_UNSUPPORTED. */
int tracepoints_open(GError **error);

/* Finds "SYSTEM:NAME". */
bool tracepoint_find(int events_fd, const char *name, uint64_t *id);

/* Appends all to a GArray of event_entry, without their codes. */
void tracepoints_list(int events_fd, GArray *entries);
