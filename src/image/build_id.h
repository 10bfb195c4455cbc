/* Build IDs, which Opsis keeps as lower-case hexadecimal text. "" means none. */
#pragma once

#include "base/cursor.h"

/* Longer build IDs are cut to this many bytes. The usual ones have 8 to 20. */
#define BUILD_ID_MAX 64

struct build_id {
    char hex[2 * BUILD_ID_MAX + 1];
};

struct build_id build_id_from_bytes(const uint8_t *bytes, size_t size);

/* Finds the build ID among ELF notes whose parts are padded to `alignment` bytes. */
struct build_id build_id_from_notes(struct cursor notes, size_t alignment);

/* Likewise in a file of notes under /sys, as the kernel has for itself and each module. */
struct build_id build_id_from_sysfs(const char *path);
