/* All that lies between the rings and the journal.
 *
 *   rings, off-CPU -> scout -> backlog -> journal -> lessons -> driver
 *   '---- the recording thread ----'  '-- the backlog's thread --'
 */
#pragma once

#include "record/method.h"
#include "record/scout.h"

typedef struct pipeline pipeline;

/* All is borrowed. The journal is the pipeline's to use until pipeline_finish(). */
pipeline *pipeline_new(const struct method *method, const struct recorder_options *options,
                       struct record_clock clock, const sampler *source, journal *book,
                       image_pool *images);
void pipeline_free(pipeline *self);

scout *pipeline_scout(const pipeline *self);

/* Call it once sampling has started. */
void pipeline_start(pipeline *self, uint64_t now_ns);

/* A task_event_handler, whose context is the pipeline. */
void pipeline_take(void *context, struct task_event *event);

/* Call it just before emptying the rings for pipeline_advance(). */
void pipeline_look(pipeline *self);

/* Each of these is for when all events up to `now_ns` have been taken. The first does what is due,
 * and returns when more will be. With `is_urgent`, it holds nothing back for a larger batch. */
uint64_t pipeline_advance(pipeline *self, uint64_t now_ns, bool is_urgent);

/* Has them written. */
void pipeline_checkpoint(pipeline *self, uint64_t now_ns);

bool pipeline_is_idle(const pipeline *self);

/* Waits until it is. The journal may then be read, until the pipeline is next used. */
void pipeline_wait(pipeline *self);

/* Also counts as lost whatever the rings have not owned up to, of `lost` samples in all. */
void pipeline_finish(pipeline *self, uint64_t now_ns, uint64_t lost);
