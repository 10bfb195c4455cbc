#include "daemon/settings.h"

#include "base/error.h"
#include "base/file.h"
#include "base/path.h"
#include "base/permission.h"
#include "base/text.h"
#include "base/timespan.h"
#include "event/spec.h"
#include "session/place.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#define ACTIVE_NAME "daemonrc"
#define PENDING_NAME "daemonrc_new"

#define EVENT_KEY "CHOSEN_EVENTS_"
#define EVENT_COUNT_KEY "NR_CHOSEN"

/* A value with one of these was meant for a shell to expand. */
#define SHELL_SYNTAX "$`;&|<>"

enum { FILE_SIZE_MAX = 1 << 20 };

enum traits {
    CLASSIC = 1 << 0,  /* written even at its default, as OProfile's tools expect */
    OBSOLETE = 1 << 1, /* kept, and without effect */
    PATH = 1 << 2,
    OPTIONAL = 1 << 3, /* "none" turns it off */
};

/* Those without help are not among the shared options. */
static const struct description {
    const char *key, *fallback;
    unsigned traits;
    char letter;
    const char *option, *argument, *help;
} descriptions[SETTINGS] = {
    {"SESSION_DIR", SESSION_SYSTEM_DIRECTORY, CLASSIC | PATH, 0, "session-dir", "DIR",
     "write to DIR/samples (default: " SESSION_SYSTEM_DIRECTORY ")"},
    {.key = "SEPARATE_LIB", .fallback = "0", .traits = CLASSIC, .option = "separate-lib"},
    {.key = "SEPARATE_KERNEL", .fallback = "0", .traits = CLASSIC, .option = "separate-kernel"},
    {.key = "SEPARATE_THREAD", .fallback = "0", .traits = CLASSIC, .option = "separate-thread"},
    {.key = "SEPARATE_CPU", .fallback = "0", .traits = CLASSIC, .option = "separate-cpu"},
    {"VMLINUX", "none", CLASSIC | PATH | OPTIONAL, 'k', "vmlinux", "FILE",
     "the running kernel, uncompressed"},
    {"IMAGE_FILTER", "", CLASSIC, 'i', "image", "LIST", "record only these binaries, or 'all'"},
    {.key = "BUF_SIZE", .fallback = "0", .traits = OBSOLETE, .option = "buffer-size"},
    {.key = "BUF_WATERSHED", .fallback = "0", .traits = OBSOLETE, .option = "buffer-watershed"},
    {
        .key = "CPU_BUF_SIZE",
        .fallback = "0",
        .traits = CLASSIC | OBSOLETE,
        .option = "cpu-buffer-size",
    },
    {.key = "NOTE_SIZE", .fallback = "0", .traits = OBSOLETE, .option = "note-table-size"},
    {.key = "CALLGRAPH", .fallback = "0", .traits = CLASSIC, .option = "callgraph"},
    {"KERNEL_RANGE", "", OBSOLETE, 'r', "kernel-range", "START,END", "accepted for old scripts"},
    {.key = "XENIMAGE", .fallback = "none", .traits = CLASSIC | OBSOLETE, .option = "xen"},
    {.key = "XEN_RANGE", .fallback = "", .traits = OBSOLETE, .option = "xen-range"},
    {"FREQUENCY", "99", 0, 'F', "frequency", "HZ", "rate for events without a count (default: 99)"},
    {"RUNTIMES", "1", 0, 0, "runtimes", "0|1",
     "read the frames of languages such as Python (default: 1)"},
    {"MAX_SIZE", "1G", 0, 0, "max-size", "SIZE", "keep at most so much data (default: 1G)"},
    {"MAX_AGE", "7d", 0, 0, "max-age", "TIME", "keep data for so long (default: 7d)"},
    {"ROTATE", "5m", 0, 0, "rotate", "TIME", "start a new segment so often (default: 5m)"},
    {"PUSH_URL", "", OPTIONAL, 0, "push", "URL", "send profiles to this Pyroscope, or 'none'"},
    {"PUSH_INTERVAL", "60s", 0, 0, "push-interval", "TIME", "send so often (default: 60s)"},
    {"PUSH_CREDENTIALS", "", PATH | OPTIONAL, 0, "push-credentials", "FILE",
     "holds USER:PASSWORD, or Bearer TOKEN"},
    {"PUSH_TENANT", "", OPTIONAL, 0, "push-tenant", "ID", "the server's X-Scope-OrgID"},
    {"PUSH_CA", "", PATH | OPTIONAL, 0, "push-ca", "FILE", "trust these certificates only"},
};

