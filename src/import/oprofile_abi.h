/* OProfile's abi file, which lists the sizes and offsets in a machine's sample files. */
#pragma once

#include "import/oprofile_file.h"

/* Returns the text of this machine's. */
char *oprofile_abi_local(void);

/* Reads the layout that the abi file at `path` describes, and whether that is this machine's. */
bool oprofile_abi_read(const char *path, struct oprofile_layout *layout, bool *is_local,
                       GError **error);
