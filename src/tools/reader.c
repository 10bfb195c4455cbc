#include "tools/reader.h"

#include "base/error.h"
#include "base/text.h"
#include "base/timespan.h"
#include "import/oprofile_session.h"
#include "profile/binaries.h"
#include "profile/caveats.h"
#include "profile/heap_totals.h"
#include "profile/quality.h"
#include "profile/session_paths.h"
#include "tools/default_directory.h"
#include "tools/judgement.h"
#include "tools/progress.h"
#include "tools/tool.h"

#include <signal.h>

void reader_options_init(struct reader_options *options, const char *notice)
{
    struct profile_query *query = &options->query;
    GPtrArray *focus = g_ptr_array_new(), *ignore = g_ptr_array_new();
    *options = (struct reader_options){
        .focus = focus,
        .ignore = ignore,
        .query.progress = progress_report,
        .query.may_download = true,
        .query.importer = {.exists = oprofile_session_exists, .read = oprofile_session_read},
        .notice = notice,
        .table =
            {
                {"session-dir", 0, "DIR",
                 "read DIR/samples (default: ./oprofile_data, else the daemon's)",
                 .text = &query->session_directory},
                {"since", 0, "TIME", "only samples from then: +2s, '10 min ago', 03:10, a date",
                 .text = &options->since},
                {"until", 0, "TIME", "only samples before then", .text = &options->until},
                READER_OPTIONS_PATHS(focus, ignore),
                READER_OPTION_FRAMES(&options->frames),
                {"image-path", 'p', "DIRS", "also seek binaries below these directories",
                 .text = &query->image_path},
                {"root", 'R', "DIR", "put DIR before the path of every binary",
                 .text = &query->root},
                {"exact-symbols", 0, NULL, "name an OProfile session's code as Opsis would",
                 .flag = &query->exact_symbols},
                {"verbose", 'V', "LIST", "accepted for old scripts", .text = &options->verbose},
            },
        .naming_table =
            {
                {"exclude-dependent", 'x', NULL, "leave out libraries and the kernel",
                 .flag = &query->own_images_only},
                {"demangle", 'D', "none|normal|smart", "how to show names (default: normal)",
                 .text = &options->demangle},
            },
    };
}

void reader_options_clear(struct reader_options *options)
{
    g_clear_pointer(&options->focus, g_ptr_array_unref);
    g_clear_pointer(&options->ignore, g_ptr_array_unref);
}

/* The ends of a window, as they were typed. Each may be NULL. */
struct window_texts {
    const char *since, *until;
};

static bool parse_offsets(struct window_texts texts, struct profile_query *query, GError **error)
{
    if (timespan_is_offset(texts.since) &&
        !timespan_parse_offset(texts.since, &query->since_offset_ns, error))
        return false;
    if (!timespan_is_offset(texts.until))
        return true;
    return timespan_parse_offset(texts.until, &query->until_offset_ns, error) &&
           (query->since_offset_ns < query->until_offset_ns ||
            fail(error, ERROR_USAGE, "--since must be earlier than --until, and they are %s and %s",
                 texts.since ?: "the start", texts.until));
}

static bool parse_window(struct window_texts texts, struct profile_query *query, GError **error)
{
    struct session_window *window = &query->window;
    *window = SESSION_ALL_TIME;
    if (texts.since == NULL && texts.until == NULL)
        return true;

    g_autoptr(GDateTime) now = g_date_time_new_now_local();
    if (!parse_offsets(texts, query, error) ||
        !timespan_parse_window(timespan_is_offset(texts.since) ? NULL : texts.since,
                               timespan_is_offset(texts.until) ? NULL : texts.until, now,
                               &window->since_ns, &window->until_ns, error))
        return false;
    if (window->since_ns < window->until_ns)
        return true;
    g_autofree char *since = profile_format_time(window->since_ns);
    g_autofree char *until = profile_format_time(window->until_ns);
    return fail(error, ERROR_USAGE,
                "--since must be earlier than --until, and they stand for %s and %s; a time of day "
                "is the most recent such time",
                since, until);
}

void reader_print_warnings(const struct profile *profile)
{
    progress_hide();
    profile_warn_of_debug_files(profile);
    for (const char *warning; (warning = profile_next_warning(profile)) != NULL;)
        tool_say("warning: %s", warning);
}

/* For a command line without --session-dir. Leaves `directory` NULL if `selection` needs none. */
static bool choose_directory(const profile_selection *selection, const char *notice,
                             char **directory, GError **error)
{
    static bool has_explained; /* a comparison opens two profiles */

    const char *archive = profile_selection_archive(selection);
    if (archive != NULL && notice != NULL) {
        g_autofree char *inside = g_build_filename(archive, SESSION_SYSTEM_DIRECTORY, NULL);
        tool_say("Using %s/samples/ for %s", inside, notice);
    }
    if (!session_paths_need_directory(selection))
        return true;

    bool is_saved;
    *directory = default_directory_find(&is_saved, error);
    if (*directory == NULL)
        return false;
    if (is_saved && !has_explained)
        tool_say("Reading %s, the session directory that opcontrol saved.", *directory);
    has_explained |= is_saved;
    if (notice != NULL)
        tool_say("Using %s/samples/ for %s", *directory, notice);
    return true;
}

