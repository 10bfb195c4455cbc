#include "daemon/pusher.h"

#include "base/error.h"
#include "daemon/push_losses.h"
#include "daemon/push_schedule.h"
#include "daemon/push_window.h"
#include "profile/quality.h"

#include <inttypes.h>
#include <malloc.h>
#include <signal.h>

#define SHUTDOWN_GRACE_NS (2 * NS_PER_SECOND)
#define COUNT_PATIENCE_US (5 * G_TIME_SPAN_SECOND)
#define AGE_NS_MAX (PYROSCOPE_AGE_MAX_SECONDS * NS_PER_SECOND)

/* Half the rate that a server allows, so that catching up does not run into its limit. */
#define NS_PER_BYTE 500

#define LOCK_FOR_SCOPE(self) \
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&(self)->mutex)

#define REASON_TOO_OLD "the server takes nothing over an hour old"

/* The cause of a failure to read the session, which no pyroscope_answer has. */
enum { CAUSE_SESSION = INT_MIN };

struct pusher {
    const struct push_options *options;
    const char *directory;
    const struct daemon_log *log;
    pyroscope *server;
    GThread *thread;

    /* The thread's own: */
    push_queue *queue;
    push_schedule *schedule;
    push_window *window; /* the last that was read; or NULL */
    struct push_losses losses;
    uint64_t next_request_ns; /* monotonic: the soonest that keeps to NS_PER_BYTE */
    bool is_outage_logged;
    int outage_cause; /* that of a pyroscope_answer, or CAUSE_SESSION */

    GMutex mutex; /* for the rest */
    GCond changed;
    uint64_t offered_ns, handled_offer_ns;
    uint64_t counted_ns;                         /* the queue's cursor */
    uint64_t deadline_ns;                        /* monotonic; UINT64_MAX until it is told to end */
    uint64_t accepted, refused, missed, waiting; /* samples */
    char *trouble;                               /* or NULL if all is well */
};

static uint64_t read_shared(pusher *self, const uint64_t *field)
{
    LOCK_FOR_SCOPE(self);
    return *field;
}

static void write_shared(pusher *self, uint64_t *field, uint64_t value)
{
    LOCK_FOR_SCOPE(self);
    *field = value;
    g_cond_broadcast(&self->changed);
}

static bool is_ending(pusher *self)
{
    return read_shared(self, &self->deadline_ns) != UINT64_MAX;
}

static bool is_out_of_time(pusher *self)
{
    return clock_now_ns(CLOCK_MONOTONIC) >= read_shared(self, &self->deadline_ns);
}

static void set_trouble(pusher *self, const char *reason)
{
    LOCK_FOR_SCOPE(self);
    g_free(self->trouble);
    self->trouble = g_strdup(reason);
}

/* An outage is logged when it begins, and again whenever its `cause` changes. */
static void note_outage(pusher *self, int cause, const char *reason)
{
    set_trouble(self, reason);
    if (!self->is_outage_logged || cause != self->outage_cause)
        daemon_log_event(self->log, "push failed%s: %s",
                         is_ending(self) ? "" : ", and will be retried for up to an hour", reason);
    self->is_outage_logged = true;
    self->outage_cause = cause;
}

static void note_success(pusher *self)
{
    if (push_schedule_has_failures(self->schedule))
        return;
    set_trouble(self, NULL);
    if (self->is_outage_logged)
        daemon_log_event(self->log, "push works again");
    self->is_outage_logged = false;
}

static void add_to_total(pusher *self, uint64_t *total, uint64_t samples)
{
    LOCK_FOR_SCOPE(self);
    *total += samples;
    self->waiting = push_queue_samples(self->queue);
}

/* Frees `item`. */
static void give_up_item(pusher *self, struct push_item *item, const char *reason)
{
    struct push_loss loss = {
        .samples = item->samples_left, .window = item->window, .reason = reason};
    push_losses_add(&self->losses, loss);
    push_queue_subtract(self->queue, item, loss.samples);
    add_to_total(self, &self->missed, loss.samples);
}

static char *describe_uncounted_loss(struct session_window span, const char *reason)
{
    g_autofree char *times = push_losses_describe_span(span);
    return g_strdup_printf("push: gave up any samples %s: %s", times, reason);
}

