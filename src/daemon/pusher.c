#include "daemon/pusher.h"

#include "base/array.h"
#include "base/error.h"
#include "base/file.h"
#include "base/path.h"
#include "base/timespan.h"
#include "daemon/series.h"
#include "export/pprof.h"
#include "profile/quality.h"
#include "profile/query.h"

#include <fcntl.h>
#include <inttypes.h>
#include <malloc.h>
#include <signal.h>
#include <unistd.h>

#define BACK_OFF_NS_MIN NS_PER_SECOND
#define BACK_OFF_NS_MAX (120 * NS_PER_SECOND)
#define SHUTDOWN_GRACE_NS (2 * NS_PER_SECOND)

/* Half the rate that a server allows, so that catching up does not run into its limit. */
#define NS_PER_BYTE 500

#define LOCK_FOR_SCOPE(self) \
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&(self)->mutex)

enum { DOUBTFUL_TRIES_MAX = 3 };

/* The cause of a failure to read the session, which no pyroscope_answer has. */
enum { CAUSE_SESSION = INT_MIN };

/* All before `window` is done with, as are the first `tallies` in it. Between two windows, its end
 * is its start. */
struct position {
    struct session_window window;
    uint64_t tallies;
};

struct pusher {
    const struct push_options *options;
    const char *directory;
    const struct daemon_log *log;
    pyroscope *server;
    GThread *thread;

    /* The thread's own: */
    int position_fd;
    struct position position;
    unsigned batch_max; /* tallies in one request */
    unsigned doubtful_tries;
    int trouble_cause;
    uint64_t back_off_ns;

    GMutex mutex; /* for the rest */
    GCond changed;
    uint64_t offered_ns;
    uint64_t deadline_ns; /* monotonic; UINT64_MAX until it is told to end */
    uint64_t accepted, given_up;
    char *trouble; /* or NULL if the last request went well */
};

/* The file never changes size, so it can be rewritten on a full disk. */
static void save_position(pusher *self, struct position position)
{
    uint64_t words[] = {GUINT64_TO_LE(position.window.since_ns),
                        GUINT64_TO_LE(position.window.until_ns), GUINT64_TO_LE(position.tallies)};
    self->position = position;
    lseek(self->position_fd, 0, SEEK_SET);
    file_write_all(self->position_fd, words, sizeof words);
}

static void move_to(pusher *self, uint64_t unix_ns)
{
    save_position(self, (struct position){.window = {.since_ns = unix_ns, .until_ns = unix_ns}});
}

static bool load_position(pusher *self, GError **error)
{
    g_autofree char *path = g_build_filename(self->directory, "push_cursor", NULL);
    self->position_fd = path_open(path, O_RDWR | O_CREAT | O_NONBLOCK, 0600, error);
    if (self->position_fd < 0)
        return false;

    uint64_t words[3] = {0};
    bool is_read = file_read_at(self->position_fd, words, sizeof words, 0);
    self->position = (struct position){
        .window = {.since_ns = GUINT64_FROM_LE(words[0]), .until_ns = GUINT64_FROM_LE(words[1])},
        .tallies = GUINT64_FROM_LE(words[2]),
    };
    if (!is_read ||
        self->position.window.until_ns - self->position.window.since_ns > PUSH_INTERVAL_NS_MAX)
        move_to(self, clock_now_ns(CLOCK_REALTIME));
    return true;
}

static bool is_out_of_time(void *context)
{
    pusher *self = context;
    LOCK_FOR_SCOPE(self);
    return clock_now_ns(CLOCK_MONOTONIC) >= self->deadline_ns;
}

/* Returns false, at once, if the pusher has been told to end. */
static bool sleep_unless_ending(pusher *self, uint64_t length_ns)
{
    int64_t end_us = g_get_monotonic_time() + (int64_t)(length_ns / 1000);
    LOCK_FOR_SCOPE(self);
    while (self->deadline_ns == UINT64_MAX &&
           g_cond_wait_until(&self->changed, &self->mutex, end_us))
        continue;
    return self->deadline_ns == UINT64_MAX;
}

/* An outage is logged when it begins and when it ends, and again whenever its `cause` changes.
 * That is the `cause` of a pyroscope_answer, or CAUSE_SESSION. `reason` is NULL if all is well. */
