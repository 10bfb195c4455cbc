#include "image/elf_copy.h"

#include "base/idmap.h"
#include "image/elf_header.h"

#include <sys/mman.h>

struct elf_copy {
    page_reader read;
    const void *context;
    uint8_t *bytes;
    size_t size;
    idmap filled; /* the indexes of sections */
};

static bool fill(elf_copy *copy, uint64_t offset, uint64_t size)
{
    return offset <= copy->size && size <= copy->size - offset &&
           copy->read(copy->context, copy->bytes + offset, (size_t)size, offset);
}

static void forget_sections(uint8_t *header)
{
    if (header[EI_CLASS] == ELFCLASS64) {
        Elf64_Ehdr *wide = (void *)header;
        wide->e_shoff = wide->e_shnum = wide->e_shstrndx = 0;
    } else {
        Elf32_Ehdr *narrow = (void *)header;
        narrow->e_shoff = narrow->e_shnum = narrow->e_shstrndx = 0;
    }
}

static bool fill_headers(elf_copy *copy, bool has_sections)
{
    struct elf_header header;
    if (!fill(copy, 0, ELF_HEADER_SIZE) || !elf_header_decode(copy->bytes, &header) ||
        !fill(copy, header.segments.offset, header.segments.size) ||
        (has_sections && !fill(copy, header.sections.offset, header.sections.size)))
        return false;
    if (!has_sections)
        forget_sections(copy->bytes);
    return true;
}

elf_copy *elf_copy_new(page_reader read, const void *context, uint64_t size, bool has_sections)
{
    void *bytes = size == (size_t)size ? mmap(NULL, (size_t)size, PROT_READ | PROT_WRITE,
                                              MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)
                                       : MAP_FAILED;
    if (bytes == MAP_FAILED)
        return NULL;
    madvise(bytes, (size_t)size, MADV_NOHUGEPAGE);

    elf_copy *copy = g_new(elf_copy, 1);
    *copy = (elf_copy){.read = read, .context = context, .bytes = bytes, .size = (size_t)size};
    if (!fill_headers(copy, has_sections))
        g_clear_pointer(&copy, elf_copy_free);
    return copy;
}

void elf_copy_free(elf_copy *copy)
{
    if (copy == NULL)
        return;
    munmap(copy->bytes, copy->size);
    idmap_clear(&copy->filled);
    g_free(copy);
}

Elf *elf_copy_begin(elf_copy *copy)
{
    return elf_memory((char *)copy->bytes, copy->size);
}

/* libelf uses the headers where they lie, so no section may be filled in over them. They would get
 * the same bytes, but for what libelf has changed and for a file that is being rewritten. */
bool elf_copy_fill_section(elf_copy *copy, Elf_Scn *section)
{
    GElf_Shdr place;
    struct elf_header header;
    if (*idmap_slot(&copy->filled, elf_ndxscn(section), 0) != 0)
        return true;
    if (gelf_getshdr(section, &place) == NULL || !elf_header_decode(copy->bytes, &header))
        return false;

    const struct elf_table tables[] = {
        {.offset = 0, .size = ELF_HEADER_SIZE}, header.segments, header.sections};
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
        if (place.sh_offset < tables[i].offset + tables[i].size &&
            tables[i].offset < place.sh_offset + place.sh_size)
            return false;
    }
    if (!fill(copy, place.sh_offset, place.sh_size))
        return false;
    *idmap_slot(&copy->filled, elf_ndxscn(section), 0) = 1;
    return true;
}
