/* Whether a text is the source that was compiled, judged by what the debug information says of it
 * and not by any time. */
#pragma once

#include "image/line_table.h"

enum source_fit {
    SOURCE_SAME,      /* it has the compiler's checksum */
    SOURCE_PLAUSIBLE, /* there is none, but code and functions are where the compiler saw them */
    SOURCE_DIFFERENT,
};

/* Judges `text`, which a NUL follows, as the `file` of the code at `elf_address`. `lines` may be
 * NULL. */
enum source_fit source_fit_of(GBytes *text, line_table *lines, uint64_t elf_address,
                              const char *file);

/* Returns the end of the line at `line`, and sets `next`. Compilers take LF, CRLF or CR for one. */
static inline const char *source_line_end(const char *line, const char **next)
{
    const char *end = line + strcspn(line, "\r\n");
    *next = end + (g_str_has_prefix(end, "\r\n") ? 2 : *end != '\0');
    return end;
}
