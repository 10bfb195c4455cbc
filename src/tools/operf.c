/* operf: records a command, a process, a cgroup or the whole system. */
#include "base/array.h"
#include "base/error.h"
#include "base/text.h"
#include "base/timespan.h"
#include "event/plan.h"
#include "record/recorder.h"
#include "session/store.h"
#include "tools/runner.h"
#include "tools/tool.h"

#include <inttypes.h>
#include <stdlib.h>

struct settings {
    struct recorder_options recorder;
    GPtrArray *events;
    const char *pid, *frequency, *duration, *unwind, *verbose;
    bool system_wide, callgraph, lazy;
};

static char **parse_options(struct settings *s, int argc, char **argv)
{
    struct recorder_options *r = &s->recorder;
    const struct option_spec table[] = {
        {"callgraph", 'g', NULL, "record whole stacks", .flag = &s->callgraph},
        {"wall", 0, NULL, "sample waiting threads too; implies -g", .flag = &r->wall},
        {"events", 'e', "EVENTS", "sample these, each name[:count[:mask[:kernel[:user]]]]",
         .texts = s->events},
        {"frequency", 'F', "HZ", "rate for events without a count (default: 997)",
         .text = &s->frequency},
        {"pid", 'p', "PID", "record a running process", .text = &s->pid},
        {"system-wide", 's', NULL, "record everything", .flag = &s->system_wide},
        {"cgroup", 0, "CGROUP", "record a cgroup, and those below it", .text = &r->cgroup},
        {"duration", 0, "TIME", "stop after so long: 90s, 10m, 2h", .text = &s->duration},
        {"session-dir", 'd', "DIR", "write to DIR/samples (default: ./oprofile_data)",
         .text = &r->session_directory},
        {"append", 'a', NULL, "add to the current session", .flag = &r->append},
        {"unwind", 0, "auto|driver|copy|fp", "how to take stacks (default: auto); implies -g",
         .text = &s->unwind},
        {"separate-thread", 't', NULL, "give each thread a column in reports",
         .flag = &r->separate_threads},
        {"separate-cpu", 'c', NULL, "give each CPU a column in reports", .flag = &r->separate_cpus},
        {"vmlinux", 'k', "FILE", "the running kernel, uncompressed", .text = &r->vmlinux},
        {"verbose", 'V', "LIST", "say which events are opened; LIST is 'all'", .text = &s->verbose},
        {"lazy-conversion", 'l', NULL, "accepted for old scripts", .flag = &s->lazy},
        {0},
    };
    struct option_syntax syntax = {
        .usage =
            "[OPTION]... (COMMAND [ARGUMENT]... | --pid PID | --system-wide | --cgroup CGROUP)",
        .summary = "Samples running code, the kernel included, into a session for opreport.",
        .tables = (const struct option_spec *[]){table, NULL},
        .runs_command = true,
    };
    return tool_start("operf", syntax, EXIT_OWN_FAILURE, argc, argv);
}

static bool choose_target(struct settings *s, char **words, GError **error)
{
    struct recorder_options *r = &s->recorder;
    if ((words[0] != NULL) + (s->pid != NULL) + s->system_wide + (r->cgroup != NULL) != 1)
        return fail(error, ERROR_USAGE,
                    "usage: operf [OPTION]... TARGET, with exactly one of a command, --pid PID, "
                    "--system-wide and --cgroup CGROUP; see operf --help");

    uint64_t pid = 0;
    if (s->pid != NULL && !text_to_number(s->pid, 1, INT_MAX, &pid))
        return fail(error, ERROR_USAGE, "--pid takes one process ID, not '%s'", s->pid);
    r->pid = (uint32_t)pid;
    r->command = words;
    r->target = pid != 0            ? TARGET_PROCESS
                : s->system_wide    ? TARGET_SYSTEM
                : r->cgroup != NULL ? TARGET_CGROUP
                                    : TARGET_COMMAND;
    return true;
}

