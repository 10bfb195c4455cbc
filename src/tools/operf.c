/* operf: records a command, a process, a cgroup or the whole system. */
#include "base/array.h"
#include "base/error.h"
#include "base/text.h"
#include "base/timespan.h"
#include "event/plan.h"
#include "event/preset.h"
#include "record/recorder.h"
#include "session/store.h"
#include "tools/closing.h"
#include "tools/repetition.h"
#include "tools/runner.h"
#include "tools/target_options.h"
#include "tools/tool.h"

#include <stdlib.h>

struct settings {
    struct recorder_options recorder;
    GPtrArray *events;
    struct target_options *target;
    const char *frequency, *delay, *duration, *repeat, *unwind, *verbose;
    bool system_wide, callgraph, topdown, branches, memory, lazy;
    uint64_t runs; /* of --repeat; or 0 */
};

static char **parse_options(struct settings *s, int argc, char **argv)
{
    struct recorder_options *r = &s->recorder;
    const struct option_spec table[] = {
        {"callgraph", 'g', NULL, "record whole stacks", .flag = &s->callgraph},
        {"wall", 0, NULL, "sample waiting threads too; implies -g", .flag = &r->wall},
        {"heap", 0, NULL, "sample allocations too: who allocates, who leaks, who made the peak",
         .flag = &r->heap},
        {"no-runtimes", 0, NULL, "do not read the frames of languages such as Python",
         .flag = &r->no_runtimes},
        {"events", 'e', "EVENTS", "sample these, each name[:count[:mask[:kernel[:user]]]]",
         .texts = s->events},
        {"topdown", 0, NULL, "sample why the CPU stalls", .flag = &s->topdown},
        {"branches", 0, NULL, "take the CPU's last branches with each sample",
         .flag = &s->branches},
        {"memory", 0, NULL, "sample loads, with their source and latency", .flag = &s->memory},
        {"frequency", 'F', "HZ", "rate for events without a count (default: 997)",
         .text = &s->frequency},
        {"pid", 'p', "PIDS", "record these running processes", .texts = s->target->pid_lists},
        TARGET_OPTION_NAME(s->target),
        TARGET_OPTION_CHILDREN(s->target),
        {"system-wide", 's', NULL, "record everything", .flag = &s->system_wide},
        {"cgroup", 0, "CGROUP", "record a cgroup, and those below it", .texts = s->target->cgroups},
        {"delay", 0, "TIME", "start sampling only after so long", .text = &s->delay},
        {"duration", 0, "TIME", "stop after so long: 90s, 10m, 2h", .text = &s->duration},
        {"repeat", 0, "N", "record N runs, for a comparison that knows their noise",
         .text = &s->repeat},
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
        .usage = "[OPTION]... (COMMAND [ARGUMENT]... | --pid PIDS | --name PATTERN | --system-wide "
                 "| --cgroup CGROUP)",
        .summary = "Samples running code, the kernel included, into a session for opreport.",
        .tables = (const struct option_spec *[]){table, NULL},
        .runs_command = true,
    };
    return target_options_start(s->target, "operf", syntax, EXIT_OWN_FAILURE, argc, argv);
}

static bool choose_target(struct settings *s, char **words, GError **error)
{
    struct recorder_options *r = &s->recorder;
    struct target_options *target = s->target;
    bool has_processes = target_options_have_processes(target);
    int attached = has_processes + s->system_wide + (target->cgroups->len > 0);
    if (attached > 1 || (attached == 0 && words[0] == NULL && !target->children))
        return fail(error, ERROR_USAGE,
                    "usage: operf [OPTION]... TARGET, with exactly one of a command, processes "
                    "(--pid and --name), --system-wide and --cgroup CGROUP; see operf --help");
    if (!target_options_check(target, error) || !tool_check_proc(error))
        return false;

    /* The word may be a name that the shell expanded from a pattern, and is not to be run. */
    if (has_processes && words[0] != NULL && !target->has_separator)
        return fail(error, ERROR_USAGE,
                    "give exactly one of a command and processes; to record the processes for as "
                    "long as '%s' runs, put -- before it",
                    words[0]);

    target_options_set_target(target, words, s->system_wide, r);
    return !r->heap || r->target == TARGET_COMMAND ||
           fail(error, ERROR_USAGE,
                "--heap cannot see the allocations of a process that is already running, since it "
                "needs a library loaded at the start; restart the program as 'operf --heap "
                "COMMAND', and report on it while it runs");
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
    return (s->delay == NULL || timespan_parse_delay(s->delay, &r->delay_ns, error)) &&
           (s->duration == NULL || timespan_parse(s->duration, &r->duration_ns, error));
}

