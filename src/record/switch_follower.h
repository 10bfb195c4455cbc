/* Adds what the records of context switches lack, when those are how waiting is followed: where
 * each thread's time begins, and readings of the scheduler's sums, from /proc/TID/schedstat, for
 * the threads that have run. track/wall_time.h says what those are for. */
#pragma once

#include "track/task_event.h"

typedef struct switch_follower switch_follower;

/* Passes its events to `handle`. If the kernel gives no stack at a switch, `reads_stacks` has that
 * of each thread read that is found blocked at a reading. */
switch_follower *switch_follower_new(bool reads_stacks, task_event_handler handle, void *context);

/* Accepts NULL. */
void switch_follower_free(switch_follower *self);

/* Begins the time of a thread that exists already. If it is blocked, the caller says so next. */
void switch_follower_add(switch_follower *self, uint32_t pid, uint32_t tid, uint64_t time_ns);

/* Call it with each event, after that has been passed on. */
void switch_follower_observe(switch_follower *self, const struct task_event *event);

/* Reads the sums of the threads that have run since they were last read. */
void switch_follower_read(switch_follower *self);

/* Passes those readings on. All other events up to now must have been passed on in between. */
void switch_follower_deliver(switch_follower *self, uint64_t now_ns);
