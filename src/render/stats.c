#include "render/stats.h"

#include "base/terminal.h"
#include "base/text.h"
#include "base/timespan.h"
#include "profile/caveats.h"
#include "profile/path_filter.h"
#include "profile/quality.h"

#include <inttypes.h>

/* Writes one labelled line. Any of it may come from the session, so all of it is made printable. */
G_GNUC_PRINTF(3, 4) static void line(FILE *out, const char *label, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    enum { LABEL_WIDTH = 11 };
    fprintf(out, "%-*s", LABEL_WIDTH, label);
    terminal_write_wrapped(out, terminal_of(out), LABEL_WIDTH, text);
}

static void write_recording(FILE *out, const struct profile *profile)
{
    g_autofree char *target = profile_describe_target(profile);
    const struct session_run *run = &profile->run;

    if (run->target != TARGET_UNKNOWN)
        line(out, "Target:", "%s", target);
    if (profile->recordings->len > 1)
        line(out, "", "and %u more recordings", profile->recordings->len - 1);
    if (run->kernel[0] == '\0')
        line(out, "Machine:", "%s", run->cpu_model);
    else
        line(out, "Machine:", "%s, Linux %s on %s, %" PRIu64 " CPUs, %s", run->host, run->kernel,
             run->architecture, run->cpu_count, run->cpu_model);

    if (profile->span.since_ns != 0) {
        g_autofree char *first = profile_format_time(profile->span.since_ns);
        g_autofree char *last = profile_format_time(profile->span.until_ns);
        line(out, "Sampled:", "%s to %s", first, last);
    }
    if (profile->totals.wall_ns != 0 && profile->totals.cpu_ns == 0)
        line(out, "Time:", "%.3f s wall", ns_to_seconds(profile->totals.wall_ns));
    else if (profile->totals.wall_ns != 0)
        line(out, "Time:", "%.3f s wall, %.3f s CPU", ns_to_seconds(profile->totals.wall_ns),
             ns_to_seconds(profile->totals.cpu_ns));

    if (profile->stored_size == 0)
        line(out, "Session:", "written by %s", run->writer);
    else
        line(out, "Session:", "%" PRIu64 " bytes in %u segment%s, written by %s",
             profile->stored_size, profile->segment_count, profile->segment_count == 1 ? "" : "s",
             run->writer);
    for (unsigned i = 0; i < profile->notes->len; i++)
        line(out, "Note:", "%s", (char *)profile->notes->pdata[i]);
}

static void write_samples(FILE *out, const profile_slice *slice)
{
    const struct profile *profile = slice->profile;
    g_autofree struct profile_amount *sums = profile_sum_by_event(slice);
    for (unsigned i = 0; i < profile->events->len; i++) {
        const struct profile_event *event = profile->events->pdata[i];
        uint64_t flags = event->recorded.flags;
        const char *modes = (flags & EVENT_USER) == 0     ? "kernel"
                            : (flags & EVENT_KERNEL) == 0 ? "user"
                                                          : "user and kernel";
        const char *label = i == 0 ? "Samples:" : "";
        if (profile_event_is_heap(event))
            line(out, label, "%" PRIu64 " of %s, standing for %s", sums[i].samples,
                 event->recorded.name, text_bytes((double)sums[i].weight).text);
        else
            line(out, label, "%" PRIu64 " of %s:%" PRIu64 ", in %s code", sums[i].samples,
                 event->recorded.name, event->period, modes);
        g_autofree char *selection = profile_describe_selection(profile, event);
        if (selection != NULL)
            line(out, "", "%s", selection);
    }
}

