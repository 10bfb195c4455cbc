/* The process's end of the memory that it shares with the recorder; see heap/abi.h.
 *
 * Nothing here takes a lock, allocates, or is a point at which a thread can be cancelled. It may
 * change errno. */
#pragma once

#include "heap/abi.h"
#include "next.h"

/* Connects, if this process has not tried to. Returns its header; or NULL if nothing is recorded,
 * or another thread is connecting. */
struct heap_header *channel_open(void);

/* Likewise, but never connects. */
struct heap_header *channel_if_open(void);

/* Whether no later call of channel_open() in this process will succeed. */
bool channel_is_off(void);

/* For a child that was forked by a signal handler, and may return to code that is using its
 * parent's shared memory, which it lacks. Puts private memory there. Call it before channel_open().
 */
void channel_replace_parents(void);

/* A record that is being written. The recorder reads no later one until it is complete. */
struct reservation {
    struct heap_record *record; /* NULL if there was no room */
    uint32_t swaps;
};

/* Takes `size` bytes, if the buffer then has no more than `limit`. */
struct reservation channel_reserve(struct heap_header *header, uint32_t size, uint32_t limit);
void channel_complete(struct reservation reservation, enum heap_record_type type, uint64_t time_ns);

/* Whether the recorder has asked to be waited for; see HEAP_KEY_WANTS_WAITS. */
bool channel_wants_waits(void);

/* Wakes the recorder, and gives it a moment to deal with all records so far. */
void channel_await_recorder(struct heap_header *header);

uint64_t channel_now_ns(void);
