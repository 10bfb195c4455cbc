#include "record/sampler.h"

#include "base/array.h"
#include "base/error.h"
#include "base/file.h"
#include "base/timespan.h"
#include "event/machine.h"
#include "event/refusal.h"
#include "record/buffer_sizes.h"
#include "record/process_origin.h"
#include "record/procfs.h"
#include "record/ring_set.h"
#include "record/translator.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* The timers of whole CPUs are started over a period, or over this long if that is less. */
#define SPREAD_NS_MAX NS_PER_MS

/* Inherited events are enabled again this long after the start, and then each time that their age
 * has doubled, until it has passed the maximum. */
#define ENABLE_AGAIN_NS_MIN (10 * NS_PER_MS)
#define ENABLE_AGAIN_NS_MAX NS_PER_SECOND

struct open_event {
    int fd;
    int own_leader_fd; /* see event_open_own_leader(); or -1 */
    uint64_t id;
    const struct declared_event *declared;
    unsigned cpu_index;
    bool is_inherited;
    bool is_duplicate; /* its count is taken to be in another's too */
    uint64_t running_at_start_ns;
};

/* What read(2) gives for our read_format, summed over the threads that inherited the event. */
struct counter_values {
    uint64_t count, enabled_ns, running_ns, lost;
};

struct sampler {
    GArray *cpus;
    ring_set *rings;
    perf_decoder *decoder;
    GRWLock decoder_lock; /* for changing it, and for sampler_look_ahead() */
    GArray *signalled;    /* see sampler_signal_samples(); or NULL */
    const driver *driver; /* or NULL */
    struct record_clock clock;
    translator *translator;
    uint64_t drained_ns; /* up to when */

    struct event_layout layout;
    task_filter *filter;     /* NULL unless the layout has one */
    backup_samples *backups; /* likewise */

    GArray *opened;
    size_t stack_copy_size;
    struct event_scope wide_scope; /* with a descriptor of our own, unless it is SCOPE_THREAD */
    bool is_started;
    uint64_t start_ns;
    uint64_t enable_again_ns;     /* when that is next due; or UINT64_MAX */
    struct sampler_totals totals; /* of the events that are closed */
};

static void close_event(struct open_event *event)
{
    file_close(&event->fd);
    file_close(&event->own_leader_fd);
}

void sampler_free(sampler *self)
{
    if (self == NULL)
        return;
    ARRAY_FOR_EACH (struct open_event, event, self->opened)
        close_event(event);
    if (self->wide_scope.kind == SCOPE_CGROUP)
        file_close(&self->wide_scope.id);
    g_array_unref(self->opened);
    event_layout_clear(&self->layout);
    g_clear_pointer(&self->cpus, g_array_unref);
    ring_set_free(self->rings);
    perf_decoder_free(self->decoder);
    g_rw_lock_clear(&self->decoder_lock);
    g_clear_pointer(&self->signalled, g_array_unref);
    translator_free(self->translator);
    task_filter_free(self->filter);
    backup_samples_free(self->backups);
    g_free(self);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sampler, sampler_free)

static const struct open_event *find_open(const sampler *self, uint32_t number, unsigned cpu_index)
{
    ARRAY_FOR_EACH (struct open_event, event, self->opened) {
        if (event->declared->number == number && event->cpu_index == cpu_index)
            return event;
    }
    return NULL;
}

/* Starts a CPU's timer and its backup afresh, if it has them, so that they expire together.
 *
 * Starting the earliest timer on a CPU sets its hardware, which in a virtual machine takes some
 * microseconds. The backup would be that much later, and need an interrupt of its own. So a third
 * timer is kept ahead of them meanwhile. */
