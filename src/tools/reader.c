#include "tools/reader.h"

#include "base/error.h"
#include "base/permission.h"
#include "base/text.h"
#include "base/timespan.h"
#include "import/oprofile_session.h"
#include "profile/binaries.h"
#include "profile/caveats.h"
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
    *options = (struct reader_options){
        .query.progress = progress_report,
        .query.may_download = true,
        .query.importer = {.exists = oprofile_session_exists, .read = oprofile_session_read},
        .demangle = "normal",
        .notice = notice,
        .table =
            {
                {"session-dir", 0, "DIR", "read DIR/samples (default: ./oprofile_data)",
                 .text = &query->session_directory},
                {"since", 0, "TIME", "only samples from then: '10 min ago', 03:10, today, a date",
                 .text = &options->since},
                {"until", 0, "TIME", "only samples before then", .text = &options->until},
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

static bool parse_window(const struct reader_options *options, struct session_window *window,
                         GError **error)
{
    *window = SESSION_ALL_TIME;
    if (options->since == NULL && options->until == NULL)
        return true;

    g_autoptr(GDateTime) now = g_date_time_new_now_local();
    if (!timespan_parse_window(options->since, options->until, now, &window->since_ns,
                               &window->until_ns, error))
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

const struct profile *reader_open(const struct reader_options *options, char *const *words,
                                  GError **error)
{
    static const char *const styles[] = {"normal", "none", "smart", NULL};
    signal(SIGPIPE, SIG_DFL); /* a reader that has seen enough ends us quietly */
    progress_start();

    g_auto(profile_selection) selection = {0};
    struct profile_query query = options->query;
    int style = options_choose("demangling style", options->demangle, styles, error);
    if (style < 0 || !reader_parse_frames(options->frames, &query.frame_choice, error) ||
        !parse_window(options, &query.window, error) ||
        !profile_selection_parse(&selection, words, error))
        return NULL;
    query.demangling = (enum demangling)style;
    query.selection = &selection;

    g_autofree char *directory = NULL;
    if (query.session_directory == NULL &&
        !choose_directory(&selection, options->notice, &directory, error))
        return NULL;
    query.session_directory = query.session_directory ?: directory;

    g_autoptr(profile_t) profile = profile_open(&query, error);
    if (profile == NULL)
        return NULL;
    reader_print_warnings(profile);
    if (!options->is_compared || profile_slice_is_empty(&profile->selected))
        judgement_print(&profile->selected, NULL);
    if (!profile_slice_is_empty(&profile->selected))
        return g_steal_pointer(&profile);

    g_autofree char *explanation = profile_explain_emptiness(profile);
    if (!options->may_be_empty) {
        fail(error, ERROR_NOT_FOUND, "%s", explanation);
        return NULL;
    }
    tool_say("warning: %s", explanation);
    return g_steal_pointer(&profile);
}

/* Whether `word` is meant as a directory. An image that is not here is named by an absolute path.
 */
static bool names_directory(const char *word)
{
    return g_file_test(word, G_FILE_TEST_IS_DIR) ||
           (strchr(word, '/') != NULL && strchr(word, ':') == NULL && permission_hides(word)) ||
           (word[0] == '.' && !g_file_test(word, G_FILE_TEST_EXISTS));
}

/* A directory, or the name of a saved session, is short for session: and that. */
static char *spell_out(const char *word)
{
    if (names_directory(word))
        return g_strconcat("session:", word[0] == '/' || word[0] == '.' ? "" : "./", word, NULL);
    return g_strconcat(strpbrk(word, ":/*?[") == NULL ? "session:" : "", word, NULL);
}

static bool names_session(const char *word)
{
    return g_str_has_prefix(word, "session:") || g_str_has_prefix(word, "archive:");
}

GStrv reader_diff_words(const char *spec, char *const *later, GError **error)
{
    const char *path = strchr(spec, ':') != NULL ? strchr(spec, ':') + 1 : spec;
    g_auto(GStrv) own =
        g_file_test(path, G_FILE_TEST_EXISTS) ? g_strdupv((char *[]){(char *)spec, NULL}) : NULL;
    if (own == NULL && !g_shell_parse_argv(spec, NULL, &own, NULL)) {
        fail(error, ERROR_USAGE, "--diff takes a profile specification, such as session:previous");
        return NULL;
    }

    bool is_elsewhere = false;
    for (char **word = own; *word != NULL; word++) {
        g_autofree char *short_form = *word;
        *word = own[1] == NULL ? spell_out(short_form) : g_strdup(short_form);
        is_elsewhere |= g_str_has_prefix(*word, "archive:") ||
                        g_str_has_prefix(*word, "session:/") ||
                        (own[1] == NULL && names_directory(short_form));
    }

    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    for (char *const *word = later; *word != NULL; word++) {
        if (!(is_elsewhere && names_session(*word)) &&
            !g_strv_contains((const char *const *)own, *word))
            g_strv_builder_add(words, *word);
    }
    g_strv_builder_addv(words, (const char **)own);
    return g_strv_builder_end(words);
}

bool reader_require_stacks(const profile_slice *slice, const char *option, GError **error)
{
    const struct profile *profile = slice->profile;
    return (profile->run.flags & RUN_STACKS) != 0 ||
           fail(error, ERROR_USAGE,
                "%s needs whole stacks, and this session has none; record with operf -g%s", option,
                slice->arcs->len > 0 ? ", or see its arcs with --callgraph" : "");
}

bool reader_prefer_stacks(const struct profile *profile)
{
    bool has_stacks = (profile->run.flags & RUN_STACKS) != 0;
    if (!has_stacks)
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

bool reader_parse_threshold(const char *text, double *percent, GError **error)
{
    char *end;
    *percent = g_ascii_strtod(text, &end);
    return (end != text && (*end == '\0' || g_str_equal(end, "%")) && *percent >= 0 &&
            *percent <= 100) ||
           fail(error, ERROR_USAGE, "illegal threshold value: %s allowed range: [0-100]", text);
}

void source_options_init(struct source_options *options, bool has_letters)
{
    *options = (struct source_options){
        .table =
            {
                {"search-dirs", has_letters ? 'd' : 0, "DIRS",
                 "seek sources below these directories first", .text = &options->search_dirs},
                {"base-dirs", has_letters ? 'b' : 0, "DIRS",
                 "take these off the sources' paths for that", .text = &options->base_dirs},
            },
    };
}

bool source_options_parse(struct source_options *options, GError **error)
{
    options->search.directories = text_split_list(options->search_dirs ?: "");
    options->search.bases = text_split_list(options->base_dirs ?: "");
    return options->base_dirs == NULL || options->search_dirs != NULL ||
           fail(error, ERROR_USAGE,
                "--base-dirs is useless unless you specify an alternative source location with "
                "--search-dirs");
}

void source_options_clear(struct source_options *options)
{
    g_strfreev(options->search.directories);
    g_strfreev(options->search.bases);
}

void row_options_init(struct row_options *options)
{
    *options = (struct row_options){
        .table =
            {
                {"threshold", 't', "PERCENT", "hide what is smaller", .text = &options->threshold},
                {"merge", 'm', "cpu|tid|tgid|unitmask|lib|all,...", "sum over these",
                 .text = &options->merge},
                {"include-symbols", 'i', "LIST", "only these symbols",
                 .text = &options->include_symbols},
                {"exclude-symbols", 'e', "LIST", "not these symbols",
                 .text = &options->exclude_symbols},
            },
    };
}

bool row_options_parse(struct row_options *options, GError **error)
{
    struct table_request *request = &options->request;
    if (options->include_symbols != NULL)
        request->include_symbols = text_split_list(options->include_symbols);
    if (options->exclude_symbols != NULL)
        request->exclude_symbols = text_split_list(options->exclude_symbols);
    return reader_parse_threshold(options->threshold ?: "0", &options->percent, error) &&
           merging_parse(options->merge ?: "", &request->merging, error);
}

void row_options_clear(struct row_options *options)
{
    g_strfreev(options->request.include_symbols);
    g_strfreev(options->request.exclude_symbols);
}
