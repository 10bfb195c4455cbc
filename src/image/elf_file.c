#include "image/elf_file.h"

#include "base/error.h"
#include "base/file.h"
#include "base/timespan.h"
#include "image/build_id.h"
#include "image/compression.h"
#include "image/elf_copy.h"
#include "image/elf_header.h"

#include <libdeflate.h>
#include <link.h>
#include <sys/auxv.h>

enum { NOTES_MAX = 1 << 16, PROGRAM_HEADERS_MAX = 1024, SECTION_NAME_MAX = 256 };

/* Roughly what libelf allocates for each section of an open file. */
enum { BYTES_PER_SECTION = 300 };
#define CHECKSUMMED_SIZE_MAX (UINT64_C(1) << 32)

struct elf_file {
    struct elf_facts facts;
    struct build_id build_id;
    GArray *layout;
    GArray *program_headers;
    GPtrArray *contents; /* of sections, decompressed or copied; a NUL follows each */
    GHashTable *damaged; /* the sections that could not be decompressed */
    GHashTable *loaded;  /* the sections that elf_file_data() has returned */
    size_t loaded_size;  /* of those together */
    page_cache *pages;   /* NULL for a file in memory */
    Elf *elf;
    elf_copy *copy;          /* what `elf` reads, or NULL if that reads `fd` or `memory` */
    bool has_section_table;  /* that libelf may be shown */
    Elf_Data *section_names; /* NULL until needed */
    int fd;                  /* -1 for a file in memory */
    GBytes *memory;          /* NULL for a file on disk */
};

void elf_file_free(elf_file *file)
{
    if (file == NULL)
        return;
    elf_end(file->elf);
    elf_copy_free(file->copy);
    g_free((char *)file->facts.path);
    file_close(&file->fd);
    g_bytes_unref(file->memory);
    g_ptr_array_unref(file->contents);
    g_hash_table_unref(file->damaged);
    g_hash_table_unref(file->loaded);
    page_cache_free(file->pages);
    g_array_unref(file->layout);
    g_array_unref(file->program_headers);
    g_free(file);
}

static elf_file *file_new(void)
{
    elf_file *file = g_new0(elf_file, 1);
    file->fd = -1;
    file->contents = g_ptr_array_new_with_free_func(g_free);
    file->damaged = g_hash_table_new(NULL, NULL);
    file->loaded = g_hash_table_new(NULL, NULL);
    file->layout = ARRAY_NEW(struct code_segment);
    file->program_headers = ARRAY_NEW(GElf_Phdr);
    file->facts.layout = file->layout;
    file->facts.build_id = file->build_id.hex;
    elf_version(EV_CURRENT);
    return file;
}

static bool is_big_endian(const elf_file *file)
{
    return file->facts.header.e_ident[EI_DATA] == ELFDATA2MSB;
}

static unsigned word_size(const elf_file *file)
{
    return file->facts.header.e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;
}

static struct cursor file_cursor(const elf_file *file, const Elf_Data *data)
{
    struct cursor cursor = cursor_over(data->d_buf, data->d_buf != NULL ? data->d_size : 0);
    cursor.big_endian = is_big_endian(file);
    return cursor;
}

/* Checking afterwards also catches a change in the middle of the read. */
bool elf_file_read(const elf_file *file, void *buffer, size_t size, uint64_t file_offset)
{
    const struct elf_facts *facts = &file->facts;
    if (file_offset > facts->size || size > facts->size - file_offset)
        return false;
    if (file->memory == NULL)
        return file_read_at(file->fd, buffer, size, facts->member_offset + file_offset) &&
               !elf_file_changed(file);
    memcpy(buffer, (const uint8_t *)g_bytes_get_data(file->memory, NULL) + file_offset, size);
    return true;
}

bool elf_file_read_before(const elf_file *file, void *buffer, size_t size)
{
    return size <= file->facts.member_offset &&
           file_read_at(file->fd, buffer, size, file->facts.member_offset - size);
}

static bool read_if_unchanged(const void *file, void *buffer, size_t size, uint64_t offset)
{
    return elf_file_read(file, buffer, size, offset);
}

