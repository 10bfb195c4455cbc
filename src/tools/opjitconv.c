/* opjitconv: makes an ELF file of a JIT dump, alone or for a session that OProfile recorded. */
#include "base/error.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "base/timespan.h"
#include "import/oprofile_path.h"
#include "jit/conversion.h"
#include "tools/tool.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

struct settings {
    const char *output, *session_directory, *dump_directory;
    bool debug, non_root, delete_dumps;
    struct jit_conversion conversion;
};

static char **parse_options(struct settings *s, int argc, char **argv)
{
    const struct option_spec table[] = {
        {"output", 'o', "FILE", "write there (default: the dump's name, ending in .elf)",
         .text = &s->output},
        {"session-dir", 's', "DIR", "add .jo files to OProfile's session in DIR",
         .text = &s->session_directory},
        {"dump-dir", 0, "DIR", "where its dumps are (default: /tmp/.oprofile/jitdump)",
         .text = &s->dump_directory},
        {"delete-jitdumps", 'j', NULL, "delete converted dumps that are no longer being written",
         .flag = &s->delete_dumps},
        {"non-root", 'n', NULL, "delete only your own", .flag = &s->non_root},
        {"debug", 'd', NULL, "say what is converted", .flag = &s->debug},
        {0},
    };
    struct option_syntax syntax = {
        .usage = "[OPTION]... (DUMP [OUTPUT] | --session-dir DIR START END)",
        .summary = "Makes an ELF file, with symbols and lines, of the code in a JIT dump.",
        .tables = (const struct option_spec *[]){table, NULL},
    };
    return tool_start("opjitconv", syntax, EXIT_FAILURE, argc, argv);
}

static GBytes *convert(struct settings *s, const char *path, GError **error)
{
    struct stat status;
    int fd = file_open_regular(path, &status, error);
    if (fd < 0)
        return NULL;
    g_autoptr(jit_log) log =
        jit_log_new(fd, g_str_has_suffix(path, ".map") ? JIT_MAP : JIT_STORED_DUMP, path);
    g_autoptr(GError) damage = NULL;
    jit_log_finish(log, &damage);

    if (jit_log_count(log) == 0) {
        if (damage != NULL)
            g_propagate_error(error, g_steal_pointer(&damage));
        else
            fail(error, ERROR_NOT_FOUND,
                 "%s describes no code; some runtimes write theirs only when they exit", path);
        return NULL;
    }
    if (damage != NULL)
        tool_say("opjitconv: %s", damage->message);

    GBytes *elf = jit_convert(log, &s->conversion, error);
    if (elf != NULL && (s->debug || (s->conversion.displaced > 0 && !s->conversion.is_for_session)))
        tool_say("opjitconv: %s: converted %u pieces of code, and left out %u whose addresses were "
                 "reused",
                 path, s->conversion.kept, s->conversion.displaced);
    return elf;
}

/* A lease is granted only on a file that nobody has open for writing. */
static void delete_if_wanted(const struct settings *s, const char *path)
{
    if (!s->delete_dumps)
        return;
    struct stat status;
    auto_fd fd = file_open_regular(path, &status, NULL);
    signal(SIGIO, SIG_IGN);
    if (fd >= 0 && (!s->non_root || status.st_uid == geteuid()) &&
        fcntl(fd, F_SETLEASE, F_RDLCK) == 0)
        path_remove(path, 0);
}

static bool is_same_file(const char *a, const char *b)
{
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && file_is_same(&first, &second);
}

static bool convert_file(struct settings *s, const char *path, const char *output, GError **error)
{
    const char *name = text_base_name(path), *dot = strrchr(name, '.') ?: strchr(name, '\0');
    g_autofree char *usual = g_strdup_printf("%.*s.elf", (int)(dot - name), name);
    output = output ?: usual;
    if (is_same_file(path, output))
        return fail(error, ERROR_USAGE, "%s is the dump itself; choose another output", output);

    g_autoptr(GBytes) elf = convert(s, path, error);
    if (elf == NULL ||
        !tool_write_output(output, g_bytes_get_data(elf, NULL), g_bytes_get_size(elf), error))
        return false;
    if (output == usual)
        tool_say("opjitconv: wrote %s", output);
    delete_if_wanted(s, path);
    return true;
}

