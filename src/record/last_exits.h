/* Finds the thread of a sample that was taken in the last moments of an exit.
 *
 * A thread gives up its ID some microseconds before it leaves its CPU for good, and from then on
 * the kernel cannot say whose a sample is. It is taken to be that of the last thread to exit on the
 * same CPU. This makes no system call, and serves one thread. */
#pragma once

#include "track/task_event.h"

typedef struct last_exits last_exits;

last_exits *last_exits_new(unsigned cpu_count);

/* Accepts NULL. */
void last_exits_free(last_exits *self);

/* Must be given each TASK_EXIT of every thread whose samples are taken, wanted or not. */
void last_exits_note(last_exits *self, unsigned cpu_index, const struct task_event *exit);

/* Call it when records of exits may have been dropped. */
void last_exits_forget(last_exits *self);

/* Fills in the IDs of a TASK_SAMPLE if they are unknown, and can be worked out. */
void last_exits_identify(const last_exits *self, unsigned cpu_index, struct task_event *sample);