static void write_losses(FILE *out, const profile_slice *slice)
{
    const struct profile *profile = slice->profile;
    const struct profile_recording *recording = profile_main_recording(slice);
    uint64_t lost = profile->losses[LOSS_SAMPLES];
    line(out, "Lost:", "%" PRIu64 " samples (%.2f%%)", lost, profile_lost_percent(profile));

    for (enum session_loss_kind kind = 0; kind < SESSION_LOSS_KINDS; kind++) {
        struct advice advice = profile_advice_on_loss(recording, kind);
        if (profile->losses[kind] == 0)
            continue;
        line(out, "", "%" PRIu64 " %s", profile->losses[kind], advice.cause);
        line(out, "", "  remedy: %s", advice.remedy);
    }
}

static void write_stacks(FILE *out, const profile_slice *slice)
{
    const struct profile *profile = slice->profile;
    const struct profile_recording *recording = profile_main_recording(slice);
    if ((profile->run.flags & RUN_STACKS) == 0) {
        line(out, "Stacks:", "not recorded; use %s",
             recording->is_from_perf ? "perf record --call-graph dwarf, or operf -g" : "operf -g");
        return;
    }

    stack_counts counts = profile_count_stacks(slice);
    line(out, "Stacks:", "%" PRIu64 " whole, %" PRIu64 " truncated (%.2f%%); from %s", counts.whole,
         counts.truncated, profile_percent(counts.truncated, counts.with_stacks),
         profile->run.unwinder);

    for (uint32_t root = 0; root < SESSION_STACK_ROOTS; root++) {
        if (!session_stack_is_cut(root) || counts.by_root[root] == 0)
            continue;
        struct advice advice = profile_advice_on_cut(recording, root);
        line(out, "", "%" PRIu64 " (%.2f%%) cut: %s", counts.by_root[root],
             profile_percent(counts.by_root[root], counts.with_stacks), advice.cause);
        line(out, "", "  remedy: %s", advice.remedy);
    }

    /* Its remedy depends on the cause, which the caveat gives. */
    if (counts.unseen > 0)
        line(out, "Unseen:", "%" PRIu64 " samples (%.2f%%) stand for time that nothing observed",
             counts.unseen, profile_percent(counts.unseen, counts.with_stacks));
}

static void write_names(FILE *out, const profile_slice *slice)
{
    g_autoptr(GArray) nameless = profile_find_nameless(slice);
    if (nameless->len == 0)
        line(out, "Symbols:", "every frame has a name");
    else
        line(out, "Symbols:", "missing in %u image%s", nameless->len,
             nameless->len == 1 ? "" : "s");

    unsigned minor = 0;
    ARRAY_FOR_EACH (struct nameless_image, entry, nameless) {
        if (!entry->is_notable) {
            minor++;
            continue;
        }
        g_autofree char *as_callers = g_strdup_printf(", and %" PRIu64 " more with such a caller",
                                                      entry->in_stacks - entry->samples);
        line(out, "", "%s: %" PRIu64 " samples without a name%s", entry->image->recorded.path,
             entry->samples, entry->in_stacks > entry->samples ? as_callers : "");
        line(out, "", "  remedy: %s", entry->remedy);
    }
    if (minor > 0)
        line(out, "", "and %u with under %g%% of the samples each; --json lists them", minor,
             NAMELESS_NOTABLE_PERCENT);
}

static void write_caveats(FILE *out, const profile_slice *slice, const GArray *caveats)
{
    g_autoptr(GArray) lines = caveats_to_lines(slice, caveats);
    if (lines->len == 0)
        line(out, "Caveats:", "none");
    for (unsigned i = 0; i < lines->len; i++) {
        const struct caveat_line *entry = &g_array_index(lines, struct caveat_line, i);
        line(out, i == 0 ? "Caveats:" : "", "%s", entry->cause);
        line(out, "", "  remedy: %s", entry->caveat->remedy);
    }
}

void render_stats(FILE *out, const profile_slice *slice, const GArray *caveats)
{
    const struct profile *profile = slice->profile;
    write_recording(out, profile);
    write_samples(out, slice);
    write_losses(out, slice);
    write_stacks(out, slice);
    write_names(out, slice);
    write_caveats(out, slice, caveats);
}
