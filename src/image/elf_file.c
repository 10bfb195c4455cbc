#include "image/elf_file.h"

#include "base/error.h"
#include "base/file.h"
#include "base/timespan.h"
#include "image/build_id.h"
#include "image/compression.h"

#include <libdeflate.h>
#include <link.h>
#include <sys/auxv.h>

enum { NOTES_MAX = 1 << 16, PROGRAM_HEADERS_MAX = 1024, SECTION_NAME_MAX = 256 };

/* Roughly what libelf allocates for each section of an open file. */
enum { BYTES_PER_SECTION = 300 };
#define CHECKSUMMED_SIZE_MAX (INT64_C(1) << 32)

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
    Elf_Data *section_names; /* NULL until needed */
    int fd;                  /* -1 for a file in memory */
    GBytes *memory;          /* NULL for a file on disk */
};

void elf_file_free(elf_file *file)
{
    if (file == NULL)
        return;
    elf_end(file->elf);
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
static bool read_if_unchanged(const void *context, void *buffer, size_t size, uint64_t offset)
{
    const elf_file *file = context;
    return file_read_at(file->fd, buffer, size, offset) && !elf_file_changed(file);
}

static Elf_Data *read_chunk(elf_file *file, uint64_t offset, uint64_t size, uint64_t limit,
                            Elf_Type type)
{
    if (size > limit || offset > INT64_MAX)
        return NULL;
    return elf_getdata_rawchunk(file->elf, (int64_t)offset, size, type);
}

static void look_for_build_id(elf_file *file, uint64_t offset, uint64_t size, uint64_t alignment)
{
    if (file->build_id.hex[0] != '\0')
        return;
    Elf_Data *notes = read_chunk(file, offset, size, NOTES_MAX, ELF_T_BYTE);
    if (notes != NULL)
        file->build_id = build_id_from_notes(file_cursor(file, notes), alignment == 8 ? 8 : 4);
}

static bool needs_libraries(elf_file *file)
{
    GElf_Phdr header;
    if (!elf_file_program_header(file, PT_DYNAMIC, &header))
        return false;

    Elf_Data *tags = read_chunk(file, header.p_offset, header.p_filesz, NOTES_MAX, ELF_T_DYN);
    GElf_Dyn tag;
    for (int i = 0; tags != NULL && gelf_getdyn(tags, i, &tag) != NULL; i++) {
        if (tag.d_tag == DT_NEEDED)
            return true;
    }
    return false;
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

/* A count of zero defers to a 32-bit count elsewhere, which libelf would allocate for at once. Only
 * object files have a use for that. Zero reads the same in either byte order. */
static bool has_extended_section_count(const void *header)
{
    const Elf32_Ehdr *narrow = header;
    const Elf64_Ehdr *wide = header;
    if (wide->e_ident[EI_CLASS] == ELFCLASS64)
        return wide->e_shnum == 0 && wide->e_shoff != 0;
    return narrow->e_shnum == 0 && narrow->e_shoff != 0;
}

elf_file *elf_file_open(const char *path, GError **error)
{
    g_autoptr(elf_file) file = file_new();
    file->facts.path = g_strdup(path);
    file->fd = file_open_regular(path, &file->facts.status, error);
    if (file->fd < 0)
        return NULL;
    file->pages = page_cache_new(read_if_unchanged, file, (uint64_t)file->facts.status.st_size);

    union {
        Elf32_Ehdr narrow;
        Elf64_Ehdr wide;
    } header;
    if (!file_read_at(file->fd, &header, sizeof header, 0) ||
        memcmp(&header, ELFMAG, SELFMAG) != 0) {
        fail(error, ERROR_UNSUPPORTED, "%s is not an ELF file", path);
        return NULL;
    }

    if (!has_extended_section_count(&header))
        file->elf = elf_begin(file->fd, ELF_C_READ, NULL);
    if (!read_facts(file)) {
        fail(error, ERROR_MALFORMED, "%s has damaged ELF headers", path);
        return NULL;
    }
    return g_steal_pointer(&file);
}

elf_file *elf_file_from_memory(const void *bytes, size_t size)
{
    g_autoptr(elf_file) file = file_new();
    file->memory = g_bytes_new(bytes, size);
    if (size >= sizeof(Elf64_Ehdr) && !has_extended_section_count(bytes))
        file->elf = elf_memory((char *)g_bytes_get_data(file->memory, NULL), size);
    return read_facts(file) ? g_steal_pointer(&file) : NULL;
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
    elf_end(file->elf);
    g_ptr_array_set_size(file->contents, 0);
    g_hash_table_remove_all(file->damaged);
    g_hash_table_remove_all(file->loaded);
    file->loaded_size = 0;
    page_cache_clear(file->pages);
    file->section_names = NULL;
    file->elf = elf_file_changed(file) ? NULL : elf_begin(file->fd, ELF_C_READ, NULL);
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
    off_t size = file->facts.status.st_size;
    if (size > CHECKSUMMED_SIZE_MAX)
        return false;

    g_autofree uint8_t *chunk = g_malloc(CHUNK);
    *checksum = 0;
    for (off_t done = 0; done < size; done += CHUNK) {
        size_t length = (size_t)MIN(size - done, CHUNK);
        if (!file_read_at(file->fd, chunk, length, (uint64_t)done))
            return false;
        *checksum = libdeflate_crc32(*checksum, chunk, length);
    }
    return !elf_file_changed(file);
}

bool elf_file_read_code(const elf_file *file, uint64_t elf_address, void *buffer, size_t size)
{
    uint64_t offset;
    GElf_Shdr section;
    if (file->facts.header.e_type == ET_REL && elf_file_code_section(file, elf_address, &section))
        offset = elf_address - section.sh_addr + section.sh_offset;
    else if (!layout_to_offset(file->layout, elf_address, &offset))
        return false;
    if (file->memory == NULL)
        return read_if_unchanged(file, buffer, size, offset);

    const void *code = g_bytes_get_region(file->memory, 1, offset, size);
    if (code != NULL)
        memcpy(buffer, code, size);
    return code != NULL;
}

/* Returns "" for a section that has no contents in this file. */
static const char *section_name(elf_file *file, Elf_Scn *section)
{
    GElf_Shdr header;
    if (file->section_names == NULL || gelf_getshdr(section, &header) == NULL ||
        header.sh_type == SHT_NOBITS)
        return "";
    struct cursor names = file_cursor(file, file->section_names);
    cursor_seek(&names, header.sh_name);
    names = cursor_take(&names, MIN(cursor_left(&names), SECTION_NAME_MAX));
    return cursor_string(&names);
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

    Elf_Data *data = elf_getdata(section, NULL);
    data->d_buf = plain;
    data->d_size = header.sh_size = size;
    data->d_type = ELF_T_BYTE;
    header.sh_flags &= ~(uint64_t)SHF_COMPRESSED;
    g_ptr_array_add(file->contents, plain);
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
        header.sh_size > ELF_SECTION_MAX || g_hash_table_contains(file->damaged, section))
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

const char *elf_file_section_name(elf_file *file, Elf_Scn *section)
{
    first_section(file);
    return section_name(file, section);
}

void elf_file_append_nul(elf_file *file, Elf_Data *data)
{
    if (g_ptr_array_find(file->contents, data->d_buf, NULL))
        return;
    char *copy = memcpy(g_malloc(data->d_size + 1), data->d_buf, data->d_size);
    copy[data->d_size] = '\0';
    g_ptr_array_add(file->contents, data->d_buf = copy);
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
    uint64_t file_size = file->memory != NULL ? g_bytes_get_size(file->memory)
                                              : (uint64_t)file->facts.status.st_size;
    if (file_offset > file_size || size > file_size - file_offset)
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
    if ((header.sh_flags & SHF_COMPRESSED) == 0 && !g_hash_table_contains(file->loaded, section) &&
        !g_str_has_prefix(elf_file_section_name(file, section), ".zdebug"))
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