/* Sets `bytes` to a small part of the file, or to nothing. Returns the buffer, to be freed. */
static void *read_chunk(const elf_file *file, uint64_t offset, uint64_t size, struct cursor *bytes)
{
    void *buffer = size <= NOTES_MAX ? g_malloc((size_t)size) : NULL;
    bool is_read = buffer != NULL && elf_file_read(file, buffer, (size_t)size, offset);
    *bytes = cursor_over(buffer, is_read ? (size_t)size : 0);
    bytes->big_endian = is_big_endian(file);
    return buffer;
}

static void look_for_build_id(elf_file *file, uint64_t offset, uint64_t size, uint64_t alignment)
{
    if (file->build_id.hex[0] != '\0')
        return;
    struct cursor notes;
    void *buffer = read_chunk(file, offset, size, &notes);
    file->build_id = build_id_from_notes(notes, alignment == 8 ? 8 : 4);
    g_free(buffer);
}

static bool needs_libraries(elf_file *file)
{
    GElf_Phdr header;
    if (!elf_file_program_header(file, PT_DYNAMIC, &header))
        return false;

    struct cursor tags;
    void *buffer = read_chunk(file, header.p_offset, header.p_filesz, &tags);
    bool is_needed = false;
    while (cursor_left(&tags) > 0) {
        is_needed |= cursor_uint(&tags, word_size(file)) == DT_NEEDED;
        cursor_uint(&tags, word_size(file));
    }
    g_free(buffer);
    return is_needed;
}

static bool read_facts(elf_file *file)
{
    size_t count;
    if (file->elf == NULL || gelf_getehdr(file->elf, &file->facts.header) == NULL ||
        elf_getphdrnum(file->elf, &count) != 0 || count > PROGRAM_HEADERS_MAX)
        return false;

    for (size_t i = 0; i < count; i++) {
        GElf_Phdr header;
        if (gelf_getphdr(file->elf, (int)i, &header) == NULL)
            return false;
        g_array_append_val(file->program_headers, header);

        struct code_segment segment = {
            .file_offset = header.p_offset,
            .elf_address = header.p_vaddr,
            .size = header.p_filesz,
        };
        if (header.p_type == PT_LOAD && (header.p_flags & PF_X) != 0)
            g_array_append_val(file->layout, segment);
        if (header.p_type == PT_NOTE)
            look_for_build_id(file, header.p_offset, header.p_filesz, header.p_align);
    }

    /* Modules have no program headers, and those of a debug file may point nowhere. */
    GElf_Shdr notes;
    if (file->build_id.hex[0] == '\0' &&
        gelf_getshdr(elf_file_find(file, ".note.gnu.build-id"), &notes) != NULL)
        look_for_build_id(file, notes.sh_offset, notes.sh_size, notes.sh_addralign);

    GElf_Phdr interpreter;
    file->facts.is_program =
        file->facts.header.e_entry != 0 &&
        (elf_file_program_header(file, PT_INTERP, &interpreter) || !needs_libraries(file));
    return file->layout->len <= LAYOUT_SEGMENTS_MAX;
}

/* Sets `elf`, to NULL if that fails. */
static void begin(elf_file *file)
{
    if (file->has_section_table && file->facts.member_offset == 0) {
        file->elf = file->memory != NULL
                        ? elf_memory((char *)g_bytes_get_data(file->memory, NULL), file->facts.size)
                        : elf_begin(file->fd, ELF_C_READ, NULL);
        return;
    }
    file->copy = elf_copy_new(read_if_unchanged, file, file->facts.size, file->has_section_table);
    file->elf = file->copy != NULL ? elf_copy_begin(file->copy) : NULL;
}

/* Raises `*end` to the end of a part of the file, if all of that part is there. */
static void extend_to_cover(const elf_file *file, uint64_t offset, uint64_t size, uint64_t *end)
{
    if (offset <= file->facts.size && size <= file->facts.size - offset)
        *end = MAX(*end, offset + size);
}

