/* opexport: writes a profile in a format that other tools read. */
#include "base/error.h"
#include "base/text.h"
#include "export/callgrind.h"
#include "export/folded.h"
#include "export/perf_script.h"
#include "export/pprof.h"
#include "export/svg.h"
#include "pgo/bolt.h"
#include "pgo/gcc_afdo.h"
#include "pgo/llvm_sample.h"
#include "profile/places.h"
#include "profile/quality.h"
#include "tools/compiler_export.h"
#include "tools/reader.h"
#include "tools/tool.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

/* `event` is NULL for a format that holds all events. */
typedef void (*stack_format)(FILE *out, const profile_slice *slice,
                             const struct profile_event *event, bool shows_inlined);

struct format {
    const char *name;

    /* It has one of these. */
    stack_format write_stacks;
    compiler_format describe_code;

    const char *binary_suffix; /* of a file to suggest, if it is not text; otherwise NULL */
    bool is_rich;              /* it holds all events, and always has lines */
    bool has_state;            /* it tells a running thread from one that was preempted */
    bool has_times;            /* it lists each sample */
    bool lacks_weights;        /* it only counts samples */
    bool keeps_heap_apart;     /* a service files the whole profile under one kind */
};

static void write_bytes(FILE *out, GBytes *bytes)
{
    size_t size;
    const void *data = g_bytes_get_data(bytes, &size);
    fwrite(data, 1, size, out);
}

static void write_pprof(FILE *out, const profile_slice *slice,
                        G_GNUC_UNUSED const struct profile_event *event,
                        G_GNUC_UNUSED bool shows_inlined)
{
    struct pprof_request request = {.has_lines = true,
                                    .labels = PPROF_COMM | PPROF_CGROUP | PPROF_IDS};
    g_autoptr(GPtrArray) parts = export_pprof(slice, &request);
    write_bytes(out, parts->pdata[0]);
}

static void write_callgrind(FILE *out, const profile_slice *slice,
                            G_GNUC_UNUSED const struct profile_event *event, bool shows_inlined)
{
    export_callgrind(out, slice, shows_inlined);
}

static const struct format formats[] = {
    {"folded", .write_stacks = export_folded, .lacks_weights = true},
    {"pprof", .write_stacks = write_pprof, .binary_suffix = ".pb.gz", .is_rich = true,
     .has_state = true, .keeps_heap_apart = true},
    {"svg", .write_stacks = export_svg},
    {"callgrind", .write_stacks = write_callgrind, .is_rich = true},
    {"perf-script", .write_stacks = export_perf_script, .has_times = true},
    {"llvm-sample", .describe_code = pgo_llvm_sample},
    {"gcc-afdo", .describe_code = pgo_gcc_afdo, .binary_suffix = ".afdo"},
    {"bolt", .describe_code = pgo_bolt},
    {"bolt-estimated", .describe_code = pgo_bolt_estimated},
};

struct settings {
    struct reader_options reader;
    const char *format_name, *output;
    bool inlined;
    const struct format *format;
};

static GStrv list_format_names(void)
{
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
        g_strv_builder_add(names, formats[i].name);
    return g_strv_builder_end(names);
}

static char **parse_options(struct settings *s, int argc, char **argv)
{
    g_auto(GStrv) names = list_format_names();
    g_autofree char *choices = g_strjoinv("|", names);
    const struct option_spec table[] = {
        {"format", 0, choices, "the format, whatever the file's name", .text = &s->format_name},
        {"inline", 0, NULL, "show inlined functions as frames", .flag = &s->inlined},
        {"output-file", 'o', "FILE", "write there, in the format that its name implies",
         .text = &s->output},
        {0},
    };
    reader_options_init(&s->reader, "samples directory.");
    struct option_syntax syntax = {
        .usage = "[OPTION]... [PROFILE SPECIFICATION]...",
        .summary = "Writes a session in a format that other tools or compilers read: by default, "
                   "folded stacks to stdout.",
        .tables =
            (const struct option_spec *[]){table, s->reader.naming_table, s->reader.table, NULL},
        .tags = profile_selection_tags(),
    };
    return tool_start("opexport", syntax, EXIT_FAILURE, argc, argv);
}

