#include "profile/quality.h"

#include "base/timespan.h"
#include "image/plt.h"
#include "profile/binaries.h"
#include "profile/places.h"

#include <inttypes.h>

stack_counts profile_count_stacks(const profile_slice *slice)
{
    const struct profile *profile = slice->profile;
    /* A stack comes after its parent, so one pass finds every root. */
    g_autofree uint8_t *roots = g_new(uint8_t, profile->stacks.nodes->len);
    for (uint32_t i = 0; i < profile->stacks.nodes->len; i++)
        roots[i] = i < SESSION_STACK_ROOTS ? (uint8_t)i : roots[profile_stack_parent(profile, i)];

    stack_counts counts = {0};
    SLICE_FOR_EACH (tally, slice) {
        uint32_t root = roots[tally->stack];
        uint64_t samples = tally->amount.samples;
        counts.samples += samples;
        counts.by_root[root] += samples;
        counts.with_stacks += root != STACK_FLAT ? samples : 0;
        counts.truncated += session_stack_is_cut(root) ? samples : 0;
    }
    return counts;
}

double profile_lost_percent(const struct profile *profile)
{
    uint64_t lost = profile->losses[LOSS_SAMPLES];
    return profile_percent(lost, lost + profile->loaded_samples);
}

static struct advice adapt_to_perf(const struct profile *profile, struct advice advice)
{
    static const struct {
        const char *key, *remedy;
    } for_perf[] = {
        {"copy-full", "perf copies 8 KiB unless told more; record with --call-graph dwarf,65528"},
        {"not-resident", "the kernel's copy stops at a page that is untouched or swapped out, as "
                         "in a large array; perf record --call-graph fp does not need the copy"},
        {"no-frame-pointer", "most system libraries keep none; record with perf record "
                             "--call-graph dwarf, or operf -g"},
        {"other-stack", "the interrupted stack is not copied; avoid SA_ONSTACK while profiling"},
        {"red-zone", "perf's copy begins at the stack pointer; record as root with operf -g"},
        {"architecture", "build with -fno-omit-frame-pointer and use perf record --call-graph fp"},
        {"lost", "lower the rate (perf record -F), or give perf larger buffers (-m)"},
        {"mappings-lost", "their code shows as [unknown]; give perf larger buffers (-m)"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(for_perf) && profile->is_from_perf; i++) {
        if (g_str_equal(for_perf[i].key, advice.key))
            advice.remedy = for_perf[i].remedy;
    }
    return advice;
}

struct advice profile_advice_on_cut(const struct profile *profile, uint32_t root)
{
    static const struct advice advice[SESSION_STACK_ROOTS] = {
        [STACK_CUT_COPY_FULL] =
            {"copy-full", "deeper than the copy of the stack",
             "the kernel copies at most 62 KiB, and less with a low 'ulimit -l' or a high rate; "
             "record as root with --unwind driver, which needs no copy"},
        [STACK_CUT_NOT_RESIDENT] =
            {"not-resident", "part of the stack was not in memory",
             "the kernel's copy stops at a page that is untouched or swapped out, as in a large "
             "array; record as root with --unwind driver, which needs no copy"},
        [STACK_CUT_OTHER_STACK] =
            {"other-stack", "a signal handler on a stack of its own",
             "the interrupted stack is not copied; record as root with --unwind driver"},
        [STACK_CUT_RED_ZONE] =
            {"red-zone", "assembly that keeps the way to its caller below the stack pointer",
             "the kernel's copy begins at the stack pointer; record as root with --unwind driver"},
        [STACK_CUT_NO_RULE] = {"no-rule", "code with no unwind tables and no frame pointer",
                               "build it with -fasynchronous-unwind-tables, give assembly .cfi "
                               "directives, or have the JIT keep frame pointers"},
        [STACK_CUT_BAD_RULE] = {"bad-rule", "unwind tables that do not fit the code",
                                "check the .cfi directives of the outermost function shown"},
        [STACK_CUT_UNKNOWN_CODE] = {"unknown-code", "an address in no known code",
                                    "usual for coroutines and for assembly with wrong .cfi "
                                    "directives; otherwise see whether mappings were lost"},
        [STACK_CUT_NO_FRAME_POINTER] =
            {"no-frame-pointer", "the chain of frame pointers ended",
             "most system libraries keep none; record with --unwind copy"},
        [STACK_CUT_TOO_DEEP] = {"too-deep", "more than " G_STRINGIFY(SESSION_DEPTH_MAX) " frames",
                                "none: this is the limit of the session format"},
        [STACK_CUT_IN_KERNEL] = {"kernel-chain", "the kernel's own call chain was cut",
                                 "raise the sysctl kernel.perf_event_max_stack"},
        [STACK_CUT_ARCHITECTURE] = {"architecture",
                                    "code of an architecture that cannot be unwound",
                                    "build with -fno-omit-frame-pointer and use --unwind fp"},
        [STACK_CUT_NO_USER_STACK] = {"no-user-stack",
                                     "in exec or exit, when there is no user stack",
                                     "none needed: the kernel's part is whole"},
        [STACK_CUT_REMAPPED] = {"remapped", "a library was replaced at that moment", "none needed"},
        [STACK_CUT_STALLED] = {"stalled", "the file system of a binary stopped answering",
                               "record again when it does, or run a copy that is on a local disk"},
        [STACK_CUT_WAITING] =
            {"waiting", "the stack of a waiting thread could not be had",
             "none if root recorded, for then the wait was too short to read it; otherwise record "
             "as root, or after 'sysctl kernel.perf_event_paranoid=1'"},
    };
    if (advice[root].key == NULL)
        return (struct advice){
            .key = "other",
            .cause = "a reason that this Opsis does not know",
            .remedy = "use a newer Opsis",
        };

