/* opcontrol: sets up, starts, stops and questions oprofiled. */
#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "daemon/bare_limits.h"
#include "daemon/control.h"
#include "daemon/lock.h"
#include "tools/control_options.h"
#include "tools/sibling.h"
#include "tools/tool.h"

#include <stdlib.h>
#include <unistd.h>

enum { SHUTDOWN_PATIENCE_MS = 15000, POLL_MS = 10 };

struct controller {
    const struct control_options *request;
    daemon_settings *settings; /* of the daemon that runs, or that would */
    const char *directory;
    int settings_lock; /* or -1 */
    GStrv limit_notes; /* how the limits that have no unit are taken */
};

static bool check_privilege(GError **error)
{
    if (geteuid() == 0 || daemon_may_sample(error))
        return true;
    g_prefix_error(error, "Normal users are limited to either '--dump' or '--list-events'. ");
    return false;
}

static bool is_running(const char *directory)
{
    return daemon_lock_holder(directory) != 0;
}

/* A request that is refused must leave nothing behind, not even the directory that is locked. One
 * that changes no setting never waits, so that a daemon can always be shut down. */
static bool lock_settings(struct controller *c, GError **error)
{
    if (!control_options_have_settings(c->request)) {
        c->settings_lock = settings_try_lock();
        return true;
    }
    g_autoptr(daemon_settings) trial = settings_load(SETTINGS_PENDING, error);
    if (trial == NULL || !control_options_apply(c->request, trial, error))
        return false;
    c->settings_lock = settings_lock(error);
    return c->settings_lock >= 0;
}

/* Makes the changes that were asked for in `next`, and saves it. */
static bool save_changes(const struct control_options *r, daemon_settings *next,
                         enum settings_file file, GError **error)
{
    g_autoptr(daemon_settings) before = settings_load(SETTINGS_PENDING, error);
    if (before == NULL || !control_options_apply(r, next, error) ||
        !settings_save(next, file, error))
        return false;
    bare_limits_forget_changed(before, next);
    return true;
}

/* Loads the settings, changes and saves them as asked, and finds the session directory. Leaves
 * the settings locked. */
static bool prepare_settings(struct controller *c, GError **error)
{
    const struct control_options *r = c->request;
    g_autoptr(daemon_settings) active =
        lock_settings(c, error) ? settings_load(SETTINGS_ACTIVE, error) : NULL;
    if (active == NULL)
        return false;
    const char *directory = r->options.given[SETTING_SESSION_DIR];
    bool is_in_use = is_running(settings_get(active, SETTING_SESSION_DIR)) ||
                     (directory != NULL && is_running(directory));
    if (!is_in_use && c->settings_lock >= 0)
        settings_activate();

    g_autoptr(daemon_settings) next = settings_load(SETTINGS_PENDING, error);
    if (next == NULL)
        return false;
    if (control_options_have_settings(r)) {
        g_autofree char *before = settings_format(active);
        if (!save_changes(r, next, is_in_use ? SETTINGS_PENDING : SETTINGS_ACTIVE, error))
            return false;
        g_autofree char *after = settings_format(next);
        if (is_in_use && !g_str_equal(before, after))
            puts("The profiling daemon is currently active, so changes to the configuration\n"
                 "will be used the next time you restart oprofile after a --shutdown or --deinit.");
    }

    c->limit_notes =
        bare_limits_describe(control_options_have_settings(r) || !is_in_use ? next : active);

    struct settings_options place = {.given[SETTING_SESSION_DIR] = directory};
    c->settings = is_in_use ? g_steal_pointer(&active) : g_steal_pointer(&next);
    if (!settings_apply(c->settings, &place, error))
        return false;
    c->directory = settings_get(c->settings, SETTING_SESSION_DIR);
    if (daemon_lock_remove_stale(c->directory))
        tool_say("Detected stale lock file. Removing.");
    return true;
}

static void print_line(const char *label, const char *value)
{
    g_autofree char *printable = text_printable(value);
    printf("%s%s\n", label, printable);
}

static bool send_request(const struct controller *c, enum control_verb verb, const char *argument,
                         GError **error)
{
    g_autofree char *reply = control_ask(c->directory, verb, argument, error);
    if (reply != NULL && reply[0] != '\0')
        tool_say("opcontrol: %s", reply);
    return reply != NULL;
}

