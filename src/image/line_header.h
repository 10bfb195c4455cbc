/* The header of a DWARF line program, in versions 2 to 5: how to decode it, and its files. */
#pragma once

#include "base/cursor.h"

enum { MD5_SIZE = 16 };

/* The sections that a header refers to. One that is missing is a cursor that has failed. */
struct line_sections {
    struct cursor programs;       /* .debug_line */
    struct cursor line_strings;   /* .debug_line_str */
    struct cursor strings;        /* .debug_str */
    struct cursor common_strings; /* .debug_str of the common file that dwz makes */
};

struct line_file {
    const char *directory; /* that `name` is relative to, unless that is absolute; or NULL */
    const char *name;
    const uint8_t *md5; /* of its text, or NULL. Clang writes one, and GCC does not. */
};

/* It points into the sections, which must outlive it. */
typedef struct {
    GArray *files; /* of line_file, by the numbers that rows and entries give them */
    GPtrArray *directories;
    struct cursor opcodes;
    const uint8_t *operand_counts; /* of the opcodes from 1 to `opcode_base` - 1 */
    uint8_t instruction_size, line_range, opcode_base;
    int8_t line_base;
} line_header;

/* Reads the header at `offset` in .debug_line. `unit_directory` is where its unit was compiled, or
 * NULL. Returns false if it is damaged. `header` must be cleared either way. */
bool line_header_read(line_header *header, const struct line_sections *sections, uint64_t offset,
                      const char *unit_directory);

/* Adds a file that is described as in a header before version 5, or by DW_LNE_define_file. If the
 * description is damaged, `entry` fails. */
void line_header_add_file(line_header *header, struct cursor *entry);

void line_header_clear(line_header *header);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(line_header, line_header_clear)

/* Returns the offset of the program after the one at `offset`, or 0 if there is no other. */
uint64_t line_header_next(const struct line_sections *sections, uint64_t offset);
