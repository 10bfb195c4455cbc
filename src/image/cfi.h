/* An index of the functions that a section of call frame information describes.
 *
 * Symbol tables use it for the extent of functions that have no name. The unwinder runs the
 * instructions that it finds. A lookup in a file reads the one entry that it finds, and so may
 * block. Lookups share buffers, so an index belongs to one thread at a time, even as const. */
#pragma once

#include "image/cfi_reader.h"

typedef struct cfi_index cfi_index;

/* Indexes `section`, whose bytes it borrows, and into which the cursors of its functions point.
 * Entries that are malformed, or in a dialect unknown to us, are left out. */
cfi_index *cfi_index_new(const struct elf_section *section, enum cfi_dialect dialect);

/* Indexes the .eh_frame of `file`, which need not have section headers, or its .debug_frame.
 * Returns NULL if there is none. It uses the linker's search table if there is one, and otherwise
 * reads the section through and keeps 18 bytes for each function. `file` must outlive the index. */
cfi_index *cfi_index_from_file(elf_file *file, enum cfi_dialect dialect);

void cfi_index_free(cfi_index *index);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cfi_index, cfi_index_free)

/* Roughly how many bytes it holds. `index` may be NULL. */
size_t cfi_index_memory(const cfi_index *index);

/* Finds the function that holds `elf_address`. `index` may be NULL. If it is that of a file, the
 * cursors in `function` are valid only until the next call on it. */
bool cfi_index_lookup(const cfi_index *index, uint64_t elf_address, struct cfi_function *function);

/* Like cfi_index_lookup(), for a caller that needs only the function's start and size. */
bool cfi_index_extent_at(const cfi_index *index, uint64_t elf_address, uint64_t *start,
                         uint64_t *size);

typedef void (*cfi_visitor)(void *context, const struct cfi_function *function);

/* Visits, in ascending order of start, each function that cfi_index_lookup() would find for one of
 * the `size` addresses from `elf_address`. `index` may be NULL. `visit` may make lookups in it. */
void cfi_index_scan(const cfi_index *index, uint64_t elf_address, uint64_t size, cfi_visitor visit,
                    void *context);

/* Returns the lowest start above `elf_address`, or UINT64_MAX. `index` may be NULL. */
uint64_t cfi_index_next_start(const cfi_index *index, uint64_t elf_address);
