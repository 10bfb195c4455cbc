/* Writes a jitdump from inside a profiled process. opagent.h says where it goes.
 *
 * Any thread may call at any time, except to close. Failure is false or NULL, with errno. */
#pragma once

#include "line_list.h"

typedef struct dump_writer dump_writer;

/* `mark` is one of JITDUMP_BY_*. */
dump_writer *dump_writer_open(uint32_t mark);

/* Frees `writer` even if it fails. */
bool dump_writer_close(dump_writer *writer);

/* `code` and `lines` may be NULL. */
bool dump_writer_load(dump_writer *writer, const char *name, uint64_t address, const void *code,
                      size_t size, const struct line_list *lines);

/* Adds lines to the code that holds `address`. */
bool dump_writer_lines(dump_writer *writer, uint64_t address, const struct line_list *lines);

bool dump_writer_unload(dump_writer *writer, uint64_t address);
