/* Has the loader read the command line of each process that makes an exec.
 *
 * Reading one takes the lock on the process's mappings, which the process holds much of the time
 * just then. On a busy machine it may be kept from the CPU meanwhile for longer than a ring lasts.
 */
#pragma once

#include "load/loader.h"
#include "track/task_event.h"

typedef struct command_lines command_lines;

/* Passes TASK_COMMAND_LINE events to `handle`. */
command_lines *command_lines_new(loader *reader, task_event_handler handle, void *context);

/* Accepts NULL. */
void command_lines_free(command_lines *self);

/* Call it with each event, before that is passed on. */
void command_lines_observe(command_lines *self, const struct task_event *event);

/* Passes on the lines that have been read, as of `time_ns`. With `waits`, it waits briefly for the
 * others. */
void command_lines_deliver(command_lines *self, uint64_t time_ns, bool waits);
