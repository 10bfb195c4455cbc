/* optop: shows where the time is going, as it goes. */
#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "base/timespan.h"
#include "event/plan.h"
#include "tools/reader.h"
#include "tools/target_options.h"
#include "tools/tool.h"
#include "top/batch.h"
#include "top/screen.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <unistd.h>

#define SCREEN_WINDOW_NS (5 * NS_PER_SECOND)

struct settings {
    struct recorder_options recorder;
    struct batch_options batch;
    GPtrArray *event_lists, *focus, *ignore;
    struct target_options *target;
    const char *frequency, *delay, *window, *iterations, *rows, *directory, *frames;
    struct live_selection selection;
    bool system_wide, is_batch;
};

static char **parse_options(struct settings *s, int argc, char **argv)
{
    struct recorder_options *r = &s->recorder;
    const struct option_spec table[] = {
        {"system-wide", 's', NULL, "watch everything, as without a target",
         .flag = &s->system_wide},
        {"pid", 'p', "PIDS", "watch these running processes", .texts = s->target->pid_lists},
        TARGET_OPTION_NAME(s->target),
        TARGET_OPTION_CHILDREN(s->target),
        {"cgroup", 0, "CGROUP", "watch a cgroup, and those below it", .texts = s->target->cgroups},
        {"events", 'e', "EVENT", "sample this one (default: cpu-clock)", .texts = s->event_lists},
        {"frequency", 'F', "HZ", "rate for an event without a count (default: 997)",
         .text = &s->frequency},
        {"vmlinux", 'k', "FILE", "the running kernel, uncompressed", .text = &r->vmlinux},
        {"no-runtimes", 0, NULL, "do not read the frames of languages such as Python",
         .flag = &r->no_runtimes},
        READER_OPTIONS_PATHS(s->focus, s->ignore),
        READER_OPTION_FRAMES(&s->frames),
        {"delay", 'd', "TIME", "between refreshes (default: 1s)", .text = &s->delay},
        {"window", 'w', "TIME", "how far back to look (default: 5s; in batch, one delay)",
         .text = &s->window},
        {"batch", 'b', NULL, "print plain text", .flag = &s->is_batch},
        {"iterations", 'n', "N", "print so many times, and exit", .text = &s->iterations},
        {"rows", 0, "N", "print so many of each list (default: 15)", .text = &s->rows},
        {"session-dir", 0, "DIR", "on exit, save the recording in DIR/samples",
         .text = &s->directory},
        {0},
    };
    struct option_syntax syntax = {
        .usage =
            "[OPTION]... [COMMAND [ARGUMENT]... | --pid PIDS | --name PATTERN | --cgroup CGROUP]",
        .summary = "Shows the hottest symbols, images and processes, live. Press ? for the keys.",
        .tables = (const struct option_spec *[]){table, NULL},
        .runs_command = true,
    };
    return target_options_start(s->target, "optop", syntax, EXIT_FAILURE, argc, argv);
}

static bool read_number(const char *option, const char *text, uint64_t *number, GError **error)
{
    return text == NULL || text_to_number(text, 1, INT_MAX, number) ||
           fail(error, ERROR_USAGE, "--%s takes a positive whole number, not '%s'", option, text);
}

static bool read_options(struct settings *s, char **words, GError **error)
{
    struct recorder_options *r = &s->recorder;
    struct top_options *timing = &s->batch.timing;
    bool has_processes = target_options_have_processes(s->target);
    if ((words[0] != NULL) + has_processes + s->system_wide + (s->target->cgroups->len > 0) > 1)
        return fail(error, ERROR_USAGE,
                    "give at most one of a command, processes (--pid and --name), --cgroup and "
                    "--system-wide");
    if (!target_options_check(s->target, error) || !tool_check_proc(error) ||
        (s->frequency && !timespan_parse_frequency(s->frequency, &r->frequency_hz, error)) ||
        !reader_parse_frames(s->frames, &s->selection.frames, error) ||
        !reader_parse_paths(s->focus, s->ignore, &s->selection.paths, error) ||
        !read_number("iterations", s->iterations, &s->batch.iterations, error) ||
        !read_number("rows", s->rows, &s->batch.rows, error) ||
        !timespan_parse(s->delay ?: "1s", &timing->delay_ns, error) ||
        (s->window != NULL && !timespan_parse(s->window, &timing->window_ns, error)))
        return false;

    target_options_set_target(s->target, words, s->system_wide, r);

    /* If the recording could not be saved at the end, say so now. */
    g_autoptr(session_store) store =
        s->directory != NULL ? session_store_open(s->directory, false, error) : NULL;
    return s->directory == NULL || store != NULL;
}

