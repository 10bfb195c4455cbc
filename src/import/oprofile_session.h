/* Reads a session that OProfile wrote, from 0.9.7 to 1.5 and on any machine, as a record stream. */
#pragma once

#include "image/finder.h"
#include "session/record.h"

struct oprofile_request {
    const image_finder *finder;
    bool exact_symbols; /* name code as Opsis does, and not as OProfile did */
    struct session_sink sink;
    GPtrArray *warnings; /* gets a new string for each file that is left out */

    /* If set, is told of each sample file, by its path in the session, before its counts. */
    void (*begin_file)(void *context, const char *path);
    void *context;
};

/* Whether the directory `session` has OProfile's trees of sample files. */
bool oprofile_session_exists(const char *session);

/* Writes one segment, without its end; or nothing, and returns false, if no file can be read. */
bool oprofile_session_read(const char *session, const struct oprofile_request *request);