static bool choose_stacks(struct settings *s, GError **error)
{
    static const char *const names[] = {"auto", "driver", "copy", "fp", NULL};
    static const enum stack_method methods[] = {STACKS_AUTO, STACKS_DRIVER, STACKS_COPY,
                                                STACKS_FRAME_POINTERS};
    int method = options_choose("unwinding method", s->unwind ?: "auto", names, error);
    if (method >= 0 && (s->callgraph || s->unwind != NULL || s->recorder.wall))
        s->recorder.stacks = methods[method];
    return method >= 0;
}

static bool choose_rate(struct settings *s, GError **error)
{
    struct recorder_options *r = &s->recorder;
    if (s->frequency != NULL && !timespan_parse_frequency(s->frequency, &r->frequency_hz, error))
        return false;
    return s->duration == NULL || timespan_parse(s->duration, &r->duration_ns, error);
}

static void announce(const struct settings *s, const recorder *recording)
{
    runner_say_notices(recorder_notices(recording));
    ARRAY_FOR_EACH (struct event_spec, spec, recorder_events(recording)) {
        if (s->verbose != NULL)
            runner_describe_event(spec);
    }
}

static double share(uint64_t part, uint64_t whole)
{
    return whole != 0 ? 100 * (double)part / (double)whole : 0;
}

static bool was_mostly_waiting(const struct settings *s, const struct recorder_summary *summary)
{
    enum { NOTICEABLE_MS = 100 };
    return !s->recorder.wall && !s->system_wide && summary->wall_ns > 2 * summary->cpu_ns &&
           summary->wall_ns > NOTICEABLE_MS * NS_PER_MS;
}

static void say_states(const struct recorder_summary *summary)
{
    const struct recording_counts *counts = &summary->counts;
    tool_say(
        "Profiling done. %" PRIu64
        " samples; %.2f s wall; all threads together %.2f s blocked and %.2f s waiting for a CPU.",
        counts->samples, ns_to_seconds(summary->wall_ns),
        ns_to_seconds(counts->waited_ns[STATE_BLOCKED]),
        ns_to_seconds(counts->waited_ns[STATE_RUNNABLE]));
}

static void say_time(const struct settings *s, const struct recorder_summary *summary)
{
    uint64_t waiting_ns = summary->wall_ns - MIN(summary->cpu_ns, summary->wall_ns);
    uint64_t unsampled_ns = waiting_ns + summary->unsampled_cpu_ns;
    const char *reason = "";
    if (unsampled_ns > summary->wall_ns / 10 && waiting_ns > summary->unsampled_cpu_ns &&
        waiting_ns > 10 * NS_PER_MS)
        reason = " (mostly waiting)";
    else if (unsampled_ns > summary->wall_ns / 10 && !summary->sampled_kernel)
        reason = " (the kernel was not sampled)";

    tool_say("Profiling done. %" PRIu64 " samples; %.2f s wall, %.2f s CPU%s, %.2f s unsampled%s.",
             summary->counts.samples, ns_to_seconds(summary->wall_ns),
             ns_to_seconds(summary->cpu_ns), s->system_wide ? " (idle included)" : "",
             ns_to_seconds(unsampled_ns), reason);
}

static void say_flaws(const struct recorder_summary *summary)
{
    const struct recording_counts *counts = &summary->counts;
    uint64_t lost = counts->losses[LOSS_SAMPLES];
    g_autoptr(GString) line = g_string_new(NULL);

    if (lost > 0)
        g_string_append_printf(line, "WARNING: Lost samples detected! %" PRIu64 " lost (%.2f%%); ",
                               lost, share(lost, lost + counts->samples));
    if (counts->losses[LOSS_THROTTLED] > 0)
        g_string_append(line, "the kernel throttled sampling; ");
    if (summary->lowered_limit_hz != 0)
        g_string_append_printf(line, "the kernel lowered its limit to %" PRIu64 " Hz; ",
                               summary->lowered_limit_hz);
    if (summary->is_multiplexed)
        g_string_append(line, "events were multiplexed, and are scaled; ");
    if (counts->losses[LOSS_MAPPINGS] > 0)
        g_string_append(line, "some mappings were lost; ");
    if (counts->truncated > 0)
        g_string_append_printf(line, "%.2f%% of stacks truncated; ",
                               share(counts->truncated, counts->samples));
    line->str[0] = g_ascii_toupper(line->str[0]);
    if (line->len > 0)
        tool_say("%sopreport --stats says why.", line->str);
}

