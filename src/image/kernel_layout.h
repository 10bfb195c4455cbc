/* Where the code of a running kernel or module is in its file.
 *
 * A session has offsets from wherever the kernel put that code, and the names that it gave them.
 * The kernel keeps each section in one piece, so one function that is found in the file places its
 * whole section, whatever KASLR and the module loader did. */
#pragma once

#include "image/elf_file.h"
#include "image/symtab.h"

/* Returns a layout of the sections of `file` in which one of the sealed `recorded` symbols lies. */
GArray *kernel_layout_find(elf_file *file, const symtab *recorded);
