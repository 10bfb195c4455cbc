/* A binary reads its file a few pages at a time. These compare it with plain models. */
#include "image/binary.h"
#include "image/name_cache.h"
#include "image/symbol_index.h"
#include "jit/output.h"
#include "unit.h"

/* The page cache */

struct fake_file {
    uint8_t *bytes;
    size_t size;
    bool is_broken;
    unsigned *read_count;
};

static bool read_fake_file(const void *context, void *buffer, size_t size, uint64_t offset)
{
    const struct fake_file *file = context;
    g_assert_cmpuint(offset + size, <=, file->size);
    (*file->read_count)++;
    if (file->is_broken)
        memset(buffer, 0xee, size);
    else
        memcpy(buffer, file->bytes + offset, size);
    return !file->is_broken;
}

static void test_page_cache_agrees_with_the_file(void)
{
    enum { SIZE = 150 * PAGE_CACHE_PAGE_SIZE + 77, READ_MAX = 2 * PAGE_CACHE_PAGE_SIZE };
    g_autoptr(GRand) chance = g_rand_new_with_seed(SEED);
    g_autofree uint8_t *bytes = g_malloc(SIZE), *buffer = g_malloc(READ_MAX);
    for (size_t i = 0; i < SIZE; i++)
        bytes[i] = (uint8_t)g_rand_int(chance);
    unsigned read_count = 0;
    struct fake_file file = {.bytes = bytes, .size = SIZE, .read_count = &read_count};
    g_autoptr(page_cache) cache = page_cache_new(read_fake_file, &file, SIZE);
    size_t empty_size = page_cache_memory(cache);

    for (int round = 0; round < 20000; round++) {
        size_t offset = round % 10 == 0 ? SIZE - 50 + below(chance, 100) : below(chance, SIZE);
        size_t size = 1 + below(chance, round % 2 ? 40 : READ_MAX);
        file.is_broken = below(chance, 8) == 0;
        bool is_read = page_cache_read(cache, buffer, size, offset);
        if (is_read)
            g_assert_cmpmem(buffer, size, bytes + offset, MIN(size, SIZE - offset));
        else
            g_assert_true(file.is_broken || offset + size > SIZE);
        g_assert_cmpuint(page_cache_memory(cache) - empty_size, <=, 512 << 10);
    }

    file.is_broken = false;
    page_cache_clear(cache);
    g_assert_cmpuint(page_cache_memory(cache), ==, empty_size);
    read_count = 0;
    for (size_t offset = 0; offset + 7 <= 3 * PAGE_CACHE_PAGE_SIZE; offset += 7)
        g_assert_true(page_cache_read(cache, buffer, 7, offset));
    g_assert_cmpuint(read_count, ==, 3);
}

static void test_only_many_names_are_trimmed(void)
{
    name_cache *cache = name_cache_new();
    const char *first = name_cache_add(cache, 0, "first");
    name_cache_trim(cache);
    g_assert_true(name_cache_find(cache, 0) == first);
    g_assert_null(name_cache_find(cache, 1));

    for (uint64_t key = 1; key < 20000; key++)
        name_cache_add(cache, key, "one of many names");
    g_assert_cmpstr(first, ==, "first");
    name_cache_trim(cache);
    g_assert_null(name_cache_find(cache, 0));
    g_assert_cmpuint(name_cache_memory(cache), <, 1000);
    name_cache_free(cache);
}

/* The symbol index */

enum { TEXT_ADDRESS = 0x1000, TEXT_SIZE = 200 };

struct test_symbol {
    char name[32];
    uint64_t start, size;
    unsigned binding;
    bool is_obsolete;
};

static void put_word(struct output *out, uint64_t value)
{
    output_uint(out, value, out->target.word_size);
}

static void put_symbol(struct output *out, const struct test_symbol *symbol, size_t name_offset)
{
    bool is_wide = out->target.word_size == 8;
    output_uint(out, name_offset, 4);
    if (!is_wide) {
        put_word(out, symbol->start);
        put_word(out, symbol->size);
    }
    output_uint(out, GELF_ST_INFO(symbol->binding, STT_FUNC), 1);
    output_uint(out, 0, 1);
    output_uint(out, 1, 2); /* the number of .text */
    if (is_wide) {
        put_word(out, symbol->start);
        put_word(out, symbol->size);
    }
}

