#include "record/ring_set.h"

#include "base/array.h"
#include "base/error.h"
#include "event/open.h"
#include "record/ring.h"

#include <errno.h>
#include <unistd.h>

enum { SAMPLE_RING_MIN = 32 << 10, NEWS_RING_MIN = 16 << 10, NEWS_RING_USUAL = 64 << 10 };

/* The longest news is a mapping of a file with the longest path. */
enum { NEWS_SIZE_MAX = PATH_MAX + 256 };

struct source {
    struct ring ring;
    enum ring_kind kind;
    const struct perf_event_header *record; /* the next one, and its meaning: */
    struct task_event event;
    uint64_t gap; /* where in the ring news may have been dropped, or 0 */
};

struct ring_set {
    unsigned count;
    bool was_crowded;
    struct source *sources; /* RING_KINDS for each CPU */
    struct source **heap;   /* those with a record to pass on; the earliest first */
};

static void close_rings(ring_set *set)
{
    for (unsigned i = 0; i < set->count; i++)
        ring_close(&set->sources[i].ring);
    set->count = 0;
}

void ring_set_free(ring_set *set)
{
    if (set == NULL)
        return;
    close_rings(set);
    g_free(set->sources);
    g_free(set->heap);
    g_free(set);
}

static bool open_rings(ring_set *set, const GArray *cpus, size_t sample_size)
{
    size_t news_size =
        MAX(sample_size / 16, CLAMP(sample_size / 4, NEWS_RING_MIN, NEWS_RING_USUAL));
    news_size = MAX(news_size, (size_t)getpagesize());

    for (unsigned i = 0; i < cpus->len * RING_KINDS; i++) {
        struct source *source = &set->sources[set->count++];
        int cpu = g_array_index(cpus, int, i / RING_KINDS);
        source->kind = i % RING_KINDS;
        if (source->kind == RING_SAMPLES
                ? !ring_open(&source->ring, cpu, sample_size, sample_size / 4)
                : !ring_open(&source->ring, cpu, news_size, 1))
            return false;
    }
    return true;
}

ring_set *ring_set_new(const GArray *cpus, size_t wanted_size, GError **error)
{
    ring_set *set = g_new0(ring_set, 1);
    set->sources = g_new0(struct source, (size_t)cpus->len * RING_KINDS);
    set->heap = g_new0(struct source *, (size_t)cpus->len * RING_KINDS);

    size_t least = MAX(SAMPLE_RING_MIN, (size_t)getpagesize());
    for (size_t size = MAX(wanted_size, least); !open_rings(set, cpus, size); size /= 2) {
        bool was_opened = set->sources[set->count - 1].ring.fd >= 0;
        if (was_opened && (errno == EPERM || errno == ENOMEM) && size > least) {
            close_rings(set);
            continue;
        }

        if (was_opened) {
            fail_errno(error, "cannot lock memory for even the smallest sample buffers");
            fail_with_remedy(error, "stop your other recorders, or raise 'ulimit -l' or the sysctl "
                                    "kernel.perf_event_mlock_kb");
        } else {
            event_fail_to_open("that owns a buffer", EVENT_SCOPE_SELF, error);
        }
        ring_set_free(set);
        return NULL;
    }
    return set;
}

size_t ring_set_sample_size(const ring_set *set)
{
    return set->sources[RING_SAMPLES].ring.size;
}

/* A ring that overflows is half full before that drain, or after it. */
bool ring_set_was_crowded(const ring_set *set)
{
    bool was_crowded = set->was_crowded;
    for (unsigned i = RING_SAMPLES; i < set->count; i += RING_KINDS)
        was_crowded |= ring_full_at(&set->sources[i].ring, set->sources[i].ring.size / 2) != 0;
    return was_crowded;
}

int ring_set_fd(const ring_set *set, unsigned cpu_index, enum ring_kind kind)
{
    return set->sources[cpu_index * RING_KINDS + kind].ring.fd;
}

void ring_set_add_poll_fds(const ring_set *set, GArray *fds)
{
    for (unsigned i = 0; i < set->count; i++) {
        struct pollfd entry = {.fd = set->sources[i].ring.fd, .events = POLLIN};
        g_array_append_val(fds, entry);
    }
}

static bool is_exec_by(const struct perf_event_header *record, const void *pid)
{
    return record->type == PERF_RECORD_COMM && (record->misc & PERF_RECORD_MISC_COMM_EXEC) != 0 &&
           memcmp(record + 1, pid, sizeof(uint32_t)) == 0;
}

bool ring_set_holds_exec(const ring_set *set, uint32_t pid)
{
    for (unsigned i = RING_NEWS; i < set->count; i += RING_KINDS) {
        if (ring_holds(&set->sources[i].ring, is_exec_by, &pid))
            return true;
    }
    return false;
}

/* The kernel owns up to dropping records only once it has room again. By then samples would have
 * been resolved with stale mappings, so a full ring of news is itself taken as the sign. */
static void advance(struct source *source)
{
    if (source->kind == RING_NEWS)
        source->gap = ring_full_at(&source->ring, NEWS_SIZE_MAX) ?: source->gap;
    ring_advance(&source->ring, source->record);
}

/* Moves on to the source's next event, and returns whether that is due. */
static bool load(struct source *source, const perf_decoder *decoder, uint64_t until_ns)
{
    for (;;) {
        if (source->gap != 0 && source->gap == source->ring.tail) {
            source->event = (struct task_event){TASK_NEWS_LOST, .time_ns = source->event.time_ns,
                                                .lost_count = 1};
            source->record = NULL;
            source->gap = 0;
            return true;
        }

        source->record = ring_peek(&source->ring);
        if (source->record == NULL)
            return false;
        bool is_told_by_gap = source->kind == RING_NEWS && source->record->type == PERF_RECORD_LOST;
        if (!is_told_by_gap && perf_decode(decoder, source->record, source->record->size,
                                           &source->event) == PERF_DECODED)
            return source->event.time_ns <= until_ns;
        advance(source);
    }
}

static void sift_down(struct source **heap, unsigned count, unsigned at)
{
    for (unsigned child; (child = 2 * at + 1) < count; at = child) {
        if (child + 1 < count && heap[child + 1]->event.time_ns < heap[child]->event.time_ns)
            child++;
        if (heap[at]->event.time_ns <= heap[child]->event.time_ns)
            return;
        struct source *later = heap[at];
        heap[at] = heap[child];
        heap[child] = later;
    }
}

void ring_set_drain(ring_set *set, const perf_decoder *decoder, uint64_t until_ns,
                    task_event_handler handle, void *context)
{
    set->was_crowded = ring_set_was_crowded(set);
    unsigned count = 0;
    for (unsigned i = 0; i < set->count; i++) {
        ring_refresh(&set->sources[i].ring);
        if (load(&set->sources[i], decoder, until_ns))
            set->heap[count++] = &set->sources[i];
    }
    for (unsigned i = count / 2; i-- > 0;)
        sift_down(set->heap, count, i);

    while (count > 0) {
        struct source *earliest = set->heap[0];
        handle(context, &earliest->event);
        if (earliest->record != NULL)
            advance(earliest);
        if (!load(earliest, decoder, until_ns))
            set->heap[0] = set->heap[--count];
        sift_down(set->heap, count, 0);
    }
}
