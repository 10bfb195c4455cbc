/* Turns the driver's sightings of threads into TASK_WAITED events. It makes no system call.
 *
 * At each pass, a thread that is seen waiting is charged the time since the last. That alone would
 * be biased, since a pass needs a CPU: it finds the thread that it displaced waiting for one, and
 * on a busy machine it comes when threads go to sleep. So a thread is never charged more, in all,
 * than the scheduler's own accounts show it to have waited. A thread that wakes during a pass on
 * the same CPU is found runnable, although it was blocked for most of the time since the last. What
 * such passes could not charge may be charged when it is next found blocked.
 *
 * The charges of one wait are summed, and passed on when that wait is over or at a flush. */
#pragma once

#include "driver/abi.h"
#include "track/task_event.h"

typedef struct offcpu_accounts offcpu_accounts;

static inline enum session_state offcpu_state_of(const struct driver_sighting *sighting)
{
    G_STATIC_ASSERT((int)DRIVER_RUNNABLE == STATE_RUNNABLE && (int)DRIVER_BLOCKED == STATE_BLOCKED);
    return (enum session_state)sighting->state;
}

/* Passes its events to `handle`. */
offcpu_accounts *offcpu_accounts_new(task_event_handler handle, void *context);
void offcpu_accounts_free(offcpu_accounts *self);

/* Call it with each event from elsewhere, before that is passed on. */
void offcpu_accounts_observe(offcpu_accounts *self, const struct task_event *event);

/* Begins a pass whose sightings were all taken between those two times. */
void offcpu_accounts_begin_pass(offcpu_accounts *self, uint64_t began_ns, uint64_t seen_ns);

/* Passes on the time of the thread's last wait, if the sighting shows that wait to be over. Time
 * goes to the stack that was passed on last, so call this before passing on the sighting's own. */
void offcpu_accounts_close_wait(offcpu_accounts *self, const struct driver_sighting *sighting);

/* Charges the thread for the time since it was last seen. Call offcpu_accounts_close_wait() first.
 */
void offcpu_accounts_charge(offcpu_accounts *self, const struct driver_sighting *sighting);

/* Passes on the time of the threads that the pass did not see, and forgets them. */
void offcpu_accounts_end_pass(offcpu_accounts *self);

/* Passes on all the time that it has been summing. */
void offcpu_accounts_flush(offcpu_accounts *self);
