#include "tools/closing.h"

#include "base/text.h"
#include "base/timespan.h"
#include "profile/balance.h"
#include "profile/caveats.h"
#include "profile/heap_totals.h"
#include "profile/series.h"
#include "tools/judgement.h"
#include "tools/tool.h"

#include <inttypes.h>
#include <math.h>

static void say_states(const struct profile *profile)
{
    uint64_t weights[SESSION_STATES] = {0};
    SLICE_FOR_EACH (tally, &profile->selected)
        weights[profile_context(profile, tally)->state] += tally->amount.weight;
    tool_say(
        "Profiling done. %" PRIu64
        " samples; %.2f s wall; all threads together %.2f s blocked and %.2f s waiting for a CPU.",
        profile->loaded_samples, ns_to_seconds(profile->totals.wall_ns),
        ns_to_seconds(weights[STATE_BLOCKED]), ns_to_seconds(weights[STATE_RUNNABLE]));
}

/* The caveats explain CPU time that was not sampled. The rest is split by an estimate, so a part is
 * named only if it is clearly the greater. */
static const char *name_unsampled_time(struct time_account time, uint64_t wall_ns)
{
    uint64_t noticeable_ns = MAX(wall_ns / 3, 10 * NS_PER_MS);
    if (time.blocked_ns > MAX(2 * time.queued_ns + time.unsampled_cpu_ns, noticeable_ns))
        return " (mostly waiting)";
    if (time.queued_ns > MAX(2 * time.blocked_ns + time.unsampled_cpu_ns, noticeable_ns))
        return " (mostly ready to run, with no CPU to run on)";
    return "";
}

static struct time_account account_all_runs(const struct profile *profile)
{
    struct time_account all = {0};
    for (unsigned i = 0; i < profile->recordings->len; i++) {
        struct time_account run = profile_account_time(profile, profile_recording_at(profile, i));
        all.unsampled_cpu_ns += run.unsampled_cpu_ns;
        all.off_cpu_ns += run.off_cpu_ns;
        all.queued_ns += run.queued_ns;
        all.blocked_ns += run.blocked_ns;
    }
    return all;
}

static void say_time(const struct profile *profile)
{
    const struct profile_recording *recording = profile_main_recording(&profile->selected);
    struct time_account time = account_all_runs(profile);
    g_autoptr(GPtrArray) heap_events = profile_heap_events(profile);
    if (heap_events->len == profile->events->len) {
        tool_say("Profiling done. %" PRIu64 " samples; %.2f s wall.", profile->loaded_samples,
                 ns_to_seconds(profile->totals.wall_ns));
        return;
    }
    tool_say("Profiling done. %" PRIu64 " samples; %.2f s wall, %.2f s CPU%s, %.2f s unsampled%s.",
             profile->loaded_samples, ns_to_seconds(profile->totals.wall_ns),
             ns_to_seconds(profile->totals.cpu_ns),
             recording->run.target == TARGET_SYSTEM ? " (idle included)" : "",
             ns_to_seconds(time.off_cpu_ns + time.unsampled_cpu_ns),
             name_unsampled_time(time, profile->totals.wall_ns));
    if (heap_events->len == 0 && profile_was_mostly_waiting(profile, recording))
        tool_say("To see what it waited for, record with --wall.");
}

static void say_heap(const struct profile *profile)
{
    static const char *const words[SESSION_HEAP_ROLES] = {[HEAP_ROLE_ALLOCATED] = "allocated",
                                                          [HEAP_ROLE_LIVE] = "live at the end",
                                                          [HEAP_ROLE_PEAK] = "at the peak"};
    g_autoptr(GPtrArray) events = profile_heap_events(profile);
    g_autofree struct profile_amount *sums = profile_sum_by_event(&profile->selected);
    g_autoptr(GString) line = g_string_new("Heap:");
    for (unsigned i = 0; i < events->len; i++) {
        const struct profile_event *event = events->pdata[i];
        g_string_append_printf(line, "%s %s %s", i > 0 ? "," : "",
                               text_bytes((double)sums[event->index].weight).text,
                               words[event->recorded.heap_role]);
    }
    tool_say("%s.", line->str);
    g_autofree char *note = profile_explain_exited_blocks(profile, sums);
    if (note != NULL)
        tool_say("%s", note);
}

static void say_spread(const struct profile *profile)
{
    g_autoptr(GPtrArray) events = profile_sampled_events(&profile->selected);
    if (events->len == 0)
        return;
    const struct profile_event *event = events->pdata[0];
    g_autoptr(GArray) runs = profile_series(&profile->selected, event, false);
    g_autofree uint64_t *weights = profile_weights_by_recording(&profile->selected, event);
    if (runs->len > 0 && profile_sum_of_event(&profile->selected, event).weight > 0)
        tool_say("That is the sum of %u runs, of %.2f s each. Their %s has a standard deviation of "
                 "%.1f%%.",
                 runs->len, ns_to_seconds(profile->totals.wall_ns) / runs->len,
                 event->recorded.name,
                 sqrt(series_spread(runs, weights)) * runs->len /
                     (double)profile_sum_of_event(&profile->selected, event).weight * 100);
}

static const char *usual_view(const struct recorder_options *options)
{
    if (options->wall || options->heap)
        return "--lines";
    return options->stacks != STACKS_NONE ? "-l --inclusive" : "-l";
}

static void say_next_step(const struct recorder_options *options, const char *view,
                          bool has_samples)
{
    const char *directory = options->session_directory;
    bool is_default = g_str_equal(directory, SESSION_DEFAULT_DIRECTORY);
    bool has_stacks = options->stacks != STACKS_NONE || options->heap;
    g_autofree char *word = text_shell_word(directory);

    tool_say("%s opreport %s%s%s%s",
             has_samples ? "Next:" : "No samples. For details:", view ?: usual_view(options),
             is_default ? "" : " --session-dir ", is_default ? "" : word,
             has_stacks && has_samples ? " (or opview, for a flame graph)" : "");
}

/* The profiled programs' files are not opened, since one of them might never answer. */
void closing_say(const struct recorder_options *options, const struct recorder_summary *summary,
                 const char *view)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(profile_t) profile =
        judgement_open_written(options->session_directory, summary->first_segment, false, &error);
    fputc('\n', stderr);
    if (profile == NULL) {
        tool_say("Profiling done. %" PRIu64 " samples.", summary->counts.samples);
        tool_say("warning: the session cannot be read back: %s", error->message);
        return;
    }

    if (options->wall)
        say_states(profile);
    else
        say_time(profile);
    if (options->heap)
        say_heap(profile);
    say_spread(profile);
    judgement_print(&profile->selected, NULL);
    say_next_step(options, view, profile->loaded_samples > 0);
}
