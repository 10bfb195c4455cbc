/* A copy of an ELF file in memory, of which only the parts that are asked for are filled in.
 *
 * libelf reads a descriptor only from offset 0, and trusts the header's count of sections. So it is
 * given such a copy of a file that lies inside another, or whose section headers are unusable. The
 * parts that are never filled in take no memory. */
#pragma once

#include "image/page_cache.h"

#include <gelf.h>

typedef struct elf_copy elf_copy;

/* Fills in the headers of the file of `size` bytes that `read` reads when given `context`, which
 * must outlive the copy. Without `has_sections`, the copy says that the file has none. Returns NULL
 * if the headers cannot be read. */
elf_copy *elf_copy_new(page_reader read, const void *context, uint64_t size, bool has_sections);

/* Accepts NULL. End every handle first. */
void elf_copy_free(elf_copy *copy);

/* Returns a new handle, or NULL. */
Elf *elf_copy_begin(elf_copy *copy);

/* Fills in a section's bytes, unless that was done. Call it before libelf first looks at them. */
bool elf_copy_fill_section(elf_copy *copy, Elf_Scn *section);