static void put_section(struct output *out, GElf_Shdr header)
{
    output_uint(out, header.sh_name, 4);
    output_uint(out, header.sh_type, 4);
    put_word(out, header.sh_flags);
    put_word(out, header.sh_addr);
    put_word(out, header.sh_offset);
    put_word(out, header.sh_size);
    output_uint(out, header.sh_link, 4);
    output_reserve(out, 4 + 2 * out->target.word_size);
}

/* Writes a file that has a header, section headers, .symtab and strings. The strings begin with the
 * name of .symtab, so they serve as the names of sections too. */
static void write_symbols(const char *path, struct jit_target target, const GArray *symbols)
{
    enum { STRINGS_SECTION = 3, NAMES_SECTION = 4, SECTION_COUNT = 5 };
    enum { HEADERS_OFFSET = 64, TABLES_OFFSET = 512 };
    struct output table = output_new(target), strings = output_new(target);
    output_bytes(&strings, "\0.symtab", sizeof "\0.symtab");
    ARRAY_FOR_EACH (struct test_symbol, symbol, symbols) {
        put_symbol(&table, symbol, output_size(&strings));
        g_autofree char *spelt = g_strconcat(symbol->name, symbol->is_obsolete ? "@V1" : "", NULL);
        output_string(&strings, spelt);
    }

    bool is_wide = target.word_size == 8;
    struct output out = output_new(target);
    uint8_t identity[EI_NIDENT] = ELFMAG;
    identity[EI_CLASS] = is_wide ? ELFCLASS64 : ELFCLASS32;
    identity[EI_DATA] = target.big_endian ? ELFDATA2MSB : ELFDATA2LSB;
    identity[EI_VERSION] = EV_CURRENT;
    output_bytes(&out, identity, sizeof identity);
    output_uint(&out, ET_DYN, 2);
    output_uint(&out, target.machine, 2);
    output_uint(&out, EV_CURRENT, 4);
    output_reserve(&out, 2 * target.word_size); /* no entry point, and no program headers */
    put_word(&out, HEADERS_OFFSET);
    output_reserve(&out, 10);
    output_uint(&out, is_wide ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr), 2);
    output_uint(&out, SECTION_COUNT, 2);
    output_uint(&out, NAMES_SECTION, 2);

    output_reserve(&out, HEADERS_OFFSET - output_size(&out));
    put_section(&out, (GElf_Shdr){.sh_type = SHT_NULL});
    put_section(&out, (GElf_Shdr){.sh_type = SHT_NOBITS,
                                  .sh_flags = SHF_EXECINSTR,
                                  .sh_addr = TEXT_ADDRESS,
                                  .sh_size = TEXT_SIZE});
    put_section(&out, (GElf_Shdr){.sh_name = 1,
                                  .sh_type = SHT_SYMTAB,
                                  .sh_offset = TABLES_OFFSET,
                                  .sh_size = output_size(&table),
                                  .sh_link = STRINGS_SECTION});
    put_section(&out, (GElf_Shdr){.sh_type = SHT_STRTAB,
                                  .sh_offset = TABLES_OFFSET + output_size(&table),
                                  .sh_size = output_size(&strings)});
    put_section(&out, (GElf_Shdr){.sh_type = SHT_STRTAB,
                                  .sh_offset = TABLES_OFFSET + output_size(&table),
                                  .sh_size = sizeof "\0.symtab"});
    output_reserve(&out, TABLES_OFFSET - output_size(&out));
    output_bytes(&out, table.bytes->str, output_size(&table));
    output_bytes(&out, strings.bytes->str, output_size(&strings));
    write_file(path, out.bytes->str, output_size(&out));
    output_clear(&out);
    output_clear(&strings);
    output_clear(&table);
}

