/* The threads that are already blocked when a recording of context switches begins. */
#pragma once

#include "track/task_event.h"

/* Passes on a TASK_SWITCH_OUT for each in a process. Before it comes a sample with the user's part
 * of its stack, if we may read that. No thread is stopped. */
void sleepers_describe(uint32_t pid, uint64_t time_ns, task_event_handler handle, void *context);

/* Passes on the stack of one thread as a TASK_SAMPLE, if it is blocked. `event` has its IDs and the
 * time. */
void sleepers_describe_stack(struct task_event event, task_event_handler handle, void *context);
