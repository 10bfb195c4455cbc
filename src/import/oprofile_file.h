/* One of OProfile's sample files: a header, and a hash table of counts by address.
 *
 * It is a memory dump, so its layout is that of the machine and release that wrote it. The file
 * does not say which, but only one of the known layouts makes its size add up. */
#pragma once

#include "base/cursor.h"

enum oprofile_field {
    FIELD_VERSION,
    FIELD_CPU_TYPE,
    FIELD_EVENT_CODE,
    FIELD_UNIT_MASK,
    FIELD_COUNT,
    FIELD_IS_KERNEL,
    FIELD_CPU_SPEED, /* the bits of a double, in MHz */
    FIELD_MTIME,     /* of the image, in seconds */
    FIELD_CALLEE_IS_KERNEL,
    FIELD_START,
    FIELD_CALLEE_START,
    OPROFILE_FIELDS
};

enum { OPROFILE_VERSION_0_9_7 = 0x11, OPROFILE_VERSION_0_9_9, OPROFILE_VERSION_1 };

struct oprofile_layout {
    uint8_t header_size;
    uint8_t offsets[OPROFILE_FIELDS];
};

/* The layout that this machine would write a version in. */
const struct oprofile_layout *oprofile_local_layout(uint64_t version);

struct oprofile_count {
    uint64_t key; /* an offset; or for an arc the caller's, and in the low half the callee's */
    uint64_t count;
};

typedef struct {
    uint64_t header[OPROFILE_FIELDS];
    GArray *counts; /* of oprofile_count; a key may recur */
} oprofile_file;

/* Reads `path` into a zeroed `file`, which must be cleared either way. `layout` may be NULL. */
bool oprofile_file_read(oprofile_file *file, const char *path, const struct oprofile_layout *layout,
                        GError **error);

/* Returns the file's contents as OProfile would have written them on this machine. */
GBytes *oprofile_file_encode(const oprofile_file *file);

void oprofile_file_clear(oprofile_file *file);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(oprofile_file, oprofile_file_clear)