static void set_trouble(pusher *self, const char *consequence, int cause, const char *reason)
{
    g_mutex_lock(&self->mutex);
    g_autofree char *before = self->trouble;
    self->trouble = g_strdup(reason);
    g_mutex_unlock(&self->mutex);

    if (reason != NULL && (before == NULL || cause != self->trouble_cause))
        daemon_log_event(self->log, "push failed, and %s: %s", consequence, reason);
    else if (reason == NULL && before != NULL)
        daemon_log_event(self->log, "push works again");
    self->trouble_cause = cause;
}

static void count(pusher *self, uint64_t *total, const struct profile_tally *tallies, unsigned n)
{
    LOCK_FOR_SCOPE(self);
    for (unsigned i = 0; i < n; i++)
        *total += tallies[i].amount.samples;
}

/* Returns one profile of the first `*n` of `tallies`, having lowered `*n` until they fit. */
static GBytes *render(const struct profile *profile, const struct profile_event *event,
                      const struct profile_tally *tallies, unsigned *n)
{
    struct pprof_request request = {
        .event = event, .depth_max = PYROSCOPE_DEPTH_MAX, .size_max = PYROSCOPE_SIZE_MAX};
    for (;; *n /= 2) {
        g_auto(profile_slice) batch = profile_slice_of_tallies(profile, tallies, *n);
        g_autoptr(GPtrArray) parts = export_pprof(&batch, &request);
        if (parts->len == 1 || *n == 1)
            return g_bytes_ref(parts->pdata[0]);
    }
}

/* A gzip file ends with this. */
static uint64_t uncompressed_size(GBytes *gzip)
{
    size_t size;
    uint32_t word;
    const char *bytes = g_bytes_get_data(gzip, &size);
    memcpy(&word, bytes + size - sizeof word, sizeof word);
    return GUINT32_FROM_LE(word);
}

/* Makes one request of the series' tallies from `first` on. Returns false if it is to be made again
 * after a back-off. */
static bool send_batch(pusher *self, const struct profile *profile, const struct series *series,
                       unsigned first)
{
    const struct profile_tally *tallies =
        &g_array_index(series->tallies, struct profile_tally, first);
    unsigned n = MIN(series->tallies->len - first, self->batch_max);
    g_autoptr(GBytes) body = render(profile, series->event, tallies, &n);
    struct pyroscope_answer answer =
        pyroscope_send(self->server, series->name, self->position.window, body);

    if (answer.verdict == PYROSCOPE_TOO_LARGE && n > 1) {
        self->batch_max = n / 2;
        return true;
    }
    if (answer.verdict == PYROSCOPE_UNAVAILABLE ||
        (answer.verdict == PYROSCOPE_DOUBTFUL && ++self->doubtful_tries < DOUBTFUL_TRIES_MAX)) {
        set_trouble(self, "will be retried", answer.cause, answer.reason);
        self->back_off_ns = CLAMP(self->back_off_ns * 2, BACK_OFF_NS_MIN, BACK_OFF_NS_MAX);
        self->back_off_ns = MAX(self->back_off_ns, answer.retry_after_ns);
        return false;
    }

    bool is_accepted = answer.verdict == PYROSCOPE_ACCEPTED;
    set_trouble(self, "those samples stay only in the session", answer.cause,
                is_accepted ? NULL : answer.reason);
    count(self, is_accepted ? &self->accepted : &self->given_up, tallies, n);
    save_position(self, (struct position){.window = self->position.window,
                                          .tallies = self->position.tallies + n});
    self->doubtful_tries = 0;
    self->back_off_ns = 0;
    sleep_unless_ending(self, uncompressed_size(body) * NS_PER_BYTE);
    return true;
}

static bool send_window(pusher *self)
{
    struct profile_query query = {
        .session_directory = self->directory,
        .selection = &(profile_selection){{0}},
        .window = self->position.window,
        .recorded_names_only = true,
    };
    g_autoptr(GError) error = NULL;
    g_autoptr(profile_t) profile = profile_open(&query, &error);
    if (profile == NULL && error_is(error, ERROR_SYSTEM)) {
        set_trouble(self, "will be retried", CAUSE_SESSION, error->message);
        self->back_off_ns = BACK_OFF_NS_MAX;
        return false;
    }
    if (profile == NULL) {
        if (!error_is(error, ERROR_NOT_FOUND)) /* as after a reset */
            set_trouble(self, "the session cannot be read", CAUSE_SESSION, error->message);
        return true;
    }

    g_autoptr(GPtrArray) all = series_split(&profile->selected);
    self->batch_max = PYROSCOPE_SAMPLES_MAX;
    for (uint64_t i = 0, start = 0; i < all->len; i++) {
        const struct series *series = all->pdata[i];
        while (self->position.tallies < start + series->tallies->len) {
            if (is_out_of_time(self) ||
                !send_batch(self, profile, series, (unsigned)(self->position.tallies - start)))
                return false;
        }
        start += series->tallies->len;
    }
    return true;
}