static bool start_daemon(const struct controller *c, GError **error)
{
    if (is_running(c->directory))
        return true;
    g_autoptr(daemon_config) config = daemon_config_new(c->settings, error);
    g_autoptr(GArray) events = config != NULL ? daemon_config_plan(config, error) : NULL;
    if (events == NULL)
        return false;
    if (c->settings->events->len == 0) {
        g_autofree char *event =
            control_options_spell_event(&g_array_index(events, struct event_spec, 0));
        print_line("Using default event: ", event);
    }
    puts("Using 2.6+ OProfile kernel interface.");

    g_autofree char *program = sibling_find("oprofiled"), *log = daemon_log_path(c->directory);
    char *words[] = {program, "oprofiled", "--paused", "--session-dir", (char *)c->directory, NULL};

    /* To give it no input, GLib would need /dev/null. The daemon says so if that is missing. */
    GSpawnFlags flags =
        G_SPAWN_SEARCH_PATH | G_SPAWN_FILE_AND_ARGV_ZERO | G_SPAWN_CHILD_INHERITS_STDIN;
    int status;
    if (!g_spawn_sync(NULL, words, NULL, flags, NULL, NULL, NULL, NULL, &status, error))
        return false;
    if (status != 0)
        return fail(error, ERROR_SYSTEM, "Couldn't start oprofiled.");
    print_line("Using log file ", log);
    puts("Daemon started.");
    return true;
}

static bool has_ended(const struct controller *c)
{
    for (int waited_ms = 0; waited_ms < SHUTDOWN_PATIENCE_MS; waited_ms += POLL_MS) {
        if (!is_running(c->directory))
            return true;
        g_usleep(POLL_MS * G_TIME_SPAN_MILLISECOND);
    }
    return false;
}

/* A signal reaches even a daemon that no longer answers. */
static bool end_daemon(const struct controller *c, GError **error)
{
    int pid = daemon_lock_holder(c->directory);
    if (pid < 0 && !send_request(c, CONTROL_SHUTDOWN, NULL, error))
        return false;
    if (pid > 0 && kill(pid, SIGTERM) != 0)
        return fail_errno(error, "cannot stop the daemon, pid %d", pid);
    if (has_ended(c))
        return true;

    tool_say("opcontrol: the daemon has not ended in 15 s, so is being killed");
    return ((pid = daemon_lock_holder(c->directory)) > 0 && kill(pid, SIGKILL) == 0 &&
            has_ended(c)) ||
           fail(error, ERROR_SYSTEM, "the daemon of %s is still running", c->directory);
}

static bool start(const struct controller *c, GError **error)
{
    bool was_running = is_running(c->directory);
    if (!start_daemon(c, error))
        return false;
    if (send_request(c, CONTROL_START, NULL, error))
        return puts("Profiler running.") >= 0;

    /* It would keep the settings that it failed with. */
    if (!was_running)
        end_daemon(c, NULL);
    return false;
}

static bool stop(const struct controller *c, bool ends_daemon, GError **error)
{
    if (!is_running(c->directory)) {
        tool_say("Daemon not running");
        return true;
    }
    puts("Stopping profiling.");
    if (!ends_daemon)
        return send_request(c, CONTROL_STOP, NULL, error);
    puts("Killing daemon.");
    return end_daemon(c, error);
}

static bool dump(const struct controller *c, GError **error)
{
    if (send_request(c, CONTROL_DUMP, NULL, error))
        return true;
    g_prefix_error(error, "Unable to complete dump of oprofile data: %s",
                   error_is(*error, ERROR_NO_PROCESS) ? "is the oprofile daemon running? " : "");
    return false;
}

/* Saves the current session under `name`, or resets it if that is NULL. */
static bool save_or_reset_session(const struct controller *c, const char *name, GError **error)
{
    bool has_daemon = is_running(c->directory), is_done;
    if (has_daemon)
        is_done = send_request(c, name != NULL ? CONTROL_SAVE : CONTROL_RESET, name, error);
    else
        is_done =
            name ? session_save(c->directory, name, error) : session_reset(c->directory, error);

    if (is_done && has_daemon)
        puts("Signalling daemon... done");
    if (is_done || name == NULL || !error_is(*error, ERROR_NOT_FOUND))
        return is_done;
    tool_say("opcontrol: %s", (*error)->message);
    g_clear_error(error);
    return true;
}

static void print_settings(const daemon_settings *settings)
{
    static const char *const separations[] = {" library", " kernel", " thread", " cpu"};
    for (unsigned i = 0; i < settings->events->len; i++) {
        printf("Event %u", i);
        print_line(": ", settings->events->pdata[i]);
    }
    g_autoptr(GString) words = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(separations); i++)
        g_string_append(words, settings->values[SETTING_SEPARATE_LIB + i] ? separations[i] : "");
    print_line("Separate options:", words->len > 0 ? words->str : " none");

    static const struct {
        const char *label;
        enum setting which;
        bool is_always_shown;
    } lines[] = {
        {"vmlinux file: ", SETTING_VMLINUX, true},
        {"Image filter: ", SETTING_IMAGE_FILTER, true},
        {"Call-graph depth: ", SETTING_CALLGRAPH, true},
        {"Buffer size: ", SETTING_BUF_SIZE, false},
        {"CPU buffer watershed: ", SETTING_BUF_WATERSHED, false},
        {"CPU buffer size: ", SETTING_CPU_BUF_SIZE, false},
        {"Session directory: ", SETTING_SESSION_DIR, true},
        {"Frequency: ", SETTING_FREQUENCY, true},
        {"Maximum size: ", SETTING_MAX_SIZE, true},
        {"Maximum age: ", SETTING_MAX_AGE, true},
        {"Push: ", SETTING_PUSH_URL, false},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(lines); i++) {
        const char *value = settings_get(settings, lines[i].which);
        if (lines[i].is_always_shown || settings->values[lines[i].which] != NULL)
            print_line(lines[i].label, value[0] != '\0' ? value : "none");
    }
}

