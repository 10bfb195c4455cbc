/* What a Go program knows of its own functions: names, lines and frame sizes. Its runtime needs
 * them, so stripping leaves them. This reads the format of Go 1.18 and later.
 *
 * The table stays in the file, so a lookup may block, and may fail once the file has changed. Even
 * as const, a table belongs to the thread that its file belongs to. */
#pragma once

#include "image/elf_file.h"
#include "image/symtab.h"

typedef struct go_table go_table;

struct go_function {
    struct symbol symbol; /* by ELF address; the name lives until the table is trimmed or freed */
    bool is_top_frame;    /* it has no caller, as with runtime.goexit */
    bool switches_stacks; /* it sets the stack pointer, so its frame sizes cannot be relied on */

    /* Where its tables are: */
    uint32_t frame_sizes, files, lines, unit;
};

/* From `offset` in a function up to the next row, the stack pointer is `size` bytes below where it
 * was at the first instruction. On x86 the return address is there. */
struct go_frame_size {
    uint32_t offset;
    int32_t size;
};

/* Returns NULL unless `file`, which must outlive the table, is such a program. */
go_table *go_table_new(elf_file *file);
void go_table_free(go_table *table);

/* Frees the names of functions that it has returned if they are many; see name_cache_trim(). */
void go_table_trim(go_table *table);

/* Roughly how many bytes it holds. */
size_t go_table_memory(const go_table *table);

/* Finds the function that holds `elf_address`. `table` may be NULL. */
bool go_table_function_at(const go_table *table, uint64_t elf_address,
                          struct go_function *function);

/* Visits, in ascending order, each function that overlaps the `size` bytes at `elf_address`.
 * `table` may be NULL. */
void go_table_scan(const go_table *table, uint64_t elf_address, uint64_t size,
                   void (*visit)(void *context, const struct go_function *function), void *context);

/* Returns a GArray of go_frame_size, by offset. It is empty for C code that Go's linker took in. */
GArray *go_table_frame_sizes(const go_table *table, const struct go_function *function);

/* Finds the innermost line at `elf_address`. `table` may be NULL. The name of the file lives as
 * long as the table. */
bool go_table_line_at(const go_table *table, uint64_t elf_address, const char **file,
                      uint32_t *line);