static bool read_window(pusher *self, struct session_window span, GError **error)
{
    if (push_window_is(self->window, span))
        return true;
    push_window_free(self->window);
    self->window = push_window_read(self->directory, span, error);
    return self->window != NULL;
}

/* Counting: from the session to the queue. */

static void move_cursor(pusher *self, uint64_t unix_ns)
{
    push_queue_move_cursor(self->queue, unix_ns);
    LOCK_FOR_SCOPE(self);
    self->counted_ns = unix_ns;
    self->waiting = push_queue_samples(self->queue);
}

/* Moves the cursor to `until_ns` without counting what lies between. */
static void skip_to(pusher *self, uint64_t until_ns, const char *reason)
{
    struct session_window span = {.since_ns = self->counted_ns, .until_ns = until_ns};
    g_autofree char *line = describe_uncounted_loss(span, reason);
    daemon_log_event(self->log, "%s", line);
    move_cursor(self, until_ns);
}

static struct session_window next_window(const pusher *self, uint64_t offered_ns)
{
    struct session_window window = push_queue_cursor(self->queue).window;
    if (window.since_ns != window.until_ns)
        return window;

    /* Offers come a little late, which is not worth a window of its own. */
    uint64_t interval_ns = self->options->interval_ns;
    bool is_last = offered_ns - window.since_ns < MIN(2 * interval_ns, PUSH_INTERVAL_NS_MAX);
    window.until_ns = is_last ? offered_ns : window.since_ns + interval_ns;
    return window;
}

static bool count_window(pusher *self, struct session_window span, GError **error)
{
    if (!read_window(self, span, error))
        return false;
    push_window_enqueue(self->window, push_queue_cursor(self->queue).tallies_done, self->queue);
    move_cursor(self, span.until_ns);
    return true;
}

/* The session now has two stretches with the same times, and the server has the first, unless that
 * was too far in the future for it. */
static void follow_clock_back(pusher *self, uint64_t offered_ns)
{
    if (self->counted_ns - offered_ns > PYROSCOPE_LEAD_MAX_SECONDS * NS_PER_SECOND) {
        move_cursor(self, offered_ns);
        return;
    }
    struct session_window span = {.since_ns = offered_ns, .until_ns = self->counted_ns};
    g_autofree char *line = describe_uncounted_loss(
        span, "the clock was set back, and that time has been pushed already");
    daemon_log_event(self->log, "%s", line);
}

static void count_until(pusher *self, uint64_t offered_ns)
{
    if (offered_ns < self->counted_ns)
        follow_clock_back(self, offered_ns);
    if (self->counted_ns + AGE_NS_MAX < offered_ns)
        skip_to(self, offered_ns - AGE_NS_MAX, REASON_TOO_OLD);

    while (self->counted_ns < offered_ns && !is_out_of_time(self)) {
        struct session_window span = next_window(self, offered_ns);
        g_autoptr(GError) error = NULL;
        if (count_window(self, span, &error))
            continue;
        if (error_is(error, ERROR_SYSTEM)) {
            note_outage(self, CAUSE_SESSION, error->message);
            return;
        }
        skip_to(self, span.until_ns, error->message);
    }
}

static void handle_offer(pusher *self)
{
    uint64_t offered_ns = read_shared(self, &self->offered_ns);
    if (offered_ns == self->handled_offer_ns)
        return;
    count_until(self, offered_ns);
    write_shared(self, &self->handled_offer_ns, offered_ns);
}

/* Sending: from the queue to the server. */

/* A request can take a minute, and counting goes on meanwhile. That only adds to the queue. */
static bool keep_counting_unless_out_of_time(void *context)
{
    handle_offer(context);
    return is_out_of_time(context);
}

static void give_up_old_items(pusher *self)
{
    uint64_t oldest_ns = clock_now_ns(CLOCK_REALTIME) - AGE_NS_MAX;
    for (const GList *items; (items = push_queue_items(self->queue)) != NULL;) {
        struct push_item *item = items->data;
        if (item->window.since_ns >= oldest_ns)
            break;
        give_up_item(self, item, REASON_TOO_OLD);
    }
}

