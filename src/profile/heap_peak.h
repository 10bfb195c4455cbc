/* Finds the moment at which a recording's live bytes were highest, and the blocks of that moment,
 * in one pass and in memory that follows the live blocks. It also draws their curve.
 *
 * One sample may stand for a thousand blocks that were allocated and freed one after another, and
 * never lived together. To count it in full while it lives would invent a peak. So a block that
 * was freed sooner than its `spread_ns` counts for that part of its weight, and at least for
 * itself. Its thread may have been held up meanwhile. So if the last block of its stack was gone
 * before it came, it counts for little more than that one did. */
#pragma once

#include "profile/heap_block.h"

typedef struct heap_peak heap_peak;
typedef struct heap_peak_entry heap_peak_entry;

/* It fills in the `peak_ns` and the curve of `summary`, which is borrowed. */
heap_peak *heap_peak_new(struct heap_summary *summary);

/* Calls must come in time order. The result is valid until it is removed, or until the finish. */
heap_peak_entry *heap_peak_add(heap_peak *self, const struct heap_block *block, uint64_t time_ns);

/* `was_freed` is false if the block only ended with its process. */
void heap_peak_remove(heap_peak *self, heap_peak_entry *entry, uint64_t time_ns, bool was_freed);

/* Returns the blocks of the peak as a GArray of heap_block, and frees `self`. */
GArray *heap_peak_finish(heap_peak *self);