static bool choose_runs(struct settings *s, GError **error)
{
    enum { RUNS_MAX = 100000 };
    if (s->repeat == NULL)
        return true;
    if (!text_to_number(s->repeat, 1, RUNS_MAX, &s->runs))
        return fail(error, ERROR_USAGE, "--repeat takes a number of runs from 1 to %d, not '%s'",
                    RUNS_MAX, s->repeat);
    s->recorder.is_in_series = true;
    return s->recorder.command != NULL || s->duration != NULL ||
           fail(error, ERROR_USAGE, "--repeat needs runs that end; give a command, or --duration");
}

static bool add_presets(const struct settings *s, GArray *events, GError **error)
{
    const struct recorder_options *r = &s->recorder;
    if (s->topdown + s->branches + s->memory + r->wall + r->heap > 1)
        return fail(error, ERROR_USAGE,
                    "give only one of --topdown, --branches, --memory, --wall and --heap; each "
                    "needs a recording of its own");
    if (s->topdown && events->len > 0)
        return fail(error, ERROR_USAGE, "--topdown chooses its own events; leave out --events");

    if (s->topdown)
        return preset_add_topdown(r->catalogue, r->frequency_hz, events, error);
    if (s->branches)
        return preset_take_branches(r->catalogue, events, error);
    return !s->memory || preset_take_accesses(r->catalogue, events, error);
}

static void announce(const struct settings *s, const recorder *recording)
{
    runner_say_notices(recorder_notices(recording));
    ARRAY_FOR_EACH (struct event_spec, spec, recorder_events(recording)) {
        if (s->verbose != NULL)
            runner_describe_event(spec);
    }
}

/* Returns the option of opreport that shows what was asked for, or NULL for the usual. */
static const char *view_for(const struct settings *s)
{
    if (s->topdown)
        return "--topdown";
    if (s->branches)
        return "--branches";
    return s->memory ? "--memory" : NULL;
}

/* Makes one recording, and returns the status to exit with. It is a repetition_run. */
static int record(void *context, struct repetition *state)
{
    struct settings *s = context;
    bool has_command = s->recorder.command != NULL, is_first = state->run == 1;
    s->recorder.append |= !is_first;
    g_autoptr(GError) error = NULL;
    g_autoptr(recorder) recording = recorder_new(&s->recorder, &error);
    if (recording == NULL)
        return runner_fail_to_set_up(error, has_command);

    if (is_first)
        announce(s, recording);
    if (s->runs != 0)
        tool_say("operf: run %u of %u", state->run, (unsigned)s->runs);
    if (is_first && s->recorder.delay_ns != 0)
        tool_say("operf: sampling starts in %g s", ns_to_seconds(s->recorder.delay_ns));
    int failure = has_command ? EXIT_OWN_FAILURE : EXIT_RUNNING;
    if (!recorder_start(recording, &error)) {
        const struct command_end *end = recorder_command_end(recording);
        return tool_fail(error, end != NULL && !end->has_run ? end->status : failure);
    }

    if (is_first && !has_command)
        runner_say_how_to_stop(stdout, "profiling");
    if (is_first)
        tool_say("operf: Profiler started");

    struct recorder_summary summary;
    bool is_written = recorder_run(recording, &summary, &error);
    int status = runner_pass_on_status(recorder_command_end(recording), summary.reached_duration,
                                       "profiled app");
    if (!is_written)
        return tool_fail(error, failure);
    if (summary.ended_in_delay)
        tool_say(
            "WARNING: the recording ended before its --delay was over, so nothing was sampled; "
            "shorten the delay.");
    if (state->recorded++ == 0)
        state->summary = summary;
    return status;
}

static int record_all(struct settings *s)
{
    struct repetition state = {.run = 1};
    int status =
        s->runs != 0 ? repetition_make((unsigned)s->runs, record, s, &state) : record(s, &state);
    if (state.run < s->runs || (s->runs != 0 && status != 0))
        tool_say("operf: the series ended at run %u of %u", state.run, (unsigned)s->runs);
    if (state.recorded > 0)
        closing_say(&s->recorder, &state.summary, view_for(s));
    return status;
}

int main(int argc, char **argv)
{
    g_autoptr(GPtrArray) event_lists = g_ptr_array_new();
    g_autoptr(event_catalogue) catalogue = event_catalogue_new(SYSFS_PMUS);
    g_autoptr(target_options) target = target_options_new();
    struct settings settings = {
        .target = target,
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
    if (events == NULL || !choose_stacks(&settings, &error) || !choose_rate(&settings, &error) ||
        !choose_runs(&settings, &error) || !add_presets(&settings, events, &error))
        return runner_fail_to_set_up(error, words[0] != NULL);

    settings.recorder.events = events;
    return record_all(&settings);
}
