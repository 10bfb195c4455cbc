#include "record/recorder.h"

#include "base/array.h"
#include "base/error.h"
#include "base/file.h"
#include "event/machine.h"
#include "event/plan.h"
#include "record/hotplug.h"
#include "record/outcome.h"
#include "record/pipeline.h"
#include "record/preface.h"
#include "record/procfs.h"
#include "record/target.h"

#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

/* An unhurried recorder takes the news of an exec all at once. */
enum { GATHERING_US = 2000 };

#define COMPANION_INTERVAL_NS (500 * NS_PER_MS)

struct recorder {
    const struct recorder_options *options;
    struct record_clock clock;
    struct signals signals;
    command *command; /* or NULL */
    uint32_t pid;     /* of a TARGET_PROCESS... */
    int pid_fd;       /* ...and readable once that has ended; or -1 */

    struct method method;
    struct journal_preface *preface;

    /* In the order that events pass through them: */
    sampler *sampler;
    pipeline *pipeline;
    journal *journal;

    image_pool *images;
    kernel_map *kernel;
    session_store *store;

    uint64_t start_ns, served_ns;
    uint64_t limit_hz; /* the kernel's, at the start */
    int hotplug_fd;
    bool missed_a_cpu;
};

void recorder_free(recorder *self)
{
    if (self == NULL)
        return;
    command_free(self->command);
    sampler_free(self->sampler);
    pipeline_free(self->pipeline);
    journal_free(self->journal);
    image_pool_free(self->images);
    kernel_map_free(self->kernel);
    session_store_close(self->store);
    preface_free(self->preface);
    method_clear(&self->method);
    file_close(&self->pid_fd);
    file_close(&self->hotplug_fd);
    file_close(&self->signals.fd);
    g_free(self);
}

static bool plan(recorder *self, GError **error)
{
    struct method *method = &self->method;
    if (!method_choose(method, self->options, error))
        return false;
    if (method->driver != NULL)
        kernel_map_consult(self->kernel, driver_oracle(method->driver));

    struct sampler_options wanted = {method->events, method->stacks, method->driver,
                                     method_follows_switches(method) ? &method->switches : NULL};
    self->sampler = sampler_new(&wanted, method->notices, error);
    return self->sampler != NULL;
}

static bool open_session(recorder *self, GError **error)
{
    const struct recorder_options *options = self->options;
    self->preface = preface_new(options, &self->method, sampler_stack_copy_size(self->sampler));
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

static bool attach(recorder *self, GError **error)
{
    const struct recorder_options *options = self->options;
    self->images = image_pool_new(true);
    self->pipeline = pipeline_new(&self->method, options, self->clock, self->sampler, self->journal,
                                  self->images);
    scout *lookout = pipeline_scout(self->pipeline);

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
        return target_attach_process(self->sampler, lookout, self->pid, error);
    case TARGET_CGROUP:
        return target_attach_cgroup(self->sampler, lookout, options->cgroup, error);
    default:
        return target_attach_system(self->sampler, lookout, error);
    }
}

recorder *recorder_new(const struct recorder_options *options, GError **error)
{
    g_autoptr(recorder) self = g_new0(recorder, 1);
    self->options = options;
    self->clock = record_clock_open();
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
    return self->method.events;
}

const GPtrArray *recorder_notices(const recorder *self)
{
    return self->method.notices;
}

const struct command_end *recorder_command_end(recorder *self)
{
    return self->command != NULL ? command_end(self->command) : NULL;
}