/* Few starts and few sizes make many ties, aliases and nested symbols. */
static GArray *random_symbols(GRand *chance)
{
    static const uint64_t sizes[] = {0, 0, 3, 8, 8, 8, 30, 500};
    GArray *symbols = ARRAY_NEW(struct test_symbol);
    for (unsigned count = below(chance, 30); count > 0; count--) {
        struct test_symbol symbol = {0};
        symbol.start = TEXT_ADDRESS + 10 * below(chance, TEXT_SIZE / 10);
        symbol.size = sizes[below(chance, G_N_ELEMENTS(sizes))];
        symbol.binding = below(chance, STB_WEAK + 1);
        symbol.is_obsolete = below(chance, 5) == 0;
        g_snprintf(symbol.name, sizeof symbol.name, "%sf%u", below(chance, 3) ? "" : "_", count);
        g_array_append_val(symbols, symbol);
    }
    return symbols;
}

static void add_to_model(symtab *model, const struct test_symbol *symbol, uint64_t end)
{
    uint32_t rank = 8U * symbol->is_obsolete + 4U * (symbol->binding == STB_LOCAL) +
                    2U * (symbol->name[0] == '_') + (symbol->binding == STB_WEAK);
    uint64_t size = MIN(end, TEXT_ADDRESS + TEXT_SIZE) - symbol->start;
    symtab_add(model, (struct symbol){.start = symbol->start, .size = size, .name = symbol->name},
               rank);
}

/* A symbol without a size reaches to the next symbol, unless it lies in one that has a size. */
static symtab *make_model(const GArray *symbols)
{
    g_autoptr(symtab) sized = symtab_new();
    ARRAY_FOR_EACH (struct test_symbol, symbol, symbols)
        add_to_model(sized, symbol, symbol->start + symbol->size);
    symtab_seal(sized);

    symtab *model = symtab_new();
    ARRAY_FOR_EACH (struct test_symbol, symbol, symbols) {
        uint64_t next_start = UINT64_MAX;
        ARRAY_FOR_EACH (struct test_symbol, other, symbols) {
            if (other->start > symbol->start)
                next_start = MIN(next_start, other->start);
        }
        if (symbol->size > 0)
            add_to_model(model, symbol, symbol->start + symbol->size);
        else if (symtab_lookup(sized, symbol->start) == NULL)
            add_to_model(model, symbol, next_start);
    }
    symtab_seal(model);
    return model;
}

static void compare_symbols_at(symbol_index *index, const symtab *model, uint64_t elf_address)
{
    const struct symbol *expected = symtab_lookup(model, elf_address);
    struct symbol found;
    g_assert_cmpint(symbol_index_lookup(index, elf_address, &found), ==, expected != NULL);
    if (expected == NULL)
        return;
    g_assert_cmpuint(found.start, ==, expected->start);
    g_assert_cmpuint(found.size, ==, expected->size);
    g_assert_cmpstr(found.name, ==, expected->name);

    g_autoptr(GPtrArray) aliases = symbol_index_aliases(index, elf_address);
    g_autoptr(GPtrArray) expected_aliases = symtab_aliases(model, expected);
    g_assert_cmpuint(aliases->len, ==, expected_aliases->len);
    for (unsigned i = 0; i < aliases->len; i++)
        g_assert_true(g_ptr_array_find_with_equal_func(expected_aliases, aliases->pdata[i],
                                                       g_str_equal, NULL));
}

static void test_symbol_index_agrees_with_a_symtab(void)
{
    g_autoptr(GRand) chance = g_rand_new_with_seed(SEED);
    g_autofree char *path = scratch_file();
    for (int round = 0; round < 400; round++) {
        struct jit_target target = {
            .machine = EM_NONE,
            .word_size = round % 2 ? 8 : 4,
            .big_endian = round % 4 >= 2,
        };
        g_autoptr(GArray) symbols = random_symbols(chance);
        write_symbols(path, target, symbols);
        g_autoptr(elf_file) file = elf_file_open(path, NULL);
        g_assert_nonnull(file);
        g_autoptr(symbol_index) index = symbol_index_new(file, NULL, NULL);
        g_autoptr(symtab) model = make_model(symbols);
        for (uint64_t at = TEXT_ADDRESS - 1; at <= TEXT_ADDRESS + TEXT_SIZE; at++)
            compare_symbols_at(index, model, at);
    }
    g_unlink(path);
}