static void restart_timers(const sampler *self, unsigned cpu_index)
{
    const struct open_event *first = find_open(self, self->layout.backed_event, cpu_index);
    const struct open_event *backup = find_open(self, BACKUP_NUMBER, cpu_index);
    if (first == NULL || backup == NULL)
        return;

    /* Setting a timer's period discards what is left of the one that it is in. */
    ioctl(first->fd, PERF_EVENT_IOC_DISABLE, 0);
    ioctl(first->fd, PERF_EVENT_IOC_PERIOD, &self->layout.backed_period_ns);
    ioctl(backup->fd, PERF_EVENT_IOC_PERIOD, &self->layout.backed_period_ns);

    struct perf_event_attr ahead = event_attr_dummy();
    ahead.config = PERF_COUNT_SW_CPU_CLOCK;
    ahead.sample_period = self->layout.backed_period_ns;
    ahead.disabled = 0;
    int ahead_fd = event_open(&ahead, (struct event_scope){.kind = SCOPE_SYSTEM},
                              g_array_index(self->cpus, int, cpu_index));
    ioctl(first->fd, PERF_EVENT_IOC_ENABLE, 0);
    file_close(&ahead_fd);
}

/* Starts the sampled events that no thread inherits.
 *
 * An interrupt on one CPU holds up a thread that others may be waiting for. If their timers expired
 * just after it, they would find them idle far too often. So the timers are started apart. */
static void start_whole_cpus(const sampler *self)
{
    uint64_t start_ns = clock_now_ns(CLOCK_MONOTONIC);
    ARRAY_FOR_EACH (struct open_event, event, self->opened) {
        uint32_t number = event->declared->number;
        if (event->is_inherited || number == SIDE_BAND_NUMBER || number > EVENTS_MAX)
            continue;
        if ((event->declared->kind->traits & TRAIT_CLOCK) != 0) {
            uint64_t spread_ns = MIN(event->declared->attr.sample_period, SPREAD_NS_MAX);
            uint64_t due_ns = start_ns + spread_ns * event->cpu_index / self->cpus->len;
            while (clock_now_ns(CLOCK_MONOTONIC) < due_ns)
                continue; /* a sleep is not exact enough */
        }
        if (number == self->layout.backed_event)
            restart_timers(self, event->cpu_index);
        ioctl(event->fd, PERF_EVENT_IOC_ENABLE, 0);
    }
}

/* Whether the event yields samples of the target, and so waits for sampler_start(). */
static bool is_sampling(const struct declared_event *event)
{
    return event->kind != NULL || (event->ring == RING_SAMPLES && !event->is_per_cpu);
}

static bool has_left_driver(const sampler *self, uint32_t event_number)
{
    return self->totals.has_left_driver && self->layout.reports_drops[event_number];
}

bool sampler_signals_switches(const sampler *self)
{
    return self->wide_scope.kind == SCOPE_THREAD;
}

/* The copies of an event that threads inherit signal as the event itself does. */
static void direct_signals(const sampler *self, const struct open_event *event)
{
    bool is_of_switches = event->declared->number == SWITCH_NUMBER;
    if (self->signalled == NULL ||
        (is_of_switches ? !sampler_signals_switches(self) : event->declared->kind == NULL))
        return;
    struct f_owner_ex owner = {.type = F_OWNER_TID,
                               .pid = g_array_index(self->signalled, pid_t, event->cpu_index)};
    bool has_owner = owner.pid != 0 && fcntl(event->fd, F_SETOWN_EX, &owner) == 0;
    fcntl(event->fd, F_SETFL, has_owner ? O_ASYNC : 0);
}

/* No other thread's events are opened between a group's leader and its members. */
static int newest_fd_of(const sampler *self, const struct declared_event *declared,
                        unsigned cpu_index)
{
    for (unsigned i = self->opened->len; i-- > 0;) {
        const struct open_event *event = &g_array_index(self->opened, struct open_event, i);
        if (event->declared == declared && event->cpu_index == cpu_index)
            return event->fd;
    }
    return -1;
}

