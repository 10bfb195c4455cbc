/* Finding the separate debug file of a stripped binary. */
#pragma once

#include "image/elf_file.h"

/* Opens the debug file that the system keeps for `build_id`, or returns NULL. */
elf_file *debug_file_by_build_id(const char *build_id);

/* Opens the debug file of `file`, which lives at `path`: by build ID, else by .gnu_debuglink in
 * DIR/.debug, /usr/lib/debug/DIR and DIR. One from another build is passed over. NULL if none. */
elf_file *debug_file_find(elf_file *file, const char *path);

/* Returns the name under which the debug file of `file` would be found in DIR/.debug, or NULL. */
char *debug_file_name(elf_file *file);
