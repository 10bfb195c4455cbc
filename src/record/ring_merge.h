/* Reads the rings of all CPUs as one stream of task events, in time order. It makes no system call,
 * so the rings may be the kernel's or plain memory. */
#pragma once

#include "record/ring.h"
#include "track/perf_decoder.h"

/* The rings of each CPU. The reserve is for records that are seldom needed, and so must not crowd
 * out the others: the samples of a backup timer, and the side-band records of all processes when
 * only a few are wanted. */
enum ring_kind { RING_SAMPLES, RING_SIDE_BAND, RING_RESERVE, RING_KINDS };

/* The ring that an event came from. */
struct ring_origin {
    unsigned cpu_index;
    enum ring_kind kind;
};

/* Like a task_event_handler. */
typedef void (*ring_event_handler)(void *context, struct task_event *event,
                                   struct ring_origin origin);

typedef struct ring_merge ring_merge;

/* `rings` has RING_KINDS rings for each CPU, in the order of their kinds. It is borrowed. A
 * ring that is not mapped is left out. */
ring_merge *ring_merge_new(struct ring *rings, unsigned cpu_count);

/* Accepts NULL. */
void ring_merge_free(ring_merge *merge);

/* Passes on every record up to `until_ns`, which must have been read from the clock beforehand.
 *
 * No allowance for late records is needed. If one record caused another, as a mapping causes the
 * samples in it, then the first was complete before the second was timed. So whatever must precede
 * a record older than `until_ns` is already in its ring. */
void ring_merge_drain(ring_merge *merge, const perf_decoder *decoder, uint64_t until_ns,
                      ring_event_handler handle, void *context);
