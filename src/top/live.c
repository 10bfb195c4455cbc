/* The parent sends a byte to have all samples written. Each message from the child is a mark, a
 * byte for an exit status, and text. */
#include "top/live.h"

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "base/timespan.h"
#include "profile/query.h"
#include "session/retention.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* A refresh reads the definitions of every segment in its window, so segments are short. */
#define SEGMENT_NS (20 * NS_PER_SECOND)
#define SEGMENT_BYTES (UINT64_C(16) << 20)
#define KEPT_BYTES (UINT64_C(256) << 20)
#define KEPT_NS (3600 * NS_PER_SECOND)

/* After this long, a refresh shows the samples that have been written so far. */
#define SYNC_PATIENCE_NS (10 * NS_PER_SECOND)

enum { COMMAND_PATIENCE_MS = 3000 };
enum mark { MARK_DONE = '+', MARK_FAILED = '-', MARK_ENDED = '=' };

struct message {
    uint8_t mark, status;
    char text[4094];
};

struct live {
    char *directory;
    int channel;
    pid_t child;
    char *notices;
    struct live_selection selection;
    uint64_t start_ns, start_unix_ns;
    bool has_ended;
    int status;
};

struct child {
    int channel;
    bool has_command;
    struct retention retention;
};

static void remove_session(const char *directory)
{
    g_autofree char *samples = g_build_filename(directory, "samples", NULL);
    g_autofree char *current = g_build_filename(samples, "current", NULL);
    session_reset(directory, NULL);
    rmdir(current);
    rmdir(samples);
    rmdir(directory);
}

static void send_to_parent(int channel, enum mark mark, int status, const char *text)
{
    struct message message = {.mark = (uint8_t)mark, .status = (uint8_t)status, .text = ""};
    g_strlcpy(message.text, text, sizeof message.text);
    send(channel, &message, sizeof message, MSG_NOSIGNAL);
}

static bool serve(void *context, recorder *recording)
{
    struct child *child = context;
    retention_enforce(&child->retention, clock_now_ns(CLOCK_REALTIME));

    ssize_t size = recv(child->channel, &(char){0}, 1, MSG_DONTWAIT);
    if (size > 0) {
        g_autoptr(GError) error = NULL;
        recorder_sync(recording, SYNC_PATIENCE_NS, &(struct recording_counts){0}, &error);
        send_to_parent(child->channel, error == NULL ? MARK_DONE : MARK_FAILED, 0,
                       error == NULL ? "" : error->message);
    }
    if (size > 0 || (size < 0 && errno == EAGAIN))
        return true;
    if (child->has_command)
        kill(0, SIGTERM);
    return false;
}

static void record(struct recorder_options options, const char *directory, int channel)
{
    struct child child = {
        .channel = channel,
        .has_command = options.target == TARGET_COMMAND,
        .retention = {.directory = directory,
                      .limits = {.bytes = KEPT_BYTES,
                                 .segment_bytes = SEGMENT_BYTES,
                                 .age_ns = KEPT_NS}},
    };
    options.session_directory = directory;
    options.policy = (struct segment_policy){
        .segment_ns = SEGMENT_NS, .segment_bytes = SEGMENT_BYTES, .outlasts_errors = true};
    options.companion =
        (struct recorder_companion){.fd = channel, .serve = serve, .context = &child};

    g_autoptr(GError) error = NULL;
    g_autoptr(recorder) recording = recorder_new(&options, &error);
    if (recording == NULL || !recorder_start(recording, &error)) {
        const struct command_end *end = recording != NULL ? recorder_command_end(recording) : NULL;
        send_to_parent(channel, MARK_FAILED,
                       end != NULL && !end->has_run ? end->status : EXIT_FAILURE, error->message);
        return;
    }

    g_autofree char *notices = text_join("; ", recorder_notices(recording));
    send_to_parent(channel, MARK_DONE, 0, notices);

    bool is_written = recorder_run(recording, &(struct recorder_summary){0}, &error);
    const struct command_end *end = recorder_command_end(recording);
    send_to_parent(channel, MARK_ENDED, end != NULL ? end->status : 0,
                   is_written ? "" : error->message);
}

/* In a session of its own, neither it nor the command can touch the terminal or get its signals. */
G_GNUC_NORETURN static void run_child(const struct recorder_options *options, const char *directory,
                                      int channel, int output_fd)
{
    setsid();
    if (output_fd >= 0) {
        auto_fd null = open("/dev/null", O_RDONLY | O_CLOEXEC);
        dup2(null, STDIN_FILENO);
        dup2(output_fd, STDOUT_FILENO);
        dup2(output_fd, STDERR_FILENO);
    }
    record(*options, directory, channel);
    while (recv(channel, &(char){0}, 1, 0) > 0)
        continue;
    remove_session(directory);
    _exit(EXIT_SUCCESS);
}