bool recorder_start(recorder *self, GError **error)
{
    if (self->command == NULL)
        sampler_start(self->sampler);
    self->start_ns = record_clock_now(self->clock);
    pipeline_start(self->pipeline, self->start_ns);
    if (self->command != NULL && !command_release(self->command, error))
        return false;
    if (session_store_commit(self->store, error))
        return true;

    /* The command is running by now, and is not to suffer for our failure. */
    sampler_stop(self->sampler);
    command_wait(self->command);
    return false;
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
static void welcome(recorder *self, int cpu)
{
    enum cpu_return result = sampler_welcome(self->sampler, cpu);
    self->missed_a_cpu |= result == CPU_MISSED;
    if (result == CPU_REOPENED)
        pipeline_take(
            self->pipeline,
            &(struct task_event){TASK_NEWS_LOST, .time_ns = record_clock_now(self->clock)});
}

static void take_returned_cpus(recorder *self)
{
    for (int cpu; (cpu = hotplug_next(self->hotplug_fd)) != HOTPLUG_NONE;) {
        g_autoptr(GArray) online = cpu == HOTPLUG_ANY ? machine_cpus("online", NULL) : NULL;
        for (unsigned i = 0; online != NULL && i < online->len; i++)
            welcome(self, g_array_index(online, int, i));
        if (cpu != HOTPLUG_ANY)
            welcome(self, cpu);
    }
}

static uint64_t drain(recorder *self)
{
    uint64_t now_ns = record_clock_now(self->clock);
    sampler_drain(self->sampler, now_ns, pipeline_take, self->pipeline);
    return now_ns;
}

bool recorder_sync(recorder *self, struct tracker_counts *counts, GError **error)
{
    /* Nothing else would empty the rings meanwhile. */
    enum { TURNS_MAX = 2000, TURN_US = 1000 };
    pipeline_checkpoint(self->pipeline, drain(self));
    for (int turn = 0; turn < TURNS_MAX && !pipeline_is_idle(self->pipeline); turn++) {
        g_usleep(TURN_US);
        drain(self);
    }
    pipeline_wait(self->pipeline);
    if (counts != NULL)
        *counts = *journal_counts(self->journal);
    return journal_check(self->journal, error);
}

/* Returns whether to go on. */
static bool serve_companion(recorder *self, bool is_called, uint64_t now_ns)
{
    const struct recorder_companion *companion = &self->options->companion;
    if (companion->serve == NULL ||
        (!is_called && now_ns < self->served_ns + COMPANION_INTERVAL_NS))
        return true;
    self->served_ns = now_ns;
    return companion->serve(companion->context, self);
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

    bool was_woken = true;
    while (record_clock_now(self->clock) < deadline_ns) {
        pipeline_look(self->pipeline);
        uint64_t now_ns = drain(self);
        uint64_t due_ns = pipeline_advance(self->pipeline, now_ns, was_woken);
        uint64_t wait_ns =
            MIN(due_ns, deadline_ns) - MIN(MIN(due_ns, deadline_ns), record_clock_now(self->clock));
        was_woken = ppoll(polls, fds->len,
                          &(struct timespec){(time_t)(wait_ns / NS_PER_SECOND),
                                             (long)(wait_ns % NS_PER_SECOND)},
                          NULL) > 0;

        if (was_woken && self->options->is_unhurried)
            g_usleep(GATHERING_US);
        if (polls[HOTPLUG_POLL].revents != 0)
            take_returned_cpus(self);
        if (!serve_companion(self,
                             (polls[COMPANION_POLL].revents | polls[SIGNAL_POLL].revents) != 0,
                             record_clock_now(self->clock)))
            return false;
        if ((polls[SIGNAL_POLL].revents != 0 &&
             command_take_signals(self->command, &self->signals)) ||
            journal_has_failed(self->journal) || target_has_ended(self, &polls[PID_POLL]))
            return false;
    }
    return true;
}

bool recorder_run(recorder *self, struct recorder_summary *summary, GError **error)
{
    *summary = (struct recorder_summary){.reached_duration = collect(self)};
    uint64_t end_ns = record_clock_now(self->clock);
    struct sampler_totals totals = sampler_stop(self->sampler);
    sampler_drain(self->sampler, UINT64_MAX, pipeline_take, self->pipeline);
    pipeline_finish(self->pipeline, end_ns, totals.lost);
    if (summary->reached_duration && self->command != NULL)
        command_stop(self->command);

    summary->wall_ns = end_ns - self->start_ns;
    summary->cpu_ns = totals.cpu_ns;
    struct outcome_facts facts = {&self->method, &totals, self->limit_hz,
                                  self->command != NULL || self->pid != 0, self->missed_a_cpu};
    outcome_note_shortfalls(&facts, self->journal, summary);
    bool is_written = journal_finish(
        self->journal, (struct session_totals){summary->wall_ns, totals.cpu_ns}, error);
    summary->counts = *journal_counts(self->journal);

    command_wait(self->command);
    summary->sampled_kernel = method_samples_kernel(&self->method);
    summary->unsampled_cpu_ns =
        outcome_unsampled_ns(self->journal, recorder_command_end(self), summary);
    return is_written;
}
