/* Writes one segment. A writer belongs to one thread at a time.
 *
 * Records are buffered, so a failure shows at the next flush. After one, nothing more is written,
 * and the file reads as a segment that was cut. */
#pragma once

#include "session/record.h"

typedef struct session_writer session_writer;

/* Takes over `fd`, a new empty file, locks it and writes the header. `path` is for messages. */
session_writer *session_writer_new(int fd, const char *path, GError **error);

/* Releases the lock. Unless the segment was finished, it is left cut. */
void session_writer_free(session_writer *writer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(session_writer, session_writer_free)

/* It ignores an end record, so a reader can feed it. */
struct session_sink session_writer_sink(session_writer *writer);

/* Sets what must be added to the times of the blocks written from now on to get Unix time. */
void session_writer_set_anchor(session_writer *writer, uint64_t anchor_ns);

/* Has the segment read even for a window of time that it lies outside. */
void session_writer_forbid_skipping(session_writer *writer);

/* The bytes in the file so far. */
uint64_t session_writer_size(const session_writer *writer);

/* Hands all records so far to the kernel, so that they survive this process. */
bool session_writer_flush(session_writer *writer, GError **error);

/* Flushes, and marks the segment as complete. */
bool session_writer_finish(session_writer *writer, GError **error);

/* Likewise, where the recording goes on in the next segment, which a reader will then expect. */
bool session_writer_hand_over(session_writer *writer, GError **error);
