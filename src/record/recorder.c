#include "record/recorder.h"

#include "base/array.h"
#include "base/error.h"
#include "base/file.h"
#include "event/plan.h"
#include "record/backlog.h"
#include "record/hotplug.h"
#include "record/preface.h"
#include "record/procfs.h"
#include "record/target.h"

#include <inttypes.h>
#include <malloc.h>
#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Samples reach the file this often, so that a crash loses less than a second of them. */
#define CHECKPOINT_INTERVAL_NS (750 * NS_PER_MS)

/* What is no longer needed is freed this often, at a moment when the backlog is idle. */
#define TIDY_INTERVAL_NS (10 * NS_PER_SECOND)

struct recorder {
    const struct recorder_options *options;
    struct record_clock clock;
    struct signals signals;
    command *command; /* or NULL */
    uint32_t pid;     /* of a TARGET_PROCESS... */
    int pid_fd;       /* ...and readable once that has ended; or -1 */

    GArray *events;
    enum stack_method stacks;
    GPtrArray *notices;
    struct journal_preface *preface;

    /* In the order that events pass through them: */
    sampler *sampler;
    scout *scout;
    backlog *backlog;
    journal *journal;

    image_pool *images;
    kernel_map *kernel;
    session_store *store;

    uint64_t start_ns, tidied_ns;
    uint64_t reported_lost; /* samples that the rings have owned up to */
    uint64_t limit_hz;      /* the kernel's, at the start */
    int hotplug_fd;
    bool missed_a_cpu;
};

void recorder_free(recorder *self)
{
    if (self == NULL)
        return;
    command_free(self->command);
    sampler_free(self->sampler);
    scout_free(self->scout);
    backlog_finish(self->backlog);
    journal_free(self->journal);
    image_pool_free(self->images);
    kernel_map_free(self->kernel);
    session_store_close(self->store);
    g_clear_pointer(&self->events, g_array_unref);
    g_ptr_array_unref(self->notices);
    preface_free(self->preface);
    file_close(&self->pid_fd);
    file_close(&self->hotplug_fd);
    file_close(&self->signals.fd);
    g_free(self);
}

static bool plan(recorder *self, GError **error)
{
    const struct recorder_options *options = self->options;
    struct event_scope scope = EVENT_SCOPE_SELF;
    if (options->target == TARGET_SYSTEM || options->target == TARGET_CGROUP)
        scope.kind = options->target == TARGET_SYSTEM ? SCOPE_SYSTEM : SCOPE_CGROUP;

    self->events = event_plan_sampling(options->catalogue, options->events, options->frequency_hz,
                                       scope, self->notices, error);
    if (self->events == NULL)
        return false;
    self->stacks = options->stacks;
    if (self->stacks == STACKS_AUTO)
        self->stacks = unwind_arch_native() != NULL ? STACKS_COPY : STACKS_FRAME_POINTERS;
    self->sampler = sampler_new(self->events, self->stacks, self->notices, error);
    return self->sampler != NULL;
}

static bool open_session(recorder *self, GError **error)
{
    const struct recorder_options *options = self->options;
    self->preface =
        preface_new(options, self->events, self->notices, sampler_stack_copy_size(self->sampler));
    self->store = session_store_open(options->session_directory, options->append, error);
    if (self->store == NULL)
        return false;
    self->journal = journal_new(self->store, unwind_arch_native(), self->kernel, self->preface,
                                record_clock_anchor(self->clock), error);
    if (self->journal == NULL)
        return false;
    journal_set_policy(self->journal, options->policy);
    tracker_keep_only(journal_tracker(self->journal), options->images);
    return true;
}

/* These two run on the backlog's thread. */
static void write_event(void *context, struct task_event *event)
{
    journal_apply(((recorder *)context)->journal, event);
}

static void checkpoint(void *context)
{
    recorder *self = context;
    journal_flush(self->journal, record_clock_anchor(self->clock));
}

static bool attach(recorder *self, GError **error)
{
    const struct recorder_options *options = self->options;
    self->images = image_pool_new(true);
    self->backlog = backlog_new((struct backlog_consumer){write_event, checkpoint, self});
    self->scout =
        scout_new(self->images, self->clock, self->command != NULL, backlog_add, self->backlog);

    uint64_t tgid = options->pid;
    switch (options->target) {
    case TARGET_COMMAND:
        return sampler_attach(self->sampler,
                              (struct event_scope){SCOPE_THREAD, command_pid(self->command)}, true,
                              error);
    case TARGET_PROCESS:
        procfs_status(options->pid, "Tgid", 10, &tgid); /* a thread stands for its process */
        self->pid = (uint32_t)tgid;
        self->pid_fd = (int)syscall(SYS_pidfd_open, self->pid, 0);
        return target_attach_process(self->sampler, self->scout, self->pid, error);
    case TARGET_CGROUP:
        return target_attach_cgroup(self->sampler, self->scout, options->cgroup, error);
    default:
        return target_attach_system(self->sampler, self->scout, error);
    }
}

