#include "image/fingerprint.h"

#include "image/elf_dynamic.h"

#include <libdeflate.h>

enum { PIECES = 16, PIECE_SIZE = 8192, SAMPLE_SIZE = PIECES * PIECE_SIZE };

/* A checksum that is being computed. */
struct digest {
    uint32_t value;
    bool has_failed;
    bool ignores_padding;
};

/* Linkers fill the gaps between sections of code with traps, and GNU strip with zeros. */
static void clear_padding(uint8_t *bytes, size_t size)
{
    enum { X86_TRAP = 0xcc, ARM_TRAP = 0xd4 };
    for (size_t i = 0; i < size; i++)
        bytes[i] = bytes[i] == X86_TRAP || bytes[i] == ARM_TRAP ? 0 : bytes[i];
}

static void add_number(struct digest *digest, uint64_t number)
{
    uint64_t bytes = GUINT64_TO_LE(number);
    digest->value = libdeflate_crc32(digest->value, &bytes, sizeof bytes);
}

/* Adds a sample of the `size` bytes at `offset`. They are in `memory`, or else in `file`. */
static void add_sample(struct digest *digest, const elf_file *file, const uint8_t *memory,
                       uint64_t offset, uint64_t size)
{
    add_number(digest, size);
    bool is_whole = size <= SAMPLE_SIZE;
    uint64_t step = is_whole ? PIECE_SIZE : (size - PIECE_SIZE) / (PIECES - 1);
    for (uint64_t i = 0; i < PIECES && i * step < size && !digest->has_failed; i++) {
        uint8_t buffer[PIECE_SIZE];
        uint64_t start = offset + i * step;
        size_t length = (size_t)MIN(size - i * step, PIECE_SIZE);
        digest->has_failed = memory == NULL && !elf_file_read(file, buffer, length, start);
        if (!digest->has_failed && digest->ignores_padding)
            clear_padding(buffer, length);
        if (!digest->has_failed)
            digest->value =
                libdeflate_crc32(digest->value, memory != NULL ? memory + start : buffer, length);
    }
}

/* 0 stands for no checksum. */
static uint32_t finish(struct digest digest)
{
    return digest.has_failed ? 0 : MAX(digest.value, 1);
}

uint32_t fingerprint_of_file(const elf_file *file)
{
    struct digest digest = {0};
    const struct elf_facts *facts = elf_file_facts(file);
    add_sample(&digest, file, NULL, 0, facts->size);

    /* A large file may be nearly all data, or debug information. */
    const struct code_segment *code = (const void *)facts->layout->data;
    if (facts->size > SAMPLE_SIZE && facts->layout->len > 0 && code->file_offset < facts->size)
        add_sample(&digest, file, NULL, code->file_offset,
                   MIN(code->size, facts->size - code->file_offset));
    return finish(digest);
}

bool fingerprint_is_copy(const elf_file *a, const elf_file *b)
{
    if (elf_file_facts(a)->size != elf_file_facts(b)->size)
        return false;
    uint32_t checksum = fingerprint_of_file(a);
    return checksum != 0 && checksum == fingerprint_of_file(b);
}

/* eu-strip leaves a debug file the program headers of the whole. */
static bool is_debug_file(elf_file *file)
{
    for (Elf_Scn *at = NULL; (at = elf_nextscn(elf_file_handle(file), at)) != NULL;) {
        GElf_Shdr header;
        if (gelf_getshdr(at, &header) != NULL && (header.sh_flags & SHF_EXECINSTR) != 0 &&
            header.sh_size > 0)
            return header.sh_type == SHT_NOBITS && elf_file_has_sections(file);
    }
    return false;
}

/* Some linkers put the headers and the dynamic loader's strings before the code, in its segment.
 * Stripping rewrites the first, and installing may edit a search path among the second. */
