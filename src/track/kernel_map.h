/* Turns addresses in the running kernel into offsets in the kernel's image or a module's.
 * Symbols are read when first needed, and again when modules come or go. */
#pragma once

#include "track/code_image.h"

typedef struct kernel_map kernel_map;

/* `vmlinux`, if not NULL, is the uncompressed kernel, and gives its name and addresses to the
 * kernel's image. It is refused unless it is the very kernel that is running. */
kernel_map *kernel_map_new(const char *vmlinux, GError **error);
void kernel_map_free(kernel_map *map);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(kernel_map, kernel_map_free)

/* Returns the image, which lives as long as the map, and sets `offset`. An address that cannot be
 * placed gets offset 0 in an image without symbols, so that no real address is ever revealed. */
struct code_image *kernel_map_locate(kernel_map *map, uint64_t runtime_address, uint64_t time_ns,
                                     uint64_t *offset);