const char *settings_get(const daemon_settings *settings, enum setting which)
{
    return settings->values[which] ?: descriptions[which].fallback;
}

static bool is_default(enum setting which, const char *value)
{
    return value[0] == '\0' || g_str_equal(value, descriptions[which].fallback) ||
           ((descriptions[which].traits & OPTIONAL) != 0 && g_str_equal(value, "none")) ||
           (which == SETTING_IMAGE_FILTER && g_str_equal(value, "all"));
}

void settings_set(daemon_settings *settings, enum setting which, const char *value)
{
    g_free(settings->values[which]);
    settings->values[which] = is_default(which, value) ? NULL : g_strdup(value);
}

bool settings_blame(enum setting which, GError **error)
{
    g_prefix_error(error, "--%s (%s in daemonrc): ", descriptions[which].option,
                   descriptions[which].key);
    return false;
}

void settings_free(daemon_settings *settings)
{
    if (settings == NULL)
        return;
    for (enum setting which = 0; which < SETTINGS; which++)
        g_free(settings->values[which]);
    g_ptr_array_unref(settings->events);
    g_ptr_array_unref(settings->unknown);
    g_free(settings);
}

static bool check_value(enum setting which, const char *value, GError **error)
{
    for (const char *at = value; *at != '\0'; at++) {
        if (g_ascii_iscntrl(*at) || strchr(SHELL_SYNTAX, *at) != NULL) {
            fail(error, ERROR_USAGE,
                 "the value may hold no control character and none of " SHELL_SYNTAX
                 "; write it out, as nothing is expanded");
            return settings_blame(which, error);
        }
    }
    return true;
}

struct parser {
    daemon_settings *settings;
    char *events[EVENTS_MAX];
    uint64_t event_count;
};

static bool assign(struct parser *parser, const char *key, const char *value, GError **error)
{
    uint64_t number;
    if (g_str_equal(key, EVENT_COUNT_KEY))
        return text_to_number(*value ? value : "0", 0, EVENTS_MAX, &parser->event_count) ||
               fail(error, ERROR_MALFORMED, EVENT_COUNT_KEY " must be from 0 to %d", EVENTS_MAX);
    if (g_str_has_prefix(key, EVENT_KEY) &&
        text_to_number(key + strlen(EVENT_KEY), 0, EVENTS_MAX - 1, &number)) {
        g_free(parser->events[number]);
        parser->events[number] = g_strdup(value);
        return true;
    }

    for (enum setting which = 0; which < SETTINGS; which++) {
        if (g_str_equal(key, descriptions[which].key)) {
            settings_set(parser->settings, which, value);
            return check_value(which, value, error);
        }
    }
    g_autofree char *word = text_shell_word(value);
    g_ptr_array_add(parser->settings->unknown, g_strconcat(key, "=", word, NULL));
    return true;
}

