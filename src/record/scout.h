/* Does for each event whatever cannot wait, before it joins the backlog: opens mapped files while
 * they exist, and asks /proc about processes, command lines and cgroups that are new to us. */
#pragma once

#include "record/clock.h"
#include "record/sampler.h"
#include "track/image_pool.h"

typedef struct scout scout;

/* Passes events on to `handle`. `source` and `images` are borrowed. Command lines can hold secrets,
 * so they are read only with `wants_command_lines`. */
scout *scout_new(const sampler *source, image_pool *images, struct record_clock clock,
                 bool wants_command_lines, task_event_handler handle, void *context);
void scout_free(scout *self);

/* A task_event_handler, whose context is the scout. */
void scout_examine(void *context, struct task_event *event);

/* Describes a process that is already running. */
void scout_visit(scout *self, uint32_t pid);

/* Forgets what can be learnt again. */
void scout_tidy(scout *self);

/* Warns that a thread may have both inherited the events and been given its own. From then on, a
 * thread's samples on each CPU are taken from only one of each event. */
void scout_expect_duplicates(scout *self);
