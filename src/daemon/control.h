/* How opcontrol talks to the daemon: over the socket DIR/control, one request and one reply to a
 * connection. Each end deals only with root and with its own user.
 *
 * A request is a byte for its verb, then any argument. A reply is '+' and text, or '-', a byte for
 * the error's code, and its message. */
#pragma once

#include <glib.h>
#include <stdbool.h>

enum control_verb {
    CONTROL_STATUS = 'q', /* replies "running" or "paused", then lines for people */
    CONTROL_START = 's',  /* replies with what was fallen back to, if anything */
    CONTROL_STOP = 't',
    CONTROL_DUMP = 'd',
    CONTROL_RESET = 'r',
    CONTROL_SAVE = 'n', /* takes the name */
    CONTROL_SHUTDOWN = 'h',
};

/* Returns the text of the daemon's reply; or NULL, with ERROR_NO_PROCESS if there is no daemon. */
char *control_ask(const char *directory, enum control_verb verb, const char *argument,
                  GError **error);

typedef struct control_server control_server;

struct control_request {
    int fd; /* or -1 for one that wants no reply */
    enum control_verb verb;
    char argument[256];
};

/* The caller must hold the directory's lock. */
control_server *control_listen(const char *directory, GError **error);
void control_close(control_server *self);

/* Readable when control_take() has something to do. */
int control_fd(const control_server *self);

/* Returns whether a request has arrived. Never waits. */
bool control_take(control_server *self, struct control_request *request);

/* Answers with `failure` or, if that is NULL, with `text`. */
void control_reply(struct control_request *request, const char *text, const GError *failure);
