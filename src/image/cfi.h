/* An index of the functions that a section of call frame information describes.
 *
 * Symbol tables use it for the extent of functions that have no name. The unwinder runs the
 * instructions that it finds. It only borrows the section's bytes, and does no I/O. */
#pragma once

#include "image/elf_file.h"

enum cfi_dialect { CFI_EH_FRAME, CFI_DEBUG_FRAME };

/* One frame description entry (FDE), joined with its common information entry (CIE). */
struct cfi_function {
    uint64_t start, size; /* ELF addresses */
    uint64_t code_alignment;
    int64_t data_alignment;
    uint64_t return_column;
    bool is_signal_frame;
    uint8_t address_encoding;
    struct elf_section section;
    struct cursor initial_instructions, instructions;
};

typedef struct cfi_index cfi_index;

/* Indexes `section`. Entries that are malformed, or in a dialect unknown to us, are left out. */
cfi_index *cfi_index_new(const struct elf_section *section, enum cfi_dialect dialect);

/* Indexes the .eh_frame of `file`, which need not have section headers, or its .debug_frame.
 * Returns NULL if there is none. */
cfi_index *cfi_index_from_file(elf_file *file, enum cfi_dialect dialect);

void cfi_index_free(cfi_index *index);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cfi_index, cfi_index_free)

/* Finds the function that holds `elf_address`. `index` may be NULL. */
bool cfi_index_lookup(const cfi_index *index, uint64_t elf_address, struct cfi_function *function);

typedef void (*cfi_visitor)(void *context, const struct cfi_function *function);

/* Visits, in ascending order of start, each function that cfi_index_lookup() would find for one of
 * the `size` addresses from `elf_address`. `index` may be NULL. */
void cfi_index_scan(const cfi_index *index, uint64_t elf_address, uint64_t size, cfi_visitor visit,
                    void *context);

/* Returns the lowest start above `elf_address`, or UINT64_MAX. `index` may be NULL. */
uint64_t cfi_index_next_start(const cfi_index *index, uint64_t elf_address);

/* Reads an address in a DW_EH_PE_* encoding, from a cursor that was taken from `section`. */
uint64_t cfi_read_address(struct cursor *cursor, uint8_t encoding,
                          const struct elf_section *section);
