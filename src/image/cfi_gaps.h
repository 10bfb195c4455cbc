/* The parts of a range of code that one section of call frame information leaves undescribed, and
 * for which another section may answer. */
#pragma once

#include "image/cfi.h"

/* Does what cfi_index_scan() does, and returns the gaps between the functions that it visited. */
GArray *cfi_gaps_scan(const cfi_index *index, uint64_t elf_address, uint64_t size,
                      cfi_visitor visit, void *context);

/* Whether any of `gaps` may hold a compiled function of `file`. Padding before an aligned function
 * does not, and nor do the sections that the linker puts together: PLTs, .init and .fini. */
bool cfi_gaps_hold_code(const GArray *gaps, elf_file *file);

/* Visits, once and in ascending order of start, each function of `index` that overlaps any of
 * `gaps`. `index` may be NULL. */
void cfi_gaps_fill(const GArray *gaps, const cfi_index *index, cfi_visitor visit, void *context);
