#include "record/ring.h"

#include "base/file.h"
#include "event/open.h"

#include <sys/mman.h>
#include <unistd.h>

bool ring_open(struct ring *ring, int cpu, size_t size, size_t watermark)
{
    struct perf_event_attr attr = event_attr_dummy();
    attr.watermark = 1;
    attr.wakeup_watermark = (uint32_t)watermark;
    attr.use_clockid = 1; /* all that share a ring must share a clock */
    attr.clockid = CLOCK_MONOTONIC;

    *ring = (struct ring){.fd = event_open(&attr, EVENT_SCOPE_SELF, cpu), .size = size};
    if (ring->fd < 0)
        return false;

    size_t page = (size_t)getpagesize();
    void *memory = mmap(NULL, page + size, PROT_READ | PROT_WRITE, MAP_SHARED, ring->fd, 0);
    if (memory == MAP_FAILED)
        return false;
    ring->control = memory;
    ring->data = (uint8_t *)memory + page;
    return true;
}

void ring_close(struct ring *ring)
{
    if (ring->control != NULL)
        munmap(ring->control, (size_t)getpagesize() + ring->size);
    file_close(&ring->fd);
    g_free(ring->unwrapped);
    *ring = (struct ring){.fd = -1};
}

static uint64_t read_head(const struct ring *ring)
{
    return __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
}

void ring_refresh(struct ring *ring)
{
    ring->head = read_head(ring);
}

/* Records are multiples of 8 bytes, so a header never straddles the end. */
static const struct perf_event_header *header_at(const struct ring *ring, uint64_t position)
{
    return (const void *)(ring->data + (position & (ring->size - 1)));
}

/* Returns the record of `size` bytes at `position`, in `*unwrapped` if it straddles the end. */
static const void *record_at(const struct ring *ring, uint64_t position, size_t size,
                             void **unwrapped)
{
    size_t room = ring->size - (position & (ring->size - 1));
    if (size <= room)
        return header_at(ring, position);

    if (*unwrapped == NULL)
        *unwrapped = g_malloc(UINT16_MAX);
    memcpy(mempcpy(*unwrapped, header_at(ring, position), room), ring->data, size - room);
    return *unwrapped;
}

const struct perf_event_header *ring_peek(struct ring *ring)
{
    if (ring->tail == ring->head)
        return NULL;
    return record_at(ring, ring->tail, header_at(ring, ring->tail)->size, &ring->unwrapped);
}

const void *ring_look_ahead(const struct ring *ring, struct ring_lookout *lookout, size_t *size)
{
    uint64_t tail = __atomic_load_n(&ring->control->data_tail, __ATOMIC_ACQUIRE);
    uint64_t position = MAX(lookout->position, tail), head = read_head(ring);
    lookout->position = head;
    if (position >= head)
        return NULL;

    *size = __atomic_load_n(&header_at(ring, position)->size, __ATOMIC_ACQUIRE);
    if (*size == 0 || *size % 8 != 0 || *size > MIN(head - position, ring->size))
        return NULL;
    lookout->position = position + *size;
    return record_at(ring, position, *size, &lookout->unwrapped);
}

void ring_lookout_clear(struct ring_lookout *lookout)
{
    g_free(lookout->unwrapped);
    *lookout = (struct ring_lookout){0};
}

void ring_advance(struct ring *ring, const struct perf_event_header *record)
{
    ring->tail += record->size;
    __atomic_store_n(&ring->control->data_tail, ring->tail, __ATOMIC_RELEASE);
}

bool ring_holds(const struct ring *ring, ring_test test, const void *context)
{
    struct ring ahead = *ring;
    ahead.unwrapped = NULL;
    ring_refresh(&ahead);

    const struct perf_event_header *record;
    while ((record = ring_peek(&ahead)) != NULL && !test(record, context))
        ahead.tail += record->size;
    g_free(ahead.unwrapped);
    return ahead.tail != ahead.head;
}

uint64_t ring_full_at(const struct ring *ring, size_t needed)
{
    uint64_t head = read_head(ring);
    return ring->size - (head - ring->tail) < needed ? head : 0;
}
