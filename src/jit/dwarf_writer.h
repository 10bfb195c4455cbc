/* DWARF 4 for generated code: a compilation unit for each function that has lines. */
#pragma once

#include "jit/output.h"

enum dwarf_part { DWARF_INFO, DWARF_ABBREV, DWARF_LINE, DWARF_STR, DWARF_PARTS };

/* Appends to each of `parts`; nothing, if no function has lines. */
void dwarf_write(struct output parts[DWARF_PARTS], const struct jit_code *functions, size_t count);
