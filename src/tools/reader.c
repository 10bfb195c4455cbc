#include "tools/reader.h"

#include "base/error.h"
#include "base/timespan.h"
#include "profile/quality.h"
#include "tools/tool.h"

#include <inttypes.h>
#include <signal.h>

void reader_options_init(struct reader_options *options)
{
    *options = (struct reader_options){
        .demangle = "normal",
        .table =
            {
                {"session-dir", 0, "DIR", "read DIR/samples (default: ./oprofile_data)",
                 .text = &options->session_directory},
                {"since", 0, "TIME", "only samples from then: 10m (ago), 03:10, ISO 8601",
                 .text = &options->since},
                {"until", 0, "TIME", "only samples before then", .text = &options->until},
                {"exclude-dependent", 'x', NULL, "leave out libraries and the kernel",
                 .flag = &options->exclude_dependent},
                {"demangle", 'D', "STYLE", "none, normal (default) or smart",
                 .text = &options->demangle},
                {"verbose", 'V', "LIST", "accepted for old scripts", .text = &options->verbose},
            },
    };
}

static bool parse_window(const struct reader_options *options, struct session_window *window,
                         GError **error)
{
    *window = SESSION_ALL_TIME;
    if (options->since == NULL && options->until == NULL)
        return true;

    g_autoptr(GDateTime) now = g_date_time_new_now_local();
    if ((options->since && !timespan_parse_moment(options->since, now, &window->since_ns, error)) ||
        (options->until && !timespan_parse_moment(options->until, now, &window->until_ns, error)))
        return false;
    return window->since_ns < window->until_ns ||
           fail(error, ERROR_USAGE, "--since must be earlier than --until");
}

static void print_warnings(const struct profile *profile)
{
    for (unsigned i = 0; i < profile->warnings->len; i++)
        tool_say("warning: %s", (char *)profile->warnings->pdata[i]);

    uint64_t lost = profile->losses[LOSS_SAMPLES];
    if (lost > 0)
        tool_say("WARNING: Lost samples detected! %" PRIu64 " (%.2f%%) are missing; see opreport "
                 "--stats.",
                 lost, profile_percent(lost, lost + profile->loaded_samples));
    if (profile->losses[LOSS_THROTTLED] > 0)
        tool_say("WARNING! Some of the events were throttled; see opreport --stats.");
}

struct profile *reader_open(const struct reader_options *options, char *const *words,
                            bool may_be_empty, GError **error)
{
    static const char *const styles[] = {"normal", "none", "smart", NULL};
    signal(SIGPIPE, SIG_DFL); /* a reader that has seen enough ends us quietly */

    g_auto(profile_selection) selection = {0};
    struct profile_query query = {options->session_directory, &selection,
                                  .own_images_only = options->exclude_dependent};
    int style = options_choose("demangling style", options->demangle, styles, error);
    if (style < 0 || !parse_window(options, &query.window, error) ||
        !profile_selection_parse(&selection, words, error))
        return NULL;
    query.demangling = (enum demangling)style;

    g_autofree char *directory = profile_query_directory(&query);
    if (options->session_directory == NULL)
        tool_say("Using %s/samples/ for samples directory.", directory);

    g_autoptr(profile_t) profile = profile_open(&query, error);
    if (profile == NULL)
        return NULL;
    print_warnings(profile);
    if (profile->tallies->len > 0)
        return g_steal_pointer(&profile);

    g_autofree char *explanation = profile_explain_emptiness(profile, query.window);
    if (!may_be_empty) {
        fail(error, ERROR_NOT_FOUND, "%s", explanation);
        return NULL;
    }
    tool_say("warning: %s", explanation);
    return g_steal_pointer(&profile);
}

void reader_warn_of_cut_stacks(const struct profile *profile)
{
    stack_census census = profile_count_stacks(profile);
    uint64_t partial = census.samples - census.by_root[STACK_WHOLE];
    if (partial > 0)
        tool_say("warning: %.2f%% of the samples have truncated stacks, so outer functions are "
                 "undercounted; see opreport --stats.",
                 profile_percent(partial, census.samples));
}