/* A query, with all that it points to. */
typedef struct {
    struct profile_query query;
    profile_selection selection;
    char *directory;
} prepared_query;

static void prepared_query_clear(prepared_query *prepared)
{
    path_filter_free(prepared->query.paths);
    profile_selection_clear(&prepared->selection);
    g_free(prepared->directory);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(prepared_query, prepared_query_clear)

static bool choose_end(const char **text, const profile_selection *selection,
                       enum selection_tag tag, GError **error)
{
    const char *name = tag == TAG_SINCE ? "since" : "until";
    const char *own = profile_selection_value(selection, tag);
    if (own != NULL && *text != NULL)
        return fail(
            error, ERROR_USAGE,
            "give only one of --%s and %s:; for the window of an earlier profile, quote all "
            "of it, as in --diff 'since:+0s until:+2s'",
            name, name);
    *text = *text ?: own;
    return true;
}

/* Call it once the selection has been parsed. `window` is what the options give. */
static bool prepare(prepared_query *prepared, const struct reader_options *options,
                    struct window_texts window, const char *notice, GError **error)
{
    static const char *const styles[] = {"normal", "none", "smart", NULL};
    struct profile_query *query = &prepared->query;
    const profile_selection *selection = &prepared->selection;
    *query = options->query;
    int style = options_choose("demangling style", options->demangle ?: "normal", styles, error);
    if (style < 0 || !reader_parse_frames(options->frames, &query->frame_choice, error) ||
        !choose_end(&window.since, selection, TAG_SINCE, error) ||
        !choose_end(&window.until, selection, TAG_UNTIL, error) ||
        !parse_window(window, query, error) ||
        !reader_parse_paths(options->focus, options->ignore, &query->paths, error))
        return false;
    query->demangling = (enum demangling)style;
    query->selection = selection;

    if (query->session_directory == NULL &&
        !choose_directory(selection, notice, &prepared->directory, error))
        return false;
    query->session_directory = query->session_directory ?: prepared->directory;
    return true;
}

static void begin_reading(void)
{
    signal(SIGPIPE, SIG_DFL); /* a reader that has seen enough ends us quietly */
    progress_start();
}

static struct window_texts window_of(const struct reader_options *options)
{
    return (struct window_texts){.since = options->since, .until = options->until};
}

static void warn_if_flat(const struct profile *profile)
{
    static bool has_warned; /* a comparison opens two profiles */
    if (has_warned || !profile_selects_paths(profile) || (profile->run.flags & RUN_STACKS) != 0)
        return;
    profile_warn(
        profile,
        "a session has no stacks, so --focus and --ignore see no callers; record with operf -g");
    has_warned = true;
}

/* Prints the warnings of a profile that has just been opened, and its caveats if it is empty. */
static bool check_opened(const struct profile *profile, bool may_be_empty, GError **error)
{
    warn_if_flat(profile);
    reader_print_warnings(profile);
    if (!profile_slice_is_empty(profile_slice_basis(&profile->selected)))
        return true;

    judgement_print(&profile->selected, NULL);
    g_autofree char *explanation = profile_explain_emptiness(profile);
    if (!may_be_empty)
        return fail(error, ERROR_NOT_FOUND, "%s", explanation);
    tool_say("warning: %s", explanation);
    return true;
}

const struct profile *reader_open(const struct reader_options *options, char *const *words,
                                  GError **error)
{
    begin_reading();
    g_auto(prepared_query) prepared = {0};
    if (!profile_selection_parse(&prepared.selection, words, error) ||
        !prepare(&prepared, options, window_of(options), options->notice, error))
        return NULL;

    g_autoptr(profile_t) profile = profile_open(&prepared.query, error);
    if (profile == NULL || !check_opened(profile, options->may_be_empty, error))
        return NULL;
    if (!profile_slice_is_empty(&profile->selected))
        judgement_print(&profile->selected, NULL);
    return g_steal_pointer(&profile);
}

static bool name_one_session(const profile_selection *a, const profile_selection *b)
{
    return g_strcmp0(profile_selection_archive(a), profile_selection_archive(b)) == 0 &&
           g_str_equal(profile_selection_value(a, TAG_SESSION) ?: "current",
                       profile_selection_value(b, TAG_SESSION) ?: "current");
}

/* To pass over the start of one run is to pass over that of the other. */
static struct window_texts window_of_earlier(const struct reader_options *options,
                                             const profile_selection *earlier,
                                             const profile_selection *later)
{
    if (earlier->values[TAG_SINCE] != NULL || earlier->values[TAG_UNTIL] != NULL ||
        name_one_session(earlier, later))
        return (struct window_texts){0};
    return (struct window_texts){
        .since = timespan_is_offset(options->since) ? options->since : NULL,
        .until = timespan_is_offset(options->until) ? options->until : NULL,
    };
}

bool reader_open_pair(const struct reader_options *options, struct reader_comparison comparison,
                      profile_pair *pair, GError **error)
{
    begin_reading();
    g_auto(prepared_query) later = {0}, earlier = {0};
    if (!profile_selection_parse(&later.selection, comparison.later_words, error) ||
        !profile_selection_parse(&earlier.selection, comparison.earlier_words, error))
        return false;

    struct window_texts earlier_window =
        comparison.is_diff ? window_of_earlier(options, &earlier.selection, &later.selection)
                           : window_of(options);
    if (!prepare(&later, options, window_of(options), options->notice, error) ||
        !prepare(&earlier, options, earlier_window, NULL, error) ||
        !profile_open_pair(&later.query, &earlier.query, pair, error) ||
        !check_opened(pair->later, options->may_be_empty, error))
        return false;
    if (check_opened(pair->earlier, false, error))
        return true;
    g_prefix_error(error, "in the earlier profile: ");
    return false;
}

static void add_option(GStrvBuilder *all, const char *name, const char *value)
{
    g_autofree char *word = g_strconcat("--", name, value != NULL ? "=" : NULL, value, NULL);
    g_strv_builder_add(all, word);
}

static void add_given_options(GStrvBuilder *all, const struct option_spec *table)
{
    for (const struct option_spec *spec = table; spec->name != NULL; spec++) {
        if (spec->flag != NULL && *spec->flag)
            add_option(all, spec->name, NULL);
        if (spec->text != NULL && *spec->text != NULL)
            add_option(all, spec->name, *spec->text);
        for (unsigned i = 0; spec->texts != NULL && i < spec->texts->len; i++)
            add_option(all, spec->name, spec->texts->pdata[i]);
    }
}

GStrv reader_selecting_words(const struct reader_options *options, const char *diff,
                             char *const *words)
{
    g_autoptr(GStrvBuilder) all = g_strv_builder_new();
    add_given_options(all, options->table);
    add_given_options(all, options->naming_table);
    if (diff != NULL)
        add_option(all, "diff", diff);
    g_strv_builder_addv(all, (const char **)words);
    return g_strv_builder_end(all);
}

/* A heap always has stacks, and the events beside it only with -g. */
static void warn_of_flat_events(const profile_slice *slice)
{
    const struct profile *profile = slice->profile;
    g_autoptr(GPtrArray) heap_events = profile_heap_events(profile);
    if (heap_events->len == 0)
        return;
    SLICE_FOR_EACH (tally, slice) {
        if (profile_stack_parent(profile, tally->stack) != STACK_FLAT)
            continue;
        profile_warn(
            profile,
            "%s has no stacks, so its callers do not appear; for them, record with operf --heap -g",
            profile_context(profile, tally)->event->recorded.name);
        return;
    }
}

bool reader_require_stacks(const profile_slice *slice, const char *option, GError **error)
{
    const struct profile *profile = slice->profile;
    warn_of_flat_events(slice);
    return (profile->run.flags & RUN_STACKS) != 0 ||
           fail(error, ERROR_USAGE,
                "%s needs whole stacks, and this session has none; record with operf -g%s", option,
                slice->arcs->len > 0 ? ", or see its arcs with --callgraph" : "");
}

bool reader_prefer_stacks(const profile_slice *slice)
{
    const struct profile *profile = slice->profile;
    warn_of_flat_events(slice);
    reader_print_warnings(profile);
    bool has_stacks = (profile->run.flags & RUN_STACKS) != 0;
    if (!has_stacks && slice->arcs->len > 0)
        tool_say("warning: this session has OProfile's call graph, which gives each function's "
                 "callers but no whole stacks; for those, record with operf -g");
    else if (!has_stacks)
        tool_say("warning: this session has no stacks, so no callers appear; record with operf -g");
    return has_stacks;
}

bool reader_parse_frames(const char *text, enum frame_choice *choice, GError **error)
{
    int index = options_choose("kind of frames", text ?: "all", frame_choice_names, error);
    if (index >= 0)
        *choice = (enum frame_choice)index;
    return index >= 0;
}

bool reader_parse_paths(const GPtrArray *focus, const GPtrArray *ignore, path_filter **filter,
                        GError **error)
{
    bool is_wanted = focus->len + ignore->len > 0;
    *filter = is_wanted ? path_filter_new(focus, ignore, error) : NULL;
    return !is_wanted || *filter != NULL;
}