static bool parse_line(struct parser *parser, char *line, GError **error)
{
    g_strstrip(line);
    if (line[0] == '\0' || line[0] == '#')
        return true;
    if (g_str_has_prefix(line, "export "))
        line = g_strchug(line + strlen("export "));

    size_t key_length = strspn(line, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_");
    g_auto(GStrv) words = NULL;
    if (key_length == 0 || line[key_length] != '=' || !g_shell_parse_argv(line, NULL, &words, NULL))
        return fail(error, ERROR_MALFORMED, "expected KEY=value; correct the line, or delete it");

    /* An unquoted space is taken as part of the value, which is what its writer meant. */
    g_autofree char *assignment = g_strjoinv(" ", words);
    assignment[key_length] = '\0';
    return assign(parser, assignment, g_strstrip(assignment + key_length + 1), error);
}

daemon_settings *settings_parse(const char *text, const char *origin, GError **error)
{
    g_autoptr(daemon_settings) settings = g_new0(daemon_settings, 1);
    settings->events = g_ptr_array_new_with_free_func(g_free);
    settings->unknown = g_ptr_array_new_with_free_func(g_free);

    struct parser parser = {.settings = settings, .event_count = EVENTS_MAX};
    g_auto(GStrv) lines = g_strsplit(text_skip_mark(text), "\n", -1);
    unsigned done = 0;
    while (lines[done] != NULL && parse_line(&parser, lines[done], error))
        done++;

    for (unsigned i = 0; i < EVENTS_MAX; i++) {
        g_autofree char *event = parser.events[i];
        if (i < parser.event_count && event != NULL && event[0] != '\0')
            g_ptr_array_add(settings->events, g_steal_pointer(&event));
    }
    if (lines[done] == NULL)
        return g_steal_pointer(&settings);
    g_prefix_error(error, "%s:%u: ", origin, done + 1);
    return NULL;
}

static void append_value(GString *text, const char *value)
{
    g_autofree char *word = value[0] != '\0' ? text_shell_word(value) : NULL;
    g_string_append_printf(text, "=%s\n", word ?: "");
}

char *settings_format(const daemon_settings *settings)
{
    GString *text = g_string_new(NULL);
    for (enum setting which = 0; which < SETTINGS; which++) {
        if (settings->values[which] != NULL || (descriptions[which].traits & CLASSIC) != 0)
            append_value(g_string_append(text, descriptions[which].key),
                         settings_get(settings, which));
        if (which != SETTING_SESSION_DIR)
            continue;

        for (unsigned i = 0; i < settings->events->len; i++) {
            g_string_append_printf(text, EVENT_KEY "%u", i);
            append_value(text, settings->events->pdata[i]);
        }
        g_string_append_printf(text, EVENT_COUNT_KEY "=%u\n", settings->events->len);
    }
    for (unsigned i = 0; i < settings->unknown->len; i++)
        g_string_append_printf(text, "%s\n", (char *)settings->unknown->pdata[i]);
    return g_string_free(text, FALSE);
}

static char *directory_of_files(void)
{
    return g_build_filename(g_get_home_dir(), ".oprofile", NULL);
}

static char *path_of(enum settings_file file)
{
    g_autofree char *directory = directory_of_files();
    return g_build_filename(directory, file == SETTINGS_PENDING ? PENDING_NAME : ACTIVE_NAME, NULL);
}

bool settings_check_visible(GError **error)
{
    g_autofree char *path = path_of(SETTINGS_ACTIVE);
    return permission_check_visible(path, error);
}

static daemon_settings *load_file(const char *path, GError **error)
{
    g_autoptr(GBytes) bytes = file_read_whole(path, FILE_SIZE_MAX, NULL, error);
    if (bytes == NULL) {
        permission_explain(path, R_OK, error);
        return NULL;
    }
    size_t size;
    const char *text = g_bytes_get_data(bytes, &size) ?: "";
    if (strlen(text) == size)
        return settings_parse(text, path, error);
    fail(error, ERROR_MALFORMED, "%s holds NUL bytes; save it as UTF-8, or delete it", path);
    return NULL;
}

daemon_settings *settings_load(enum settings_file file, GError **error)
{
    g_autofree char *wanted = path_of(file), *active = path_of(SETTINGS_ACTIVE);

    /* A pending file may become the active one at any moment, so it is looked for afterwards. */
    g_autoptr(GError) failure = NULL;
    daemon_settings *settings = load_file(wanted, &failure);
    if (settings != NULL)
        return settings;
    if (g_file_test(wanted, G_FILE_TEST_EXISTS) && !error_is(failure, ERROR_NOT_FOUND)) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return NULL;
    }
    return g_file_test(active, G_FILE_TEST_EXISTS) ? load_file(active, error)
                                                   : settings_parse("", active, error);
}

bool settings_save(const daemon_settings *settings, enum settings_file file, GError **error)
{
    g_autofree char *path = path_of(file), *text = settings_format(settings);
    return path_replace(path, text, strlen(text), 0600, error);
}

