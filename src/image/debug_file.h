/* Finding the separate debug file of a stripped binary. One from another build is passed over.
 *
 * A search that takes `denial` sets it, unless it is NULL or set already, if a place may not be
 * read. It does so even if the file is then found elsewhere. */
#pragma once

#include "image/debug_server.h"
#include "image/finder.h"

/* Where a reader may look besides the usual places. Either may be NULL. */
struct debug_search {
    const image_finder *finder;
    debug_server *server;
};

/* Like elf_file_open(), for a place that may hold nothing. */
elf_file *debug_file_try(const char *path, GError **denial);

/* Whether `candidate` has the build ID of `file`, and nothing shows it to be of another build. */
bool debug_file_fits(elf_file *candidate, elf_file *file);

/* Opens the debug file that is kept for `build_id` in a .build-id tree: the system's, or one that
 * `finder` knows, which may be NULL. Returns NULL if there is none. */
elf_file *debug_file_by_build_id(const char *build_id, const image_finder *finder, GError **denial);

/* Likewise from `server`, which may be NULL. `subject` names the build for people. */
elf_file *debug_file_fetch(const char *build_id, debug_server *server, const char *subject);

/* Opens the debug file of `file`, which lives at `path`: by build ID, else by .gnu_debuglink in
 * DIR/.debug, /usr/lib/debug/DIR and DIR, else by name through `finder`. NULL if none. */
elf_file *debug_file_find(elf_file *file, const char *path, const image_finder *finder,
                          GError **denial);

/* Opens the ELF file of symbols that `file` carries in .gnu_debugdata, or returns NULL. */
elf_file *debug_file_embedded(elf_file *file);

/* Returns the name under which the debug file of `file`, which lives at `path`, would be found in
 * DIR/.debug; or NULL. */
char *debug_file_name(elf_file *file, const char *path);
