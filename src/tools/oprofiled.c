/* oprofiled: records the whole system, for as long as it is left to. */
#include "base/error.h"
#include "base/file.h"
#include "daemon/bare_limits.h"
#include "daemon/service.h"
#include "tools/tool.h"

#include <fcntl.h>
#include <malloc.h>
#include <stdlib.h>
#include <unistd.h>

struct arguments {
    struct settings_options options;
    GPtrArray *events;
    const char *verbose, *extension;
    bool foreground, paused;
};

static void parse_options(struct arguments *a, int argc, char **argv)
{
    settings_options_init(&a->options);
    const char **given = a->options.given, *old = "accepted for old scripts";
    const struct option_spec table[] = {
        {"foreground", 'f', NULL, "do not detach, and log to stderr", .flag = &a->foreground},
        {"paused", 0, NULL, "sample only after opcontrol --start", .flag = &a->paused},
        {"events", 'e', "EVENTS", "sample these, each name[:count[:mask[:kernel[:user]]]]",
         .texts = a->events},
        {"callgraph", 'g', "DEPTH", "record whole stacks, unless DEPTH is 0",
         .text = &given[SETTING_CALLGRAPH], .implied = "1"},
        {"separate-thread", 0, "0|1", "give each thread a column in reports",
         .text = &given[SETTING_SEPARATE_THREAD], .implied = "1"},
        {"separate-cpu", 0, "0|1", "give each CPU a column in reports",
         .text = &given[SETTING_SEPARATE_CPU], .implied = "1"},
        {0},
    };
    const struct option_spec old_table[] = {
        {"separate-lib", 0, "0|1", old, .text = &given[SETTING_SEPARATE_LIB], .implied = "1"},
        {"separate-kernel", 0, "0|1", old, .text = &given[SETTING_SEPARATE_KERNEL], .implied = "1"},
        {"xen-image", 0, "FILE", old, .text = &given[SETTING_XENIMAGE]},
        {"xen-range", 0, "START,END", old, .text = &given[SETTING_XEN_RANGE]},
        {"ext-feature", 'x', "FEATURE", old, .text = &a->extension},
        {"verbose", 'V', "LIST", old, .text = &a->verbose},
        {0},
    };
    struct option_syntax syntax = {
        .usage = "[OPTION]...",
        .summary = "Profiles the whole system, within limits of size and age. What the options "
                   "leave out\nis taken from $HOME/.oprofile/daemonrc, which opcontrol writes.",
        .tables = (const struct option_spec *[]){table, a->options.table, old_table, NULL},
    };
    char **words = tool_start("oprofiled", syntax, EXIT_FAILURE, argc, argv);
    if (words[0] != NULL) {
        tool_say("oprofiled: %s: not an option; 'oprofiled --help' lists them.", words[0]);
        exit(EXIT_FAILURE);
    }
}

/* OProfile's daemon took name:code:counter:count:mask:kernel:user, with a comma after each. */
static char *modernise_events(const char *list)
{
    g_autoptr(GRegex) old = g_regex_new("([^,:]+):\\w+:\\d+((?::\\w+){4})(?=,|$)", 0, 0, NULL);
    char *modern = g_regex_replace(old, list, -1, 0, "\\1\\2", 0, NULL) ?: g_strdup(list);
    if (g_str_has_suffix(modern, ","))
        modern[strlen(modern) - 1] = '\0';
    return modern;
}

static daemon_settings *load_settings(const struct arguments *a, GError **error)
{
    g_autoptr(daemon_settings) settings = settings_load(SETTINGS_PENDING, error);
    if (settings == NULL || !settings_apply(settings, &a->options, error))
        return NULL;

    if (a->events->len > 0)
        g_ptr_array_set_size(settings->events, 0);
    for (unsigned i = 0; i < a->events->len; i++) {
        g_autofree char *list = modernise_events(a->events->pdata[i]);
        if (list[0] != '\0' && !g_str_equal(list, "default"))
            g_ptr_array_add(settings->events, g_steal_pointer(&list));
    }
    return g_steal_pointer(&settings);
}

