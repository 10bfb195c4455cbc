/* Makes an ELF file of generated code, for the tools that read no other kind. */
#pragma once

#include "jit/code.h"

#define JIT_ELF_MAX (1U << 30)    /* bytes of code, with the small gaps in it */
#define JIT_ELF_REGIONS_MAX 60000 /* runs of code that lie a page or more apart */

/* Returns an executable whose ELF addresses are runtime addresses, with a symbol for each of
 * `functions` and DWARF for their lines and inlined calls. Code without bytes takes no room in the
 * file, as with .bss. The functions must be in order of address and must not overlap. Fails with
 * ERROR_MALFORMED if they do, or past a limit.
 *
 * There are program headers only if the regions are few enough to be a layout. */
GBytes *jit_elf_write(struct jit_target target, const struct jit_code *functions, size_t count,
                      GError **error);
