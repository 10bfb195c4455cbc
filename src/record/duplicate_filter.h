/* A thread or process that starts while its parent is being attached to may both inherit the events
 * and be given its own. This takes a thread's samples on each CPU from only one of each event,
 * and only one record of each of its switches. */
#pragma once

#include "track/task_event.h"

typedef struct duplicate_filter duplicate_filter;

duplicate_filter *duplicate_filter_new(void);

/* Accepts NULL. */
void duplicate_filter_free(duplicate_filter *self);

/* Call it with every event. Returns whether it is to be dropped. */
bool duplicate_filter_rejects(duplicate_filter *self, const struct task_event *event);