static bool open_one(sampler *self, const struct declared_event *event, struct event_scope scope,
                     unsigned cpu_index, enum attach_mode mode)
{
    int cpu = g_array_index(self->cpus, int, cpu_index);
    if (!event_layout_covers(&self->layout, event, cpu))
        return true;
    const struct declared_event *leader = event_layout_leader(&self->layout, event, cpu);
    int leader_fd = leader != NULL ? newest_fd_of(self, leader, cpu_index) : -1;
    if (leader != NULL && leader_fd < 0)
        return false;

    /* A member starts when its leader does. */
    struct perf_event_attr attr = event->attr;
    attr.inherit = scope.kind == SCOPE_THREAD;
    attr.enable_on_exec = leader == NULL && mode == ATTACH_ON_EXEC;
    attr.disabled =
        attr.enable_on_exec || (leader == NULL && is_sampling(event) && !self->is_started);

    auto_fd own_leader_fd = -1;
    if (event->kind != NULL) {
        const struct event_code *code = event_kind_code_on(event->kind, cpu);
        event_attr_set_code(&attr, code);
        if (leader == NULL && !event_open_own_leader(&attr, code, scope, cpu, &own_leader_fd))
            return false;
    }

    uint64_t id;
    auto_fd fd = event_open_in_group(&attr, scope, cpu, leader != NULL ? leader_fd : own_leader_fd);
    if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_ID, &id) != 0 ||
        ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring_set_fd(self->rings, cpu_index, event->ring)) != 0)
        return false;

    /* Where the driver is refused, as on a tracepoint, stacks are copied. */
    if (event->number == WALK_NUMBER || event->number == MISS_NUMBER)
        driver_set_output(self->driver, cpu,
                          event->number == WALK_NUMBER ? DRIVER_SAMPLES : DRIVER_SIDE_BAND, fd);
    else if (event->uses_driver && !has_left_driver(self, event->number))
        driver_attach(self->driver, fd);

    g_rw_lock_writer_lock(&self->decoder_lock);
    perf_decoder_add_id(self->decoder, event->decoder_handle, id);
    g_rw_lock_writer_unlock(&self->decoder_lock);
    struct open_event opened = {
        .fd = g_steal_fd(&fd),
        .own_leader_fd = g_steal_fd(&own_leader_fd),
        .id = id,
        .declared = event,
        .cpu_index = cpu_index,
        .is_inherited = attr.inherit,
        .is_duplicate = mode == ATTACH_IN_DOUBT,
    };
    direct_signals(self, &opened);
    g_array_append_val(self->opened, opened);
    return true;
}

/* Opens all of `count` events, or none. Returns the one that was refused, with errno; or NULL. */
static const struct declared_event *try_group(sampler *self, const struct declared_event *events,
                                              unsigned count, struct event_scope scope,
                                              unsigned cpu_index, enum attach_mode mode)
{
    unsigned before = self->opened->len;
    for (const struct declared_event *event = events; event < events + count; event++) {
        if (open_one(self, event, scope, cpu_index, mode))
            continue;
        for (unsigned i = before; i < self->opened->len; i++)
            close_event(&g_array_index(self->opened, struct open_event, i));
        g_array_set_size(self->opened, before);
        return event;
    }
    return NULL;
}

/* Likewise, but tries again where a fork may be the cause. */
static const struct declared_event *open_group(sampler *self, const struct declared_event *events,
                                               unsigned count, struct event_scope scope,
                                               unsigned cpu_index, enum attach_mode mode)
{
    for (unsigned failures = 1;; failures++) {
        const struct declared_event *refused =
            try_group(self, events, count, scope, cpu_index, mode);
        if (refused == NULL || !(refused->group != 0 || event_layout_has_own_leader(refused)) ||
            !event_group_may_be_retried(scope, failures))
            return refused;
    }
}

/* Call it after open_one() has failed. The events of a whole CPU or a cgroup cannot be opened on an
 * offline CPU, so that failure is ignored, and sampler_welcome() opens them. Returns false, and
 * sets `error`, for any other. */
static bool excuse_failure(const sampler *self, const struct declared_event *event,
                           struct event_scope scope, unsigned cpu_index, GError **error)
{
    int cause = errno;
    g_autoptr(GArray) online = machine_cpus("online", NULL);
    errno = cause;
    if (online != NULL && !machine_lists_cpu(online, g_array_index(self->cpus, int, cpu_index)))
        return true;
    return event_fail_to_open(event->kind != NULL ? event->kind->name : "that follows processes",
                              scope, error);
}

