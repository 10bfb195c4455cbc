/* In place of the path of a script, Node 20 often writes as many bytes of stray memory, NULs among
 * them. They are the same bytes throughout a record. A function's name ends in " PATH:LINE:COLUMN",
 * so if the first entry is on that line, its bytes are taken to stand for that path. That is
 * believed only if the entries then add up to the size of the record. */
#include "jit/v8_lines.h"

#include <stdlib.h>

/* V8 expects its code to be put in a file, behind an ELF header. */
enum { ADDRESS_SKEW = 0x40 };

/* Both a function's name and a path may hold spaces, so each is tried as the one between them. */
enum { SPACES_MAX = 8 };

static bool is_text(const char *bytes)
{
    for (const char *at = bytes; *at != '\0'; at++) {
        if (g_ascii_iscntrl(*at))
            return false;
    }
    return bytes[0] != '\0' && g_utf8_validate(bytes, -1, NULL);
}

/* If `script` is not empty, it is the path that the first entry should have had. */
static bool read_entries(struct cursor body, uint64_t count, uint64_t address, GArray *rows,
                         const GString *script)
{
    const uint8_t *stray = NULL;
    const char *file = "";
    size_t size = script->len + 1;
    g_array_set_size(rows, 0);

    while (count-- > 0) {
        struct jit_line row = {.offset = cursor_u64(&body) - ADDRESS_SKEW - address};
        row.place.line = cursor_u32(&body);
        cursor_u32(&body); /* the column */

        stray = stray ?: body.at;
        bool is_own = script->len > 0 && cursor_left(&body) >= size && stray[size - 1] == '\0' &&
                      memcmp(body.at, stray, size) == 0;
        const char *given = is_own ? script->str : cursor_string(&body);
        file = g_strcmp0(given, "\xFF") == 0 ? file : given; /* Node 18 says "the same" */
        cursor_bytes(&body, is_own ? size : 0);
        if (body.failed || !is_text(file))
            return false;
        row.place.file = file + (g_str_has_prefix(file, "file:///") ? strlen("file://") : 0);
        g_array_append_val(rows, row);
    }
    return cursor_left(&body) < 8;
}

bool v8_read_lines(struct cursor body, uint64_t count, const char *name, uint64_t address,
                   GArray *rows, GString *script)
{
    /* For code that is not optimised, offsets in the bytecode are given as if they were in it. */
    const char *mark = strchr(name, ':');
    if (mark != NULL && (mark[1] == '^' || mark[1] == '~'))
        return false;
    if (read_entries(body, count, address, rows, g_string_truncate(script, 0)))
        return true;

    const char *column = strrchr(name, ':');
    const char *line = column != NULL ? memrchr(name, ':', (size_t)(column - name)) : NULL;
    struct cursor first = body;
    cursor_u64(&first);
    if (line == NULL || strtoul(line + 1, NULL, 10) != cursor_u32(&first))
        return false;

    const char *path = name;
    for (int i = 0; i < SPACES_MAX && (path = memchr(path, ' ', (size_t)(line - path))); i++) {
        path++;
        g_string_append_len(g_string_truncate(script, 0), path, line - path);
        if (script->len < PATH_MAX && read_entries(body, count, address, rows, script))
            return true;
    }
    return false;
}