/* Returns the size of a member. Until that is known, its `size` runs to its container's end. */
static uint64_t measure_member(elf_file *file, const struct elf_header *header)
{
    uint64_t end = ELF_HEADER_SIZE;
    extend_to_cover(file, header->segments.offset, header->segments.size, &end);
    ARRAY_FOR_EACH (GElf_Phdr, segment, file->program_headers)
        extend_to_cover(file, segment->p_offset, segment->p_filesz, &end);

    /* If the section headers were cut off, what lies in their place is the next member. */
    file->has_section_table = elf_file_has_sections(file);
    if (!file->has_section_table)
        return end;
    extend_to_cover(file, header->sections.offset, header->sections.size, &end);
    for (Elf_Scn *at = NULL; (at = elf_nextscn(file->elf, at)) != NULL;) {
        GElf_Shdr section;
        if (gelf_getshdr(at, &section) != NULL && section.sh_type != SHT_NOBITS)
            extend_to_cover(file, section.sh_offset, section.sh_size, &end);
    }
    return end;
}

/* For a file whose bytes can be read, and whose `size` is set. */
static bool read_headers(elf_file *file, GError **error)
{
    uint8_t bytes[ELF_HEADER_SIZE];
    struct elf_header header;
    if (!elf_file_read(file, bytes, sizeof bytes, 0) || !elf_header_decode(bytes, &header))
        return fail(error, ERROR_UNSUPPORTED, "%s is not an ELF file", file->facts.path ?: "it");

    file->has_section_table = elf_header_has_sections(&header, file->facts.size);
    begin(file);
    if (!read_facts(file))
        return fail(error, ERROR_MALFORMED, "%s has damaged ELF headers", file->facts.path ?: "it");
    if (file->facts.member_offset != 0)
        file->facts.size = measure_member(file, &header);
    return true;
}

elf_file *elf_file_open_at(const char *path, uint64_t member_offset, GError **error)
{
    g_autoptr(elf_file) file = file_new();
    struct elf_facts *facts = &file->facts;
    facts->path = g_strdup(path);
    file->fd = file_open_regular(path, &facts->status, error);
    if (file->fd < 0)
        return NULL;

    facts->member_offset = MIN(member_offset, (uint64_t)facts->status.st_size);
    facts->size = (uint64_t)facts->status.st_size - facts->member_offset;
    if (!read_headers(file, error))
        return NULL;
    file->pages = page_cache_new(read_if_unchanged, file, facts->size);
    return g_steal_pointer(&file);
}

elf_file *elf_file_open(const char *path, GError **error)
{
    return elf_file_open_at(path, 0, error);
}

elf_file *elf_file_from_memory(const void *bytes, size_t size)
{
    g_autoptr(elf_file) file = file_new();
    file->memory = g_bytes_new(bytes, size);
    file->facts.size = size;
    return read_headers(file, NULL) ? g_steal_pointer(&file) : NULL;
}

elf_file *elf_file_open_own_vdso(void)
{
    /* Nothing states the vDSO's size, but its section headers come last. */
    const ElfW(Ehdr) *header = GSIZE_TO_POINTER(getauxval(AT_SYSINFO_EHDR));
    return header != NULL ? elf_file_from_memory(header, header->e_shoff + (size_t)header->e_shnum *
                                                                               header->e_shentsize)
                          : NULL;
}

const struct elf_facts *elf_file_facts(const elf_file *file)
{
    return &file->facts;
}

Elf *elf_file_handle(elf_file *file)
{
    return file->elf;
}

void elf_file_forget(elf_file *file)
{
    if (file->fd < 0)
        return;
    g_clear_pointer(&file->elf, elf_end);
    g_clear_pointer(&file->copy, elf_copy_free);
    g_ptr_array_set_size(file->contents, 0);
    g_hash_table_remove_all(file->damaged);
    g_hash_table_remove_all(file->loaded);
    file->loaded_size = 0;
    page_cache_clear(file->pages);
    file->section_names = NULL;
    if (!elf_file_changed(file))
        begin(file);
}

void elf_file_trim(elf_file *file)
{
    if (file->pages != NULL)
        page_cache_clear(file->pages);
}

