/* The container that perf writes, as a file or into a pipe, compressed or not. It is untrusted, and
 * is read as a stream. */
#pragma once

#include "import/perf_facts.h"

/* perf's mark that it has been round all its rings once more. */
#define PERF_FILE_ROUND 68

typedef struct perf_file perf_file;

/* `path` may be "-", for the standard input. */
perf_file *perf_file_open(const char *path, GError **error);
void perf_file_free(perf_file *file);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(perf_file, perf_file_free)

/* A pipe's facts are complete once it has given a record. */
const struct perf_facts *perf_file_facts(const perf_file *file);

/* When it was last written, as Unix time; or 0 if it is a pipe. */
uint64_t perf_file_written_ns(const perf_file *file);

/* Returns the next of the kernel's records, or PERF_FILE_ROUND. It is aligned, and lasts until the
 * next call. Returns NULL at the end. */
const struct perf_event_header *perf_file_next(perf_file *file);

/* After the end: why it came early, or NULL. */
const char *perf_file_flaw(const perf_file *file);