    bool is_for_copy = root == STACK_CUT_COPY_FULL || root == STACK_CUT_NOT_RESIDENT ||
                       root == STACK_CUT_OTHER_STACK || root == STACK_CUT_RED_ZONE;
    if (is_for_copy && profile->used_driver)
        return (struct advice){
            .key = advice[root].key,
            .cause = advice[root].cause,
            .remedy = "none: the driver leaves to the copy a process's first samples, "
                      "32-bit programs, and code without unwind tables",
        };
    return adapt_to_perf(profile, advice[root]);
}

struct advice profile_advice_on_loss(const struct profile *profile, enum session_loss_kind kind)
{
    static const struct advice advice[] = {
        [LOSS_SAMPLES] = {"lost", "samples lost because a buffer was full",
                          "lower the rate (-F), or raise 'ulimit -l' for larger buffers"},
        [LOSS_MAPPINGS] = {"mappings-lost", "gaps in the news of processes and mappings",
                           "processes that ended before they could be read again show as "
                           "[unknown]; raise 'ulimit -l' for larger buffers"},
        [LOSS_THROTTLED] = {"throttled", "times that the kernel throttled sampling",
                            "lower the rate (-F), or raise the sysctl "
                            "kernel.perf_event_max_sample_rate"},
    };
    return adapt_to_perf(profile, advice[kind]);
}

static const char *remedy_for_file(const struct profile *profile, const struct profile_image *image)
{
    binary *code = profile_image_description(image);
    if (code != NULL && binary_has_full_symbols(code))
        return "none: it has its symbols, and this code lies between them, as a linker's stubs do";

    if (profile_image_debug_obstacle(image) != NULL)
        return profile_image_debug_obstacle(image);

    const char *id = image->recorded.build_id;
    g_autofree char *remedy = g_strdup_printf(
        "it is stripped; install its debug symbols (a -dbgsym or -dbg package%s%s) and report "
        "again, or record an unstripped build",
        *id != '\0' ? ", for build ID " : "", id);
    return profile_keep(profile, remedy);
}

static const char *remedy_for_names(const struct profile *profile,
                                    const struct profile_image *image)
{
    if (image->problem != NULL)
        return image->problem;
    if (profile_image_is_from_oprofile(image))
        return "this code lies outside every symbol, as PLT stubs do, and OProfile leaves it out "
               "of reports by symbol; --exact-symbols names it";

    switch (image->recorded.kind) {
    case IMAGE_FILE:
        return remedy_for_file(profile, image);
    case IMAGE_VDSO:
        return "none needed: the kernel strips its vDSO, which serves clock_gettime and the like";
    case IMAGE_ANONYMOUS:
        return "this is generated code that its runtime did not name; have it write a jitdump or a "
               "perf map, as with node --perf-prof, python -X perf or java "
               "-agentlib:jvmti_oprofile";
    default:
        return "these addresses are in no known code; see whether mappings were lost";
    }
}

static int compare_nameless(const void *left, const void *right)
{
    const struct nameless_image *a = left, *b = right;
    return COMPARE(b->samples, a->samples) ?: COMPARE(b->in_stacks, a->in_stacks);
}

GArray *profile_find_nameless(const profile_slice *slice)
{
    const struct profile *profile = slice->profile;
    GArray *all = g_array_set_size(ARRAY_NEW(struct nameless_image), profile->images->len);
    g_autofree const void **last_tally = g_new0(const void *, profile->images->len);

    SLICE_FOR_EACH (tally, slice) {
        /* This frame only stands for a stack that could not be had. */
        if (profile_stack_parent(profile, tally->stack) == STACK_CUT_WAITING &&
            profile_stack_frame(profile, tally->stack)->image->recorded.kind == IMAGE_UNKNOWN)
            continue;
        STACK_FOR_EACH (stack, profile, tally->stack) {
            const struct profile_frame *frame = profile_stack_frame(profile, stack);
            uint32_t index = frame->image->index;
            if (frame->function->mangled[0] != '\0' || last_tally[index] == tally)
                continue;
            struct nameless_image *entry = &g_array_index(all, struct nameless_image, index);
            entry->image = frame->image;
            entry->samples += stack == tally->stack ? tally->amount.samples : 0;
            entry->unknown +=
                stack == tally->stack && frame->function->size == 0 ? tally->amount.samples : 0;
            entry->in_stacks += tally->amount.samples;
            last_tally[index] = tally;
        }
    }

    g_array_sort(all, compare_nameless);
    uint64_t samples = profile_slice_total(slice).samples;
    unsigned count = 0;
    ARRAY_FOR_EACH (struct nameless_image, entry, all) {
        if (entry->in_stacks > 0) {
            entry->is_notable =
                count == 0 || entry->image->problem != NULL ||
                profile_percent(entry->in_stacks, samples) >= NAMELESS_NOTABLE_PERCENT;
            entry->remedy = remedy_for_names(profile, entry->image);
            count++;
        }
    }
    return g_array_set_size(all, count);
}

void profile_warn_of_missing_lines(const profile_slice *slice)
{
    const struct profile *profile = slice->profile;
    g_autofree uint64_t *lineless = g_new0(uint64_t, profile->images->len);
    uint64_t total = 0;
    SLICE_FOR_EACH (tally, slice) {
        const struct profile_frame *frame = profile_stack_frame(profile, tally->stack);
        total += tally->amount.samples;
        if (profile_slice_place(slice, frame)->file == NULL &&
            !g_str_has_suffix(frame->function->mangled, PLT_SUFFIX))
            lineless[frame->image->index] += tally->amount.samples;
    }

    for (unsigned i = 0; i < profile->images->len; i++) {
        const struct profile_image *image = profile->images->pdata[i];
        double percent = profile_percent(lineless[i], total);
        if (percent < 5 || profile_slice_hides_lines(slice, image) || !profile_image_is_file(image))
            continue;
        profile_warn(profile, "%.0f%% of the samples have no source line, in %s: %s", percent,
                     image->recorded.path,
                     profile_image_description(image) != NULL && image->layout->len > 0
                         ? profile_image_debug_obstacle(image)
                               ?: "build it with -g, or install its debug symbols"
                         : (*profile_image_absence(image) != '\0' ? profile_image_absence(image)
                                                                  : "its file has no symbols"));
    }
}

double profile_unevenness(const profile_slice *slice, const struct profile_event *event)
{
    const struct profile *profile = slice->profile;
    g_autofree struct profile_amount *sums = g_new0(struct profile_amount, profile->functions->len);
    struct profile_amount total = {0};
    SLICE_FOR_EACH (tally, slice) {
        if (profile_context(profile, tally)->event != event)
            continue;
        profile_amount_add(&sums[profile_stack_frame(profile, tally->stack)->function->index],
                           tally->amount);
        profile_amount_add(&total, tally->amount);
    }

    double moved = 0;
    for (unsigned i = 0; i < profile->functions->len; i++)
        moved += MAX(0, profile_percent(sums[i].weight, total.weight) -
                            profile_percent(sums[i].samples, total.samples));
    return moved;
}

char *profile_format_time(uint64_t unix_ns)
{
    g_autoptr(GDateTime) time = g_date_time_new_from_unix_local((int64_t)(unix_ns / NS_PER_SECOND));
    return g_date_time_format(time, "%FT%T%:z");
}

static void describe_rates(const struct profile *profile, GString *text)
{
    for (unsigned i = 0; i < profile->events->len; i++) {
        const struct profile_event *event = profile->events->pdata[i];
        const struct session_event *recorded = &event->recorded;

        g_string_append_printf(text, "%s %s was sampled ", i == 0 ? "" : " and", recorded->name);
        if (recorded->period == 0)
            g_string_append_printf(text, "at %" PRIu64 " Hz", recorded->frequency_hz);
        else if (profile_event_is_time(event))
            g_string_append_printf(text, "every %.3g ms (count %" PRIu64 ")",
                                   ns_to_seconds(recorded->period) * 1e3, recorded->period);
        else
            g_string_append_printf(text, "every %" PRIu64 " events", recorded->period);
        if ((recorded->flags & EVENT_KERNEL) == 0)
            g_string_append(text, " in user code only");
    }
}

char *profile_explain_emptiness(const struct profile *profile)
{
    if (!session_window_is_all(profile->window) && profile->span.since_ns != 0) {
        g_autofree char *first = profile_format_time(profile->span.since_ns);
        g_autofree char *last = profile_format_time(profile->span.until_ns);
        return g_strdup_printf("No sample found in that time: the session's samples run from %s to "
                               "%s. Change --since or --until.",
                               first, last);
    }
    if (profile->totals.wall_ns == 0)
        return g_strdup(
            "No sample found: the recording has not finished, and none was written yet.");

    const struct session_totals *totals = &profile->totals;
    GString *text = g_string_new("No sample found: the session is empty.");
    g_string_append_printf(text, " The target ran for %.3f s and used %.3f s of CPU time, while",
                           ns_to_seconds(totals->wall_ns), ns_to_seconds(totals->cpu_ns));
    describe_rates(profile, text);

    if (profile->losses[LOSS_SAMPLES] > 0)
        g_string_append(text, ". All its samples were lost; see opreport --stats.");
    else if (totals->wall_ns > NS_PER_SECOND / 20 && totals->cpu_ns < totals->wall_ns / 10)
        g_string_append(text, ". It was mostly waiting, which is not sampled; to see where, record "
                              "with operf --wall.");
    else
        g_string_append(text, ". That is too short for a sample; run it for longer, or sample more "
                              "often (operf -F, or a lower count).");
    return g_string_free(text, FALSE);
}