size_t elf_file_memory(const elf_file *file)
{
    size_t bytes =
        file->memory != NULL ? g_bytes_get_size(file->memory) : page_cache_memory(file->pages);
    return sizeof *file + (size_t)file->facts.header.e_shnum * BYTES_PER_SECTION + bytes +
           file->loaded_size;
}

bool elf_file_changed(const elf_file *file)
{
    const struct stat *then = &file->facts.status;
    struct stat now;
    return file->fd >= 0 && (fstat(file->fd, &now) != 0 || now.st_size != then->st_size ||
                             timespec_to_ns(now.st_mtim) != timespec_to_ns(then->st_mtim));
}

bool elf_file_checksum(const elf_file *file, uint32_t *checksum)
{
    enum { CHUNK = 1 << 16 };
    uint64_t size = file->facts.size;
    if (size > CHECKSUMMED_SIZE_MAX)
        return false;

    g_autofree uint8_t *chunk = g_malloc(CHUNK);
    *checksum = 0;
    for (uint64_t done = 0; done < size; done += CHUNK) {
        size_t length = (size_t)MIN(size - done, CHUNK);
        if (!elf_file_read(file, chunk, length, done))
            return false;
        *checksum = libdeflate_crc32(*checksum, chunk, length);
    }
    return true;
}

bool elf_file_read_code(const elf_file *file, uint64_t elf_address, void *buffer, size_t size)
{
    uint64_t offset;
    GElf_Shdr section;
    if (file->facts.header.e_type == ET_REL && elf_file_code_section(file, elf_address, &section))
        offset = elf_address - section.sh_addr + section.sh_offset;
    else if (!layout_to_offset(file->layout, elf_address, &offset))
        return false;
    return elf_file_read(file, buffer, size, offset);
}

static const char *name_in_header(elf_file *file, const GElf_Shdr *header)
{
    if (file->section_names == NULL)
        return "";
    struct cursor names = file_cursor(file, file->section_names);
    cursor_seek(&names, header->sh_name);
    names = cursor_take(&names, MIN(cursor_left(&names), SECTION_NAME_MAX));
    return cursor_string(&names);
}

/* Returns "" for a section that has no contents in this file. */
static const char *section_name(elf_file *file, Elf_Scn *section)
{
    GElf_Shdr header;
    bool has_contents = gelf_getshdr(section, &header) != NULL && header.sh_type != SHT_NOBITS;
    return has_contents ? name_in_header(file, &header) : "";
}

/* Takes over `bytes`, and makes them the contents of a section that has been read. libelf has two
 * views of those. libdw takes the raw one in elfutils 0.192, and took the other in 0.188. */
static void replace_contents(elf_file *file, Elf_Scn *section, void *bytes, size_t size)
{
    Elf_Data *views[] = {elf_getdata(section, NULL), elf_rawdata(section, NULL)};
    for (size_t i = 0; i < G_N_ELEMENTS(views); i++) {
        if (views[i] == NULL)
            continue;
        views[i]->d_buf = bytes;
        views[i]->d_size = size;
        views[i]->d_type = ELF_T_BYTE;
    }
    g_ptr_array_add(file->contents, bytes);
}

/* Puts the plain contents of a section in the place of its `packed` ones. */
static bool unpack(elf_file *file, Elf_Scn *section, uint32_t compression, struct cursor packed,
                   uint64_t size)
{
    GElf_Shdr header;
    void *plain = size <= ELF_SECTION_MAX && gelf_getshdr(section, &header) != NULL
                      ? decompress_exactly(compression, packed, size)
                      : NULL;
    if (plain == NULL)
        return false;

    replace_contents(file, section, plain, size);
    header.sh_size = size;
    header.sh_flags &= ~(uint64_t)SHF_COMPRESSED;
    return gelf_update_shdr(section, &header) != 0;
}

