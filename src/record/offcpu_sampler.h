/* Samples waiting threads from outside, by the driver, at a cost that follows the rate of sampling
 * and not that of switching. offcpu_accounts.h says how much time each thread is charged. */
#pragma once

#include "driver/driver.h"
#include "record/clock.h"
#include "track/task_event.h"

typedef struct offcpu_sampler offcpu_sampler;

/* Passes its events to `handle`. With `watches_all`, it needs no word of which processes there are.
 */
offcpu_sampler *offcpu_sampler_new(const driver *source, bool watches_all, uint64_t period_ns,
                                   struct record_clock clock, task_event_handler handle,
                                   void *context);
void offcpu_sampler_free(offcpu_sampler *self);

/* Call it with each event from elsewhere, before that is passed on. */
void offcpu_sampler_observe(offcpu_sampler *self, const struct task_event *event);

/* Begins a pass, if one is due. Passes that are slow come less often. */
void offcpu_sampler_look(offcpu_sampler *self);

/* Finishes that, and returns when the next is due. All other events up to now must have been passed
 * on in between, or the record of a thread's birth could follow its stack, and undo it. */
uint64_t offcpu_sampler_account(offcpu_sampler *self);

/* Passes on the time that it has been summing. */
void offcpu_sampler_flush(offcpu_sampler *self);