/* Returns how far the session can be read, once that is not where we are; or 0 to end. */
static uint64_t await_offer(pusher *self)
{
    LOCK_FOR_SCOPE(self);
    while (self->offered_ns == 0 || self->offered_ns == self->position.window.since_ns) {
        if (self->deadline_ns != UINT64_MAX)
            return 0;
        g_cond_wait(&self->changed, &self->mutex);
    }
    return self->offered_ns;
}

static void choose_window(pusher *self, uint64_t offered_ns)
{
    const struct session_window *window = &self->position.window;
    uint64_t oldest_ns = clock_now_ns(CLOCK_REALTIME) - PYROSCOPE_AGE_MAX_SECONDS * NS_PER_SECOND;
    if (window->since_ns < MIN(oldest_ns, offered_ns)) {
        g_autofree char *since = profile_format_time(window->since_ns);
        g_autofree char *until = profile_format_time(oldest_ns);
        daemon_log_event(
            self->log,
            "push: the server takes nothing over an hour old, so any samples from %s to %s "
            "stay only in the session",
            since, until);
        move_to(self, oldest_ns);
    }
    if (window->until_ns > offered_ns) /* the clock was set back */
        move_to(self, offered_ns);

    /* Offers come a little late, which is not worth a window of its own. */
    uint64_t interval_ns = self->options->interval_ns, left_ns = offered_ns - window->since_ns;
    uint64_t length_ns =
        left_ns < MIN(2 * interval_ns, PUSH_INTERVAL_NS_MAX) ? left_ns : interval_ns;
    if (window->since_ns == window->until_ns)
        save_position(self,
                      (struct position){.window = {.since_ns = window->since_ns,
                                                   .until_ns = window->since_ns + length_ns}});
}

static void *run(void *context)
{
    pusher *self = context;
    for (uint64_t offered_ns; (offered_ns = await_offer(self)) != 0 && !is_out_of_time(self);) {
        choose_window(self, offered_ns);
        bool is_sent = send_window(self);
        malloc_trim(0);

        /* The jitter keeps a fleet from coming back to its server all at once. */
        if (is_sent)
            move_to(self, self->position.window.until_ns);
        else if (!sleep_unless_ending(
                     self, (uint64_t)((double)self->back_off_ns * g_random_double_range(1, 1.25))))
            break;
    }
    return NULL;
}

pusher *pusher_new(const struct push_options *options, const char *directory,
                   const struct daemon_log *log, GError **error)
{
    pusher *self = g_new(pusher, 1);
    *self = (pusher){
        .options = options,
        .directory = directory,
        .log = log,
        .position_fd = -1,
        .deadline_ns = UINT64_MAX,
    };
    g_mutex_init(&self->mutex);
    g_cond_init(&self->changed);
    self->server = pyroscope_new(&options->server, is_out_of_time, self, error);
    if (self->server == NULL || !load_position(self, error)) {
        pusher_free(self);
        return NULL;
    }

    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    self->thread = g_thread_new("push", run, self);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return self;
}

static void announce(pusher *self, uint64_t *field, uint64_t value)
{
    LOCK_FOR_SCOPE(self);
    *field = value;
    g_cond_signal(&self->changed);
}

void pusher_free(pusher *self)
{
    if (self == NULL)
        return;
    announce(self, &self->deadline_ns, clock_now_ns(CLOCK_MONOTONIC) + SHUTDOWN_GRACE_NS);
    g_clear_pointer(&self->thread, g_thread_join);
    pyroscope_free(self->server);
    file_close(&self->position_fd);
    g_mutex_clear(&self->mutex);
    g_cond_clear(&self->changed);
    g_free(self->trouble);
    g_free(self);
}

void pusher_offer(pusher *self, uint64_t until_unix_ns)
{
    announce(self, &self->offered_ns, until_unix_ns);
}

char *pusher_describe(pusher *self)
{
    LOCK_FOR_SCOPE(self);
    g_autofree char *trouble = g_strdelimit(g_strdup(self->trouble ?: ""), "\r\n", ' ');
    return g_strdup_printf("%" PRIu64 " samples accepted, %" PRIu64 " refused%s%s", self->accepted,
                           self->given_up, trouble[0] != '\0' ? "; failing: " : "", trouble);
}
