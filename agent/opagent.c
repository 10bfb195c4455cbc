#include "opagent.h"

#include "dump_writer.h"

#include <errno.h>
#include <string.h>

static bool require(bool condition)
{
    if (!condition)
        errno = EINVAL;
    return condition;
}

op_agent_t op_open_agent(void)
{
    return dump_writer_open(JITDUMP_BY_AGENT);
}

int op_close_agent(op_agent_t handle)
{
    return require(handle != NULL) && dump_writer_close(handle) ? 0 : -1;
}

int op_write_native_code(op_agent_t handle, char const *symbol_name, uint64_t vma, void const *code,
                         unsigned int size)
{
    if (!require(handle != NULL && symbol_name != NULL))
        return -1;
    return dump_writer_load(handle, symbol_name, vma, code, size, NULL) ? 0 : -1;
}

int op_write_debug_line_info(op_agent_t handle, void const *code, size_t entry_count,
                             struct debug_line_info const *entries)
{
    if (!require(handle != NULL && (entries != NULL || entry_count == 0)))
        return -1;
    if (entry_count == 0)
        return 0;

    struct line_list lines = {0};
    const char *path = "";
    uint32_t file = 0;
    for (const struct debug_line_info *entry = entries; entry < entries + entry_count; entry++) {
        if (entry->filename != NULL && strcmp(entry->filename, path) != 0) {
            path = entry->filename;
            file = line_list_add_string(&lines, path);
        }
        line_list_add_row(&lines, (struct jitdump_row){entry->vma, entry->lineno, file, 0, 0});
    }

    /* `code` may be a copy, so the code is known by the addresses of its lines. */
    (void)code;
    bool is_written = dump_writer_lines(handle, entries[0].vma, &lines);
    line_list_clear(&lines);
    return is_written ? 0 : -1;
}

int op_unload_native_code(op_agent_t handle, uint64_t vma)
{
    return require(handle != NULL) && dump_writer_unload(handle, vma) ? 0 : -1;
}

int op_major_version(void)
{
    return 1;
}

int op_minor_version(void)
{
    return 0;
}
