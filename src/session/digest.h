/* Reads a session's segments on several cores.
 *
 * While one is passed on, other threads decode those after it into digests: the same records, but
 * with samples that differ only in their times summed into one that has no time.
 * Definitions are decoded twice that way, so it is done only while segments are mostly samples. */
#pragma once

#include "session/reader.h"

typedef struct digest_queue digest_queue;

/* Borrows the NULL-terminated `paths`. With `keeps_times`, it reads nothing ahead. */
digest_queue *digest_queue_new(char *const *paths, struct session_window window, bool keeps_times);
void digest_queue_free(digest_queue *queue);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(digest_queue, digest_queue_free)

/* Like session_read_segment(), for each of the paths in turn. */
bool digest_queue_read(digest_queue *queue, struct session_sink sink,
                       struct segment_outcome *outcome, GError **error);