static uint64_t size_before_code(elf_file *file, const struct code_segment *segment)
{
    if (segment->file_offset != 0)
        return 0;
    const GElf_Ehdr *header = &elf_file_facts(file)->header;
    uint64_t size = header->e_ehsize + (uint64_t)header->e_phnum * header->e_phentsize;
    struct elf_range strings = elf_dynamic_read(file).strings;
    if (strings.file_offset + strings.size < segment->size)
        size = MAX(size, strings.file_offset + strings.size);
    return MIN(size, segment->size);
}

uint32_t fingerprint_of_code(elf_file *file)
{
    const struct elf_facts *facts = elf_file_facts(file);
    if (facts->layout->len == 0 || is_debug_file(file))
        return 0;

    struct digest digest = {.value = 0, .has_failed = false, .ignores_padding = true};
    ARRAY_FOR_EACH (struct code_segment, segment, facts->layout) {
        uint64_t skipped = size_before_code(file, segment);
        add_number(&digest, segment->elf_address + skipped);
        add_sample(&digest, file, NULL, segment->file_offset + skipped, segment->size - skipped);
    }
    return finish(digest);
}

uint32_t fingerprint_of_lines(elf_file *file, bool may_decompress)
{
    Elf_Scn *section = elf_file_find(file, ".debug_line");
    struct elf_range lines;
    if ((!may_decompress && elf_file_is_compressed(file, section)) ||
        !elf_file_section_range(file, section, &lines))
        return 0;

    struct digest digest = {0};
    add_sample(&digest, file, lines.memory, lines.memory != NULL ? 0 : lines.file_offset,
               lines.size);
    return finish(digest);
}

/* Tools that make debug files rewrite their program headers, but keep the sections' addresses. */
static bool has_segment(elf_file *file, const struct code_segment *wanted)
{
    for (Elf_Scn *at = NULL; (at = elf_nextscn(elf_file_handle(file), at)) != NULL;) {
        GElf_Shdr header;
        if (gelf_getshdr(at, &header) != NULL && (header.sh_flags & SHF_ALLOC) != 0 &&
            header.sh_addr + header.sh_size == wanted->elf_address + wanted->size)
            return true;
    }

    GElf_Phdr header;
    for (int i = 0; gelf_getphdr(elf_file_handle(file), i, &header) != NULL; i++) {
        if (header.p_type == PT_LOAD && header.p_vaddr == wanted->elf_address &&
            (header.p_memsz == wanted->size || header.p_filesz == wanted->size))
            return true;
    }
    return false;
}

bool fingerprint_fits_layout(elf_file *file, const GArray *layout)
{
    ARRAY_FOR_EACH (struct code_segment, segment, layout) {
        if (!has_segment(file, segment))
            return false;
    }
    return true;
}

/* Tools such as patchelf move the dynamic loader's sections, but never these. */
static bool have_same_sections(elf_file *file, elf_file *other)
{
    static const char *const names[] = {".text", ".rodata", ".eh_frame", ".data", ".bss"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        GElf_Shdr ours, theirs;
        if (elf_file_section_header(file, names[i], &ours) &&
            elf_file_section_header(other, names[i], &theirs) &&
            (ours.sh_addr != theirs.sh_addr || ours.sh_size != theirs.sh_size))
            return false;
    }
    return true;
}

/* The segment of code may hold the dynamic loader's tables too, which an installer can edit. */
static bool have_same_text(elf_file *file, elf_file *other)
{
    elf_file *files[] = {file, other};
    uint32_t checksums[G_N_ELEMENTS(files)];
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
        GElf_Shdr text;
        if (gelf_getshdr(elf_file_find(files[i], ".text"), &text) == NULL)
            return true;
        struct digest digest = {0};
        add_sample(&digest, files[i], NULL, text.sh_offset, text.sh_size);
        checksums[i] = finish(digest);
    }
    return checksums[0] == checksums[1] || checksums[0] == 0;
}

bool fingerprint_is_same_link(elf_file *file, elf_file *other)
{
    if (elf_file_has_sections(file))
        return have_same_sections(file, other) && have_same_text(file, other);
    uint32_t code = fingerprint_of_code(other);
    return code != 0 ? code == fingerprint_of_code(file)
                     : fingerprint_fits_layout(other, elf_file_facts(file)->layout);
}
