/* Tells apart files that have one build ID. The ID is whatever the linker was told, and some build
 * systems give every program the same.
 *
 * The checksums here are CRC-32s of a sample: all of a part that has at most 128 KiB, and otherwise
 * 16 pieces of 8 KiB that are spread evenly over it. Sessions hold them, so they cannot change. */
#pragma once

#include "image/elf_file.h"

/* The checksum of the whole file and its first segment of code, which a plain copy shares. It is 0
 * if the file cannot be read. */
uint32_t fingerprint_of_file(const elf_file *file);

/* Whether two files are copies of each other, as far as that checksum and their sizes tell. */
bool fingerprint_is_copy(const elf_file *a, const elf_file *b);

/* The checksum of the executable segments and their addresses, which stripping leaves as they are.
 * It is 0 for a debug file, which has no code, and if the file cannot be read. */
uint32_t fingerprint_of_code(elf_file *file);

/* The checksum of the plain contents of .debug_line, which a file shares with its debug file. It is
 * 0 if there are none; and unless `may_decompress`, if they are compressed. */
uint32_t fingerprint_of_lines(elf_file *file, bool may_decompress);

/* Whether `file`, which may be a debug file, was linked with its code where `layout` has it. */
bool fingerprint_fits_layout(elf_file *file, const GArray *layout);

/* Whether `other`, which has the build ID of `file`, may be its debug file or the same program with
 * its symbols. It is not if their sections have other addresses or sizes, or their code differs. */
bool fingerprint_is_same_link(elf_file *file, elf_file *other);
