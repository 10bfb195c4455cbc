/* opimport: makes a session of a perf.data or of OProfile's files, or converts one sample file. */
#include "base/error.h"
#include "base/path.h"
#include "base/text.h"
#include "event/open.h"
#include "import/oprofile_abi.h"
#include "import/oprofile_session.h"
#include "import/perf_import.h"
#include "session/place.h"
#include "tools/judgement.h"
#include "tools/progress.h"
#include "tools/tool.h"

#include <inttypes.h>
#include <stdlib.h>

struct settings {
    const char *session_directory, *root, *image_path, *abi, *output;
    bool append, exact_symbols, force, verbose;
};

static char **parse_options(struct settings *s, int argc, char **argv)
{
    const struct option_spec table[] = {
        {"session-dir", 0, "DIR", "write to DIR/samples (default: ./oprofile_data)",
         .text = &s->session_directory},
        {"append", 0, NULL, "add to the current session", .flag = &s->append},
        {"image-path", 'p', "DIRS", "also seek the recorded binaries below these",
         .text = &s->image_path},
        {"root", 'R', "DIR", "put DIR before their paths", .text = &s->root},
        {"exact-symbols", 0, NULL, "name OProfile's code as Opsis would",
         .flag = &s->exact_symbols},
        {"abi", 'a', "FILE", "convert one sample file, from the machine that FILE describes...",
         .text = &s->abi},
        {"output", 'o', "FILE", "...into this one", .text = &s->output},
        {"force", 'f', NULL, "even if that machine is like this", .flag = &s->force},
        {"verbose", 'V', NULL, "accepted for old scripts", .flag = &s->verbose},
        {0},
    };
    struct option_syntax syntax = {
        .usage =
            "[--session-dir DIR] (perf.data | - | OPROFILE-SESSION) | -a ABI -o OUTPUT SAMPLE-FILE",
        .summary = "Makes a session of what perf or OProfile recorded.",
        .tables = (const struct option_spec *[]){table, NULL},
    };
    return tool_start("opimport", syntax, EXIT_FAILURE, argc, argv);
}

static bool convert_sample_file(const struct settings *s, const char *input, GError **error)
{
    if (s->abi == NULL || s->output == NULL || s->session_directory != NULL)
        return fail(error, ERROR_USAGE,
                    "--abi and --output go together, and without --session-dir");
    if (g_str_has_suffix(input, ".jo"))
        return true;

    struct oprofile_layout layout;
    bool is_local;
    if (!oprofile_abi_read(s->abi, &layout, &is_local, error))
        return false;
    if (is_local && !s->force)
        return fail(error, ERROR_USAGE,
                    "input abi is identical to native. no conversion necessary.");

    g_auto(oprofile_file) file = {0};
    if (!oprofile_file_read(&file, input, &layout, error))
        return false;
    file.header[FIELD_CPU_SPEED] = 0; /* as OProfile does, which shows in the headings of reports */

    g_autoptr(GBytes) bytes = oprofile_file_encode(&file);
    return path_replace(s->output, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), 0666,
                        error);
}

/* `input` is a session, a session directory, or an archive, whose binaries are then inside it. */
static char *find_oprofile_session(const char *input, const char **archive)
{
    static const char *const places[] = {"var/lib/oprofile/samples/current", "", "current",
                                         "samples/current"};
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
        g_autofree char *session = g_build_filename(input, places[i], NULL);
        *archive = i == 0 ? input : NULL;
        if (oprofile_session_exists(session))
            return g_steal_pointer(&session);
    }
    return NULL;
}

/* Fails if the reason that no session was found in `input` is that this user may not look. */
static bool check_readable(const char *input, GError **error)
{
    bool is_archive;
    g_autofree char *session = session_find(input, "current", &is_archive);
    g_auto(GStrv) segments = session_list_segments(session ?: input, error);
    return segments != NULL;
}

struct tee {
    struct session_sink out;
    GPtrArray *warnings;
    uint64_t samples;
};

static void count_and_pass_on(void *context, const struct session_record *record)
{
    struct tee *tee = context;
    tee->samples += record->type == SESSION_SAMPLE ? record->sample.count : 0;
    if (record->type == SESSION_NOTE)
        g_ptr_array_add(tee->warnings, g_strdup(record->note.text));
    tee->out.put(tee->out.context, record);
}

