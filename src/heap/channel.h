/* The recorder's end of the memory that it shares with one process; see abi.h.
 *
 * The process may write anything there at any time. So each word is read once, and a record is
 * copied before it is checked. */
#pragma once

#include "heap/abi.h"

#include <glib.h>
#include <stdbool.h>

typedef struct heap_channel heap_channel;

/* Maps the file, and closes `fd`. Returns NULL unless it is a sealed file in memory, of the right
 * size. */
heap_channel *heap_channel_new(int fd);

/* Tells the process to stop sampling, if it is still there. Accepts NULL. */
void heap_channel_free(heap_channel *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(heap_channel, heap_channel_free)

/* Whether the process no longer has the file mapped, having exited or made an exec. */
bool heap_channel_is_abandoned(const heap_channel *self);

/* Takes over a record, whose sizes fit together. Free it with g_free(). */
typedef void (*heap_record_handler)(void *context, struct heap_record *record);

/* What a reading found, beside records. */
struct heap_reading {
    uint64_t lost_bytes;  /* see heap_header; since the last reading */
    bool has_lost_unmaps; /* likewise */
    bool has_lost_frees;  /* or any record, of no known type */
    bool is_damaged;      /* the memory made no sense, and no more will be read */
    bool has_own_malloc;
    uint64_t exit_ns;
    uint32_t asked; /* for heap_channel_answer(), once these records have been dealt with */
    bool is_waiting;
};

/* Passes on the records so far, in their order, up to one that is still being written. With
 * `is_last`, it passes over those. */
struct heap_reading heap_channel_read(heap_channel *self, bool is_last, heap_record_handler handle,
                                      void *context);

void heap_channel_answer(heap_channel *self, uint32_t asked);
void heap_channel_set_debt(heap_channel *self, uint64_t debt);

/* Gives the process the layout of its runtime, unless it has had one. */
void heap_channel_set_layout(heap_channel *self, const struct runtime_layout *layout);
