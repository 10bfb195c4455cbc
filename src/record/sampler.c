#include "record/sampler.h"

#include "base/array.h"
#include "base/error.h"
#include "base/file.h"
#include "base/timespan.h"
#include "driver/report.h"
#include "event/machine.h"
#include "record/ring_set.h"
#include "record/stack_extension.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    /* A record is under 64 KiB. The rest is for registers and the kernel's call chain. */
    STACK_COPY_MAX = 62 << 10,
    /* Less than this cuts over 2% of a compiler's stacks. */
    STACK_COPY_USUAL = 31 << 10,
    /* With frame pointers, only enough to get out of the leaf functions that keep none. */
    STACK_COPY_LEAF = 1 << 10,
};

/* A sample ring should hold all that is written while its reader is delayed for this long. */
#define RING_SECONDS 0.1
enum { RING_SIZE_MIN = 1 << 20, RING_SIZE_MAX = 128 << 20, RING_SHARE_OF_MEMORY = 64 };

/* One extended stack takes at most a quarter of its ring. */
enum { RING_SHARE_OF_EXTENSION = 4 };

/* The driver copies about 3 GB a second. Even if every sample is extended, the program must still
 * get to run. */
#define EXTENSION_BYTES_PER_SECOND 2e9

/* Above this rate, the deepest copy would fill even the largest ring too soon. */
enum { DEEP_COPY_HZ_MAX = 10000 };

/* The rate assumed for an event whose rate cannot be known in advance. */
enum { COUNTED_EVENT_HZ = 10000 };

/* The events to sample are numbered from 1 to EVENTS_MAX. The sampler's own events have these
 * numbers, by which their records are told apart when they are decoded. */
enum {
    SIDE_BAND_NUMBER = 0,
    SWITCH_NUMBER = EVENTS_MAX + 1,
    WALK_NUMBER,
    MISS_NUMBER,
    RECORDS_NUMBER
};

struct declared_event {
    struct perf_event_attr attr;
    const struct event_kind *kind; /* NULL unless it differs by the type of core */
    uint32_t number;
    enum ring_kind ring;
    bool is_per_cpu; /* opened once on each CPU, whatever the target is */
    unsigned decoder_handle;
};

struct open_event {
    int fd;
    uint32_t number;
    unsigned cpu_index;
    bool is_per_cpu;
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
    const driver *driver; /* or NULL */
    stack_extensions *extensions;
    GArray *declared;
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
    stack_extensions_free(self->extensions);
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
    static const double sample_sizes[] = {[STACKS_NONE] = 64,
                                          [STACKS_COPY] = 64 << 10,
                                          [STACKS_FRAME_POINTERS] = 2 << 10,
                                          [STACKS_DRIVER] = 64 << 10};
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
    if (stacks != STACKS_COPY && stacks != STACKS_DRIVER)
        return stacks == STACKS_NONE ? 0 : STACK_COPY_LEAF;
    bool is_roomy =
        (double)ring_size >= hz * STACK_COPY_MAX * RING_SECONDS / 4 && hz <= DEEP_COPY_HZ_MAX;
    return MIN(is_roomy ? STACK_COPY_MAX : STACK_COPY_USUAL, ring_size / 8);
}

static size_t choose_extension_limit(size_t ring_size, double hz)
{
    size_t limit = MIN(DRIVER_EXTENSION_MAX, ring_size / RING_SHARE_OF_EXTENSION);
    return (size_t)MIN((double)limit, EXTENSION_BYTES_PER_SECOND / hz);
}

static void declare(sampler *self, struct declared_event event)
{
    event.decoder_handle = perf_decoder_add_event(self->decoder, &event.attr, event.number);
    g_array_append_val(self->declared, event);
}

static void declare_sampled_events(sampler *self, const struct sampler_options *options,
                                   const struct perf_event_attr *side_band)
{
    uint32_t number = 0;
    ARRAY_FOR_EACH (struct event_spec, spec, options->events) {
        number++;
        struct declared_event sampled = {
            .attr = attr_for_samples(side_band, spec, options->stacks, self->stack_copy_size),
            .kind = &spec->kind,
            .number = number,
            .ring = RING_SAMPLES,
        };
        declare(self, sampled);
    }
}

