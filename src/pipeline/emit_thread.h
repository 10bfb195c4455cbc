/* The thread of the third stage. It takes batches from the backlog in order, and writes their
 * items.
 *
 * An item whose stack is being held for a slow file is set aside until that is resolved, so the
 * samples that do not need the file go on without it. */
#pragma once

#include "emit/segment_rotator.h"
#include "pipeline/resolver_pool.h"

typedef struct emit_thread emit_thread;

/* All three are borrowed, and `output` is the thread's to use until it has been joined. */
emit_thread *emit_thread_start(backlog *input, resolver_pool *resolvers, segment_rotator *output);

/* Waits until the thread has dealt with a batch whose sequel is THEN_STOP, and frees it. */
void emit_thread_join(emit_thread *self);

/* Waits, for at most `patience_us`, until a THEN_SYNC with that ticket or a later one is done, and
 * returns whether it is. Either way it gives the counts as of the last flush, and any failure that
 * kept that from being written. Any thread may call it. */
bool emit_thread_await(emit_thread *self, uint64_t ticket, int64_t patience_us,
                       struct recording_counts *counts, GError **failure);
