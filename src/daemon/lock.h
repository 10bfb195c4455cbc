/* DIR/lock, which holds the daemon's pid for old scripts to read. What counts is the kernel's lock
 * on the file, which ends with the daemon, so a file that was left behind never stops the next. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Creates `directory` if need be, and claims it for this process. Returns the descriptor to keep
 * open, or -1. */
int daemon_lock_take(const char *directory, GError **error);

/* Deletes the file, and closes `fd`. */
void daemon_lock_release(const char *directory, int fd);

/* Returns the pid of the daemon that has `directory`, 0 if there is none, or -1 if it is another
 * user's or in another pid namespace. The daemon itself must not ask. */
int daemon_lock_holder(const char *directory);

/* Deletes a file that a killed daemon left, and returns whether there was one. */
bool daemon_lock_remove_stale(const char *directory);