static bool print_status(const struct controller *c, GError **error)
{
    int pid = daemon_lock_holder(c->directory);
    g_autofree char *reply =
        pid != 0 ? control_ask(c->directory, CONTROL_STATUS, NULL, error) : NULL;
    if (pid != 0 && reply == NULL)
        return false;

    g_auto(GStrv) lines = g_strsplit(reply != NULL ? g_strchomp(reply) : "", "\n", -1);
    if (lines[0] != NULL)
        printf("Daemon %s: pid %d\n", lines[0], pid);
    else
        puts("Daemon not running");
    print_settings(c->settings);
    for (unsigned i = 1; i < g_strv_length(lines); i++)
        print_line("", lines[i]);
    return true;
}

static bool act(const struct controller *c, enum action action, GError **error)
{
    switch (action) {
    case START:
        return start(c, error);
    case START_DAEMON:
        return start_daemon(c, error);
    case DUMP:
        return dump(c, error);
    case STOP:
    case SHUTDOWN:
        return stop(c, action == SHUTDOWN, error);
    case DEINIT:
        return !is_running(c->directory) || stop(c, true, error);
    case RESET:
    case SAVE:
        return save_or_reset_session(c, c->request->save_name, error);
    default:
        return true;
    }
}

static void warn_of_hidden_settings(void)
{
    g_autoptr(GError) error = NULL;
    if (!settings_check_visible(&error))
        tool_say("opcontrol: any saved settings are not used: %s", error->message);
}

/* A daemon that starts says this itself. */
static void note_bare_limits(const struct controller *c)
{
    const struct control_options *r = c->request;
    bool concerns_limits = r->status || r->options.given[SETTING_MAX_AGE] != NULL ||
                           r->options.given[SETTING_MAX_SIZE] != NULL;
    for (char **line = c->limit_notes; concerns_limits && *line != NULL; line++)
        tool_say("%s", *line);
}

static bool control(struct controller *c, GError **error)
{
    const struct control_options *r = c->request;
    enum action action;
    if (!control_options_choose_action(r, &action, error))
        return false;
    if (action == LIST_EVENTS) {
        g_autofree char *program = sibling_find("ophelp");
        execlp(program, "ophelp", NULL);
        return fail_errno(error, "cannot run ophelp");
    }
    if ((action != DUMP && !check_privilege(error)) || !prepare_settings(c, error))
        return false;

    warn_of_hidden_settings();
    const char *more = r->domains != NULL     ? "active-domains"
                       : r->s390_size != NULL ? "s390hwsampbufsize"
                                              : (action == INIT ? "init" : NULL);
    g_autofree char *note = settings_note_obsolete(&r->options, more);
    if (note != NULL)
        tool_say("%s", note);
    if (action == NO_ACTION && !r->status && !control_options_have_settings(r) &&
        r->options.given[SETTING_SESSION_DIR] != NULL)
        tool_say("Note: --session-dir is saved only along with --setup or another setting.");

    /* A new daemon must get the settings that were just saved, so they stay locked for it. */
    bool starts_daemon = (action == START || action == START_DAEMON) && !is_running(c->directory);
    if (!starts_daemon) {
        file_close(&c->settings_lock);
        note_bare_limits(c);
    }
    if (!act(c, action, error))
        return false;

    /* Pending settings take over as soon as their daemon is gone. */
    if (action == SHUTDOWN || action == DEINIT) {
        g_clear_pointer(&c->settings, settings_free);
        g_clear_pointer(&c->limit_notes, g_strfreev);
        if (!prepare_settings(c, error))
            return false;
    }
    return (!r->status || print_status(c, error)) && tool_close_output(stdout, NULL, error);
}

int main(int argc, char **argv)
{
    g_autoptr(GPtrArray) events = g_ptr_array_new();
    struct control_options request = {.events = events};
    control_options_parse(&request, argc, argv);
    setlinebuf(stdout);

    g_autoptr(GError) error = NULL;
    struct controller controller = {.request = &request, .settings_lock = -1};
    bool is_done = control(&controller, &error);
    settings_free(controller.settings);
    g_strfreev(controller.limit_notes);
    file_close(&controller.settings_lock);
    return is_done ? EXIT_SUCCESS : tool_fail(error, EXIT_FAILURE);
}