recorder *recorder_new(const struct recorder_options *options, GError **error)
{
    g_autoptr(recorder) self = g_new0(recorder, 1);
    self->options = options;
    self->clock = record_clock_open();
    self->notices = g_ptr_array_new_with_free_func(g_free);
    self->pid_fd = self->hotplug_fd = -1;

    bool has_command = options->target == TARGET_COMMAND;
    if (!signals_capture(&self->signals, has_command, error))
        return NULL;
    if (has_command &&
        (self->command = command_new(options->command, &self->signals, error)) == NULL)
        return NULL;

    event_raise_limits();
    self->hotplug_fd = hotplug_open();
    self->limit_hz = event_rate_limit();
    self->kernel = kernel_map_new(options->vmlinux, error);
    if (self->kernel == NULL || !plan(self, error) || !open_session(self, error) ||
        !attach(self, error))
        return NULL;
    return g_steal_pointer(&self);
}

const GArray *recorder_events(const recorder *self)
{
    return self->events;
}

const GPtrArray *recorder_notices(const recorder *self)
{
    return self->notices;
}

const struct command_end *recorder_command_end(recorder *self)
{
    return self->command != NULL ? command_end(self->command) : NULL;
}

bool recorder_start(recorder *self, GError **error)
{
    if (self->command == NULL)
        sampler_start(self->sampler);
    self->start_ns = self->tidied_ns = record_clock_now(self->clock);
    if (self->command != NULL && !command_release(self->command, error))
        return false;
    if (session_store_commit(self->store, error))
        return true;

    /* The command is running by now, and is not to suffer for our failure. */
    sampler_stop(self->sampler);
    command_wait(self->command);
    return false;
}

static void take_event(void *context, struct task_event *event)
{
    recorder *self = context;
    if (event->type == TASK_LOST)
        self->reported_lost += event->lost_count;
    scout_examine(self->scout, event);
}

static bool target_has_ended(recorder *self, const struct pollfd *pid_poll)
{
    if (self->command != NULL)
        return command_end(self->command) != NULL;
    if (self->pid == 0)
        return false;

    return self->pid_fd >= 0 ? pid_poll->revents != 0 : !procfs_is_running(self->pid, true);
}

/* What was mapped on a CPU between its return and ours is unknown, so all is read again. */
static void take_returned_cpus(recorder *self)
{
    for (int cpu; (cpu = hotplug_next(self->hotplug_fd)) >= 0;) {
        enum cpu_return result = sampler_welcome(self->sampler, cpu);
        self->missed_a_cpu |= result == CPU_MISSED;
        if (result == CPU_REOPENED)
            take_event(self, &(struct task_event){TASK_NEWS_LOST,
                                                  .time_ns = record_clock_now(self->clock)});
    }
}

bool recorder_sync(recorder *self, struct tracker_counts *counts, GError **error)
{
    sampler_drain(self->sampler, record_clock_now(self->clock), take_event, self);
    backlog_checkpoint(self->backlog);
    backlog_wait(self->backlog);
    if (counts != NULL)
        *counts = *journal_counts(self->journal);
    return journal_check(self->journal, error);
}

static void tidy(recorder *self, uint64_t now_ns)
{
    if (now_ns < self->tidied_ns + TIDY_INTERVAL_NS || !backlog_is_idle(self->backlog))
        return;
    self->tidied_ns = now_ns;
    backlog_wait(self->backlog);
    scout_tidy(self->scout);
    tracker_tidy(journal_tracker(self->journal), now_ns);
    image_pool_tidy(self->images);
    malloc_trim(0);
}

