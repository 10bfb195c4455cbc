/* opexport: writes a profile in a format that other tools read. */
#include "export/folded.h"
#include "export/pprof.h"
#include "profile/quality.h"
#include "tools/reader.h"
#include "tools/tool.h"

#include <inttypes.h>
#include <stdlib.h>

struct settings {
    struct reader_options reader;
    const char *format, *output;
    bool inlined;
};

static char **parse_options(struct settings *s, int argc, char **argv)
{
    const struct option_spec table[] = {
        {"format", 0, "FORMAT", "folded (the default), for flame graph tools", .text = &s->format},
        {"inline", 0, NULL, "show inlined functions as frames", .flag = &s->inlined},
        {"output-file", 'o', "FILE", "write there instead of to stdout", .text = &s->output},
        {0},
    };
    reader_options_init(&s->reader, "samples directory.");
    struct option_syntax syntax = {
        .usage = "[OPTION]... [PROFILE SPECIFICATION]...",
        .summary = "Writes a session's stacks in a format that other tools read.",
        .tables =
            (const struct option_spec *[]){table, s->reader.naming_table, s->reader.table, NULL},
    };
    return tool_start("opexport", syntax, EXIT_FAILURE, argc, argv);
}

/* Samples of different events cannot be added up, and the format has room for one. */
static const struct profile_event *choose_event(const struct profile *profile)
{
    g_autofree struct profile_amount *sums = profile_sum_by_event(profile);
    const struct profile_event *chosen = NULL;

    for (unsigned i = 0; i < profile->events->len; i++) {
        const struct profile_event *event = profile->events->pdata[i];
        if (sums[i].samples > 0 && chosen != NULL)
            tool_say("warning: writing %s:%" PRIu64 " only; for the next event, add 'event:%s "
                     "count:%" PRIu64 "'",
                     chosen->recorded.name, chosen->period, event->recorded.name, event->period);
        else if (sums[i].samples > 0)
            chosen = event;
    }
    return chosen;
}

static bool export(const struct settings *s, char **words, GError **error)
{
    static const char *const formats[] = {"folded", "pprof", NULL};
    if (options_choose("format", s->format, formats, error) < 0)
        return false;

    g_autoptr(profile_t) profile = reader_open(&s->reader, words, error);
    if (profile == NULL)
        return false;
    if ((profile->run.flags & RUN_STACKS) == 0)
        tool_say("warning: this session has no stacks, so no callers appear; record with operf -g");

    if (s->inlined) {
        profile_locate_stacks(profile);
        profile_warn_of_missing_lines(profile);
        reader_print_warnings(profile);
    }

    FILE *out = tool_open_output(s->output, error);
    if (out == NULL)
        return false;
    if (g_str_equal(s->format, "pprof")) {
        g_autoptr(GPtrArray) parts = render_pprof(
            profile, &(struct pprof_request){.has_lines = true,
                                             .labels = PPROF_COMM | PPROF_CGROUP | PPROF_IDS});
        fwrite(g_bytes_get_data(parts->pdata[0], NULL), 1, g_bytes_get_size(parts->pdata[0]), out);
    } else {
        render_folded(out, profile, choose_event(profile), s->inlined);
    }
    return tool_close_output(out, s->output, error);
}

int main(int argc, char **argv)
{
    struct settings settings = {.format = "folded"};
    char **words = parse_options(&settings, argc, argv);

    g_autoptr(GError) error = NULL;
    return export(&settings, words, &error) ? EXIT_SUCCESS : tool_fail(error, EXIT_FAILURE);
}
