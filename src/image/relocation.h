/* A kernel module is an object file: its sections all start at address 0, and its DWARF is not yet
 * linked. These calls do as much of a linker's work as lines need, in memory. They leave other
 * files alone. */
#pragma once

#include "image/elf_file.h"

/* Gives every section of code an address of its own. That of .text stays 0. */
void relocation_place_sections(elf_file *file);

/* Does that, and relocates the DWARF sections that are not hidden. False for an unknown machine. */
bool relocation_apply(elf_file *file);
