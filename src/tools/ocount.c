/* ocount: counts events in a command, in processes or threads, or on CPUs. */
#include "base/array.h"
#include "base/error.h"
#include "base/text.h"
#include "base/timespan.h"
#include "event/machine.h"
#include "event/preset.h"
#include "record/counting.h"
#include "render/counts.h"
#include "tools/count_gaps.h"
#include "tools/runner.h"
#include "tools/target_options.h"
#include "tools/tool.h"

#include <errno.h>
#include <stdlib.h>

#define INTERVAL_STEP_MS 100

struct settings {
    struct counting_options counting;
    struct target_options *target;
    GPtrArray *event_lists, *cpu_lists, *thread_lists;
    const char *interval, *duration, *output;
    bool system_wide, separate_cpus, separate_threads, topdown, brief, json, verbose;

    GArray *ids, *events;
    char *subject, *cpu_signature;
    uint64_t interval_ns, interval_count;
};

static char **parse_options(struct settings *s, int argc, char **argv)
{
    const struct option_spec table[] = {
        {"events", 'e', "EVENTS", "count these, each name[:unitmask[:kernel[:user]]]",
         .texts = s->event_lists},
        {"topdown", 0, NULL, "count why the CPU stalls, and say what to try", .flag = &s->topdown},
        {"system-wide", 's', NULL, "count on all CPUs; with a command, while it runs",
         .flag = &s->system_wide},
        {"cpu-list", 'C', "CPUS", "count on these CPUs: 0,2-5", .texts = s->cpu_lists},
        {"process-list", 'p', "PIDS", "count in these processes, and what they start",
         .texts = s->target->pid_lists},
        {"pid", 0, "PIDS", "the same", .texts = s->target->pid_lists},
        TARGET_OPTION_NAME(s->target),
        TARGET_OPTION_CHILDREN(s->target),
        {"thread-list", 'r', "TIDS", "count in just these threads", .texts = s->thread_lists},
        {"cgroup", 0, "CGROUP", "count in a cgroup, and those below it",
         .texts = s->target->cgroups},
        {"separate-cpu", 'c', NULL, "a row for each CPU", .flag = &s->separate_cpus},
        {"separate-thread", 't', NULL, "a row for each thread", .flag = &s->separate_threads},
        {"time-interval", 'i', "MS[:N]", "print the increase so often, N times",
         .text = &s->interval},
        {"duration", 0, "TIME", "stop after so long: 90s, 10m, 2h", .text = &s->duration},
        {"brief-format", 'b', NULL, "write comma-separated rows", .flag = &s->brief},
        {"json", 0, NULL, "write JSON", .flag = &s->json},
        {"output-file", 'f', "FILE", "write there instead of to stdout", .text = &s->output},
        {"verbose", 'V', NULL, "say which events are opened", .flag = &s->verbose},
        {0},
    };
    struct option_syntax syntax = {
        .usage = "[OPTION]... (COMMAND [ARGUMENT]... | -s | -C CPUS | -p PIDS | --name PATTERN | "
                 "-r TIDS | --cgroup PATH)",
        .summary = "Counts events. ophelp lists those that this machine has.",
        .tables = (const struct option_spec *[]){table, NULL},
        .runs_command = true,
    };
    return target_options_start(s->target, "ocount", syntax, EXIT_OWN_FAILURE, argc, argv);
}

/* If so, a command only says how long to count. */
static bool counts_on_cpus(const struct settings *s)
{
    return s->system_wide || s->cpu_lists->len > 0;
}

