/* The kernel's records of the forks, execs, mappings and exits of a command and its descendants,
 * for a tool that has no sampler to give it those. */
#pragma once

#include "track/task_event.h"

typedef struct task_watch task_watch;

/* Begins at the next exec of `pid`. */
task_watch *task_watch_new(int pid, GError **error);

/* Accepts NULL. */
void task_watch_free(task_watch *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(task_watch, task_watch_free)

/* Appends a struct pollfd for each ring. One is readable when it is time to drain. */
void task_watch_add_poll_fds(const task_watch *self, GArray *fds);

/* Passes on the events up to now, in time order. */
void task_watch_drain(task_watch *self, task_event_handler handle, void *context);