/* The recording can do without any of the per-CPU events, except those that are filtered and the
 * records that they are filtered by. */
static bool open_per_cpu_events(sampler *self, unsigned cpu_index, GError **error)
{
    const struct event_scope scope = {.kind = SCOPE_SYSTEM};
    ARRAY_FOR_EACH (struct declared_event, event, self->layout.declared) {
        if (!event->is_per_cpu || open_one(self, event, scope, cpu_index, ATTACH_NOW))
            continue;
        if (event->kind != NULL || event->attr.task)
            return excuse_failure(self, event, scope, cpu_index, error);
    }
    return true;
}

/* An event that reads its group gives the number of events and the two times, and then for each
 * event its count, its ID and perhaps its losses. */
static struct counter_values read_values_in_group(const struct open_event *event)
{
    enum { COUNT, ENABLED, RUNNING, FIRST, WORDS_PER_EVENT_MAX = 3 };
    uint64_t words[FIRST + EVENTS_MAX * WORDS_PER_EVENT_MAX] = {0};
    bool has_lost = (event->declared->attr.read_format & FORMAT_LOST) != 0;
    if (read(event->fd, words, sizeof words) < 0)
        return (struct counter_values){0};

    struct counter_values values = {.enabled_ns = words[ENABLED], .running_ns = words[RUNNING]};
    for (uint64_t i = 0; i < words[COUNT]; i++) {
        const uint64_t *own = &words[FIRST + i * (has_lost ? 3 : 2)];
        if (own[1] == event->id) {
            values.count = own[0];
            values.lost = has_lost ? own[2] : 0;
        }
    }
    return values;
}

static struct counter_values read_values(const struct open_event *event)
{
    if ((event->declared->attr.read_format & PERF_FORMAT_GROUP) != 0)
        return read_values_in_group(event);
    struct counter_values values = {0};
    return read(event->fd, &values, sizeof values) > 0 ? values : (struct counter_values){0};
}

/* See translator_parts. */
static uint64_t count_earned(void *context)
{
    const sampler *self = context;
    if (self->layout.filtered_hz == 0)
        return UINT64_MAX;
    uint64_t cpu_ns = 0;
    ARRAY_FOR_EACH (struct open_event, event, self->opened) {
        if (event->declared->number == SIDE_BAND_NUMBER && !event->is_duplicate)
            cpu_ns += read_values(event).running_ns - event->running_at_start_ns;
    }
    return (uint64_t)((double)cpu_ns * self->layout.filtered_hz / NS_PER_SECOND);
}

static translator *make_translator(sampler *self, const struct sampler_options *options)
{
    struct translator_parts parts = {
        .cpu_count = self->cpus->len,
        .follows_switches = options->switches != NULL,
        .has_whole_cpus = session_target_is_wide(options->target),
        .decoder = self->decoder,
        .driver = self->driver,
        .filter = self->filter,
        .backups = self->backups,
        .layout = &self->layout,
        .count_earned = count_earned,
        .context = self,
    };
    return translator_new(&parts);
}

