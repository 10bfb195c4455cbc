/* The session directory that a report reads when it is given none. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Returns ./oprofile_data if it has a samples folder, else the directory that opcontrol saved; and
 * `is_saved` says whether it is that. If none was saved, returns ./oprofile_data if it exists at
 * all, else the system's directory. If ./oprofile_data or the saved settings could not be looked
 * for, that is a warning on stderr; or the error, if there is no other directory to read. */
char *default_directory_find(bool *is_saved, GError **error);
