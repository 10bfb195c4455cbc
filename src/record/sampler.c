#include "record/sampler.h"

#include "base/array.h"
#include "base/error.h"
#include "base/file.h"
#include "base/timespan.h"
#include "event/machine.h"
#include "record/ring_set.h"
#include "unwind/arch.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* PERF_FORMAT_LOST, which headers before Linux 6.0 lack. */
enum { FORMAT_LOST = 1 << 4 };

enum {
    /* A record is under 64 KiB. The rest is for registers and the kernel's call chain. */
    STACK_COPY_MAX = 62 << 10,
    /* Less than this cuts over 2% of a compiler's stacks. */
    STACK_COPY_USUAL = 31 << 10,
    /* With frame pointers, only enough to get out of the leaf functions that keep none. */
    STACK_COPY_LEAF = 1 << 10,
};

/* A sample ring should ride out this long a delay of the reader. */
#define RING_SECONDS 0.1
enum { RING_SIZE_MIN = 1 << 20, RING_SIZE_MAX = 64 << 20, RING_SHARE_OF_MEMORY = 64 };

/* The rate assumed for an event whose rate cannot be known in advance. */
enum { COUNTED_EVENT_HZ = 10000 };

/* The events to sample are numbered from 1. */
enum { NEWS_NUMBER = 0 };

struct declared_event {
    struct perf_event_attr attr;
    const struct event_kind *kind; /* NULL for news */
    unsigned decoder_handle;
    enum ring_kind ring;
};

struct open_event {
    int fd;
    unsigned number, cpu_index; /* in `declared` and in `cpus` */
    uint64_t running_at_start_ns;
};

/* What read(2) gives for our read_format, summed over the threads that inherited the event. */
struct counter_values {
    uint64_t count, running_ns, lost;
};

struct sampler {
    GArray *cpus;
    ring_set *rings;
    perf_decoder *decoder;
    GArray *declared; /* the event for news, then those to sample */
    GArray *opened;
    size_t stack_copy_size;
    struct event_scope wide_scope; /* with a descriptor of our own, unless it is SCOPE_THREAD */
    bool is_started;
    struct sampler_totals totals; /* of the events that are closed */
};

void sampler_free(sampler *self)
{
    if (self == NULL)
        return;
    ARRAY_FOR_EACH (struct open_event, event, self->opened)
        file_close(&event->fd);
    if (self->wide_scope.kind == SCOPE_CGROUP)
        file_close(&self->wide_scope.id);
    g_array_unref(self->opened);
    g_array_unref(self->declared);
    g_clear_pointer(&self->cpus, g_array_unref);
    ring_set_free(self->rings);
    perf_decoder_free(self->decoder);
    g_free(self);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sampler, sampler_free)

static double expected_hz(const GArray *events)
{
    double hz = 0;
    ARRAY_FOR_EACH (struct event_spec, spec, events) {
        if (spec->period == 0)
            hz += (double)spec->frequency_hz;
        else if ((spec->kind.traits & TRAIT_CLOCK) != 0)
            hz += NS_PER_SECOND / (double)spec->period;
        else
            hz += COUNTED_EVENT_HZ;
    }
    return hz;
}

static size_t wanted_ring_size(double hz, enum stack_method stacks, unsigned cpu_count)
{
    static const double sample_sizes[] = {
        [STACKS_NONE] = 64, [STACKS_COPY] = 64 << 10, [STACKS_FRAME_POINTERS] = 2 << 10};
    double memory = (double)sysconf(_SC_PHYS_PAGES) * getpagesize();
    double most = MIN(RING_SIZE_MAX, memory / RING_SHARE_OF_MEMORY / cpu_count);

    size_t size = RING_SIZE_MIN;
    while ((double)size < hz * sample_sizes[stacks] * RING_SECONDS && (double)size * 2 <= most)
        size *= 2;
    return size;
}

/* A sample takes its full size in the ring, however little of the stack there was to copy. So depth
 * is traded for time in a ring that is small for the rate. */
static size_t choose_copy_size(enum stack_method stacks, size_t ring_size, double hz)
{
    if (stacks != STACKS_COPY)
        return stacks == STACKS_NONE ? 0 : STACK_COPY_LEAF;
    bool is_roomy = (double)ring_size >= hz * STACK_COPY_MAX * RING_SECONDS / 4;
    return MIN(is_roomy ? STACK_COPY_MAX : STACK_COPY_USUAL, ring_size / 8);
}

static void set_common(struct perf_event_attr *attr)
{
    attr->sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
    attr->sample_id_all = 1;
    attr->use_clockid = 1;
    attr->clockid = CLOCK_MONOTONIC;
    attr->read_format = PERF_FORMAT_TOTAL_TIME_RUNNING;
}