/* An item that has lost samples from the session can still be sent, if none of it has been. */
static void recount(pusher *self, struct push_item *item)
{
    uint64_t samples = push_window_samples_of(self->window, item);
    if (samples == item->samples || samples == 0 || item->tallies_done != 0)
        return;
    struct push_loss loss = {.samples = excess_of(item->samples, samples),
                             .window = item->window,
                             .reason = PUSH_REASON_REMOVED};
    push_queue_recount(self->queue, item, samples);
    add_to_total(self, &self->missed, loss.samples);
    if (loss.samples != 0)
        push_losses_add(&self->losses, loss);
}

/* May free `item`. */
static void finish_part(pusher *self, struct push_item *item, const push_part *part,
                        uint64_t *total)
{
    item->tallies_done += part->tallies;
    item->parts_done++;
    push_queue_subtract(self->queue, item, part->samples);
    add_to_total(self, total, part->samples);
}

/* May free `item`. */
static void send_part(pusher *self, struct push_item *item, const push_part *part)
{
    struct pyroscope_answer answer =
        pyroscope_send(self->server, part->series_name, item->window, part->profile);
    uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
    push_schedule_note(self->schedule, item->series_key, &answer, now_ns);
    self->next_request_ns = now_ns + part->plain_size * NS_PER_BYTE;

    if (answer.verdict == PYROSCOPE_ACCEPTED) {
        finish_part(self, item, part, &self->accepted);
        note_success(self);
    } else if (answer.verdict == PYROSCOPE_TOO_LARGE && part->tallies > 1) {
        item->part_tallies_max = part->tallies / 2;
        push_queue_subtract(self->queue, item, 0);
    } else if (answer.verdict == PYROSCOPE_TOO_LARGE || answer.verdict == PYROSCOPE_REFUSED) {
        push_losses_add(&self->losses, (struct push_loss){.samples = part->samples,
                                                          .window = item->window,
                                                          .series_name = part->series_name,
                                                          .reason = answer.reason});
        finish_part(self, item, part, &self->refused);
        set_trouble(self, answer.reason);
    } else {
        note_outage(self, answer.cause, answer.reason);
    }
}

/* May free `item`. */
static void send_next_part(pusher *self, struct push_item *item)
{
    g_autoptr(GError) error = NULL;
    g_auto(push_part) part = {0};
    if (read_window(self, item->window, &error)) {
        recount(self, item);
        push_window_make_part(self->window, item, &part, &error);
    }

    if (error == NULL) {
        send_part(self, item, &part);
    } else if (error_is(error, ERROR_SYSTEM)) {
        struct pyroscope_answer no_answer = {.verdict = PYROSCOPE_UNAVAILABLE};
        push_schedule_note(self->schedule, item->series_key, &no_answer,
                           clock_now_ns(CLOCK_MONOTONIC));
        note_outage(self, CAUSE_SESSION, error->message);
    } else {
        give_up_item(self, item, error->message);
    }
}

/* The thread. */

/* Returns at the monotonic time `due_ns`, at an offer, or when the pusher is told to end. */
static void wait_until(pusher *self, uint64_t due_ns)
{
    LOCK_FOR_SCOPE(self);
    while (self->deadline_ns == UINT64_MAX && self->offered_ns == self->handled_offer_ns) {
        if (due_ns == UINT64_MAX)
            g_cond_wait(&self->changed, &self->mutex);
        else if (!g_cond_wait_until(&self->changed, &self->mutex, (int64_t)(due_ns / 1000 + 1)))
            break;
    }
}

static void log_what_is_left(const pusher *self)
{
    const GList *items = push_queue_items(self->queue);
    if (items == NULL)
        return;
    const struct push_item *oldest = items->data;
    g_autofree char *expiry = profile_format_time(oldest->window.since_ns + AGE_NS_MAX);
    daemon_log_event(self->log,
                     "push: %" PRIu64 " samples are left unsent; the next daemon sends them all "
                     "if it reaches the server before %s",
                     push_queue_samples(self->queue), expiry);
}

static void *run(void *context)
{
    pusher *self = context;
    while (!is_out_of_time(self)) {
        /* This is read first, so that an offer made just before the end is not missed. */
        bool must_end = is_ending(self);
        handle_offer(self);
        give_up_old_items(self);

        uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC), due_ns;
        struct push_item *item =
            push_schedule_next(self->schedule, push_queue_items(self->queue), now_ns, &due_ns);
        if (item != NULL && (now_ns >= self->next_request_ns || must_end)) {
            send_next_part(self, item);
        } else if (item != NULL) {
            wait_until(self, self->next_request_ns);
        } else if (must_end) {
            break;
        } else {
            push_losses_flush(&self->losses);
            g_clear_pointer(&self->window, push_window_free);
            malloc_trim(0);
            wait_until(self, due_ns);
        }
    }
    push_losses_flush(&self->losses);
    log_what_is_left(self);
    return NULL;
}

