/* Decodes single entries of call frame information, reading no more of their section than that. */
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
    struct elf_section section; /* the bytes of the FDE, which `instructions` was taken from */
    struct cursor initial_instructions, instructions;
};

/* How much of an FDE to read. With CFI_EXTENT, its instructions may be cut short. */
enum cfi_detail { CFI_EXTENT, CFI_INSTRUCTIONS };

/* Holds the bytes of the last FDE, and the last few CIEs, which the next FDE nearly always shares.
 * A reader serves the sections of one dialect in one file. */
typedef struct cfi_reader cfi_reader;

cfi_reader *cfi_reader_new(enum cfi_dialect dialect);
void cfi_reader_free(cfi_reader *reader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cfi_reader, cfi_reader_free)

/* Roughly how many bytes it holds. */
size_t cfi_reader_memory(const cfi_reader *reader);

/* Decodes the FDE at `offset` in `section`. False if the entry there is a CIE, is malformed, is in
 * a dialect unknown to us, is over 4 MiB, or describes no code. The cursors in `function` point
 * into `section` if that is in memory, and are otherwise valid until the next call on this reader.
 */
bool cfi_reader_read(cfi_reader *reader, const struct elf_range *section, uint64_t offset,
                     enum cfi_detail detail, struct cfi_function *function);

/* Returns the size of the whole entry at `offset`; 0 at the end of `section` or its terminator. */
uint64_t cfi_entry_size(const struct elf_range *section, uint64_t offset);

/* Reads an address in a DW_EH_PE_* encoding, from a cursor that was taken from `section`. */
uint64_t cfi_read_address(struct cursor *cursor, uint8_t encoding,
                          const struct elf_section *section);