static bool receive_from_child(live *self, struct message *message, GError **error)
{
    if (TEMP_FAILURE_RETRY(recv(self->channel, message, sizeof *message, 0)) != sizeof *message)
        *message = (struct message){
            .mark = MARK_ENDED, .status = EXIT_FAILURE, .text = "the recorder has died"};
    if (message->mark == MARK_ENDED) {
        self->has_ended = true;
        self->status = message->status;
    }
    return message->mark == MARK_DONE || message->text[0] == '\0' ||
           fail(error, ERROR_SYSTEM, "%s", message->text);
}

live *live_start(const struct recorder_options *options, struct live_selection selection,
                 int output_fd, int *status, GError **error)
{
    *status = EXIT_FAILURE;
    g_autofree char *directory = g_dir_make_tmp("optop-XXXXXX", error);
    if (directory == NULL) {
        fail_with_remedy(error, "set TMPDIR to a writable place");
        return NULL;
    }
    g_autoptr(live) self = g_new(live, 1);
    *self = (live){
        .directory = g_steal_pointer(&directory),
        .channel = -1,
        .selection = selection,
        .start_ns = clock_now_ns(CLOCK_MONOTONIC),
        .start_unix_ns = clock_now_ns(CLOCK_REALTIME),
    };

    int ends[2] = {-1, -1};
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0 ||
        (self->child = fork()) < 0)
        fail_errno(error, "cannot start the recorder");
    else if (self->child == 0 && close(ends[0]) == 0)
        run_child(options, self->directory, ends[1], output_fd);
    self->channel = ends[0];
    file_close(&ends[1]);
    if (self->child <= 0)
        return NULL;

    struct message message;
    if (!receive_from_child(self, &message, error)) {
        *status = message.status;
        return NULL;
    }
    self->notices = g_strdup(message.text);
    return g_steal_pointer(&self);
}

/* The channel hangs up when the child exits. */
static void end_child(const live *self)
{
    shutdown(self->channel, SHUT_WR);
    if (TEMP_FAILURE_RETRY(poll(&(struct pollfd){.fd = self->channel}, 1, COMMAND_PATIENCE_MS)) ==
        0)
        kill(-self->child, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(self->child, NULL, 0));
}

void live_free(live *self)
{
    if (self == NULL)
        return;
    if (self->child > 0)
        end_child(self);
    if (access(self->directory, F_OK) == 0)
        remove_session(self->directory);
    file_close(&self->channel);
    g_free(self->directory);
    g_free(self->notices);
    g_free(self);
}

const char *live_notices(const live *self)
{
    return self->notices;
}

uint64_t live_start_time(live *self)
{
    uint64_t age_ns = clock_now_ns(CLOCK_MONOTONIC) - self->start_ns;
    uint64_t start_unix_ns = clock_now_ns(CLOCK_REALTIME) - age_ns;
    if (MAX(start_unix_ns, self->start_unix_ns) - MIN(start_unix_ns, self->start_unix_ns) >
        NS_PER_SECOND)
        self->start_unix_ns = start_unix_ns;
    return self->start_unix_ns;
}

int live_fd(const live *self)
{
    return self->has_ended ? -1 : self->channel;
}

bool live_has_ended(const live *self)
{
    return self->has_ended;
}

static bool catch_up(live *self, GError **error)
{
    struct message message;
    if (self->has_ended)
        return true;
    send(self->channel, "", 1, MSG_NOSIGNAL);
    return receive_from_child(self, &message, error);
}

int live_status(live *self)
{
    catch_up(self, NULL);
    return self->status;
}

const struct profile *live_read(live *self, uint64_t since_unix_ns, GError **error)
{
    struct profile_query query = {
        .session_directory = self->directory,
        .selection = &(profile_selection){{0}},
        .window = {.since_ns = since_unix_ns, .until_ns = clock_now_ns(CLOCK_REALTIME)},
        .frame_choice = self->selection.frames,
        .paths = self->selection.paths,
        .paths_may_leave_nothing = true,
        .recorded_names_only = true,
    };
    if (!catch_up(self, error))
        return NULL;
    if (self->has_ended)
        query.window.until_ns = clock_now_ns(CLOCK_REALTIME);
    return profile_open(&query, error);
}

/* Written anew, a segment that is still growing becomes a complete one. */
static bool copy_segment(const char *path, session_store *store, GError **error)
{
    g_autoptr(session_writer) writer = session_store_add_segment(store, error);
    if (writer == NULL)
        return false;
    struct segment_outcome outcome;
    if (!session_read_segment(path, SESSION_ALL_TIME, session_writer_sink(writer), &outcome, error))
        return false;
    g_free(outcome.damage);

    if (outcome.size > 0)
        return session_writer_finish(writer, error);
    session_store_drop_segment(store);
    return true;
}

bool live_save(live *self, const char *directory, GError **error)
{
    g_autofree char *path = g_build_filename(self->directory, "samples", "current", NULL);
    g_auto(GStrv) segments = catch_up(self, error) ? session_list_segments(path, error) : NULL;
    g_autoptr(session_store) store = segments ? session_store_open(directory, false, error) : NULL;
    if (store == NULL)
        return false;
    for (char **segment = segments; *segment != NULL; segment++) {
        if (!copy_segment(*segment, store, error))
            return false;
    }
    return session_store_commit(store, error);
}
