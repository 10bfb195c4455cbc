#pragma once

#include "image/symtab.h"
#include "load/code_image.h"

/* Where an address in the kernel is. */
struct kernel_place {
    const struct code_image *image;
    const symtab *symbols; /* of the image, by offset; or NULL */
    uint64_t offset;
};
