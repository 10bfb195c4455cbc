#include "image/elf_member.h"

#include "base/file.h"

#include <inttypes.h>

enum { MEMBER_ALIGNMENT = 4096 };

/* Each opening costs more than a look at a page, and a real member has few others in it. */
enum { OPENINGS_MAX = 16 };

/* A zip's local header is followed by the member's name, extra fields, and the member. */
enum {
    ZIP_SIGNATURE = 0x04034b50,
    ZIP_LENGTHS_OFFSET = 26,
    ZIP_HEADER_SIZE = 30,
    ZIP_WHOLE_HEADER_MAX = ZIP_HEADER_SIZE + 2 * UINT16_MAX,
};

elf_file *elf_member_find(const char *path, uint64_t file_offset, uint64_t size)
{
    struct stat status;
    auto_fd fd = file_open_regular(path, &status, NULL);
    unsigned openings = 0;
    for (uint64_t start = file_offset - file_offset % MEMBER_ALIGNMENT;
         fd >= 0 && start > 0 && file_offset - start <= ELF_MEMBER_SEARCH_MAX &&
         openings < OPENINGS_MAX;
         start -= MEMBER_ALIGNMENT) {
        char magic[SELFMAG];
        if (!file_read_at(fd, magic, sizeof magic, start))
            return NULL;
        if (memcmp(magic, ELFMAG, SELFMAG) != 0)
            continue;

        openings++;
        g_autoptr(elf_file) member = elf_file_open_at(path, start, NULL);
        if (member != NULL &&
            layout_overlaps(elf_file_facts(member)->layout, file_offset - start, size))
            return g_steal_pointer(&member);
    }
    return NULL;
}

/* Returns the name in the local header that ends where `before` does, or NULL. */
static char *name_in_zip(const uint8_t *before, size_t size)
{
    for (size_t length = ZIP_HEADER_SIZE; length <= size; length++) {
        struct cursor header = cursor_over(before + size - length, length);
        if (cursor_u32(&header) != ZIP_SIGNATURE)
            continue;
        cursor_seek(&header, ZIP_LENGTHS_OFFSET);
        size_t name_length = cursor_u16(&header), extra_length = cursor_u16(&header);
        if (name_length + extra_length == cursor_left(&header))
            return g_strndup((const char *)header.at, name_length);
    }
    return NULL;
}

/* An archive keeps the member under that name. */
static bool is_plain_path(const char *name)
{
    g_autofree char *whole = g_strconcat("/", name, NULL);
    g_autofree char *canonical = g_canonicalize_filename(whole, "/");
    return name[0] != '\0' && name[0] != '/' && strlen(name) < NAME_MAX &&
           g_str_equal(whole, canonical);
}

char *elf_member_path(const elf_file *member, const char *container)
{
    uint64_t offset = elf_file_facts(member)->member_offset;
    size_t size = (size_t)MIN(offset, ZIP_WHOLE_HEADER_MAX);
    g_autofree uint8_t *before = g_malloc(size);
    g_autofree char *name =
        elf_file_read_before(member, before, size) ? name_in_zip(before, size) : NULL;
    return name != NULL && is_plain_path(name)
               ? g_strconcat(container, "!/", name, NULL)
               : g_strdup_printf("%s!/0x%" PRIx64, container, offset);
}