/* Each optional feature is tried on this thread, since the kernel's version proves nothing. */
static struct perf_event_attr news_attr(void)
{
    struct perf_event_attr attr = event_attr_dummy();
    set_common(&attr);
    attr.mmap = attr.mmap2 = attr.comm = attr.comm_exec = attr.task = 1;

    attr.build_id = 1;
    attr.build_id = event_opens(attr);
    attr.cgroup = 1;
    attr.sample_type |= PERF_SAMPLE_CGROUP;
    attr.cgroup = event_opens(attr);
    attr.sample_type &= ~(uint64_t)PERF_SAMPLE_CGROUP;
    attr.read_format |= FORMAT_LOST;
    if (!event_opens(attr))
        attr.read_format &= ~(uint64_t)FORMAT_LOST;
    return attr;
}

static struct perf_event_attr sample_attr(const sampler *self, const struct event_spec *spec,
                                          enum stack_method stacks,
                                          const struct perf_event_attr *news)
{
    struct perf_event_attr attr = event_attr_for(spec, &spec->kind.codes[0]);
    set_common(&attr);
    attr.read_format = news->read_format;
    attr.sample_type |= PERF_SAMPLE_IP | PERF_SAMPLE_CPU | (news->cgroup ? PERF_SAMPLE_CGROUP : 0);

    /* Asked for its period, a software event with a fixed one would sample every occurrence. */
    if (attr.freq)
        attr.sample_type |= PERF_SAMPLE_PERIOD;
    if (stacks == STACKS_NONE)
        return attr;

    attr.sample_type |= PERF_SAMPLE_CALLCHAIN;
    attr.exclude_callchain_kernel = attr.exclude_kernel;
    attr.exclude_callchain_user = stacks == STACKS_COPY;
    attr.sample_max_stack =
        (uint16_t)MIN(machine_sysctl("perf_event_max_stack", PERF_MAX_STACK_DEPTH), 4096);
    if (unwind_arch_native() != NULL) {
        attr.sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
        attr.sample_regs_user = unwind_arch_native()->perf_register_mask;
        attr.sample_stack_user = (uint32_t)self->stack_copy_size;
    }
    return attr;
}

static void declare(sampler *self, const struct event_kind *kind, struct perf_event_attr attr)
{
    uint32_t number = self->declared->len;
    struct declared_event event = {attr, kind, perf_decoder_add_event(self->decoder, &attr, number),
                                   number == NEWS_NUMBER ? RING_NEWS : RING_SAMPLES};
    g_array_append_val(self->declared, event);
}

sampler *sampler_new(const GArray *events, enum stack_method stacks, GPtrArray *notices,
                     GError **error)
{
    g_autoptr(sampler) self = g_new0(sampler, 1);
    self->decoder = perf_decoder_new();
    self->declared = ARRAY_NEW(struct declared_event);
    self->opened = ARRAY_NEW(struct open_event);
    self->cpus = machine_cpus("present", error);
    if (self->cpus == NULL)
        return NULL;

    double hz = expected_hz(events);
    size_t wanted = wanted_ring_size(hz, stacks, self->cpus->len);
    self->rings = ring_set_new(self->cpus, wanted, error);
    if (self->rings == NULL)
        return NULL;

    size_t size = ring_set_sample_size(self->rings);
    if (size < wanted / 4)
        g_ptr_array_add(notices,
                        g_strdup_printf("buffers shrunk to %zu KiB a CPU to fit the "
                                        "locked-memory limit (raise 'ulimit -l' if samples "
                                        "are lost)",
                                        size >> 10));
    self->stack_copy_size = choose_copy_size(stacks, size, hz);

    struct perf_event_attr news = news_attr();
    declare(self, NULL, news);
    ARRAY_FOR_EACH (struct event_spec, spec, events)
        declare(self, &spec->kind, sample_attr(self, spec, stacks, &news));
    return g_steal_pointer(&self);
}

size_t sampler_stack_copy_size(const sampler *self)
{
    return self->stack_copy_size;
}

unsigned sampler_descriptors_per_scope(const sampler *self)
{
    return self->cpus->len * self->declared->len;
}