/* A switch happens in the kernel, so its stack can be taken only if the kernel may be sampled. */
static void declare_switches(sampler *self, const struct sampler_options *options,
                             const struct perf_event_attr *side_band, bool samples_kernel)
{
    struct declared_event records = {
        .attr = attr_for_records(side_band),
        .number = RECORDS_NUMBER,
        .ring = RING_SAMPLES,
    };
    records.attr.context_switch = 1;
    declare(self, records);
    if (!samples_kernel)
        return;

    struct declared_event stacks = {
        .attr =
            attr_for_samples(side_band, options->switches, options->stacks, self->stack_copy_size),
        .number = SWITCH_NUMBER,
        .ring = RING_SAMPLES,
    };
    declare(self, stacks);
}

static void declare_driver_outputs(sampler *self, const struct perf_event_attr *side_band)
{
    struct declared_event walks = {
        .attr = attr_for_driver(side_band, true),
        .number = WALK_NUMBER,
        .ring = RING_SAMPLES,
        .is_per_cpu = true,
    };
    struct declared_event misses = {
        .attr = attr_for_driver(side_band, false),
        .number = MISS_NUMBER,
        .ring = RING_SIDE_BAND,
        .is_per_cpu = true,
    };
    declare(self, walks);
    declare(self, misses);
}

/* Any process may load a BPF program that the target then runs, so every CPU reports them. */
static void declare_kernel_symbols(sampler *self, const struct perf_event_attr *side_band)
{
    struct declared_event symbols = {
        .attr = attr_for_records(side_band),
        .number = RECORDS_NUMBER,
        .ring = RING_SIDE_BAND,
        .is_per_cpu = true,
    };
    symbols.attr.ksymbol = 1;
    declare(self, symbols);
}

static void declare_all(sampler *self, const struct sampler_options *options)
{
    bool samples_kernel = false;
    ARRAY_FOR_EACH (struct event_spec, spec, options->events)
        samples_kernel |= spec->kernel;

    struct declared_event side_band = {
        .attr = attr_for_side_band(),
        .number = SIDE_BAND_NUMBER,
        .ring = RING_SIDE_BAND,
    };
    declare(self, side_band);
    declare_sampled_events(self, options, &side_band.attr);
    if (options->switches != NULL)
        declare_switches(self, options, &side_band.attr, samples_kernel);
    if (self->driver != NULL)
        declare_driver_outputs(self, &side_band.attr);
    if (samples_kernel)
        declare_kernel_symbols(self, &side_band.attr);
}

static bool open_one(sampler *self, const struct declared_event *event, struct event_scope scope,
                     unsigned cpu_index, bool on_exec)
{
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
    attr.disabled =
        on_exec || (event->ring != RING_SIDE_BAND && !event->is_per_cpu && !self->is_started);

    uint64_t id;
    auto_fd fd = event_open(&attr, scope, cpu);
    if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_ID, &id) != 0 ||
        ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring_set_fd(self->rings, cpu_index, event->ring)) != 0)
        return false;

    /* Where the driver is refused, as on a tracepoint, stacks are copied. */
    if (event->number == WALK_NUMBER || event->number == MISS_NUMBER)
        driver_set_output(self->driver, cpu,
                          event->number == WALK_NUMBER ? DRIVER_SAMPLES : DRIVER_SIDE_BAND, fd);
    else if (self->driver != NULL && event->kind != NULL)
        driver_attach(self->driver, fd);

    perf_decoder_add_id(self->decoder, event->decoder_handle, id);
    struct open_event opened = {
        .fd = g_steal_fd(&fd),
        .number = event->number,
        .cpu_index = cpu_index,
        .is_per_cpu = event->is_per_cpu,
    };
    g_array_append_val(self->opened, opened);
    return true;
}

/* A failure is ignored, since the recording can do without any of the per-CPU events. */
static void open_per_cpu_events(sampler *self, unsigned cpu_index)
{
    ARRAY_FOR_EACH (struct declared_event, event, self->declared) {
        if (event->is_per_cpu)
            open_one(self, event, (struct event_scope){.kind = SCOPE_SYSTEM}, cpu_index, false);
    }
}

