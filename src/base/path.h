/* Paths, for a root who works where other users can write.
 *
 * An entry may have been planted if another user can write its directory, unless that is sticky and
 * the entry is root's. Root follows no such symbolic link, in any part of a path, and writes to no
 * such FIFO, device or file with several names. For other users these are the plain system calls.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/stat.h>

/* Like open(), always with O_CLOEXEC. A refusal is ERROR_DENIED, and leaves ELOOP in errno. */
int path_open(const char *path, int flags, mode_t mode, GError **error);

/* Like mkdir -p. Returns an O_PATH descriptor of the directory, or -1. */
int path_make_directory(const char *path, mode_t mode, GError **error);

/* Like unlinkat(). */
bool path_remove(const char *path, int flags);

/* Writes `path` anew, so that a reader or a crash finds the old contents or the new. */
bool path_replace(const char *path, const void *data, size_t size, mode_t mode, GError **error);

/* Creates or replaces the file at `path` below `directory`, and any directories that it needs. For
 * no user can ".." or a symbolic link lead out of `directory`. Returns a descriptor, or -1. */
int path_create_below(const char *directory, const char *path, mode_t mode, GError **error);

/* The user and the group that own nothing. */
enum { NOBODY = 65534 };

/* Root has opened `path`, which a file of the user `author` named, and found `status`. Fails with
 * ERROR_DENIED if repeating its contents could tell that user, or whoever may have planted a link
 * on the way, what they cannot read for themselves. */
bool path_check_disclosure(const char *path, const struct stat *status, uid_t author,
                           GError **error);
