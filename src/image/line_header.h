/* The MD5 sums in the header of a DWARF 5 line program, which libdw does not pass on. */
#pragma once

#include "base/cursor.h"

enum { MD5_SIZE = 16 };

/* `program` starts at the header. Returns the sum of file number `index`, in place; or NULL. */
const uint8_t *line_header_md5(struct cursor program, uint64_t index);
