/* The first stage of a recording: task events in, in time order; items out.
 *
 * It follows processes, their mappings and their waits, and gives each sample a snapshot of its
 * task as of its own time. It never touches a file and never waits. It belongs to one thread at a
 * time. */
#pragma once

#include "load/image_pool.h"
#include "track/sequenced_item.h"

struct sequencer_options {
    loader *loader;
    struct image_pool_options images;

    /* If not 0, waiting becomes samples of the first event, one for each period. */
    uint64_t wait_period_ns;

    /* Takes over all that the item points to. Returns false if it had to drop the item. */
    bool (*put)(void *context, struct sequenced_item *item);
    void *context;
};

struct sequencer_counts {
    uint64_t user_stacks, walked; /* that were taken; and of those, by the driver */
};

typedef struct sequencer sequencer;

sequencer *sequencer_new(const struct sequencer_options *options);

/* Passes on the end of every process first. Accepts NULL. */
void sequencer_free(sequencer *self);

void sequencer_take(sequencer *self, const struct task_event *event);

/* Whether the `contents` of this TASK_MAP of anonymous memory would be of use. */
bool sequencer_wants_contents(const sequencer *self, const struct task_event *event);

/* Frees what is long gone. Call it every ten seconds or so. */
void sequencer_tidy(sequencer *self, uint64_t time_ns);

struct sequencer_counts sequencer_counts(const sequencer *self);
