/* Turns a perf.data into a session. Stacks that perf copied are unwound, and code is named, from
 * the files on this machine that have the recorded build IDs. */
#pragma once

#include "emit/emitter.h"
#include "import/perf_file.h"
#include "session/store.h"

struct perf_import {
    void (*progress)(const char *activity, const char *subject);
    struct recording_counts counts;
};

/* Reads all of `file` into `store`, but does not commit that. What precedes damage is kept, and
 * the session has a gap record for it. */
bool perf_import_run(struct perf_import *import, perf_file *file, session_store *store,
                     GError **error);
