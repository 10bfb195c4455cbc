/* The daemon's log. Any thread may write to it, and what is written may be untrusted. */
#pragma once

#include <glib.h>
#include <stdbool.h>

struct daemon_log {
    int fd;
    const char *directory; /* the session directory if the log is a file there; else NULL */
};

char *daemon_log_path(const char *directory);

/* If the log is a file, makes `fd` that file. One of over a megabyte becomes oprofiled.log.old. */
bool daemon_log_open(const struct daemon_log *log, GError **error);

/* Each writes a line. An event's begins with the time. */
void daemon_log_line(const struct daemon_log *log, const char *format, ...) G_GNUC_PRINTF(2, 3);
void daemon_log_event(const struct daemon_log *log, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Writes `text`, and then the date as OProfile's log has it. */
void daemon_log_dated(const struct daemon_log *log, const char *text);
