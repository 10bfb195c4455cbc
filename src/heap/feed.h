/* All the processes that have loaded the library, as one stream of task events in time order.
 *
 * It is used in turns, by one thread. A turn collects what the processes have written by some time,
 * and then delivers that, bit by bit between the events of other sources. */
#pragma once

#include "heap/channel.h"
#include "heap/listener.h"
#include "track/task_event.h"

/* A process, from its fork or exec to its next exec or its exit. */
struct heap_process {
    uint32_t pid;
    uint32_t forked_from; /* what it says its parent is; or 0 after an exec */
    heap_channel *channel;

    /* As of this turn: */
    bool is_gone, has_made_exec;
    bool is_waiting, has_own_malloc;
    uint32_t asked; /* see heap_reading */
};

struct heap_feed_consumer {
    /* These come before and after all the events of a process, which lives as long. */
    void (*start)(void *context, struct heap_process *process, uint64_t time_ns);
    void (*end)(void *context, struct heap_process *process, uint64_t time_ns);

    /* Takes a TASK_ALLOCATION, a TASK_RELEASE or a TASK_HEAP_GAP. */
    void (*take)(void *context, struct heap_process *process, struct task_event *event);
    void *context;
};

struct heap_feed_options {
    heap_listener *listener;  /* borrowed */
    uint32_t event_number;    /* of HEAP_ROLE_ALLOCATED */
    uint64_t clock_offset_ns; /* by which the processes' clock is ahead of the events' */
    struct heap_feed_consumer consumer;
};

typedef struct heap_feed heap_feed;

heap_feed *heap_feed_new(const struct heap_feed_options *options);

/* Tells the processes that are left to stop sampling. Accepts NULL. */
void heap_feed_free(heap_feed *self);

/* Begins a turn. `now_ns` must have been read from the clock beforehand; see ring_merge_drain().
 * Returns how many bytes of records were new. */
size_t heap_feed_collect(heap_feed *self, uint64_t now_ns, bool is_last);

/* Passes on what has been collected, up to and including `until_ns`. */
void heap_feed_deliver(heap_feed *self, uint64_t until_ns);

/* Calls `visit` for each process that is not gone, unless it waits for records that are yet to be
 * delivered. Returns whether it passed over any. */
bool heap_feed_visit(heap_feed *self, void (*visit)(void *context, struct heap_process *process),
                     void *context);
