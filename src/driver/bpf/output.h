/* How the driver's program on a perf event writes to the collector's rings. */
#pragma once

#include "walk.h"

/* DRIVER_OUTPUTS events for each CPU, each of which writes to one of its rings. */
struct {
    __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
    __uint(key_size, 4);
    __uint(value_size, 4);
} outputs SEC(".maps");

/* Sends the first `size` bytes of the scratch's union of records. Returns 0 or a negative errno. */
static __always_inline long send(struct sample_context *context, struct scratch *s, __u32 output,
                                 enum driver_record_kind kind, __u64 size)
{
    s->record_kind = kind;
    return bpf_perf_event_output(context, &outputs,
                                 bpf_get_smp_processor_id() * DRIVER_OUTPUTS + output,
                                 &s->record_kind, sizeof s->record_kind + size);
}

/* The event that the collector opened. The one that fired may be a thread's inherited copy. */
static __always_inline struct perf_event *opened_event(struct sample_context *context)
{
    struct perf_event *event = BPF_CORE_READ((struct bpf_perf_event_data_kern *)context, event);
    struct perf_event *parent = BPF_CORE_READ(event, parent);
    return parent != NULL ? parent : event;
}

/* The fields from data_head to data_size of struct perf_event_mmap_page, which is part of the
 * kernel's interface. */
enum { RING_STATE_OFFSET = 1024 };
struct ring_state {
    __u64 head, tail, offset, size;
};

/* Reads the state of the ring that the sample at hand goes to. */
static __always_inline bool read_ring_state(struct sample_context *context, struct ring_state *ring)
{
    struct perf_event *event = opened_event(context);
    const char *page = (const char *)BPF_CORE_READ(event, rb, user_page);
    return bpf_probe_read_kernel(ring, sizeof *ring, page + RING_STATE_OFFSET) == 0;
}