sampler *sampler_new(const struct sampler_options *options, GPtrArray *notices, GError **error)
{
    g_autoptr(sampler) self = g_new0(sampler, 1);
    self->driver = options->driver;
    self->decoder = perf_decoder_new();
    self->clock = options->clock;
    self->enable_again_ns = UINT64_MAX;
    self->layout = event_layout_choose(options);
    self->opened = ARRAY_NEW(struct open_event);
    self->cpus = options->events->len > 0 ? machine_cpus("present", error) : ARRAY_NEW(int);
    if (self->cpus == NULL)
        return NULL;

    if (self->layout.has_filter)
        self->filter = task_filter_new(process_origin_find, &self->clock);
    if (self->layout.backed_event != 0)
        self->backups = backup_samples_new(self->cpus->len, self->layout.backed_period_ns);
    self->translator = make_translator(self, options);
    if (self->cpus->len == 0) {
        self->rings = ring_set_new(self->cpus, 0, false, error);
        return g_steal_pointer(&self);
    }

    bool has_switch_stacks =
        options->switches != NULL && g_array_index(options->events, struct event_spec, 0).kernel;
    double hz = buffer_expected_hz(options->events) + (has_switch_stacks ? COUNTED_EVENT_HZ : 0);
    size_t wanted = buffer_ring_size(hz, options->stacks, self->cpus->len);
    self->rings =
        ring_set_new(self->cpus, wanted, self->filter != NULL || self->backups != NULL, error);
    if (self->rings == NULL)
        return NULL;

    size_t size = ring_set_sample_size(self->rings);
    if (size < wanted / 4)
        g_ptr_array_add(notices,
                        g_strdup_printf("buffers shrunk to %zu KiB a CPU to fit the locked-memory "
                                        "limit (raise 'ulimit -l' if samples are lost)",
                                        size >> 10));
    self->stack_copy_size = buffer_copy_size(options->stacks, size, hz);
    if (self->driver != NULL) {
        struct driver_arena *arena = driver_arena(self->driver);
        arena->copy_size = self->stack_copy_size;
        arena->extension_limit = buffer_extension_limit(size, hz);
        for (uint32_t number = 1; number <= EVENTS_MAX; number++)
            arena->reports_drops |= self->layout.reports_drops[number];
    }

    event_layout_declare(&self->layout, options, self->stack_copy_size);
    ARRAY_FOR_EACH (struct declared_event, event, self->layout.declared)
        event->decoder_handle = perf_decoder_add_event(self->decoder, &event->attr, event->number);
    for (unsigned i = 0; i < self->cpus->len; i++) {
        if (!open_per_cpu_events(self, i, error))
            return NULL;
    }
    return g_steal_pointer(&self);
}

size_t sampler_stack_copy_size(const sampler *self)
{
    return self->stack_copy_size;
}

unsigned sampler_descriptors_per_scope(const sampler *self)
{
    unsigned count = 0;
    ARRAY_FOR_EACH (struct declared_event, event, self->layout.declared)
        count += event->is_per_cpu ? 0 : 1 + event_layout_has_own_leader(event);
    return self->cpus->len * count;
}

bool sampler_is_filtered(const sampler *self, uint32_t event_number)
{
    return event_number <= EVENTS_MAX && self->layout.is_filtered[event_number];
}

bool sampler_needs_polling(const sampler *self)
{
    return self->filter != NULL && task_filter_has_detached(self->filter);
}

/* Events on whole CPUs cannot wait for an exec, so they start now, and the filter does the waiting.
 */
static void add_to_filter(sampler *self, uint32_t tid, uint64_t since_ns, bool on_exec)
{
    uint64_t pid = tid;
    if (on_exec || procfs_status(tid, "Tgid", 10, &pid))
        task_filter_add(self->filter, (uint32_t)pid, since_ns, on_exec);
    if (!on_exec)
        return;

    self->is_started = true;
    start_whole_cpus(self);
}

/* A thread's events can be opened on an offline CPU, and start when it comes online. */
bool sampler_attach(sampler *self, struct event_scope scope, enum attach_mode mode, GError **error)
{
    if (scope.kind != SCOPE_THREAD)
        self->wide_scope = (struct event_scope){
            .kind = scope.kind,
            .id = scope.kind == SCOPE_CGROUP ? fcntl(scope.id, F_DUPFD_CLOEXEC, 0) : 0,
        };

    uint64_t since_ns = record_clock_now(self->clock);
    const GArray *declared = self->layout.declared;
    for (unsigned first = 0, count; first < declared->len; first += count) {
        const struct declared_event *event = &g_array_index(declared, struct declared_event, first);
        count = event_layout_group_size(&self->layout, first);
        for (unsigned i = 0; i < self->cpus->len && !event->is_per_cpu; i++) {
            const struct declared_event *refused = open_group(self, event, count, scope, i, mode);
            if (refused != NULL && !excuse_failure(self, refused, scope, i, error))
                return false;
        }
    }
    if (self->filter != NULL)
        add_to_filter(self, (uint32_t)scope.id, since_ns, mode == ATTACH_ON_EXEC);
    return true;
}