/* Returns the name of a format, or NULL. The first pattern that fits decides. */
static const char *infer_format(const char *path, GError **error)
{
    static const struct {
        const char *pattern, *format;
    } signs[] = {
        {"*.svg", "svg"},
        {"*.pb.gz", "pprof"},
        {"*.pb", "pprof"},
        {"*.pprof", "pprof"},
        {"*.pprof.gz", "pprof"},
        {"*.prof", "pprof"},
        {"*.pgo", "pprof"},
        {"*.llvm-sample", "llvm-sample"},
        {"*.afdo", "gcc-afdo"},
        {"*.fdata", "bolt"},
        {"*.callgrind", "callgrind"},
        {"*.perf", "perf-script"},
        {"*.perf-script", "perf-script"},
        {"*[.-]perf.txt", "perf-script"},
        {"*.folded", "folded"},
        {"*.collapsed", "folded"},
        {"callgrind.*", "callgrind"},
        {"*.txt", "folded"},
    };
    const char *name = text_base_name(path);
    for (size_t i = 0; i < G_N_ELEMENTS(signs); i++) {
        if (fnmatch(signs[i].pattern, name, FNM_CASEFOLD) == 0)
            return signs[i].format;
    }
    if (strchr(name, '.') == NULL)
        return "folded";

    fail(error, ERROR_USAGE, "no format goes with the name %s; %s", name,
         fnmatch("*.htm*", name, FNM_CASEFOLD) == 0
             ? "it is opview that writes web pages"
             : "give --format, or end it in .folded, .pb.gz, .svg, .callgrind, .perf, "
               ".llvm-sample, .afdo or .fdata");
    return NULL;
}

static bool choose_format(struct settings *s, GError **error)
{
    const char *name = s->format_name ?: infer_format(s->output ?: "", error);
    g_auto(GStrv) names = list_format_names();
    int index =
        name != NULL ? options_choose("format", name, (const char *const *)names, error) : -1;
    if (index < 0)
        return false;

    s->format = &formats[index];
    s->reader.query.wants_moments = s->format->has_times;
    s->reader.query.keeps_preemptions = !s->format->has_state;
    if (s->format->describe_code != NULL)
        compiler_export_prepare(&s->reader);
    return true;
}

/* Samples of different events cannot be added up, and some formats have room for one. */
static const struct profile_event *choose_event(const profile_slice *slice)
{
    const struct profile *profile = slice->profile;
    g_autoptr(GPtrArray) events = profile_sampled_events(slice);
    const struct profile_event *chosen = (events->len > 0 ? events : profile->events)->pdata[0];
    if (profile_event_is_heap(chosen) && events->len > 1) {
        g_autoptr(GString) others = g_string_new(NULL);
        for (unsigned i = 1; i < events->len; i++)
            g_string_append_printf(others, " event:%s",
                                   ((struct profile_event *)events->pdata[i])->recorded.name);
        tool_say("warning: writing %s only; for another event, add one of%s", chosen->recorded.name,
                 others->str);
        return chosen;
    }
    for (unsigned i = 1; i < events->len; i++) {
        const struct profile_event *event = events->pdata[i];
        tool_say("warning: writing %s:%" PRIu64 " only; for the next event, add 'event:%s "
                 "count:%" PRIu64 "'",
                 chosen->recorded.name, chosen->period, event->recorded.name, event->period);
    }
    return chosen;
}

