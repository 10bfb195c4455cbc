/* Why a path is closed to this user, for the message that says so. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Whether this user is kept from finding out if `path` exists. */
bool permission_hides(const char *path);

/* If `error` is an ERROR_DENIED, appends which part of `path` keeps this user from the access
 * `mode` of access(2), whose that part is, and what to do about it. A path that does not exist is
 * judged by the directory in which it would be made. Returns false. */
bool permission_explain(const char *path, int mode, GError **error);

/* Fails, with that explanation, if permission_hides() `path`. */
bool permission_check_visible(const char *path, GError **error);