void sampler_start(sampler *self)
{
    self->is_started = true;
    start_whole_cpus(self);
    ARRAY_FOR_EACH (struct open_event, event, self->opened) {
        if (event->declared->number != SIDE_BAND_NUMBER)
            ioctl(event->fd, PERF_EVENT_IOC_ENABLE, 0);
        else
            event->running_at_start_ns = read_values(event).running_ns;
    }
    self->start_ns = record_clock_now(self->clock);
    if (self->wide_scope.kind == SCOPE_THREAD)
        self->enable_again_ns = self->start_ns + ENABLE_AGAIN_NS_MIN;
}

/* A fork reads whether its parent's event is enabled before it lists the child's copy. So a copy
 * that was being made during sampler_start() can be left disabled, and pass that on to others. */
static void enable_inherited_again(sampler *self, uint64_t now_ns)
{
    ARRAY_FOR_EACH (struct open_event, event, self->opened) {
        if (event->is_inherited && is_sampling(event->declared))
            ioctl(event->fd, PERF_EVENT_IOC_ENABLE, 0);
    }
    uint64_t age_ns = now_ns - self->start_ns;
    self->enable_again_ns = age_ns < ENABLE_AGAIN_NS_MAX ? now_ns + age_ns : UINT64_MAX;
}

uint64_t sampler_due_ns(const sampler *self)
{
    return self->enable_again_ns;
}

static void add_cpu_time(const sampler *self, struct sampler_totals *totals, unsigned cpu_index,
                         uint64_t cpu_ns)
{
    totals->cpu_ns += cpu_ns;
    ARRAY_FOR_EACH (struct declared_event, event, self->layout.declared) {
        if (event->kind != NULL &&
            event_layout_covers(&self->layout, event, g_array_index(self->cpus, int, cpu_index)))
            totals->events[event->number].cpu_ns += cpu_ns;
    }
}

static void add_values(const sampler *self, struct sampler_totals *totals,
                       const struct open_event *event)
{
    if (event->is_duplicate)
        return;
    uint32_t number = event->declared->number;
    struct counter_values values = read_values(event);
    if (number == SIDE_BAND_NUMBER) {
        add_cpu_time(self, totals, event->cpu_index,
                     values.running_ns - event->running_at_start_ns);
        return;
    }
    if (number <= EVENTS_MAX) {
        totals->events[number].count += values.count;
        totals->events[number].running_ns += values.running_ns;
        totals->events[number].enabled_ns +=
            event->is_inherited ? values.running_ns : values.enabled_ns;
    }
    if (number <= WALK_NUMBER)
        totals->lost += values.lost;
}

static struct sampler_totals totals_with_drops(const sampler *self)
{
    struct sampler_totals totals = self->totals;
    for (uint32_t number = 1; number <= EVENTS_MAX; number++)
        totals.events[number].dropped = translator_dropped_weight(self->translator, number);
    return totals;
}

struct sampler_totals sampler_read(const sampler *self)
{
    struct sampler_totals totals = totals_with_drops(self);
    ARRAY_FOR_EACH (struct open_event, event, self->opened) {
        if (event->declared->number <= EVENTS_MAX)
            add_values(self, &totals, event);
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
    add_values(self, &self->totals, event);
}

static void close_one(sampler *self, unsigned index)
{
    struct open_event *event = &g_array_index(self->opened, struct open_event, index);
    stop_one(self, event);
    close_event(event);
    g_array_remove_index(self->opened, index);
}

/* A program cannot be taken off an event, so each event is replaced by one that has none. */
static void leave_driver(sampler *self)
{
    self->totals.has_left_driver = true;
    for (unsigned i = self->opened->len; i-- > 0;) {
        struct open_event old = g_array_index(self->opened, struct open_event, i);
        uint32_t number = old.declared->number;
        if (number > EVENTS_MAX || old.is_inherited || !has_left_driver(self, number))
            continue;
        struct event_scope scope = old.declared->is_per_cpu
                                       ? (struct event_scope){.kind = SCOPE_SYSTEM}
                                       : self->wide_scope;
        if (open_one(self, old.declared, scope, old.cpu_index, ATTACH_NOW))
            close_one(self, i);
    }
}

enum cpu_return sampler_welcome(sampler *self, int cpu)
{
    unsigned cpu_index = 0;
    while (cpu_index < self->cpus->len && g_array_index(self->cpus, int, cpu_index) != cpu)
        cpu_index++;
    if (cpu_index == self->cpus->len)
        return CPU_MISSED;

