/* Samples waiting threads from outside, by the driver, at a cost that follows the rate of sampling
 * and not that of switching.
 *
 * At each pass, a thread that is seen waiting is charged the time since the last. That alone would
 * be biased, since a pass needs a CPU: it finds the thread that it displaced waiting for one, and
 * on a busy machine it comes when threads go to sleep. So a thread is never charged more, in all,
 * than the scheduler's own accounts show it to have waited. */
#pragma once

#include "record/clock.h"
#include "record/driver.h"
#include "track/task_event.h"

typedef struct watcher watcher;

/* Passes its events to `handle`. With `watches_all`, it needs no word of which processes there are.
 */
watcher *watcher_new(const driver *source, bool watches_all, uint64_t period_ns,
                     struct record_clock clock, task_event_handler handle, void *context);
void watcher_free(watcher *self);

/* Call it with each event from elsewhere, before that is passed on. */
void watcher_observe(watcher *self, const struct task_event *event);

/* Begins a pass, if one is due. Passes that are slow come less often. */
void watcher_look(watcher *self);

/* Finishes that, and returns when the next is due. All other events up to now must have been passed
 * on in between, or the news of a thread's birth could follow its stack, and undo it. */
uint64_t watcher_account(watcher *self);

/* Passes on the time that it has been summing. */
void watcher_flush(watcher *self);
