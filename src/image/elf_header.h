/* Where the header of an ELF file says that its tables are, read without libelf. */
#pragma once

#include "base/cursor.h"

#include <elf.h>

/* That of a 64-bit file. No file of 32 bits that holds code is shorter. */
#define ELF_HEADER_SIZE sizeof(Elf64_Ehdr)

struct elf_table {
    uint64_t offset, size; /* in bytes */
};

struct elf_header {
    struct elf_table segments, sections; /* the program headers, and the section headers */
};

/* Decodes the ELF_HEADER_SIZE `bytes` at the start of a file. False if that is not ELF. */
bool elf_header_decode(const uint8_t *bytes, struct elf_header *header);

/* Whether a file of `file_size` bytes has section headers, and all of them. A count of zero defers
 * to a 32-bit count elsewhere, which libelf would allocate for at once. Only object files have a
 * use for that, so it counts as none. */
bool elf_header_has_sections(const struct elf_header *header, uint64_t file_size);