    bool is_wide = self->wide_scope.kind != SCOPE_THREAD;
    for (unsigned i = self->opened->len; i-- > 0;) {
        const struct open_event *event = &g_array_index(self->opened, struct open_event, i);
        if (event->cpu_index == cpu_index && (is_wide || event->declared->is_per_cpu))
            close_one(self, i);
    }

    bool is_open = open_per_cpu_events(self, cpu_index, NULL);
    if (!is_wide) {
        restart_timers(self, cpu_index);
        translator_note_gap(self->translator, self->drained_ns);
        if (!is_open)
            return CPU_MISSED;
        return sampler_needs_polling(self) ? CPU_REOPENED : CPU_STILL_COVERED;
    }
    ARRAY_FOR_EACH (struct declared_event, event, self->layout.declared)
        is_open = is_open && (event->is_per_cpu ||
                              open_one(self, event, self->wide_scope, cpu_index, ATTACH_NOW));
    if (!is_open)
        return errno == ENODEV ? CPU_REOPENED : CPU_MISSED; /* it may have gone again */
    restart_timers(self, cpu_index);
    return CPU_REOPENED;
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
    return totals_with_drops(self);
}

const GArray *sampler_cpus(const sampler *self)
{
    return self->cpus;
}

void sampler_signal_samples(sampler *self, const GArray *tids)
{
    g_clear_pointer(&self->signalled, g_array_unref);
    self->signalled = g_array_copy((GArray *)tids);
    ARRAY_FOR_EACH (struct open_event, event, self->opened)
        direct_signals(self, event);
}

void sampler_look_ahead(sampler *self, unsigned cpu_index, struct ring_lookout *lookout,
                        task_event_handler handle, void *context)
{
    const struct ring *ring = ring_set_samples(self->rings, cpu_index);
    size_t size;
    for (const void *record; (record = ring_look_ahead(ring, lookout, &size)) != NULL;) {
        struct task_event event;
        g_rw_lock_reader_lock(&self->decoder_lock);
        enum perf_decoded result = perf_decode(self->decoder, record, size, &event);
        g_rw_lock_reader_unlock(&self->decoder_lock);
        if (result == PERF_DECODED && event.type == TASK_SAMPLE && event.sample.stack_size > 0)
            handle(context, &event);
    }
}

bool sampler_is_of_switch(const struct task_sample *sample)
{
    return sample->event == SWITCH_NUMBER;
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

static void translate(void *context, struct task_event *event, struct ring_origin origin)
{
    const struct drain *drain = context;
    translator_take(drain->source->translator, event, origin, drain->handle, drain->context);
}

void sampler_drain(sampler *self, uint64_t until_ns, task_event_handler handle, void *context)
{
    struct drain drain = {.source = self, .handle = handle, .context = context};
    ring_set_drain(self->rings, self->decoder, until_ns, translate, &drain);
    translator_end_drain(self->translator, until_ns, handle, context);

    bool is_last = until_ns == UINT64_MAX;
    for (unsigned i = 0; self->backups != NULL && !is_last && i < self->cpus->len; i++) {
        if (backup_samples_take_drift(self->backups, i))
            restart_timers(self, i);
    }
    if (!is_last && !self->totals.has_left_driver && translator_has_many_drops(self->translator))
        leave_driver(self);
    if (!is_last && until_ns >= self->enable_again_ns)
        enable_inherited_again(self, until_ns);
    self->drained_ns = until_ns;
}

void sampler_drain_last_loss(sampler *self, uint64_t lost, uint64_t time_ns,
                             task_event_handler handle, void *context)
{
    translator_end(self->translator, lost, time_ns, handle, context);
}