sampler *sampler_new(const struct sampler_options *options, GPtrArray *notices, GError **error)
{
    g_autoptr(sampler) self = g_new0(sampler, 1);
    self->driver = options->driver;
    self->decoder = perf_decoder_new();
    self->extensions = stack_extensions_new(unwind_arch_native());
    self->declared = ARRAY_NEW(struct declared_event);
    self->opened = ARRAY_NEW(struct open_event);
    self->cpus = machine_cpus("present", error);
    if (self->cpus == NULL)
        return NULL;

    bool has_switch_stacks =
        options->switches != NULL && g_array_index(options->events, struct event_spec, 0).kernel;
    double hz = expected_hz(options->events) + (has_switch_stacks ? COUNTED_EVENT_HZ : 0);
    size_t wanted = wanted_ring_size(hz, options->stacks, self->cpus->len);
    self->rings = ring_set_new(self->cpus, wanted, error);
    if (self->rings == NULL)
        return NULL;

    size_t size = ring_set_sample_size(self->rings);
    if (size < wanted / 4)
        g_ptr_array_add(notices,
                        g_strdup_printf("buffers shrunk to %zu KiB a CPU to fit the locked-memory "
                                        "limit (raise 'ulimit -l' if samples are lost)",
                                        size >> 10));
    self->stack_copy_size = choose_copy_size(options->stacks, size, hz);
    if (self->driver != NULL) {
        struct driver_arena *arena = driver_arena(self->driver);
        arena->copy_size = self->stack_copy_size;
        arena->extension_limit = choose_extension_limit(size, hz);
    }

    declare_all(self, options);
    for (unsigned i = 0; i < self->cpus->len; i++)
        open_per_cpu_events(self, i);
    return g_steal_pointer(&self);
}

size_t sampler_stack_copy_size(const sampler *self)
{
    return self->stack_copy_size;
}

unsigned sampler_descriptors_per_scope(const sampler *self)
{
    unsigned count = 0;
    ARRAY_FOR_EACH (struct declared_event, event, self->declared)
        count += !event->is_per_cpu;
    return self->cpus->len * count;
}

/* A thread's events can be opened on an offline CPU, and start when it comes online. The events of
 * a whole CPU or a cgroup cannot, so that failure is ignored, and sampler_welcome() opens them. */
