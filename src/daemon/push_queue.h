/* What is still to be pushed, kept in DIR/push_cursor so that the next daemon carries on.
 *
 * It holds no samples, only where they are in the session and how many. A file that cannot be
 * written is no error: the next daemon then repeats requests, and a server keeps each only once.
 * A queue belongs to one thread at a time. */
#pragma once

#include "session/reader.h"

/* The samples of one series in one window. They go to the server in one part or more. */
struct push_item {
    struct session_window window;
    uint64_t series_key;   /* see push_window.h */
    uint64_t samples;      /* in all its parts */
    uint64_t samples_left; /* never 0 while it is in the queue */
    uint64_t tallies_done; /* in the parts that were accepted or given up */
    uint64_t parts_done;   /* likewise */
    uint64_t part_tallies_max;

    unsigned slot; /* in the file; the queue's own */
};

/* All samples before `window` have been queued. If the window is not empty, an earlier release was
 * stopped in the middle of it, having sent its first `tallies_done`. */
struct push_cursor {
    struct session_window window;
    uint64_t tallies_done;
};

typedef struct push_queue push_queue;

/* Without a sound file in `directory`, the queue is empty and its cursor is at the present. */
push_queue *push_queue_open(const char *directory, GError **error);

/* Accepts NULL. */
void push_queue_free(push_queue *self);

struct push_cursor push_queue_cursor(const push_queue *self);
void push_queue_move_cursor(push_queue *self, uint64_t unix_ns);

/* Returns the items, the oldest first. Each stays where it is in memory until it is removed. */
const GList *push_queue_items(const push_queue *self);

uint64_t push_queue_samples(const push_queue *self);

/* Adds a copy of `item`, whose window starts at the cursor. The next daemon sees it only once the
 * cursor has been moved, and so never queues a window twice. */
void push_queue_add(push_queue *self, const struct push_item *item);

/* Corrects the count of an item's samples to `samples`, which is not 0. No part of the item may
 * have been sent or given up. */
void push_queue_recount(push_queue *self, struct push_item *item, uint64_t samples);

/* Notes that `samples` of the item were sent or given up, and saves any other change to the item.
 * Removes and frees an item that has no samples left. */
void push_queue_subtract(push_queue *self, struct push_item *item, uint64_t samples);
