/* The linker's table of where each function's entry is in .eh_frame, in order of the functions'
 * starts. It is searched in the file. Like the C++ runtime, this needs only the program headers. */
#pragma once

#include "image/elf_file.h"

typedef struct eh_frame_hdr eh_frame_hdr;

/* Returns NULL if `file`, which must outlive the result, has no such header. */
eh_frame_hdr *eh_frame_hdr_open(elf_file *file);
void eh_frame_hdr_free(eh_frame_hdr *header);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(eh_frame_hdr, eh_frame_hdr_free)

/* Roughly how many bytes it holds. */
size_t eh_frame_hdr_memory(const eh_frame_hdr *header);

/* The ELF address of .eh_frame. */
uint64_t eh_frame_hdr_section_address(const eh_frame_hdr *header);

/* How many rows the table has. It is 0 if the linker left the table out, or encoded it oddly. */
size_t eh_frame_hdr_count(const eh_frame_hdr *header);

/* Returns how many rows are for functions that start at or below `elf_address`. */
size_t eh_frame_hdr_count_at_most(eh_frame_hdr *header, uint64_t elf_address);

/* The ELF address of the function in a row, and that of its FDE; UINT64_MAX if the row cannot be
 * read. The table is untrusted, so check the first against what the FDE says. */
uint64_t eh_frame_hdr_start(eh_frame_hdr *header, size_t row);
uint64_t eh_frame_hdr_fde_address(eh_frame_hdr *header, size_t row);