static void warn_of_uneven_weights(const profile_slice *slice, const struct profile_event *event)
{
    enum { NOTABLE_PERCENT = 5 };
    double percent = profile_unevenness(slice, event);
    if (percent >= NOTABLE_PERCENT)
        tool_say(
            "warning: folded stacks count samples, and these differ in weight, so %.0f%% of "
            "%s is misplaced; write svg or pprof, or record with a fixed count (-e NAME:COUNT)",
            percent, event->recorded.name);
}

/* `event` is the only one that the format has room for, or NULL. */
static profile_slice choose_slice(const struct settings *s, const profile_slice *all,
                                  const struct profile_event *event)
{
    if (!profile_slice_has_heap(all))
        return profile_slice_copy(all);
    struct slice_filter filter = {
        .keeps_only_heap = s->format->keeps_heap_apart && !all->profile->selects_events,
        .event = event,
    };
    profile_slice slice = profile_slice_narrow(all, filter);
    if (filter.keeps_only_heap && slice.tallies->len < all->tallies->len)
        tool_say("warning: writing the heap only; for another event, name it with event:");
    return slice;
}

static FILE *open_output(const struct settings *s, GError **error)
{
    FILE *out = tool_open_output(s->output, error);
    if (out == NULL || s->format->binary_suffix == NULL || !isatty(fileno(out)))
        return out;
    fclose(out);
    fail(error, ERROR_USAGE, "%s is a binary format, and this is a terminal; add -o profile%s",
         s->format->name, s->format->binary_suffix);
    return NULL;
}

static bool export_stacks(const struct settings *s, const struct profile *profile, GError **error)
{
    const struct format *format = s->format;
    const struct profile_event *event = format->is_rich ? NULL : choose_event(&profile->selected);
    g_auto(profile_slice) written = choose_slice(s, &profile->selected, event);
    const profile_slice *slice = &written;
    if (format->has_times && !perf_script_check(slice, event, error))
        return false;
    reader_prefer_stacks(slice);
    if (format->lacks_weights && event != NULL && !profile_event_is_heap(event))
        warn_of_uneven_weights(slice, event);

    if (s->inlined || format->is_rich) {
        profile_locate_stacks(slice);
        profile_warn_of_missing_lines(slice);
        reader_print_warnings(profile);
    }

    FILE *out = open_output(s, error);
    if (out == NULL)
        return false;
    format->write_stacks(out, slice, event, s->inlined);
    return tool_close_output(out, s->output, error);
}

static bool export_code(const struct settings *s, const struct profile *profile, char **words,
                        GError **error)
{
    g_auto(profile_slice) without_heap =
        profile_slice_narrow(&profile->selected, (struct slice_filter){.drops_heap = true});
    if (profile_slice_is_empty(&profile->selected))
        return fail(error, ERROR_NOT_FOUND, "no samples are selected; loosen --focus or --ignore");
    if (profile_slice_is_empty(&without_heap))
        return fail(error, ERROR_USAGE,
                    "a compiler needs samples of running code, and these are all of the heap; "
                    "choose another event, or record without --heap");

    g_autoptr(GBytes) bytes = compiler_export(&without_heap, choose_event(&without_heap), words,
                                              s->format->describe_code, error);
    FILE *out = bytes != NULL ? open_output(s, error) : NULL;
    if (out == NULL)
        return false;
    write_bytes(out, bytes);
    return tool_close_output(out, s->output, error);
}

static bool export(struct settings *s, char **words, GError **error)
{
    if (!choose_format(s, error))
        return false;
    g_autoptr(profile_t) profile = reader_open(&s->reader, words, error);
    if (profile == NULL)
        return false;
    return s->format->describe_code != NULL ? export_code(s, profile, words, error)
                                            : export_stacks(s, profile, error);
}

int main(int argc, char **argv)
{
    struct settings settings = {0};
    char **words = parse_options(&settings, argc, argv);

    g_autoptr(GError) error = NULL;
    bool is_done = export(&settings, words, &error);
    reader_options_clear(&settings.reader);
    return is_done ? EXIT_SUCCESS : tool_fail(error, EXIT_FAILURE);
}
