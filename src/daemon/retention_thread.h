/* Enforces retention on a thread of its own, so that the daemon still answers while the session's
 * file system does not. */
#pragma once

#include "session/retention.h"

typedef struct retention_thread retention_thread;

/* Enforces it once, and from then on twice a second. `directory` is borrowed. The thread inherits
 * the caller's signal mask. */
retention_thread *retention_thread_start(const char *directory, struct retention_limits limits);

/* Enforces it a last time, and frees the thread. Accepts NULL. */
void retention_thread_stop(retention_thread *self);

/* Between these two, nothing is deleted. */
void retention_thread_pause(retention_thread *self);
void retention_thread_resume(retention_thread *self);