/* Returns whether it was the duration that ended it. */
static bool collect(recorder *self)
{
    enum { SIGNAL_POLL, PID_POLL, HOTPLUG_POLL, COMPANION_POLL };
    const struct recorder_companion *companion = &self->options->companion;
    const struct pollfd own[] = {
        {self->signals.fd, POLLIN, 0},
        {self->pid_fd, POLLIN, 0},
        {self->hotplug_fd, POLLIN, 0},
        {companion->serve != NULL ? companion->fd : -1, POLLIN, 0},
    };
    g_autoptr(GArray) fds = g_array_append_vals(ARRAY_NEW(struct pollfd), own, G_N_ELEMENTS(own));
    sampler_add_poll_fds(self->sampler, fds);
    struct pollfd *polls = (void *)fds->data;

    uint64_t duration_ns = self->options->duration_ns;
    uint64_t deadline_ns = duration_ns != 0 ? self->start_ns + duration_ns : UINT64_MAX;
    uint64_t checkpoint_ns = self->start_ns + CHECKPOINT_INTERVAL_NS;

    for (uint64_t now_ns; (now_ns = record_clock_now(self->clock)) < deadline_ns;) {
        bool is_checkpoint = now_ns >= checkpoint_ns;
        tidy(self, now_ns);
        sampler_drain(self->sampler, now_ns, take_event, self);
        if (is_checkpoint) {
            backlog_checkpoint(self->backlog);
            checkpoint_ns = now_ns + CHECKPOINT_INTERVAL_NS;
        } else {
            backlog_offer(self->backlog);
        }

        poll(polls, fds->len, (int)((MIN(checkpoint_ns, deadline_ns) - now_ns) / NS_PER_MS + 1));
        if (polls[HOTPLUG_POLL].revents != 0)
            take_returned_cpus(self);
        bool is_called =
            is_checkpoint || (polls[COMPANION_POLL].revents | polls[SIGNAL_POLL].revents) != 0;
        if (companion->serve != NULL && is_called && !companion->serve(companion->context, self))
            return false;
        if ((polls[SIGNAL_POLL].revents != 0 &&
             command_take_signals(self->command, &self->signals)) ||
            journal_has_failed(self->journal) || target_has_ended(self, &polls[PID_POLL]))
            return false;
    }
    return true;
}

static uint64_t unsampled_cpu_ns(recorder *self, const struct recorder_summary *summary)
{
    const struct command_end *end = recorder_command_end(self);
    uint64_t sampled_ns;
    if (journal_sampled_time(self->journal, &sampled_ns))
        return summary->cpu_ns - MIN(sampled_ns, summary->cpu_ns);
    return end != NULL && !summary->sampled_kernel ? MIN(end->system_ns, summary->cpu_ns) : 0;
}

static void note_shortfalls(recorder *self, const struct sampler_totals *totals,
                            struct recorder_summary *summary)
{
    for (uint32_t number = 1; number <= self->events->len; number++) {
        struct session_coverage coverage = {number, totals->running_ns[number], totals->cpu_ns};
        bool is_hardware = (g_array_index(self->events, struct event_spec, number - 1).kind.traits &
                            TRAIT_HARDWARE) != 0;
        if (is_hardware && coverage.running_ns < coverage.enabled_ns / 100 * 99) {
            journal_add(self->journal,
                        &(struct session_record){SESSION_COVERAGE, .coverage = coverage});
            summary->is_multiplexed = true;
        }
    }

    if (event_rate_limit() < self->limit_hz) {
        summary->lowered_limit_hz = event_rate_limit();
        g_autofree char *text = g_strdup_printf(
            "during the recording, kernel.perf_event_max_sample_rate was lowered to %" PRIu64
            " Hz, as happens when samples take too long; sample less often",
            summary->lowered_limit_hz);
        journal_note(self->journal, text);
    }
    if (self->missed_a_cpu)
        journal_note(
            self->journal,
            "a CPU that was added during the recording could not be sampled; record again");
}

bool recorder_run(recorder *self, struct recorder_summary *summary, GError **error)
{
    *summary = (struct recorder_summary){.reached_duration = collect(self)};
    uint64_t end_ns = record_clock_now(self->clock);
    struct sampler_totals totals = sampler_stop(self->sampler);
    sampler_drain(self->sampler, UINT64_MAX, take_event, self);

    /* A ring that stayed full to the end never had room to report its loss. */
    if (totals.lost > self->reported_lost)
        take_event(self, &(struct task_event){TASK_LOST, .time_ns = end_ns,
                                              .lost_count = totals.lost - self->reported_lost});
    if (summary->reached_duration && self->command != NULL)
        command_stop(self->command);

    g_clear_pointer(&self->backlog, backlog_finish);
    summary->wall_ns = end_ns - self->start_ns;
    summary->cpu_ns = totals.cpu_ns;
    note_shortfalls(self, &totals, summary);
    bool is_written = journal_finish(
        self->journal, (struct session_totals){summary->wall_ns, totals.cpu_ns}, error);
    summary->counts = *journal_counts(self->journal);

    command_wait(self->command);
    ARRAY_FOR_EACH (struct event_spec, spec, self->events)
        summary->sampled_kernel |= spec->kernel;
    summary->unsampled_cpu_ns = unsampled_cpu_ns(self, summary);
    return is_written;
}