/* The files are replaced by renaming, so it is their directory that is locked. */
int settings_lock(GError **error)
{
    g_autofree char *path = directory_of_files();
    auto_fd made = path_make_directory(path, 0700, error);
    auto_fd fd = made >= 0 ? path_open(path, O_RDONLY | O_DIRECTORY, 0, error) : -1;
    if (fd < 0) {
        permission_explain(path, R_OK | W_OK, error);
        return -1;
    }
    if (TEMP_FAILURE_RETRY(flock(fd, LOCK_EX)) != 0) {
        fail_errno(error, "cannot lock %s", path);
        return -1;
    }
    return g_steal_fd(&fd);
}

int settings_try_lock(void)
{
    g_autofree char *path = directory_of_files();
    auto_fd fd = path_open(path, O_RDONLY | O_DIRECTORY, 0, NULL);
    return fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0 ? g_steal_fd(&fd) : -1;
}

void settings_activate(void)
{
    g_autofree char *path = directory_of_files();
    auto_fd directory = path_open(path, O_PATH | O_DIRECTORY, 0, NULL);
    renameat(directory, PENDING_NAME, directory, ACTIVE_NAME);
}

void settings_options_init(struct settings_options *options)
{
    *options = (struct settings_options){0};
    struct option_spec *spec = options->table;
    for (enum setting which = 0; which < SETTINGS; which++) {
        const struct description *it = &descriptions[which];
        if (it->help != NULL)
            *spec++ = (struct option_spec){it->option, it->letter, it->argument, it->help,
                                           .text = &options->given[which]};
        if (which == SETTING_VMLINUX)
            *spec++ = (struct option_spec){"no-vmlinux", .help = "name the kernel from kallsyms",
                                           .flag = &options->no_vmlinux};
        if (which == SETTING_RUNTIMES)
            *spec++ = (struct option_spec){"no-runtimes", .help = "the same as --runtimes=0",
                                           .flag = &options->no_runtimes};
    }
}

/* The kernel knows a binary by its real path. */
static char *resolve_images(const char *list)
{
    g_auto(GStrv) images = text_split_list(list);
    for (char **image = images; *image != NULL; image++) {
        char resolved[PATH_MAX];
        if (realpath(*image, resolved) != NULL && strchr(resolved, ',') == NULL) {
            g_free(*image);
            *image = g_strdup(resolved);
        }
    }
    return g_strjoinv(",", images);
}

/* Returns `value` as it is saved. */
static char *normalise(enum setting which, const char *value)
{
    uint64_t hz;
    if (is_default(which, value))
        return g_strdup(value);
    if ((descriptions[which].traits & PATH) != 0)
        return g_canonicalize_filename(value, NULL);
    if (which == SETTING_IMAGE_FILTER)
        return resolve_images(value);
    if (which == SETTING_FREQUENCY && timespan_parse_frequency(value, &hz, NULL) &&
        hz < FREQUENCY_HZ_MAX)
        return g_strdup_printf("%" PRIu64, hz);
    return g_strdup(value);
}

bool settings_apply(daemon_settings *settings, const struct settings_options *options,
                    GError **error)
{
    if (options->no_vmlinux)
        settings_set(settings, SETTING_VMLINUX, "none");
    if (options->no_runtimes)
        settings_set(settings, SETTING_RUNTIMES, "0");

    for (enum setting which = 0; which < SETTINGS; which++) {
        if (options->given[which] == NULL)
            continue;
        g_autofree char *value = normalise(which, options->given[which]);
        if (!check_value(which, value, error))
            return false;
        settings_set(settings, which, value);
    }
    return true;
}

char *settings_note_obsolete(const struct settings_options *options, const char *more)
{
    g_autoptr(GString) names = g_string_new(NULL);
    for (enum setting which = 0; which < SETTINGS; which++) {
        if (options->given[which] != NULL && (descriptions[which].traits & OBSOLETE) != 0)
            g_string_append_printf(names, ", --%s", descriptions[which].option);
    }
    if (more != NULL)
        g_string_append_printf(names, ", --%s", more);
    return names->len == 0 ? NULL
                           : g_strconcat("Note: only OProfile's kernel module had a use for ",
                                         names->str + strlen(", "), "; ignored.", NULL);
}
