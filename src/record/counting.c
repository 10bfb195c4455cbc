#include "record/counting.h"

#include "base/array.h"
#include "base/error.h"
#include "base/file.h"
#include "base/idmap.h"
#include "base/timespan.h"
#include "event/counter_set.h"
#include "event/machine.h"
#include "event/plan.h"
#include "record/cgroup.h"
#include "record/procfs.h"

#include <poll.h>

enum { ATTACH_ATTEMPTS = 16, TASK_CHECK_MS = 50 };

struct counting {
    const struct counting_options *options;
    struct signals signals;
    command *command; /* or NULL */
    GArray *events;
    GPtrArray *notices;
    counter_set *counters;
    uint64_t start_ns;
    bool is_released;
};

void counting_free(counting *self)
{
    if (self == NULL)
        return;
    command_free(self->command);
    counter_set_free(self->counters);
    g_clear_pointer(&self->events, g_array_unref);
    g_ptr_array_unref(self->notices);
    file_close(&self->signals.fd);
    g_free(self);
}

/* Returns the threads to count, as a sorted GArray of uint64_t. */
static GArray *list_threads(const struct counting_options *options, GError **error)
{
    g_autoptr(GArray) all = ARRAY_NEW(uint64_t);
    g_auto(idmap) seen = {0};
    ARRAY_FOR_EACH (int, id, (options->processes ?: options->threads)) {
        g_autoptr(GArray) tids = procfs_threads((uint32_t)*id);
        if (tids->len == 0) {
            fail(error, ERROR_NO_PROCESS, "Unable to find process information for process %d.",
                 *id);
            return NULL;
        }
        ARRAY_FOR_EACH (uint32_t, tid, tids) {
            if ((options->processes != NULL || *tid == (uint32_t)*id) && idmap_add(&seen, *tid, 0))
                g_array_append_vals(all, &(uint64_t){*tid}, 1);
        }
    }
    array_sort_by_first_word(all);
    return g_steal_pointer(&all);
}

static bool attach_to_each(counting *self, const GArray *tids, GError **error)
{
    counter_set_free(self->counters);
    self->counters = counter_set_new(self->events);
    ARRAY_FOR_EACH (uint64_t, tid, tids) {
        g_autoptr(GError) refusal = NULL;
        if (!counter_set_add(self->counters,
                             (struct event_scope){.kind = SCOPE_THREAD, .id = (int)*tid}, -1,
                             self->options->processes != NULL ? COUNTER_INHERIT : 0, &refusal) &&
            !error_is(refusal, ERROR_NO_PROCESS)) {
            g_propagate_error(error, g_steal_pointer(&refusal));
            return false;
        }
    }
    return true;
}

static bool has_newcomer(const GArray *before, const GArray *after)
{
    ARRAY_FOR_EACH (uint64_t, tid, after) {
        size_t count = ARRAY_COUNT_AT_MOST(before, uint64_t, *tid);
        if (count == 0 || g_array_index(before, uint64_t, count - 1) != *tid)
            return true;
    }
    return false;
}

/* A thread that starts meanwhile may or may not have inherited the counters, so start over. */
static bool attach_to_threads(counting *self, GError **error)
{
    for (unsigned attempt = 0; attempt < ATTACH_ATTEMPTS; attempt++) {
        g_autoptr(GArray) before = list_threads(self->options, error);
        if (before == NULL || !attach_to_each(self, before, error))
            return false;
        g_autoptr(GArray) after = list_threads(self->options, NULL);
        if (after == NULL || !has_newcomer(before, after))
            return true;
    }
    g_ptr_array_add(self->notices,
                    g_strdup("threads kept starting, and a few of those may not be counted"));
    return true;
}

static bool attach_to_cpus(counting *self, struct event_scope scope, GError **error)
{
    g_autoptr(GArray) online = machine_cpus("online", error);
    g_auto(idmap) seen = {0};
    if (online == NULL)
        return false;

    ARRAY_FOR_EACH (int, cpu, (self->options->cpus ?: online)) {
        if (!machine_lists_cpu(online, *cpu))
            return fail(error, ERROR_USAGE,
                        "CPU %d is not online; see /sys/devices/system/cpu/online", *cpu);
        if (idmap_add(&seen, (uint64_t)*cpu, 0) &&
            !counter_set_add(self->counters, scope, *cpu, 0, error))
            return false;
    }
    return true;
}

