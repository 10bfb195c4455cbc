/* A file's DWARF as libdw is given it, with the other files that it continues in: the common one
 * that dwz makes, and the halves of units that -gsplit-dwarf leaves beside the objects. */
#pragma once

#include "image/debug_file.h"

#include <elfutils/libdw.h>

struct dwarf_companion {
    char *path;
    char *name; /* under which it would be found in the first file's directory */
};

typedef struct dwarf_file {
    Dwarf *dwarf;
    GArray *companions; /* those that have been needed so far */
    char *flaw;         /* what is missing, with the remedy; or NULL */

    elf_file *file, *common_file;
    Dwarf *common;
} dwarf_file;

/* Returns NULL if `file`, which must outlive the result, has no DWARF that can be read. */
dwarf_file *dwarf_file_open(elf_file *file, struct debug_search search);
void dwarf_file_free(dwarf_file *self);

/* Returns the entry that has the scopes of `unit`: its other half if it has one, else itself. */
Dwarf_Die dwarf_file_scopes(dwarf_file *self, Dwarf_Die *unit);

/* Like dwarf_attr_integrate(), which in elfutils 0.188 follows DWARF 5's references to the
 * common file into the wrong one. */
Dwarf_Attribute *dwarf_file_inherited(const dwarf_file *self, Dwarf_Die *die, unsigned kind,
                                      Dwarf_Attribute *attribute);
