/* What passes between the reader of another profiler's session and its caller, so that neither
 * needs to know the other. */
#pragma once

#include "session/record.h"

struct import_output {
    struct session_sink sink;
    GPtrArray *warnings; /* gets a new string for each file that is left out */

    /* If set, is told of each sample file, by its path in the session, before its counts. */
    void (*begin_file)(void *context, const char *path);
    void *context;
};
