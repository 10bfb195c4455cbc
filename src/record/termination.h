/* Ends a command and all its descendants, and nothing else.
 *
 * They may go on forking while they are being signalled, and a child whose parent has died could
 * not be told from any other process. So from now on, this process adopts their orphans. */
#pragma once

#include "record/process_list.h"

typedef struct termination termination;

/* Call it before listing the processes. */
termination *termination_new(void);

/* Accepts NULL. */
void termination_free(termination *self);

/* Sends SIGTERM to our child `command_pid`, and then to the others of `list` that are in the set
 * `family`. */
void termination_begin(termination *self, uint32_t command_pid, const GArray *list,
                       GHashTable *family);

/* Sends SIGTERM to what they have started since, waits up to three seconds for all to end, and
 * sends SIGKILL to the rest. Any child that this process has gained since termination_begin() is
 * taken for one of them. */
void termination_finish(termination *self);