static bool check_target(struct settings *s, char **words, GError **error)
{
    bool has_processes = target_options_have_processes(s->target);
    bool counts_in_command = words[0] != NULL && !counts_on_cpus(s);
    const struct {
        bool is_given;
        const char *mode, *subject;
    } targets[] = {
        {counts_in_command, "command", words[0]},
        {s->system_wide, "system-wide", "the whole system"},
        {s->cpu_lists->len > 0, "cpu-list", "the specified CPU(s)"},
        {has_processes, "process-list", "the specified process(es)"},
        {s->thread_lists->len > 0, "thread-list", "the specified thread(s)"},
        {s->target->cgroups->len > 0, "cgroup", "the specified cgroup"},
    };
    const char *mode = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(targets); i++) {
        if (targets[i].is_given && mode != NULL)
            return fail(error, ERROR_USAGE, "Run mode %s is incompatible with %s", targets[i].mode,
                        mode);
        if (targets[i].is_given) {
            mode = targets[i].mode;
            s->subject = g_strdup(targets[i].subject);
        }
    }

    if (!target_options_check(s->target, error))
        return false;
    bool has_tasks = has_processes || s->thread_lists->len > 0;
    if (mode == NULL)
        return fail(error, ERROR_USAGE,
                    "usage: ocount [OPTION]... TARGET, with a command or one of -s, -C, -p, "
                    "--name, -r and --cgroup; see ocount --help");
    if (s->separate_threads && !has_tasks)
        return fail(error, ERROR_USAGE,
                    "--separate-thread needs --process-list or --thread-list, or --name");
    if (s->separate_cpus && (has_tasks || counts_in_command))
        return fail(error, ERROR_USAGE,
                    "--separate-cpu needs --system-wide, --cpu-list or --cgroup");
    return !(s->brief && s->json) ||
           fail(error, ERROR_USAGE, "--brief-format is incompatible with --json");
}

static bool choose_target(struct settings *s, char **words, GError **error)
{
    struct counting_options *c = &s->counting;
    c->is_separate = s->separate_cpus || s->separate_threads;
    c->command = words[0] != NULL ? words : NULL;
    c->command_only_times = c->command != NULL && counts_on_cpus(s);
    if (c->command != NULL && !c->command_only_times) {
        g_autofree char *found = g_find_program_in_path(words[0]);
        g_free(s->subject);
        s->subject = g_canonicalize_filename(found ?: words[0], NULL);
    } else if (!tool_check_proc(error)) {
        return false;
    }

    c->cgroup = s->target->cgroup;
    if (target_options_have_processes(s->target))
        c->processes = &s->target->processes;

    if (s->thread_lists->len > 0) {
        s->ids = target_options_parse_ids("thread-list", s->thread_lists, error);
        c->threads = s->ids;
        return s->ids != NULL;
    }
    if (s->cpu_lists->len == 0)
        return true;
    g_autofree char *list = text_join(",", s->cpu_lists);
    s->ids = machine_parse_cpus(list, error);
    c->cpus = s->ids;
    return s->ids != NULL &&
           (s->ids->len > 0 || fail(error, ERROR_USAGE, "the list of what to count is empty"));
}

static bool choose_times(struct settings *s, GError **error)
{
    g_auto(GStrv) fields = g_strsplit(s->interval ?: "", ":", 2);
    uint64_t ms = 0;
    if (s->interval != NULL &&
        (!text_to_number(fields[0] ?: "", 0, INT_MAX, &ms) ||
         (fields[1] != NULL && !text_to_number(fields[1], 1, INT_MAX, &s->interval_count))))
        return fail(error, ERROR_USAGE,
                    "--time-interval takes milliseconds and perhaps a number of times, as in "
                    "500:10, not '%s'",
                    s->interval);
    if (s->interval != NULL)
        s->interval_ns =
            MAX((ms + INTERVAL_STEP_MS / 2) / INTERVAL_STEP_MS, 1) * INTERVAL_STEP_MS * NS_PER_MS;
    return s->duration == NULL || timespan_parse(s->duration, &s->counting.duration_ns, error);
}

/* OProfile lists events in the order of their text. Groups follow, each as it was given. */
static int compare_specs(const void *left, const void *right)
{
    const struct event_spec *a = left, *b = right;
    return a->group == 0 && b->group == 0 ? strcmp(a->text, b->text) : COMPARE(a->group, b->group);
}

/* Returns whether any event can be counted. */
static bool announce(const struct settings *s, const counting *run)
{
    bool has_counter = false;
    runner_say_notices(counting_notices(run));
    ARRAY_FOR_EACH (struct event_spec, spec, counting_events(run)) {
        has_counter |= spec->obstacle == NULL;
        if (spec->obstacle != NULL)
            tool_say("ocount: %s is unavailable: %s", spec->kind.name, spec->obstacle);
        else if (s->verbose)
            runner_describe_event(spec);
    }
    return has_counter;
}