static bool attach(counting *self, struct event_scope scope, GError **error)
{
    self->counters = counter_set_new(self->events);
    if (self->command != NULL)
        return counter_set_add(
            self->counters,
            (struct event_scope){.kind = SCOPE_THREAD, .id = command_pid(self->command)}, -1,
            COUNTER_INHERIT | COUNTER_ON_EXEC, error);
    if (scope.kind != SCOPE_CGROUP)
        return scope.kind == SCOPE_THREAD ? attach_to_threads(self, error)
                                          : attach_to_cpus(self, scope, error);

    auto_fd fd = cgroup_open(self->options->cgroup, error);
    return fd >= 0 &&
           attach_to_cpus(self, (struct event_scope){.kind = SCOPE_CGROUP, .id = fd}, error);
}

counting *counting_new(const struct counting_options *options, GError **error)
{
    g_autoptr(counting) self = g_new0(counting, 1);
    self->options = options;
    self->notices = g_ptr_array_new_with_free_func(g_free);
    if (!signals_capture(&self->signals, options->command != NULL, error) ||
        (options->command != NULL &&
         (self->command = command_new(options->command, &self->signals, error)) == NULL))
        return NULL;
    event_raise_limits();

    struct event_scope scope = {.kind = options->cgroup != NULL ? SCOPE_CGROUP : SCOPE_SYSTEM,
                                .id = 0};
    if (options->command != NULL || options->processes != NULL || options->threads != NULL)
        scope = EVENT_SCOPE_SELF;
    self->events =
        event_plan_counting(options->catalogue, options->events, scope, self->notices, error);
    return self->events != NULL && attach(self, scope, error) ? g_steal_pointer(&self) : NULL;
}

const GArray *counting_events(const counting *self)
{
    return self->events;
}

const GPtrArray *counting_notices(const counting *self)
{
    return self->notices;
}

bool counting_start(counting *self, GError **error)
{
    self->start_ns = clock_now_ns(CLOCK_MONOTONIC);
    self->is_released = self->command != NULL;
    if (self->command != NULL)
        return command_release(self->command, error);
    counter_set_start(self->counters);
    return true;
}

uint64_t counting_elapsed_ns(const counting *self)
{
    return clock_now_ns(CLOCK_MONOTONIC) - self->start_ns;
}

static bool target_has_ended(const counting *self)
{
    const GArray *ids = self->options->processes ?: self->options->threads;
    if (ids == NULL)
        return self->command != NULL && command_end(self->command) != NULL;
    ARRAY_FOR_EACH (int, id, ids) {
        if (procfs_is_running((uint32_t)*id, self->options->processes != NULL))
            return false;
    }
    return true;
}

bool counting_wait(counting *self, uint64_t elapsed_ns)
{
    uint64_t duration_ns = self->options->duration_ns ?: UINT64_MAX,
             until_ns = MIN(elapsed_ns, duration_ns);
    bool has_tasks = self->options->processes != NULL || self->options->threads != NULL;

    for (uint64_t now_ns; (now_ns = counting_elapsed_ns(self)) < until_ns;) {
        uint64_t wait_ms =
            MIN((until_ns - now_ns) / NS_PER_MS + 1, has_tasks ? TASK_CHECK_MS : INT_MAX);
        poll(&(struct pollfd){.fd = self->signals.fd, .events = POLLIN}, 1, (int)wait_ms);
        if (command_take_signals(self->command, &self->signals) || target_has_ended(self))
            return false;
    }
    return elapsed_ns < duration_ns;
}

GArray *counting_take(counting *self)
{
    return counter_set_take(self->counters, self->options->is_separate);
}

const struct command_end *counting_finish(counting *self, bool *was_stopped)
{
    *was_stopped = self->is_released && command_stop(self->command);
    return self->is_released ? command_wait(self->command) : NULL;
}
