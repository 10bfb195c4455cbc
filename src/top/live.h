/* A recording that can be read while it goes on.
 *
 * The recorder runs in a child process and writes a private session, which is read with the
 * ordinary query. So nothing that the reader does, even being suspended, delays sampling; and
 * however the reader ends, the child stops and deletes the session. */
#pragma once

#include "profile/path_filter.h"
#include "record/recorder.h"

typedef struct live live;

struct live_selection {
    enum frame_choice frames;
    path_filter *paths; /* borrowed; or NULL */
};

/* Call it before starting any thread. `options` need name no session. Unless `output_fd` is -1, a
 * command writes there and reads nothing. Its profiles show `selection`. On failure, sets `status`
 * to the one to exit with. */
live *live_start(const struct recorder_options *options, struct live_selection selection,
                 int output_fd, int *status, GError **error);

/* Ends the recording, and a command that is still running. */
void live_free(live *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(live, live_free)

/* What the recorder fell back to, in one line; or "". */
const char *live_notices(const live *self);

/* In Unix time. It moves when the clock is set, so that the time since then stays true. */
uint64_t live_start_time(live *self);

/* Readable when the target has ended, until live_read() has seen that. */
int live_fd(const live *self);

bool live_has_ended(const live *self);

/* That of a command which has ended; otherwise 0. */
int live_status(live *self);

/* Returns the samples from `since_unix_ns` until now. */
const struct profile *live_read(live *self, uint64_t since_unix_ns, GError **error);

/* Makes all that is kept, which is the last hour or 256 MiB, the current session of `directory`. */
bool live_save(live *self, const char *directory, GError **error);
