/* Completes the kernel's events, before the sequencer takes them, with what only /proc can tell:
 * the mappings and names of processes that were running before, the paths of cgroups, and the
 * memory of processes that generate code. It opens no file of a profiled program. */
#pragma once

#include "pipeline/pipeline.h"
#include "record/clock.h"
#include "record/sampler.h"

typedef struct proc_probe proc_probe;

/* Passes events on to `handle`, which must give them to `next`. `source` and `next` are borrowed.
 */
proc_probe *proc_probe_new(const sampler *source, const pipeline *next, struct record_clock clock,
                           task_event_handler handle, void *context);

/* Accepts NULL. */
void proc_probe_free(proc_probe *self);

void proc_probe_take(proc_probe *self, struct task_event *event);

/* Describes a process that is already running. */
void proc_probe_visit(proc_probe *self, uint32_t pid);

/* Forgets what can be learnt again. */
void proc_probe_tidy(proc_probe *self);

/* From now on, drops the samples that duplicate_filter.h rejects. */
void proc_probe_expect_duplicates(proc_probe *self);
