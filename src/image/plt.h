/* The stubs through which code calls into other libraries. No symbol table has them. */
#pragma once

#include "image/elf_file.h"

/* What follows the target's name in the name of a stub. */
#define PLT_SUFFIX "@plt"

typedef struct plt plt;

struct plt_stub {
    uint64_t start, size; /* ELF addresses */

    /* The name of its target, valid until the next lookup. It is NULL if the file chooses the
     * target by itself, by calling the function at the ELF address `resolver`. */
    const char *target;
    uint64_t resolver;
};

/* Finds the sections of stubs in `file`, which must outlive the result. Nothing is read until an
 * address in one of them is looked up; without section headers, until any address is. Only x86 and
 * arm64 files are understood. */
plt *plt_new(elf_file *file);
void plt_free(plt *self);

/* Finds the stub that holds `elf_address`. */
bool plt_lookup(plt *self, uint64_t elf_address, struct plt_stub *stub);

/* Returns the symbol that the loader puts into the global offset table at `elf_address`, or NULL.
 * The name is valid until the next lookup. */
const char *plt_import_in_slot(plt *self, uint64_t elf_address);

/* Roughly how many bytes it holds. */
size_t plt_memory(const plt *self);
