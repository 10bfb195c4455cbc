/* Turns looks at threads into TASK_WAITED and TASK_RAN events. It makes no system call.
 *
 * The scheduler's sums divide the time between two looks at a thread: it ran, it waited for a CPU,
 * or else it was blocked. So the states are measured, and add up to the thread's life. Only the
 * stacks are sampled.
 *
 * A wait lasts from when a thread leaves a CPU until it gets one again, and has one stack. If a
 * look finds it, it is charged its own length. The time of the waits that fall between looks is
 * set aside. A wait that is shorter than the gap between looks is found only by chance, so it also
 * stands for those like it, and takes some of that time. What no such wait takes is passed on in
 * its state, without a stack. Time that is estimated in these ways comes with its error.
 *
 * Charges are summed, and passed on when a wait is over or at a flush. */
#pragma once

#include "record/offcpu_look.h"
#include "track/task_event.h"

typedef struct offcpu_accounts offcpu_accounts;

/* Passes its events to `handle`. `period_ns` is the usual gap between looks. */
offcpu_accounts *offcpu_accounts_new(uint64_t period_ns, task_event_handler handle, void *context);
void offcpu_accounts_free(offcpu_accounts *self);

/* Call it with each event from elsewhere, before that is passed on. For a TASK_EXIT, `last` is the
 * look that was taken as the thread exited; it is NULL if there is none, and for other events. */
void offcpu_accounts_observe(offcpu_accounts *self, const struct task_event *event,
                             const struct offcpu_look *last);

/* Charges the thread for the time since the last look at it. One that is new is charged from its
 * birth, but not from before `since_ns`. Time goes to the stack that was passed on last, so call
 * this before passing on the look's own. Returns how often the thread has run since a look last
 * found that it had not. */
uint64_t offcpu_accounts_take(offcpu_accounts *self, const struct offcpu_look *look,
                              uint64_t since_ns);

/* Passes on the last time of the threads that have exited, and forgets them. Call it after the
 * looks that were taken before those exits. */
void offcpu_accounts_close_exited(offcpu_accounts *self);

/* Passes on the time of a thread up to the last look at it, and forgets it. */
void offcpu_accounts_close(offcpu_accounts *self, uint32_t tid);

/* Likewise for each thread that has not been looked at since `time_ns`. */
void offcpu_accounts_close_older(offcpu_accounts *self, uint64_t time_ns);

/* Passes on the time that it has been summing, but for a few periods that a wait may yet take. */
void offcpu_accounts_flush(offcpu_accounts *self);