bool sampler_attach(sampler *self, struct event_scope scope, bool on_exec, GError **error)
{
    if (scope.kind != SCOPE_THREAD)
        self->wide_scope = (struct event_scope){
            .kind = scope.kind,
            .id = scope.kind == SCOPE_CGROUP ? fcntl(scope.id, F_DUPFD_CLOEXEC, 0) : 0,
        };

    ARRAY_FOR_EACH (struct declared_event, event, self->declared) {
        for (unsigned i = 0; i < self->cpus->len && !event->is_per_cpu; i++) {
            if (open_one(self, event, scope, i, on_exec))
                continue;
            int cause = errno;
            g_autoptr(GArray) online = machine_cpus("online", NULL);
            errno = cause;
            if (online == NULL || machine_lists_cpu(online, g_array_index(self->cpus, int, i)))
                return event_fail_to_open(event->kind != NULL ? event->kind->name
                                                              : "that follows processes",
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
        if (event->number != SIDE_BAND_NUMBER)
            ioctl(event->fd, PERF_EVENT_IOC_ENABLE, 0);
        else
            event->running_at_start_ns = read_values(event).running_ns;
    }
}

static void add_values(struct sampler_totals *totals, const struct open_event *event)
{
    struct counter_values values = read_values(event);
    if (event->number == SIDE_BAND_NUMBER) {
        totals->cpu_ns += values.running_ns - event->running_at_start_ns;
        return;
    }
    if (event->number <= EVENTS_MAX) {
        totals->events[event->number].count += values.count;
        totals->events[event->number].running_ns += values.running_ns;
    }
    if (event->number <= WALK_NUMBER)
        totals->lost += values.lost;
}

struct sampler_totals sampler_read(const sampler *self)
{
    struct sampler_totals totals = self->totals;
    ARRAY_FOR_EACH (struct open_event, event, self->opened) {
        if (event->number <= EVENTS_MAX)
            add_values(&totals, event);
    }
    return totals;
}

unsigned sampler_thread_event_count(const sampler *self)
{
    return self->wide_scope.kind == SCOPE_THREAD ? self->opened->len : 0;
}

static void stop_one(sampler *self, const struct open_event *event)
{
    ioctl(event->fd, PERF_EVENT_IOC_DISABLE, 0);
    add_values(&self->totals, event);
}

enum cpu_return sampler_welcome(sampler *self, int cpu)
{
    unsigned cpu_index = 0;
    while (cpu_index < self->cpus->len && g_array_index(self->cpus, int, cpu_index) != cpu)
        cpu_index++;
    if (cpu_index == self->cpus->len)
        return CPU_MISSED;

    bool is_wide = self->wide_scope.kind != SCOPE_THREAD, is_open = true;
    for (unsigned i = self->opened->len; i-- > 0;) {
        struct open_event *event = &g_array_index(self->opened, struct open_event, i);
        if (event->cpu_index == cpu_index && (is_wide || event->is_per_cpu)) {
            stop_one(self, event);
            file_close(&event->fd);
            g_array_remove_index(self->opened, i);
        }
    }

    open_per_cpu_events(self, cpu_index);
    if (!is_wide)
        return CPU_STILL_COVERED;
    ARRAY_FOR_EACH (struct declared_event, event, self->declared)
        is_open = is_open &&
                  (event->is_per_cpu || open_one(self, event, self->wide_scope, cpu_index, false));
    return is_open || errno == ENODEV ? CPU_REOPENED : CPU_MISSED; /* it may have gone again */
}

struct sampler_totals sampler_stop(sampler *self)
{
    /* In reverse, so that a thread's samples stop before its side-band records do. */
    for (unsigned i = self->opened->len; i-- > 0;)
        stop_one(self, &g_array_index(self->opened, struct open_event, i));

    /* The kernel's count also takes in what some PMUs discard, and Linux 7.3 has been seen to add a
     * few around an exec or exit while the ring was empty. */
    if (!ring_set_was_crowded(self->rings))
        self->totals.lost = 0;
    return self->totals;
}

void sampler_add_poll_fds(const sampler *self, GArray *fds)
{
    ring_set_add_poll_fds(self->rings, fds);
}

bool sampler_holds_exec(const sampler *self, uint32_t pid)
{
    return ring_set_holds_exec(self->rings, pid);
}

struct drain {
    sampler *source;
    task_event_handler handle;
    void *context;
};

/* What follows the kind in the payload of a record from the driver. */
static const void *driver_record_of(const struct task_sample *sample)
{
    return sample->payload + sizeof(uint32_t);
}

static bool is_stack_piece(const struct task_sample *sample)
{
    uint32_t kind;
    memcpy(&kind, sample->payload, sizeof kind);
    return kind == DRIVER_RECORD_PIECE;
}

/* Turns the driver's report of a walk into a sample of the event that caused it. Returns false if
 * that event is unknown. */
static bool translate_walk(const sampler *self, struct task_sample *sample)
{
    const struct driver_report *report = driver_record_of(sample);
    driver_report_frames(report, sample);
    sample->source_id = report->source_id;
    sample->event = perf_decoder_event_of(self->decoder, report->source_id);
    sample->weight = report->weight;
    return sample->event != 0;
}

/* Turns a sample of any of the sampler's events into what it stands for. Returns whether it is to
 * be passed on. */
static bool translate_sample(sampler *self, struct task_event *event)
{
    struct task_sample *sample = &event->sample;
    if (sample->event == MISS_NUMBER) {
        event->type = TASK_MISS;
        event->miss = driver_report_miss(driver_record_of(sample));
        return true;
    }
    if (sample->event == WALK_NUMBER && is_stack_piece(sample)) {
        stack_extensions_add(self->extensions, event, driver_record_of(sample));
        return false;
    }

    stack_extensions_join(self->extensions, event);
    if (sample->event == WALK_NUMBER)
        return translate_walk(self, sample);
    if (sample->event == SWITCH_NUMBER) {
        sample->event = 1;
        sample->state = STATE_BLOCKED;
    }
    return true;
}

static void translate(void *context, struct task_event *event)
{
    const struct drain *drain = context;
    if (event->type == TASK_LOST)
        stack_extensions_forget(drain->source->extensions);
    if (event->type != TASK_SAMPLE || translate_sample(drain->source, event))
        drain->handle(drain->context, event);
}

void sampler_drain(sampler *self, uint64_t until_ns, task_event_handler handle, void *context)
{
    struct drain drain = {.source = self, .handle = handle, .context = context};
    ring_set_drain(self->rings, self->decoder, until_ns, translate, &drain);
}
