/* While sampling, the recorder's loop is the main loop and calls serve(). While paused, ours does.
 * A request that needs the recorder gone makes serve() end the recording, and is met afterwards. */
#include "daemon/service.h"

#include "base/array.h"
#include "base/error.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "base/timespan.h"
#include "daemon/control.h"
#include "daemon/lock.h"
#include "daemon/retention_thread.h"

#include <inttypes.h>
#include <malloc.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#define SYNC_INTERVAL_NS (60 * NS_PER_SECOND)
#define STATISTICS_INTERVAL_NS (600 * NS_PER_SECOND)

/* How long to wait for the samples so far to be written. A status can do with older counts, and
 * opcontrol waits a minute for a dump. */
#define STATUS_PATIENCE_NS NS_PER_SECOND
#define SYNC_PATIENCE_NS (5 * NS_PER_SECOND)
#define DUMP_PATIENCE_NS (50 * NS_PER_SECOND)

struct service {
    daemon_config *config;
    const struct daemon_log *log;
    const char *directory;
    int lock_fd, signal_fd;
    int epoll_fd; /* of the signals and the control socket */
    control_server *control;
    retention_thread *retention;
    pusher *pusher;    /* or NULL */
    bool samples_time; /* one of the events is a timer */

    recorder *recording; /* NULL while paused */
    GString *notices;
    struct recording_counts past, current; /* of the recordings that have ended; of this one */
    GError *failure; /* why nothing could be written at the last sync_session() */
    bool is_behind;  /* the last sync_session() gave up waiting for the samples to be written */
    uint64_t synced_ns, reported_ns;

    struct control_request deferred; /* until the recording has ended */
    bool is_ending;
};

static void log_statistics(service *self)
{
    const struct recording_counts *past = &self->past, *current = &self->current;
    const struct {
        const char *name;
        uint64_t count;
    } rows[] = {
        {"samples", past->samples + current->samples},
        {"samples lost", past->losses[LOSS_SAMPLES] + current->losses[LOSS_SAMPLES]},
        {"stacks truncated", past->truncated + current->truncated},
        {"times mappings were lost", past->losses[LOSS_MAPPINGS] + current->losses[LOSS_MAPPINGS]},
        {"times throttled", past->losses[LOSS_THROTTLED] + current->losses[LOSS_THROTTLED]},
    };
    daemon_log_open(self->log, NULL);
    daemon_log_dated(self->log, "");
    daemon_log_line(self->log, "-- OProfile Statistics --");
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++)
        daemon_log_line(self->log, "Nr. %s: %" PRIu64, rows[i].name, rows[i].count);
    self->reported_ns = clock_now_ns(CLOCK_MONOTONIC);
}

/* Makes all earlier samples readable, and tells the pusher so. */
static bool sync_session(service *self, uint64_t patience_ns, GError **error)
{
    uint64_t now_unix_ns = clock_now_ns(CLOCK_REALTIME);
    g_autoptr(GError) before = g_steal_pointer(&self->failure);
    self->is_behind = self->recording != NULL &&
                      !recorder_sync(self->recording, patience_ns, &self->current, &self->failure);
    if (self->pusher != NULL && !self->is_behind)
        pusher_offer(self->pusher, now_unix_ns);
    self->synced_ns = clock_now_ns(CLOCK_MONOTONIC);

    if (self->failure != NULL && before == NULL)
        daemon_log_event(self->log, "samples are being lost: %s", self->failure->message);
    if (self->failure == NULL && before != NULL && self->recording != NULL)
        daemon_log_event(self->log, "the session can be written again");
    if (self->failure != NULL) {
        g_propagate_error(error, g_error_copy(self->failure));
        return false;
    }
    return !self->is_behind ||
           fail(error, ERROR_SYSTEM,
                "the samples are still waiting to be written; see whether the file system of %s "
                "answers, and try again",
                self->directory);
}

/* The pusher is offered samples well before their age has them deleted. */
static uint64_t sync_interval_ns(const service *self)
{
    if (self->pusher == NULL)
        return SYNC_INTERVAL_NS;
    return MIN(self->config->push.interval_ns, self->config->retention.age_ns / 2);
}

static void do_what_is_due(service *self)
{
    uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
    bool are_statistics_due =
        now_ns - self->reported_ns >= STATISTICS_INTERVAL_NS && !self->is_behind;
    if (now_ns - self->synced_ns >= sync_interval_ns(self) || are_statistics_due)
        sync_session(self, SYNC_PATIENCE_NS, NULL);

    /* The log lies beside the session, and would stall with it. */
    if (are_statistics_due && !self->is_behind)
        log_statistics(self);
}

