/* Names for the stubs through which code calls into other libraries. No symbol table has them. */
#pragma once

#include "image/elf_file.h"
#include "image/symtab.h"

/* What follows the target's name in the name of a stub. */
#define PLT_SUFFIX "@plt"

/* Returns a sealed table, by ELF address, of the stubs of an x86 or arm64 `file`, each under the
 * name of its target. It is empty for other machines. `functions` names the targets that the file
 * resolves by itself. The table borrows names from both. */
symtab *plt_read(elf_file *file, const symtab *functions);
