/* Sends the current session to a server as it grows, from a thread of its own.
 *
 * The session is the only queue. The pusher keeps just its place in it, in DIR/push_cursor, so what
 * was not sent is read again: after a back-off, or by the next daemon. */
#pragma once

#include "base/timespan.h"
#include "daemon/log.h"
#include "daemon/pyroscope.h"

#define PUSH_INTERVAL_NS_MAX (600 * NS_PER_SECOND)

struct push_options {
    struct pyroscope_options server;
    uint64_t interval_ns; /* the most time that one profile covers */
};

typedef struct pusher pusher;

/* All three are borrowed. The thread takes no signal. */
pusher *pusher_new(const struct push_options *options, const char *directory,
                   const struct daemon_log *log, GError **error);

/* Gives it up to two seconds to send what it has been offered. Accepts NULL. */
void pusher_free(pusher *self);

/* Says that every sample before this time can be read. Never waits. */
void pusher_offer(pusher *self, uint64_t until_unix_ns);

/* Returns a line on how it is going. */
char *pusher_describe(pusher *self);