/* Returns 0, or the errno of a failure to write. */
static int write_counts(const struct settings *s, counting *run, FILE *out)
{
    uint64_t elapsed_ns = counting_elapsed_ns(run);
    g_autoptr(GArray) rows = counting_take(run);
    g_autoptr(GArray) topdowns =
        s->topdown ? count_topdowns(rows, s->cpu_signature) : ARRAY_NEW(struct count_topdown);
    if (s->topdown && topdowns->len == 0 && s->interval_ns == 0)
        tool_say("ocount: no top-down analysis can be made, as its events counted nothing; count "
                 "for longer, or on a virtual machine, allow them in its PMU");
    struct counts_report report = {
        .rows = rows,
        .topdowns = topdowns,
        .subject = s->subject,
        .unit = s->separate_cpus ? "cpu" : (s->separate_threads ? "tid" : NULL),
        .elapsed_ns = elapsed_ns,
        .interval_ns = s->interval_ns,
        .unix_ns = clock_now_ns(CLOCK_REALTIME),
    };
    if (s->json)
        render_counts_as_json(out, &report);
    else if (s->brief)
        render_counts_briefly(out, &report);
    else
        render_counts(out, &report);
    return fflush(out) == 0 ? 0 : errno;
}

static int count(const struct settings *s)
{
    bool has_command = s->counting.command != NULL, was_stopped;
    g_autoptr(GError) error = NULL;
    g_autoptr(counting) run = counting_new(&s->counting, &error);
    FILE *out = run != NULL ? tool_open_output(s->output, &error) : NULL;
    if (out == NULL)
        return runner_fail_to_set_up(error, has_command);

    bool has_counter = announce(s, run);
    if (!counting_start(run, &error))
        return tool_fail(error, counting_finish(run, &was_stopped)->status);
    if (!has_command && has_counter)
        runner_say_how_to_stop(s->json && out == stdout ? stderr : stdout, "counting");

    bool goes_on = true;
    int write_errno = 0;
    for (uint64_t n = 1; goes_on; n++) {
        goes_on = (has_command || has_counter) &&
                  counting_wait(run, s->interval_ns != 0 ? n * s->interval_ns : UINT64_MAX) &&
                  n != s->interval_count && !ferror(out);
        write_errno = write_counts(s, run, out) ?: write_errno;
    }

    const struct command_end *end = counting_finish(run, &was_stopped);
    if (has_counter)
        count_gaps_say(run, end);
    int status = runner_pass_on_status(end, was_stopped, "app process");
    errno = write_errno;
    if (tool_close_output(out, s->output, &error) && !has_counter)
        fail(&error, ERROR_UNSUPPORTED, "none of the events could be counted");
    return error == NULL ? status : runner_fail_to_set_up(error, has_command);
}

static int set_up_and_count(struct settings *s, char **words)
{
    g_autoptr(GError) error = NULL;
    if (!check_target(s, words, &error))
        return tool_fail(error, EXIT_SETUP);
    if (choose_target(s, words, &error) && choose_times(s, &error))
        s->events =
            event_spec_parse_lists(s->counting.catalogue, s->event_lists, SYNTAX_COUNTING, &error);
    if (s->events == NULL ||
        (s->topdown && !preset_add_topdown(s->counting.catalogue, 0, s->events, &error)))
        return runner_fail_to_set_up(error, words[0] != NULL);

    g_array_sort(s->events, compare_specs);
    s->counting.events = s->events;
    s->cpu_signature = s->topdown ? cpu_signature_read() : NULL;
    return count(s);
}

int main(int argc, char **argv)
{
    g_autoptr(event_catalogue) catalogue = event_catalogue_new(SYSFS_PMUS);
    g_autoptr(GPtrArray) event_lists = g_ptr_array_new();
    g_autoptr(GPtrArray) cpu_lists = g_ptr_array_new();
    g_autoptr(GPtrArray) thread_lists = g_ptr_array_new();
    g_autoptr(target_options) target = target_options_new();
    struct settings settings = {
        .counting.catalogue = catalogue,
        .target = target,
        .event_lists = event_lists,
        .cpu_lists = cpu_lists,
        .thread_lists = thread_lists,
    };

    int status = set_up_and_count(&settings, parse_options(&settings, argc, argv));
    g_clear_pointer(&settings.ids, g_array_unref);
    g_clear_pointer(&settings.events, g_array_unref);
    g_free(settings.subject);
    g_free(settings.cpu_signature);
    return status;
}