static bool open_one(sampler *self, unsigned number, struct event_scope scope, unsigned cpu_index,
                     bool on_exec)
{
    const struct declared_event *event =
        &g_array_index(self->declared, struct declared_event, number);
    int cpu = g_array_index(self->cpus, int, cpu_index);
    const struct event_code *code =
        event->kind != NULL ? event_kind_code_on(event->kind, cpu) : NULL;
    if (event->kind != NULL && code == NULL)
        return true; /* this type of core does not have it */

    struct perf_event_attr attr = event->attr;
    if (code != NULL)
        event_attr_set_code(&attr, code);
    attr.inherit = scope.kind == SCOPE_THREAD;
    attr.enable_on_exec = on_exec;
    attr.disabled = on_exec || (event->ring != RING_NEWS && !self->is_started);

    uint64_t id;
    auto_fd fd = event_open(&attr, scope, cpu);
    if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_ID, &id) != 0 ||
        ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring_set_fd(self->rings, cpu_index, event->ring)) != 0)
        return false;

    perf_decoder_add_id(self->decoder, event->decoder_handle, id);
    struct open_event opened = {g_steal_fd(&fd), number, cpu_index, 0};
    g_array_append_val(self->opened, opened);
    return true;
}

/* A thread's events wait on an offline CPU for its return. A CPU's own cannot be opened until then.
 */
bool sampler_attach(sampler *self, struct event_scope scope, bool on_exec, GError **error)
{
    if (scope.kind != SCOPE_THREAD)
        self->wide_scope = (struct event_scope){
            scope.kind, scope.kind == SCOPE_CGROUP ? fcntl(scope.id, F_DUPFD_CLOEXEC, 0) : 0};

    for (unsigned number = 0; number < self->declared->len; number++) {
        for (unsigned i = 0; i < self->cpus->len; i++) {
            if (open_one(self, number, scope, i, on_exec))
                continue;
            int cause = errno;
            g_autoptr(GArray) online = machine_cpus("online", NULL);
            const struct event_kind *kind =
                g_array_index(self->declared, struct declared_event, number).kind;
            errno = cause;
            if (online == NULL || machine_lists_cpu(online, g_array_index(self->cpus, int, i)))
                return event_fail_to_open(kind != NULL ? kind->name : "that follows processes",
                                          scope, error);
        }
    }
    return true;
}

static struct counter_values read_values(const struct open_event *event)
{
    struct counter_values values = {0};
    return read(event->fd, &values, sizeof values) > 0 ? values : (struct counter_values){0};
}

void sampler_start(sampler *self)
{
    self->is_started = true;
    ARRAY_FOR_EACH (struct open_event, event, self->opened) {
        if (event->number != NEWS_NUMBER)
            ioctl(event->fd, PERF_EVENT_IOC_ENABLE, 0);
        else
            event->running_at_start_ns = read_values(event).running_ns;
    }
}

static void stop_one(sampler *self, const struct open_event *event)
{
    ioctl(event->fd, PERF_EVENT_IOC_DISABLE, 0);
    struct counter_values values = read_values(event);
    self->totals.running_ns[event->number] += values.running_ns - event->running_at_start_ns;
    self->totals.lost += event->number != NEWS_NUMBER ? values.lost : 0;
}

enum cpu_return sampler_welcome(sampler *self, int cpu)
{
    unsigned cpu_index = 0;
    while (cpu_index < self->cpus->len && g_array_index(self->cpus, int, cpu_index) != cpu)
        cpu_index++;
    if (cpu_index == self->cpus->len || self->wide_scope.kind == SCOPE_THREAD)
        return cpu_index < self->cpus->len ? CPU_STILL_COVERED : CPU_MISSED;

    for (unsigned i = self->opened->len; i-- > 0;) {
        struct open_event *event = &g_array_index(self->opened, struct open_event, i);
        if (event->cpu_index == cpu_index) {
            stop_one(self, event);
            file_close(&event->fd);
            g_array_remove_index(self->opened, i);
        }
    }

    bool is_open = true;
    for (unsigned number = 0; number < self->declared->len && is_open; number++)
        is_open = open_one(self, number, self->wide_scope, cpu_index, false);
    return is_open || errno == ENODEV ? CPU_REOPENED : CPU_MISSED; /* it may have gone again */
}

struct sampler_totals sampler_stop(sampler *self)
{
    /* In reverse, so that a thread's samples stop before its news does. */
    for (unsigned i = self->opened->len; i-- > 0;)
        stop_one(self, &g_array_index(self->opened, struct open_event, i));
    self->totals.cpu_ns = self->totals.running_ns[NEWS_NUMBER];
    return self->totals;
}

void sampler_add_poll_fds(const sampler *self, GArray *fds)
{
    ring_set_add_poll_fds(self->rings, fds);
}

void sampler_drain(sampler *self, uint64_t until_ns, task_event_handler handle, void *context)
{
    ring_set_drain(self->rings, self->decoder, until_ns, handle, context);
}