/* Windows end on whole milliseconds, as the timestamps of their parts are told apart by those. */
static uint64_t whole_milliseconds(uint64_t unix_ns)
{
    return unix_ns / NS_PER_MS * NS_PER_MS;
}

/* A daemon that was killed leaves an interval or so uncounted, which retention may be about to
 * delete, or which may be too old by now. A failure is met again at the first offer. */
static void count_last_daemons_end(pusher *self)
{
    uint64_t length_ns = MIN(2 * self->options->interval_ns, PUSH_INTERVAL_NS_MAX);
    uint64_t until_ns =
        whole_milliseconds(MIN(self->counted_ns + length_ns, clock_now_ns(CLOCK_REALTIME)));
    while (self->counted_ns < until_ns && count_window(self, next_window(self, until_ns), NULL))
        continue;
}

pusher *pusher_new(const struct push_options *options, const char *directory,
                   const struct daemon_log *log, GError **error)
{
    pusher *self = g_new(pusher, 1);
    *self = (pusher){
        .options = options,
        .directory = directory,
        .log = log,
        .schedule = push_schedule_new(),
        .losses = {.log = log},
        .deadline_ns = UINT64_MAX,
    };
    g_mutex_init(&self->mutex);
    g_cond_init(&self->changed);
    self->server = pyroscope_new(&options->server, keep_counting_unless_out_of_time, self, error);
    self->queue = self->server != NULL ? push_queue_open(directory, error) : NULL;
    if (self->queue == NULL) {
        pusher_free(self);
        return NULL;
    }

    self->counted_ns = push_queue_cursor(self->queue).window.since_ns;
    self->waiting = push_queue_samples(self->queue);
    count_last_daemons_end(self);
    return self;
}

void pusher_begin(pusher *self)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    self->thread = g_thread_new("push", run, self);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void pusher_free(pusher *self)
{
    if (self == NULL)
        return;
    write_shared(self, &self->deadline_ns, clock_now_ns(CLOCK_MONOTONIC) + SHUTDOWN_GRACE_NS);
    g_clear_pointer(&self->thread, g_thread_join);
    pyroscope_free(self->server);
    push_window_free(self->window);
    push_schedule_free(self->schedule);
    push_queue_free(self->queue);
    g_mutex_clear(&self->mutex);
    g_cond_clear(&self->changed);
    g_free(self->trouble);
    g_free(self);
}

void pusher_offer(pusher *self, uint64_t until_unix_ns)
{
    write_shared(self, &self->offered_ns, whole_milliseconds(until_unix_ns));
}

void pusher_await_count(pusher *self)
{
    if (self == NULL)
        return;
    int64_t end_us = g_get_monotonic_time() + COUNT_PATIENCE_US;
    LOCK_FOR_SCOPE(self);
    while (self->handled_offer_ns != self->offered_ns &&
           g_cond_wait_until(&self->changed, &self->mutex, end_us))
        continue;
}

char *pusher_explain_deletion(pusher *self, struct session_window span)
{
    if (self == NULL)
        return NULL;
    span.since_ns = MAX(span.since_ns, read_shared(self, &self->counted_ns));
    if (span.since_ns >= span.until_ns)
        return NULL;
    return describe_uncounted_loss(
        span, "they were deleted before their turn; raise that limit, or lower --push-interval");
}

char *pusher_describe(pusher *self)
{
    LOCK_FOR_SCOPE(self);
    GString *line = g_string_new(NULL);
    g_string_printf(line, "%" PRIu64 " samples accepted, %" PRIu64 " refused", self->accepted,
                    self->refused);
    if (self->missed != 0)
        g_string_append_printf(line, ", %" PRIu64 " too old or deleted", self->missed);
    if (self->waiting != 0)
        g_string_append_printf(line, ", %" PRIu64 " waiting", self->waiting);
    if (self->trouble != NULL)
        g_string_append_printf(line, "; failing: %s", self->trouble);
    return g_strdelimit(g_string_free(line, FALSE), "\r\n", ' ');
}
