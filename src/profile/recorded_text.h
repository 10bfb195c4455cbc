/* Three facts that a session holds only inside texts for people. The builder turns them into fields
 * here, as it reads them, and nothing else looks into those texts. Sessions outlive the programs
 * that wrote them, so every wording below must stay recognised. */
#pragma once

#include "session/record.h"

/* Whether perf made the recording: its `writer` begins "perf". */
bool recorded_by_perf(const struct session_run *run);

/* Whether the driver walked its stacks: its `unwinder` says "by the driver". */
bool recorded_with_driver(const struct session_run *run);

/* Returns the base name of an image, less the " (tgid:...)" that tells apart the anonymous memory
 * of different processes. Free it with g_free(). */
char *recorded_name_without_process(const struct session_image *image);
