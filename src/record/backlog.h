/* Carries events from the thread that empties the rings to a thread that works on them.
 *
 * An ordinary user's ring may hold only a few milliseconds of stacks, and reading one large symbol
 * table or the kernel's takes fifty. The backlog absorbs that. It is bounded: when it is full the
 * producer waits, and the kernel counts what is then lost. */
#pragma once

#include "track/task_event.h"

/* Both are called on the backlog's thread. */
struct backlog_consumer {
    task_event_handler handle;
    void (*checkpoint)(void *context);
    void *context;
};

typedef struct backlog backlog;

/* Starts the thread, which inherits the caller's signal mask. */
backlog *backlog_new(struct backlog_consumer consumer);

/* Waits until every event has been handled, and frees the backlog. Accepts NULL. */
void backlog_finish(backlog *self);

/* A task_event_handler, whose context is the backlog. Copies the event and all it points to. */
void backlog_add(void *context, struct task_event *event);

/* Hands over the events added so far, unless the consumer has others waiting anyway. */
void backlog_offer(backlog *self);

/* Hands them over regardless, to be followed by a call of `checkpoint`. */
void backlog_checkpoint(backlog *self);

/* Whether all that was handed over has been handled. */
bool backlog_is_idle(backlog *self);

/* Waits until all that was handed over has been handled, and gives back spare memory. The caller
 * may then use what is the consumer's, until it next hands something over. */
void backlog_wait(backlog *self);