static void test_no_name_comes_from_a_changed_file(void)
{
    const struct jit_target target = {.machine = EM_NONE, .word_size = 8};
    const struct test_symbol before[] = {
        {.name = "asked", .start = TEXT_ADDRESS, .size = 8},
        {.name = "not_asked", .start = TEXT_ADDRESS + 8, .size = 8},
    };
    g_autoptr(GArray) symbols = ARRAY_NEW(struct test_symbol);
    g_array_append_vals(symbols, before, G_N_ELEMENTS(before));
    g_autofree char *path = scratch_file();
    write_symbols(path, target, symbols);
    g_autoptr(binary) code = binary_new(elf_file_open(path, NULL), path);
    struct symbol function;
    g_assert_true(binary_function_at(code, TEXT_ADDRESS, &function));
    binary_trim(code);

    struct test_symbol *renamed = &g_array_index(symbols, struct test_symbol, 1);
    g_strlcpy(renamed->name, "of_another_build", sizeof renamed->name);
    write_symbols(path, target, symbols);
    g_assert_false(binary_function_at(code, TEXT_ADDRESS + 8, &function));
    g_assert_true(binary_function_at(code, TEXT_ADDRESS, &function));
    g_assert_cmpstr(function.name, ==, "asked");
    g_unlink(path);
}

/* Call frame information */

static void assert_same_bytes(struct cursor a, struct cursor b)
{
    g_assert_cmpmem(a.at, cursor_left(&a), b.at, cursor_left(&b));
}

struct scan_check {
    binary *code;
    const cfi_index *model;
    uint64_t last_start;
    unsigned count;
};

static void check_visit(void *context, const struct cfi_function *function)
{
    struct scan_check *check = context;
    g_assert_cmpuint(function->start, >, check->last_start);
    check->last_start = function->start;
    check->count++;

    struct cfi_function other, expected;
    binary_cfi_at(check->code, function->start + function->size, &other);
    g_assert_true(cfi_index_lookup(check->model, function->start, &expected));
    g_assert_cmpuint(function->size, ==, expected.size);
    assert_same_bytes(function->initial_instructions, expected.initial_instructions);
    assert_same_bytes(function->instructions, expected.instructions);
}

static unsigned count_functions(const cfi_index *model, uint64_t elf_address, uint64_t size)
{
    struct cfi_function function;
    unsigned count = cfi_index_lookup(model, elf_address, &function);
    for (uint64_t at = elf_address; (at = cfi_index_next_start(model, at)) < elf_address + size;)
        count++;
    return count;
}

static void compare_cfi_at(const cfi_index *index, const cfi_index *model, uint64_t elf_address)
{
    struct cfi_function found, expected;
    uint64_t start, size;
    bool is_described = cfi_index_lookup(model, elf_address, &expected);
    g_assert_cmpint(cfi_index_extent_at(index, elf_address, &start, &size), ==, is_described);
    g_assert_cmpint(cfi_index_lookup(index, elf_address, &found), ==, is_described);
    if (is_described) {
        g_assert_cmpuint(start, ==, expected.start);
        g_assert_cmpuint(size, ==, expected.size);
        assert_same_bytes(found.instructions, expected.instructions);
    }
    g_assert_cmpuint(cfi_index_next_start(index, elf_address), ==,
                     cfi_index_next_start(model, elf_address));
}