static void say_what_would_name(const struct recording_counts *counts)
{
    for (enum runtime_id id = 0; id < RUNTIMES; id++) {
        const char *advice = runtime_by_id(id)->advice;
        if (counts->unnamed[id] > counts->samples / 100)
            tool_say("%c%s.", g_ascii_toupper(advice[0]), advice + 1);
    }
}

static void say_next_step(const struct settings *s, const struct recording_counts *counts)
{
    const char *directory = s->recorder.session_directory;
    bool is_default = g_str_equal(directory, SESSION_DEFAULT_DIRECTORY);
    g_autofree char *word = text_shell_word(directory);

    tool_say(
        "%s opreport %s%s%s%s",
        counts->samples > 0 ? "Next:"
                            : "No samples: profile for longer, or sample more often. For details:",
        s->recorder.wall ? "--lines"
                         : (s->recorder.stacks != STACKS_NONE ? "-l --inclusive" : "-l"),
        is_default ? "" : " --session-dir ", is_default ? "" : word,
        s->recorder.stacks != STACKS_NONE && counts->samples > 0 ? " (or opview, for a flame graph)"
                                                                 : "");
}

static int record(const struct settings *s)
{
    bool has_command = s->recorder.target == TARGET_COMMAND;
    g_autoptr(GError) error = NULL;
    g_autoptr(recorder) recording = recorder_new(&s->recorder, &error);
    if (recording == NULL)
        return runner_fail_to_set_up(error, has_command);

    announce(s, recording);
    int failure = has_command ? EXIT_OWN_FAILURE : EXIT_RUNNING;
    if (!recorder_start(recording, &error)) {
        const struct command_end *end = recorder_command_end(recording);
        return tool_fail(error, end != NULL && !end->has_run ? end->status : failure);
    }

    if (!has_command)
        runner_say_how_to_stop(stdout, "profiling");
    tool_say("operf: Profiler started");

    struct recorder_summary summary;
    bool is_written = recorder_run(recording, &summary, &error);
    int status = runner_pass_on_status(recorder_command_end(recording), summary.reached_duration,
                                       "profiled app");
    if (!is_written)
        return tool_fail(error, failure);

    fputc('\n', stderr);
    if (s->recorder.wall)
        say_states(&summary);
    else
        say_time(s, &summary);
    if (was_mostly_waiting(s, &summary))
        tool_say("To see what it waited for, record with --wall.");
    if (summary.missed_short_tasks)
        tool_say("WARNING: " RECORDER_SHORT_TASKS ".");
    say_flaws(&summary);
    say_what_would_name(&summary.counts);
    say_next_step(s, &summary.counts);
    return status;
}

int main(int argc, char **argv)
{
    g_autoptr(GPtrArray) event_lists = g_ptr_array_new();
    g_autoptr(event_catalogue) catalogue = event_catalogue_new(SYSFS_PMUS);
    struct settings settings = {
        .recorder.catalogue = catalogue,
        .recorder.frequency_hz = EVENT_DEFAULT_HZ,
        .recorder.session_directory = SESSION_DEFAULT_DIRECTORY,
        .events = event_lists,
    };
    char **words = parse_options(&settings, argc, argv);

    g_autoptr(GError) error = NULL;
    if (!choose_target(&settings, words, &error))
        return tool_fail(error, EXIT_SETUP);

    g_autoptr(GArray) events =
        event_spec_parse_lists(catalogue, event_lists, SYNTAX_SAMPLING, &error);
    if (events == NULL || !choose_stacks(&settings, &error) || !choose_rate(&settings, &error))
        return runner_fail_to_set_up(error, words[0] != NULL);

    settings.recorder.events = events;
    return record(&settings);
}