static bool start_sampling(service *self, GError **error)
{
    if (self->recording != NULL)
        return true;
    g_autoptr(recorder) recording = recorder_new(&self->config->recorder, error);
    if (recording == NULL || !recorder_start(recording, error))
        return false;

    g_autofree char *notices = text_join("; ", recorder_notices(recording));
    g_string_assign(self->notices, notices);
    self->recording = g_steal_pointer(&recording);
    return true;
}

static void record(service *self)
{
    struct recorder_summary summary;
    g_autoptr(GError) error = NULL;
    if (!recorder_run(self->recording, &summary, &error))
        daemon_log_event(self->log, "the last samples were lost: %s", error->message);
    g_clear_pointer(&self->recording, recorder_free);
    malloc_trim(0);

    self->past.samples += summary.counts.samples;
    self->past.truncated += summary.counts.truncated;
    for (size_t i = 0; i < SESSION_LOSS_KINDS; i++)
        self->past.losses[i] += summary.counts.losses[i];
    self->current = (struct recording_counts){0};
    sync_session(self, SYNC_PATIENCE_NS, NULL);
}

static char *describe_status(service *self)
{
    sync_session(self, STATUS_PATIENCE_NS, NULL);
    GString *text = g_string_new(self->recording != NULL ? "running\n" : "paused\n");
    g_string_append_printf(text, "Samples: %" PRIu64 " recorded, %" PRIu64 " lost\n",
                           self->past.samples + self->current.samples,
                           self->past.losses[LOSS_SAMPLES] + self->current.losses[LOSS_SAMPLES]);
    if (self->failure != NULL)
        g_string_append_printf(text, "Samples are being lost: %s\n", self->failure->message);
    if (self->is_behind)
        g_string_append(text, "Newer samples are waiting to be written, and are not counted\n");
    if (self->pusher != NULL) {
        g_autofree char *progress = pusher_describe(self->pusher);
        g_string_append_printf(text, "Pushed: %s\n", progress);
    }
    return g_string_free(text, FALSE);
}

/* Old scripts wait for this file. */
static void mark_dump_complete(const service *self)
{
    auto_fd fd = path_create_below(self->directory, "complete_dump", 0600, NULL);
    file_write_all(fd, "1\n", 2);
}

static void answer(service *self, struct control_request *request, bool was_sampling)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *text = NULL;

    switch (request->verb) {
    case CONTROL_STATUS:
        text = describe_status(self);
        break;
    case CONTROL_START:
        if (start_sampling(self, &error))
            text = g_strdup(self->notices->str);
        break;
    case CONTROL_DUMP:
        if (sync_session(self, DUMP_PATIENCE_NS, &error))
            mark_dump_complete(self);
        break;
    case CONTROL_STOP:
        mark_dump_complete(self);
        break;
    case CONTROL_RESET:
        pusher_await_count(self->pusher);
        session_reset(self->directory, &error);
        break;
    case CONTROL_SAVE:
        pusher_await_count(self->pusher);
        retention_thread_pause(self->retention);
        session_save(self->directory, request->argument, &error);
        retention_thread_resume(self->retention);
        break;
    case CONTROL_SHUTDOWN:
        self->is_ending = true;
        break;
    default:
        fail(&error, ERROR_UNSUPPORTED, "the daemon is older than this opcontrol; restart it");
    }

    if (was_sampling && (request->verb == CONTROL_RESET || request->verb == CONTROL_SAVE))
        start_sampling(self, error == NULL ? &error : NULL);
    if (error != NULL && request->fd < 0)
        daemon_log_event(self->log, "%s", error->message);
    control_reply(request, text, error);
}

static bool take_request(service *self, struct control_request *request)
{
    for (struct signalfd_siginfo info; read(self->signal_fd, &info, sizeof info) > 0;) {
        if (info.ssi_signo == SIGHUP) {
            daemon_log_open(self->log, NULL);
            continue;
        }
        *request = (struct control_request){.fd = -1, .verb = CONTROL_SHUTDOWN};
        if (info.ssi_signo == SIGUSR1 || info.ssi_signo == SIGUSR2)
            request->verb = info.ssi_signo == SIGUSR1 ? CONTROL_START : CONTROL_STOP;
        return true;
    }
    return control_take(self->control, request);
}

static bool ends_recording(enum control_verb verb)
{
    return verb == CONTROL_STOP || verb == CONTROL_RESET || verb == CONTROL_SAVE ||
           verb == CONTROL_SHUTDOWN;
}