static void test_search_table_agrees_with_the_section(void)
{
    g_autofree char *path = NULL;
    g_assert_true(
        g_spawn_command_line_sync("gcc -print-file-name=libstdc++.so.6", &path, NULL, NULL, NULL));
    g_autoptr(elf_file) twin = elf_file_open(g_strchomp(path), NULL);
    struct elf_section section;
    g_assert_true(elf_file_section(twin, ".eh_frame", &section));
    g_autoptr(cfi_index) model = cfi_index_new(&section, CFI_EH_FRAME);
    g_autoptr(binary) code = binary_new(elf_file_open(path, NULL), path);
    g_autoptr(cfi_index) index = cfi_index_from_file(binary_file(code), CFI_EH_FRAME);

    g_autoptr(GRand) chance = g_rand_new_with_seed(SEED);
    const struct code_segment *text = (void *)elf_file_facts(twin)->layout->data;
    for (int round = 0; round < 3000; round++) {
        uint64_t at = text->elf_address + below(chance, text->size);
        compare_cfi_at(index, model, at);

        uint64_t size = 1 + below(chance, 2000);
        struct scan_check check = {.code = code, .model = model};
        binary_scan_cfi(code, at, size, check_visit, &check);
        g_assert_cmpuint(check.count, ==, count_functions(model, at, size));
    }
    binary_trim(code);
    g_assert_cmpuint(binary_memory(code), <, cursor_left(&section.bytes) / 2);
}

static void list_start(void *starts, const struct cfi_function *function)
{
    g_array_append_val(starts, function->start);
}

/* In each program, lone() starts at the address 0x20000 and is 300 bytes long. */
static const struct program {
    const char *path, *command, *source;
} programs[] = {
    {
        .path = "/cfi/debug-frame-fills-a-gap",
        .command = "clang --target=x86_64-linux-gnu -fuse-ld=lld -nostdlib -shared",
        .source = ".cfi_sections .debug_frame\n"
                  "lone: .cfi_startproc; .skip 300; .cfi_endproc\n",
    },
    {
        .path = "/cfi/no-search-table",
        .command = "clang --target=x86_64-linux-gnu -fuse-ld=lld -nostdlib -shared "
                   "-Wl,--no-eh-frame-hdr",
        .source = "lone: .cfi_startproc; .skip 300; .cfi_endproc\n",
    },
    {
        .path = "/cfi/after-an-empty-function",
        .command = "clang --target=x86_64-linux-gnu -fuse-ld=lld -nostdlib -shared",
        .source = "empty: .cfi_startproc; .cfi_endproc\n"
                  "lone: .cfi_startproc; .skip 300; .cfi_endproc\n",
    },
};

static void test_program(const void *data)
{
    enum { START = 0x20000, SIZE = 300 };
    const struct program *row = data;
    g_autofree char *path = scratch_file(), *source_path = scratch_file();
    write_file(source_path, row->source, strlen(row->source));
    g_autofree char *command = g_strdup_printf("%s -Wl,-Ttext=%#x -o '%s' -xassembler '%s'",
                                               row->command, START, path, source_path);
    int status;
    g_assert_true(g_spawn_command_line_sync(command, NULL, NULL, &status, NULL));
    g_assert_cmpint(status, ==, 0);

    g_autoptr(binary) code = binary_new(elf_file_open(path, NULL), path);
    g_autoptr(GArray) starts = ARRAY_NEW(uint64_t);
    binary_scan_cfi(code, START - 16, 1 << 16, list_start, starts);
    g_assert_cmpuint(starts->len, ==, 1);
    g_assert_cmpuint(g_array_index(starts, uint64_t, 0), ==, START);

    struct cfi_function function;
    g_assert_true(binary_cfi_at(code, START + SIZE - 1, &function));
    g_assert_false(binary_cfi_at(code, START + SIZE, &function));
    g_unlink(source_path);
    g_unlink(path);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/page-cache/model", test_page_cache_agrees_with_the_file);
    g_test_add_func("/name-cache/trim", test_only_many_names_are_trimmed);
    g_test_add_func("/symbol-index/model", test_symbol_index_agrees_with_a_symtab);
    g_test_add_func("/symbol-index/changed-file", test_no_name_comes_from_a_changed_file);
    g_test_add_func("/cfi/model", test_search_table_agrees_with_the_section);
    for (size_t i = 0; i < G_N_ELEMENTS(programs); i++)
        g_test_add_data_func(programs[i].path, &programs[i], test_program);
    return g_test_run();
}
