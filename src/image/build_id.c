#include "image/build_id.h"

#include <elf.h>

struct build_id build_id_from_bytes(const uint8_t *bytes, size_t size)
{
    static const char digits[] = "0123456789abcdef";
    struct build_id id = {0};

    for (size_t i = 0; i < MIN(size, BUILD_ID_MAX); i++) {
        id.hex[2 * i] = digits[bytes[i] >> 4];
        id.hex[2 * i + 1] = digits[bytes[i] & 0xf];
    }
    return id;
}

static const uint8_t *padded_bytes(struct cursor *notes, size_t size, size_t alignment)
{
    const uint8_t *bytes = cursor_bytes(notes, size);
    cursor_bytes(notes, -cursor_offset(notes) % alignment);
    return bytes;
}

struct build_id build_id_from_notes(struct cursor notes, size_t alignment)
{
    while (cursor_left(&notes) > 0) {
        uint32_t name_size = cursor_u32(&notes);
        uint32_t size = cursor_u32(&notes);
        uint32_t type = cursor_u32(&notes);
        const uint8_t *name = padded_bytes(&notes, name_size, alignment);
        const uint8_t *bytes = padded_bytes(&notes, size, alignment);

        if (name != NULL && bytes != NULL && type == NT_GNU_BUILD_ID &&
            name_size == sizeof ELF_NOTE_GNU && memcmp(name, ELF_NOTE_GNU, name_size) == 0)
            return build_id_from_bytes(bytes, size);
    }
    return (struct build_id){0};
}

struct build_id build_id_from_sysfs(const char *path)
{
    g_autofree char *notes = NULL;
    size_t size = 0;
    g_file_get_contents(path, &notes, &size, NULL);
    return build_id_from_notes(cursor_over_native(notes, size), 4);
}
