/* Reads the rings of all CPUs as one stream of task events, in time order. It makes no system call,
 * so the rings may be the kernel's or plain memory. */
#pragma once

#include "record/ring.h"
#include "track/perf_decoder.h"

/* Each CPU has one ring for samples, and one for side-band records. */
enum ring_kind { RING_SAMPLES, RING_SIDE_BAND, RING_KINDS };

typedef struct ring_merge ring_merge;

/* `rings` has RING_KINDS rings for each CPU, in the order of their kinds. It is borrowed. */
ring_merge *ring_merge_new(struct ring *rings, unsigned cpu_count);

/* Accepts NULL. */
void ring_merge_free(ring_merge *merge);

/* Passes on every record up to `until_ns`, which must have been read from the clock beforehand.
 *
 * No allowance for late records is needed. If one record caused another, as a mapping causes the
 * samples in it, then the first was complete before the second was timed. So whatever must precede
 * a record older than `until_ns` is already in its ring. */
void ring_merge_drain(ring_merge *merge, const perf_decoder *decoder, uint64_t until_ns,
                      task_event_handler handle, void *context);
