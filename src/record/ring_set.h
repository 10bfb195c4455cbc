/* The rings of all CPUs, read as one stream in time order.
 *
 * Each CPU has a large ring for samples, which wakes the reader only when a good part is full, and
 * a small one for side-band records of tasks and mappings, which wakes it at once so that a
 * short-lived file can be opened while it exists. It may also have a reserve; see ring_merge.h. */
#pragma once

#include "record/ring_merge.h"

#include <poll.h>

typedef struct ring_set ring_set;

/* Opens rings for `cpus`, a GArray of int. Those for samples get `wanted_size` bytes each, a power
 * of two, or as much of that as the locked-memory limit allows. */
ring_set *ring_set_new(const GArray *cpus, size_t wanted_size, bool has_reserve, GError **error);
void ring_set_free(ring_set *set);

/* The size that each ring for samples got. */
size_t ring_set_sample_size(const ring_set *set);

/* Whether any ring for samples may ever have overflowed. */
bool ring_set_was_crowded(const ring_set *set);

/* The descriptor to redirect events to, for the CPU at `cpu_index` in `cpus`. */
int ring_set_fd(const ring_set *set, unsigned cpu_index, enum ring_kind kind);

/* The ring for that CPU's samples. */
const struct ring *ring_set_samples(const ring_set *set, unsigned cpu_index);

/* Appends a struct pollfd for each ring to `fds`. */
void ring_set_add_poll_fds(const ring_set *set, GArray *fds);

/* Whether the process has made an exec that is still to be passed on. */
bool ring_set_holds_exec(const ring_set *set, uint32_t pid);

/* See ring_merge_drain(). */
void ring_set_drain(ring_set *set, const perf_decoder *decoder, uint64_t until_ns,
                    ring_event_handler handle, void *context);