static bool decompress(elf_file *file, Elf_Scn *section, const GElf_Shdr *header)
{
    GElf_Chdr compression;
    if (gelf_getchdr(section, &compression) == NULL || compression.ch_size > ELF_SECTION_MAX)
        return false;
    if (header->sh_type != SHT_PROGBITS)
        return elf_compress(section, 0, 0) >= 0;

    struct cursor packed = file_cursor(file, elf_getdata(section, NULL));
    cursor_bytes(&packed, gelf_fsize(file->elf, ELF_T_CHDR, 1, EV_CURRENT));
    return unpack(file, section, compression.ch_type, packed, compression.ch_size);
}

/* Before ELF had a flag for it, a .zdebug section began with "ZLIB" and its plain size. */
static bool decompress_if_old_style(elf_file *file, Elf_Scn *section)
{
    const Elf_Data *data = elf_getdata(section, NULL);
    if (data == NULL)
        return false;

    struct cursor packed = file_cursor(file, data);
    const uint8_t *mark = cursor_bytes(&packed, 4);
    packed.big_endian = true;
    uint64_t size = cursor_u64(&packed);
    return packed.failed || memcmp(mark, "ZLIB", 4) != 0 ||
           !g_str_has_prefix(section_name(file, section), ".zdebug") ||
           unpack(file, section, COMPRESSION_ZLIB, packed, size);
}

Elf_Data *elf_file_data(elf_file *file, Elf_Scn *section)
{
    GElf_Shdr header;
    if (gelf_getshdr(section, &header) == NULL || header.sh_type == SHT_NOBITS ||
        header.sh_size > ELF_SECTION_MAX || g_hash_table_contains(file->damaged, section) ||
        (file->copy != NULL && !elf_copy_fill_section(file->copy, section)))
        return NULL;

    /* The damage may show only after a gigabyte, so a section gets one try. */
    bool is_plain = (header.sh_flags & SHF_COMPRESSED) != 0
                        ? decompress(file, section, &header)
                        : decompress_if_old_style(file, section);
    if (!is_plain) {
        g_hash_table_add(file->damaged, section);
        return NULL;
    }

    /* Checking afterwards also catches a change in the middle of the read. */
    Elf_Data *data = elf_getdata(section, NULL);
    if (data == NULL || data->d_buf == NULL || elf_file_changed(file))
        return NULL;
    if (g_hash_table_add(file->loaded, section))
        file->loaded_size += data->d_size;
    return data;
}

static Elf_Scn *first_section(elf_file *file)
{
    size_t index;
    if (file->section_names == NULL && elf_getshdrstrndx(file->elf, &index) == 0)
        file->section_names = elf_file_data(file, elf_getscn(file->elf, index));
    return elf_nextscn(file->elf, NULL);
}

static bool is_named(const char *actual, const char *wanted)
{
    return g_str_equal(actual, wanted) ||
           (g_str_has_prefix(actual, ".zdebug") && g_str_equal(actual + 2, wanted + 1));
}

Elf_Scn *elf_file_find(elf_file *file, const char *name)
{
    Elf_Scn *at = first_section(file);
    while (at != NULL && !is_named(section_name(file, at), name))
        at = elf_nextscn(file->elf, at);
    return at;
}

bool elf_file_section_header(elf_file *file, const char *name, GElf_Shdr *header)
{
    for (Elf_Scn *at = first_section(file); at != NULL; at = elf_nextscn(file->elf, at)) {
        if (gelf_getshdr(at, header) != NULL && g_str_equal(name_in_header(file, header), name))
            return true;
    }
    return false;
}

/* Every linker makes one of these, and damaged headers would lead to neither name. */
bool elf_file_has_sections(elf_file *file)
{
    GElf_Shdr header;
    return elf_file_section_header(file, ".shstrtab", &header) ||
           elf_file_section_header(file, ".text", &header);
}

bool elf_file_is_compressed(elf_file *file, Elf_Scn *section)
{
    GElf_Shdr header;
    return gelf_getshdr(section, &header) != NULL &&
           !g_hash_table_contains(file->loaded, section) &&
           ((header.sh_flags & SHF_COMPRESSED) != 0 ||
            g_str_has_prefix(elf_file_section_name(file, section), ".zdebug"));
}

const char *elf_file_section_name(elf_file *file, Elf_Scn *section)
{
    first_section(file);
    return section_name(file, section);
}

