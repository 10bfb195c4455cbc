/* The processes that generate code, or that belong to a runtime which could. */
#pragma once

#include "track/stack_builder.h"

typedef struct generators generators;

/* Adds to `unnamed` the samples that each runtime could have named, had it been asked. Both are
 * borrowed. */
generators *generators_new(scribe *book, uint64_t unnamed[RUNTIMES]);

/* Writes nothing more. Free it before the task table. */
void generators_free(generators *self);

/* Call it with each event that `tasks` has just applied. */
void generators_observe(generators *self, const task_table *tasks, const struct task_event *event);

/* Call it just before a process is freed. */
void generators_bury(generators *self, struct process *process);

/* Numbers the frames in generated code, in a stack that stands for `count` samples. */
void generators_number_frames(struct process *process, struct built_stack stack, uint64_t time_ns,
                              uint64_t count);

void generators_settle(generators *self, bool is_final);