/* Returns the set of the paths at which the session's anonymous samples look for their code. */
static GHashTable *wanted_code_files(const char *session)
{
    GHashTable *wanted = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_auto(GStrv) files = file_list_tree(session);
    for (char **file = files; *file != NULL; file++) {
        g_auto(oprofile_path) path = {0};
        if (oprofile_path_is_for_samples(*file) && oprofile_path_parse(&path, *file) &&
            path.image.code_file != NULL && strstr(path.image.code_file, "/{anon:[vdso]}/") == NULL)
            g_hash_table_add(wanted, g_steal_pointer(&path.image.code_file));
    }
    return wanted;
}

/* Returns the dump of the process that `code_file` is named for, or NULL. Anyone can write where
 * dumps are kept, so a link is not followed. */
static char *find_dump(const struct settings *s, const char *code_file)
{
    g_autofree char *older = g_build_filename(s->session_directory, "jitdump", NULL);
    const char *places[] = {s->dump_directory ?: "/tmp/.oprofile/jitdump", older};
    const char *pid = text_base_name(code_file);

    for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
        g_autofree char *path =
            g_strdup_printf("%s/%.*s.dump", places[i], (int)strcspn(pid, "."), pid);
        struct stat status;
        if (lstat(path, &status) == 0 && S_ISREG(status.st_mode))
            return g_steal_pointer(&path);
    }
    return NULL;
}

static bool add_code_file(struct settings *s, const char *dump, const char *session,
                          const char *code_file, GError **error)
{
    g_autoptr(GBytes) elf = convert(s, dump, error);
    if (elf == NULL || s->conversion.kept == 0)
        return elf != NULL;
    auto_fd fd = path_create_below(session, code_file, 0666, error);
    return fd >= 0 && (file_write_all(fd, g_bytes_get_data(elf, NULL), g_bytes_get_size(elf)) ||
                       fail_errno(error, "cannot write %s/%s", session, code_file));
}

static bool parse_time(const char *text, uint64_t *time_ns, GError **error)
{
    if (!text_to_number(text, 0, UINT32_MAX, time_ns))
        return fail(error, ERROR_USAGE, "'%s' is not a time in seconds since 1970", text);
    *time_ns *= NS_PER_SECOND;
    return true;
}

/* One bad dump does not keep the others from being converted. */
static bool convert_session(struct settings *s, char **times, GError **error)
{
    s->conversion.is_for_session = true;
    if (!parse_time(times[0], &s->conversion.start_ns, error) ||
        !parse_time(times[1], &s->conversion.end_ns, error))
        return false;
    if (s->conversion.end_ns < s->conversion.start_ns)
        return fail(error, ERROR_USAGE, "the session cannot end before it starts");
    if (access(s->session_directory, X_OK) != 0)
        return fail_errno(error, "cannot open %s", s->session_directory);

    g_autofree char *session = g_build_filename(s->session_directory, "samples/current", NULL);
    g_autoptr(GHashTable) wanted = wanted_code_files(session);
    g_autofree char **code_files = (char **)g_hash_table_get_keys_as_array(wanted, NULL);
    g_autoptr(GPtrArray) converted = g_ptr_array_new_with_free_func(g_free);
    unsigned failures = 0;

    for (char **code_file = code_files; *code_file != NULL; code_file++) {
        g_autofree char *dump = find_dump(s, *code_file);
        g_autoptr(GError) failure = NULL;
        if (dump != NULL && add_code_file(s, dump, session, *code_file, &failure))
            g_ptr_array_add(converted, g_steal_pointer(&dump));
        else if (dump != NULL && !error_is(failure, ERROR_NOT_FOUND))
            failures += (unsigned)tool_fail(failure, 1);
    }
    if (failures > 0)
        return fail(error, ERROR_MALFORMED, "%u of the dumps could not be converted", failures);
    for (unsigned i = 0; i < converted->len; i++)
        delete_if_wanted(s, converted->pdata[i]);
    return true;
}

static bool run(struct settings *s, char **words, GError **error)
{
    if (g_strv_length(words) == 3 && s->session_directory == NULL)
        s->session_directory = *words++;

    unsigned count = g_strv_length(words);
    if (s->session_directory != NULL && count == 2 && s->output == NULL)
        return convert_session(s, words, error);
    if (s->session_directory == NULL && (count == 1 || (count == 2 && s->output == NULL)))
        return convert_file(s, words[0], s->output ?: words[1], error);
    return fail(error, ERROR_USAGE,
                "give a dump, or else --session-dir DIR and the times at which the session started "
                "and ended; see opjitconv --help");
}

int main(int argc, char **argv)
{
    struct settings settings = {0};
    char **words = parse_options(&settings, argc, argv);

    g_autoptr(GError) error = NULL;
    return run(&settings, words, &error) ? EXIT_SUCCESS : tool_fail(error, EXIT_FAILURE);
}