/* Meets one request at most, since that may change whose loop this is. */
static bool serve(void *context, recorder *recording)
{
    service *self = context;
    do_what_is_due(self);

    struct control_request request;
    if (!take_request(self, &request))
        return true;
    if (recording != NULL && ends_recording(request.verb)) {
        self->deferred = request;
        return false;
    }
    answer(self, &request, false);
    return true;
}

static void begin_pushing(service *self)
{
    if (!self->samples_time)
        daemon_log_event(self->log, "push: no event is a timer, so Pyroscope's CPU view will be "
                                    "empty; to fill it, add the event cpu-clock");
    pusher_begin(self->pusher);
}

void service_run(service *self)
{
    daemon_log_dated(self->log, "oprofiled started ");
    if (self->notices->len > 0)
        daemon_log_line(self->log, "%s", self->notices->str);
    retention_thread_begin_logging(self->retention);
    if (self->pusher != NULL)
        begin_pushing(self);

    while (!self->is_ending) {
        if (self->recording == NULL) {
            epoll_wait(self->epoll_fd, &(struct epoll_event){0}, 1, 1000);
            serve(self, NULL);
            continue;
        }

        /* Unless serve() ends it, the recorder has caught a signal before we could. */
        self->deferred = (struct control_request){.fd = -1, .verb = CONTROL_SHUTDOWN};
        record(self);
        answer(self, &self->deferred, true);
    }

    g_clear_pointer(&self->retention, retention_thread_stop);
    g_clear_pointer(&self->pusher, pusher_free);
    log_statistics(self);
    daemon_log_dated(self->log, "oprofiled stopped ");
}

static bool watch_for_requests(service *self, GError **error)
{
    static const int handled[] = {SIGTERM, SIGINT, SIGHUP, SIGUSR1, SIGUSR2};
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < G_N_ELEMENTS(handled); i++)
        sigaddset(&signals, handled[i]);
    sigprocmask(SIG_BLOCK, &signals, NULL);

    /* The recorder leaves an ignored SIGHUP alone, and being blocked, it still reaches us. */
    signal(SIGHUP, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);

    struct epoll_event readable = {.events = EPOLLIN};
    self->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
    self->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    self->config->recorder.companion =
        (struct recorder_companion){.fd = self->epoll_fd, .serve = serve, .context = self};
    return (epoll_ctl(self->epoll_fd, EPOLL_CTL_ADD, self->signal_fd, &readable) == 0 &&
            epoll_ctl(self->epoll_fd, EPOLL_CTL_ADD, control_fd(self->control), &readable) == 0) ||
           fail_errno(error, "cannot watch for requests");
}

static bool has_timer(const GArray *events)
{
    ARRAY_FOR_EACH (struct event_spec, spec, events) {
        if ((spec->kind.traits & TRAIT_CLOCK) != 0)
            return true;
    }
    return false;
}

service *service_new(daemon_config *config, const struct daemon_log *log, bool is_paused,
                     GError **error)
{
    const char *directory = config->recorder.session_directory;
    g_autoptr(GArray) events = daemon_config_plan(config, error);
    int lock_fd = events != NULL ? daemon_lock_take(directory, error) : -1;
    if (lock_fd < 0)
        return NULL;

    g_autoptr(service) self = g_new(service, 1);
    *self = (service){
        .config = config,
        .log = log,
        .directory = directory,
        .lock_fd = lock_fd,
        .signal_fd = -1,
        .epoll_fd = -1,
        .samples_time = has_timer(events),
        .notices = g_string_new(NULL),
    };
    self->synced_ns = self->reported_ns = clock_now_ns(CLOCK_MONOTONIC);

    self->control = control_listen(directory, error);
    if (self->control == NULL || !watch_for_requests(self, error))
        return NULL;
    if (config->push.server.url != NULL &&
        (self->pusher = pusher_new(&config->push, directory, log, error)) == NULL)
        return NULL;

    /* The room that this makes may be needed to start. */
    self->retention = retention_thread_start(config, log, self->pusher);
    if ((!is_paused && !start_sampling(self, error)) || !daemon_log_open(log, error))
        return NULL;
    return g_steal_pointer(&self);
}

void service_free(service *self)
{
    if (self == NULL)
        return;
    recorder_free(self->recording);
    retention_thread_stop(self->retention);
    pusher_free(self->pusher);
    control_close(self->control);
    daemon_lock_release(self->directory, self->lock_fd);
    file_close(&self->signal_fd);
    file_close(&self->epoll_fd);
    g_string_free(self->notices, TRUE);
    g_clear_error(&self->failure);
    g_free(self);
}

const char *service_notices(const service *self)
{
    return self->notices->str;
}