static GArray *read_event(const struct settings *s, GError **error)
{
    /* The default is the timer even beside counters, as only time gives a share of a CPU. */
    g_autoptr(GArray) events =
        event_spec_parse_or_timer(s->recorder.catalogue, s->event_lists, error);
    if (events == NULL || events->len == 1)
        return g_steal_pointer(&events);
    fail(error, ERROR_USAGE, "optop shows one event at a time; to record several, use operf");
    return NULL;
}

/* Returns a descriptor that is readable once we have been asked to end. */
static int watch_signals(void)
{
    static const int ending[] = {SIGINT,  SIGTERM, SIGHUP,  SIGQUIT,
                                 SIGUSR1, SIGUSR2, SIGALRM, SIGPIPE};
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < G_N_ELEMENTS(ending); i++) {
        struct sigaction action;
        if (sigaction(ending[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&signals, ending[i]);
    }
    sigprocmask(SIG_BLOCK, &signals, NULL);
    return signalfd(-1, &signals, SFD_CLOEXEC);
}

static bool show(const struct settings *s, live *source, GError **error)
{
    auto_fd signal_fd = watch_signals();
    if (s->is_batch) {
        if (live_notices(source)[0] != '\0')
            tool_say("optop: %s", live_notices(source));
        return batch_run(source, &s->batch, signal_fd, stdout, error);
    }

    struct top_options timing = s->batch.timing;
    timing.window_ns = timing.window_ns ?: MAX(SCREEN_WINDOW_NS, timing.delay_ns);
    g_autoptr(browser) state = browser_new(source, timing, error);
    if (state != NULL)
        screen_run(state, signal_fd);
    return state != NULL;
}

static int watch(const struct settings *s, int output_fd)
{
    g_autoptr(GError) error = NULL;
    int status;
    g_autoptr(live) source = live_start(&s->recorder, s->selection, output_fd, &status, &error);
    if (source == NULL)
        return tool_fail(error, status);
    status = show(s, source, &error) ? live_status(source) : tool_fail(error, EXIT_FAILURE);

    g_clear_error(&error);
    if (s->directory != NULL && !live_save(source, s->directory, &error))
        return tool_fail(error, EXIT_FAILURE);
    return status;
}

/* A command's output would spoil the screen, so it is shown afterwards. */
static int watch_on_screen(const struct settings *s)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *path = NULL;
    auto_fd fd = g_file_open_tmp("optop-output-XXXXXX", &path, &error);
    if (fd < 0) {
        fail_with_remedy(&error, "set TMPDIR to a writable place");
        return tool_fail(error, EXIT_FAILURE);
    }
    unlink(path);
    fcntl(fd, F_SETFD, FD_CLOEXEC);
    int status = watch(s, fd);

    char buffer[BUFSIZ];
    off_t offset = 0;
    for (ssize_t size; (size = pread(fd, buffer, sizeof buffer, offset)) > 0; offset += size)
        file_write_all(STDOUT_FILENO, buffer, (size_t)size);
    return status;
}

int main(int argc, char **argv)
{
    g_autoptr(event_catalogue) catalogue = event_catalogue_new(SYSFS_PMUS);
    g_autoptr(GPtrArray) event_lists = g_ptr_array_new();
    g_autoptr(GPtrArray) focus = g_ptr_array_new(), ignore = g_ptr_array_new();
    g_autoptr(target_options) target = target_options_new();
    struct settings s = {
        .target = target,
        .event_lists = event_lists,
        .focus = focus,
        .ignore = ignore,
        .recorder.catalogue = catalogue,
        .recorder.frequency_hz = EVENT_DEFAULT_HZ,
        .recorder.stacks = STACKS_AUTO,
        .batch.rows = 15,
    };
    char **words = parse_options(&s, argc, argv);

    g_autoptr(GError) error = NULL;
    g_autoptr(GArray) events = read_options(&s, words, &error) ? read_event(&s, &error) : NULL;
    G_GNUC_UNUSED g_autoptr(path_filter) paths = s.selection.paths;
    if (events == NULL)
        return tool_fail(error, EXIT_FAILURE);
    s.recorder.events = events;

    s.is_batch |= s.iterations != NULL;
    if (!s.is_batch && !screen_is_possible()) {
        tool_say(
            "optop: printing plain text, as a screen needs a terminal that terminfo describes, "
            "and a build with ncurses");
        s.is_batch = true;
    }
    return s.is_batch ? watch(&s, -1) : watch_on_screen(&s);
}
