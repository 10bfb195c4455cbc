/* Reads a session that OProfile wrote, from 0.9.7 to 1.5 and on any machine, as a record stream. */
#pragma once

#include "image/finder.h"
#include "session/import.h"

/* Whether the directory `session` has OProfile's trees of sample files. */
bool oprofile_session_exists(const char *session);

/* Writes one segment, without its end; or nothing, and returns false, if no file can be read.
 * `finder` seeks the binaries. With `exact_symbols`, code is named as Opsis names it, and not as
 * OProfile did. */
bool oprofile_session_read(const char *session, const image_finder *finder, bool exact_symbols,
                           const struct import_output *output);