void elf_file_append_nul(elf_file *file, Elf_Scn *section)
{
    const Elf_Data *data = elf_getdata(section, NULL);
    if (g_ptr_array_find(file->contents, data->d_buf, NULL))
        return;
    char *copy = memcpy(g_malloc(data->d_size + 1), data->d_buf, data->d_size);
    copy[data->d_size] = '\0';
    replace_contents(file, section, copy, data->d_size);
}

void elf_file_hide(Elf_Scn *section)
{
    GElf_Shdr header;
    if (gelf_getshdr(section, &header) != NULL) {
        header.sh_type = SHT_NOBITS;
        gelf_update_shdr(section, &header);
    }
}

bool elf_file_code_section(const elf_file *file, uint64_t elf_address, GElf_Shdr *header)
{
    for (Elf_Scn *at = NULL; (at = elf_nextscn(file->elf, at)) != NULL;) {
        if (gelf_getshdr(at, header) != NULL && (header->sh_flags & SHF_EXECINSTR) != 0 &&
            elf_address - header->sh_addr < header->sh_size)
            return true;
    }
    return false;
}

bool elf_file_section(elf_file *file, const char *name, struct elf_section *section)
{
    Elf_Scn *found = elf_file_find(file, name);
    Elf_Data *data = elf_file_data(file, found);
    GElf_Shdr header;
    if (data == NULL || gelf_getshdr(found, &header) == NULL)
        return false;
    *section = (struct elf_section){
        .bytes = file_cursor(file, data),
        .elf_address = header.sh_addr,
        .word_size = word_size(file),
    };
    return true;
}

/* Makes a range of bytes as they are in the file, which must hold them all. */
static bool make_range(const elf_file *file, uint64_t file_offset, uint64_t size,
                       uint64_t elf_address, struct elf_range *range)
{
    if (file_offset > file->facts.size || size > file->facts.size - file_offset)
        return false;

    *range = (struct elf_range){
        .pages = file->pages,
        .file_offset = file_offset,
        .size = size,
        .elf_address = elf_address,
        .word_size = word_size(file),
        .big_endian = is_big_endian(file),
    };
    if (file->memory != NULL)
        range->memory = (const uint8_t *)g_bytes_get_data(file->memory, NULL) + file_offset;
    return true;
}

bool elf_file_section_range(elf_file *file, Elf_Scn *section, struct elf_range *range)
{
    GElf_Shdr header;
    if (gelf_getshdr(section, &header) == NULL || header.sh_type == SHT_NOBITS ||
        header.sh_size > ELF_SECTION_MAX)
        return false;

    /* The header of a section that was loaded may no longer describe what is in the file. */
    if (!g_hash_table_contains(file->loaded, section) && !elf_file_is_compressed(file, section))
        return make_range(file, header.sh_offset, header.sh_size, header.sh_addr, range);

    const Elf_Data *data = elf_file_data(file, section);
    if (data == NULL)
        return false;

    /* libelf puts tables of records into this machine's byte order. */
    *range = (struct elf_range){
        .memory = data->d_buf,
        .size = data->d_size,
        .elf_address = header.sh_addr,
        .word_size = word_size(file),
        .big_endian =
            data->d_type == ELF_T_BYTE ? is_big_endian(file) : G_BYTE_ORDER == G_BIG_ENDIAN,
    };
    return true;
}

bool elf_file_segment_range(elf_file *file, uint64_t elf_address, struct elf_range *range)
{
    ARRAY_FOR_EACH (GElf_Phdr, header, file->program_headers) {
        if (header->p_type == PT_LOAD && elf_address - header->p_vaddr < header->p_filesz)
            return make_range(file, header->p_offset, header->p_filesz, header->p_vaddr, range);
    }
    return false;
}

bool elf_file_program_header(elf_file *file, uint32_t type, GElf_Phdr *header)
{
    ARRAY_FOR_EACH (GElf_Phdr, candidate, file->program_headers) {
        if (candidate->p_type == type) {
            *header = *candidate;
            return true;
        }
    }
    return false;
}
