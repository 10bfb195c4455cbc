/* An ELF file that lies inside another file, its container, and is mapped from there. Android's
 * loader and some launchers do that with the stored, page-aligned members of a zip, APK or jar. */
#pragma once

#include "image/elf_file.h"

/* A member's header is sought this far before its code. */
#define ELF_MEMBER_SEARCH_MAX (UINT64_C(256) << 20)

/* Opens the member of the file at `path` that has code in the `size` bytes at `file_offset` of that
 * file; or returns NULL. A member starts at a multiple of 4096, other than 0. */
elf_file *elf_member_find(const char *path, uint64_t file_offset, uint64_t size);

/* Returns the name to know `member` by: "CONTAINER!/NAME" if it has the name NAME in a zip, and
 * otherwise "CONTAINER!/0xOFFSET". `container` is the path to show. No part of NAME is "..". */
char *elf_member_path(const elf_file *member, const char *container);