static bool import_oprofile(const struct settings *s, const char *input, session_store *store,
                            GPtrArray *warnings, uint64_t *samples, GError **error)
{
    const char *archive;
    g_autofree char *session = find_oprofile_session(input, &archive);
    if (session == NULL && !check_readable(input, error))
        return false;
    if (session == NULL)
        return fail(error, ERROR_NOT_FOUND,
                    "%s holds no session of OProfile's, and no recording of perf's", input);

    g_autoptr(image_finder) finder = image_finder_new(archive, s->root, s->image_path, error);
    g_autoptr(session_writer) writer =
        finder != NULL ? session_store_add_segment(store, error) : NULL;
    if (writer == NULL)
        return false;

    struct tee tee = {.out = session_writer_sink(writer), .warnings = warnings, .samples = 0};
    struct import_output output = {.sink = {.put = count_and_pass_on, .context = &tee},
                                   .warnings = warnings};
    if (!oprofile_session_read(session, finder, s->exact_symbols, &output))
        return fail(error, ERROR_MALFORMED, "no sample file in %s can be read", session);
    *samples = tee.samples;
    if (tee.samples == 0)
        g_ptr_array_add(warnings, g_strdup_printf("the files in %s have no samples.", session));
    return session_writer_finish(writer, error);
}

static bool import_perf(const struct settings *s, const char *input, session_store *store,
                        GPtrArray *warnings, uint64_t *samples, GError **error)
{
    /* Each binary that was mapped stays open. */
    event_raise_limits();
    g_autoptr(image_finder) finder = image_finder_new(NULL, s->root, s->image_path, error);
    g_autoptr(perf_file) file = finder != NULL ? perf_file_open(input, error) : NULL;
    struct perf_import import = {.progress = progress_report, .finder = finder};
    if (file == NULL || !perf_import_run(&import, file, store, error))
        return false;

    *samples = import.counts.samples;
    if (import.emptiness != NULL)
        g_ptr_array_add(warnings,
                        g_strdup_printf("the perf.data has no samples: %s.", import.emptiness));
    return true;
}

static bool is_from_perf(const char *input)
{
    if (!g_file_test(input, G_FILE_TEST_IS_DIR))
        return true;
    const char *archive;
    g_autofree char *session = find_oprofile_session(input, &archive);
    return session == NULL && perf_file_is_directory(input);
}

/* Files are opened as for a report, which may find debug files that the import did not. */
static void say_caveats(const char *directory, uint64_t first_segment)
{
    g_autoptr(profile_t) profile = judgement_open_written(directory, first_segment, true, NULL);
    if (profile != NULL)
        judgement_print(&profile->selected, NULL);
}

static bool import(const struct settings *s, const char *input, GError **error)
{
    const char *directory = s->session_directory ?: SESSION_DEFAULT_DIRECTORY;
    g_autoptr(session_store) store = session_store_open(directory, s->append, error);
    if (store == NULL)
        return false;

    progress_start();
    progress_report("importing", input);
    g_autoptr(GPtrArray) warnings = g_ptr_array_new_with_free_func(g_free);
    uint64_t samples = 0;
    bool is_read = is_from_perf(input)
                       ? import_perf(s, input, store, warnings, &samples, error)
                       : import_oprofile(s, input, store, warnings, &samples, error);
    for (unsigned i = 0; i < warnings->len; i++)
        tool_say("warning: %s", (char *)warnings->pdata[i]);
    if (!is_read || !session_store_commit(store, error))
        return false;

    say_caveats(directory, session_store_first_segment(store));
    g_autofree char *word = text_shell_word(directory);
    tool_say("Imported %" PRIu64 " samples. Next: opreport -l --session-dir %s", samples, word);
    return true;
}

int main(int argc, char **argv)
{
    struct settings settings = {0};
    char **words = parse_options(&settings, argc, argv);

    g_autoptr(GError) error = NULL;
    bool is_done;
    if (g_strv_length(words) != 1)
        is_done = fail(&error, ERROR_USAGE, "must specify exactly 1 input file");
    else if (settings.abi != NULL || settings.output != NULL)
        is_done = convert_sample_file(&settings, words[0], &error);
    else
        is_done = import(&settings, words[0], &error);
    return is_done ? EXIT_SUCCESS : tool_fail(error, EXIT_FAILURE);
}