/* Returns, in the daemon, a descriptor to write a byte to once it is ready. The caller's process
 * exits then, or with a failure if the daemon ends first. */
static int detach(GError **error)
{
    if (access("/dev/null", R_OK | W_OK) != 0) {
        fail_errno(error, "cannot detach without /dev/null");
        fail_with_remedy(error, "mount /dev, or run oprofiled --foreground");
        return -1;
    }
    closefrom(STDERR_FILENO + 1);
    int ends[2];
    pid_t child = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
    if (child < 0) {
        fail_errno(error, "cannot detach");
        return -1;
    }
    close(ends[child == 0 ? 0 : 1]);
    if (child > 0)
        _exit(read(ends[0], &(char){0}, 1) == 1 ? EXIT_SUCCESS : EXIT_FAILURE);
    setsid();
    return ends[1];
}

static void release_caller(int *ready_fd, const char *notices)
{
    if (notices[0] != '\0')
        tool_say("oprofiled: %s", notices);
    auto_fd null = open("/dev/null", O_RDWR | O_CLOEXEC);
    dup2(null, STDIN_FILENO);
    dup2(null, STDOUT_FILENO);
    dup2(null, STDERR_FILENO);
    file_write_all(*ready_fd, "", 1);
    file_close(ready_fd);
}

/* If an opcontrol is changing them just now, they stay pending, and nothing is lost. */
static void activate_settings(void)
{
    auto_fd lock = settings_try_lock();
    if (lock >= 0)
        settings_activate();
}

static bool serve(const struct arguments *a, GError **error)
{
    g_autoptr(daemon_settings) settings = load_settings(a, error);
    g_autoptr(daemon_config) config = settings ? daemon_config_new(settings, error) : NULL;
    if (config == NULL || !tool_check_proc(error))
        return false;
    g_autofree char *note =
        settings_note_obsolete(&a->options, a->extension ? "ext-feature" : NULL);
    if (note != NULL)
        tool_say("%s", note);

    /* In the foreground, stderr is the log, which gets these anyway. */
    g_auto(GStrv) limit_notes = bare_limits_describe(settings);
    for (char **limit_note = limit_notes; !a->foreground && *limit_note != NULL; limit_note++)
        tool_say("%s", *limit_note);

    auto_fd ready_fd = a->foreground ? -1 : detach(error);
    if (!a->foreground && ready_fd < 0)
        return false;
    umask(0077);

    auto_fd log_fd = dup(STDERR_FILENO);
    struct daemon_log log = {
        .fd = log_fd, .directory = a->foreground ? NULL : config->recorder.session_directory};
    g_autoptr(service) daemon = service_new(config, &log, a->paused, error);
    if (daemon == NULL || (chdir("/") != 0 && !fail_errno(error, "cannot change to /")))
        return false;
    if (a->options.given[SETTING_SESSION_DIR] == NULL)
        activate_settings();
    if (!a->foreground)
        release_caller(&ready_fd, service_notices(daemon));
    service_run(daemon);
    return true;
}

int main(int argc, char **argv)
{
    g_autoptr(GPtrArray) events = g_ptr_array_new();
    struct arguments arguments = {.events = events};
    parse_options(&arguments, argc, argv);

    /* Otherwise glibc raises this whenever a large block is freed, and keeps the later ones. */
    mallopt(M_MMAP_THRESHOLD, 128 << 10);

    /* glibc's allocator sets itself up at its first use, without a lock. Under another malloc, as
     * with a sanitizer, that would be when two of the daemon's threads trim it at once. */
    malloc_trim(0);

    g_autoptr(GError) error = NULL;
    return serve(&arguments, &error) ? EXIT_SUCCESS : tool_fail(error, EXIT_FAILURE);
}
