/* The session directory that a report reads when it is given none. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Returns ./oprofile_data if it has sessions, else the directory that opcontrol saved, else the
 * system's. `is_saved` says whether it is the second. If one of the first two could not be looked
 * for, that is a warning on stderr; or the error, if there is no other directory to read. */
char *default_directory_find(bool *is_saved, GError **error);
