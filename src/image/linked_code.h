/* Tells descriptions of a file's code from those of code that its linker dropped.
 *
 * A linker that drops a section (--gc-sections, a duplicate COMDAT group, folded code) keeps its
 * DWARF, and writes something else for its addresses: 0, 1, -1 or -2; or, with gold and old lld,
 * the offset within the dropped section; or the address of the copy that it kept. The first four
 * lie outside the code. The others can lie anywhere, and show only by overlapping what is real. */
#pragma once

#include "image/elf_file.h"

/* ELF addresses. `end` is just past the last byte. */
struct code_extent {
    uint64_t start, end;
};

typedef struct linked_code linked_code;

/* `file`, which may be a debug file, must outlive the result. Both belong to one thread. */
linked_code *linked_code_new(elf_file *file);
void linked_code_free(linked_code *code);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(linked_code, linked_code_free)

/* Whether `extent` is not empty, and starts among the file's sections of code. In a kernel module,
 * which is not linked, and if `code` is NULL, every address is among them. */
bool linked_code_holds(const linked_code *code, struct code_extent extent);

/* Whether `extent` starts before the code and reaches into it. It is then of a dropped section, and
 * the functions of that section may seem to lie in the code. `code` may be NULL. */
bool linked_code_is_overrun(const linked_code *code, struct code_extent extent);

/* Sorts an array whose elements each begin with a code_extent, and removes elements until none
 * overlap. One that starts and ends where functions of .symtab do is kept in preference to one that
 * does not; otherwise the first is kept. The symbols are read only if extents that differ overlap.
 * `code` may be NULL. */
void linked_code_remove_overlaps(linked_code *code, GArray *extents);
