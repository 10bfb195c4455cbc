/* The symbols that OProfile would find in a file, so that its numbers can be reproduced.
 *
 * It reads only .symtab, and ignores sizes: a symbol runs to the next, or to the end of its
 * section. So a stripped library has none, PLT stubs are in none, and code without a symbol is
 * credited to the one before it. */
#pragma once

#include "image/binary.h"

/* Returns a sealed table by ELF address, which borrows from `code`; or NULL if there are none. */
symtab *oprofile_symbols_read(binary *code);
