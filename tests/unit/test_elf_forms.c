/* One build in its many forms: stripped, without section headers, and inside another file. */
#include "scratch_binaries.h"

#include "image/elf_member.h"
#include "image/fingerprint.h"
#include "image/plt.h"

#define ONE_ID "-Wl,--build-id=0x0123456789abcdef0123456789abcdef01234567"

static const char source[] =
    "int puts(const char *); long labs(long); void *taken(void) { return labs; }\n"
    "const char table[64] = {1};\n"
    "__attribute__((noinline)) static long hidden(long x) { return labs(x) * FACTOR; }\n"
    "long first(long x) { return puts(table) + hidden(x); }\n"
    "long second(long x) { return first(x) + first(x + 1); }\n"
    "int main(int count, char **words) { return (int)second(count); }\n";

static scratch_directory *build(const char *compiler)
{
    scratch_directory *directory = scratch_directory_new();
    write_in(directory, "a.c", source);
    run_in(directory, "%s -O1 -g -fno-builtin -DFACTOR=3 " ONE_ID " a.c -o whole", compiler);
    return directory;
}

#define LIBRARY " -shared -fPIC"
#define FOREIGN(target) "clang -nostdlib -fuse-ld=lld -fasynchronous-unwind-tables --target=" target

static const struct form {
    const char *name, *compiler;
} forms[] = {
    {"bfd", "gcc -fuse-ld=bfd" LIBRARY},
    {"one-segment", "gcc -fuse-ld=bfd -Wl,-z,noseparate-code,--hash-style=sysv" LIBRARY},
    {"gold", "gcc -fuse-ld=gold" LIBRARY},
    {"lld", "gcc -fuse-ld=lld" LIBRARY},
    {"mold", "gcc -fuse-ld=mold" LIBRARY},
    {"program", "gcc -no-pie -rdynamic"},
    {"i386", FOREIGN("i386-linux-gnu") LIBRARY},
    {"arm64", FOREIGN("aarch64-linux-gnu") LIBRARY},
};

static GBytes *contents_of(const char *directory, const char *name)
{
    g_autofree char *path = g_build_filename(directory, name, NULL);
    char *bytes;
    size_t size;
    g_assert_true(g_file_get_contents(path, &bytes, &size, NULL));
    return g_bytes_new_take(bytes, size);
}

/* Only its section tells such a stub from a function that ends in a call, built with -fno-plt. */
static bool looks_like_a_function(binary *code, const struct symbol *stub)
{
    GElf_Shdr section;
    return elf_file_section_header(binary_file(code), ".plt.got", &section) &&
           stub->start - section.sh_addr < section.sh_size && stub->size == 16;
}

/* Every address must get the same function from both. Returns how many are in stubs. */
static unsigned compare_functions(binary *expected, binary *actual)
{
    unsigned in_stubs = 0;
    ARRAY_FOR_EACH (struct code_segment, segment, elf_file_facts(binary_file(expected))->layout) {
        for (uint64_t i = 0; i < segment->size; i++) {
            struct symbol ours = {0}, theirs = {0};
            bool is_found = binary_function_at(expected, segment->elf_address + i, &theirs);
            if (is_found && looks_like_a_function(expected, &theirs))
                continue;
            g_assert_cmpint(binary_function_at(actual, segment->elf_address + i, &ours), ==,
                            is_found);
            if (!is_found)
                continue;
            g_assert_cmpstr(ours.name, ==, theirs.name);
            g_assert_cmpuint(ours.start, ==, theirs.start);
            g_assert_cmpuint(ours.size, ==, theirs.size);
            in_stubs += g_str_has_suffix(ours.name, PLT_SUFFIX);
        }
    }
    return in_stubs;
}

/* Makes "cut", "garbled" and "uncounted" of "stripped". */
static void damage_section_headers(const char *directory)
{
    g_autoptr(binary) code = open_in(directory, "stripped");
    const GElf_Ehdr *header = &elf_file_facts(binary_file(code))->header;
    unsigned offset = (unsigned)header->e_shoff;
    unsigned count_offset = header->e_ident[EI_CLASS] == ELFCLASS64 ? offsetof(Elf64_Ehdr, e_shnum)
                                                                    : offsetof(Elf32_Ehdr, e_shnum);
    run_in(directory,
           "head -c %u stripped >cut && cp cut garbled && seq 9999 >>garbled && "
           "cp stripped uncounted && "
           "dd if=/dev/zero of=uncounted bs=1 seek=%u count=2 conv=notrunc",
           offset, count_offset);
}

static void test_without_section_headers(const void *data)
{
    g_autoptr(scratch_directory) directory = build(((const struct form *)data)->compiler);
    run_in(directory, "llvm-strip whole -o stripped && llvm-objcopy --strip-sections whole bare");
    damage_section_headers(directory);
    g_autoptr(binary) whole = open_in(directory, "whole");
    g_autoptr(binary) stripped = open_in(directory, "stripped");

    static const char *const names[] = {"bare", "cut", "garbled", "uncounted"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autoptr(binary) code = open_in(directory, names[i]);
        g_assert_false(elf_file_has_sections(binary_file(code)));
        g_assert_true(g_str_has_prefix(elf_file_facts(binary_file(code))->build_id, "01234567"));
        g_assert_cmpuint(compare_functions(stripped, code), >, 0);

        struct symbol function;
        binary_forget(code);
        g_assert_true(binary_function_at(code, symbol_named(whole, "second").st_value, &function));
        g_assert_cmpstr(function.name, ==, "second");
    }
}

static void test_static_program_without_section_headers(void)
{
    g_autoptr(scratch_directory) directory = build("gcc -static -Wl,--no-eh-frame-hdr");
    run_in(directory, "head -c -1 whole >bare");
    g_autoptr(binary) whole = open_in(directory, "whole"), bare = open_in(directory, "bare");
    GElf_Sym hidden = symbol_named(whole, "hidden");
    struct cfi_function function;
    g_assert_true(binary_cfi_at(bare, hidden.st_value + 1, &function));
    g_assert_cmpuint(function.start, ==, hidden.st_value);
    g_assert_cmpuint(function.size, ==, hidden.st_size);
}

static void test_fingerprints(const void *data)
{
    const struct form *row = data;
    g_autoptr(scratch_directory) directory = build(row->compiler);
    const char *objcopy = g_str_has_prefix(row->compiler, "gcc") ? "objcopy" : "llvm-objcopy";
    run_in(directory,
           "%s --strip-all whole stripped && %s --strip-debug whole named && "
           "llvm-objcopy --strip-sections stripped bare && cp whole copy && "
           "%s --only-keep-debug --compress-debug-sections whole debug && "
           "%s -O1 -g -fno-builtin -DFACTOR=5 " ONE_ID " a.c -o other && "
           "%s -O0 -g -fno-builtin -DFACTOR=3 " ONE_ID " a.c -o longer && "
           "%s --only-keep-debug longer",
           objcopy, objcopy, objcopy, row->compiler, row->compiler, objcopy);
    g_autoptr(binary) whole = open_in(directory, "whole"), copy = open_in(directory, "copy"),
                      debug = open_in(directory, "debug"), other = open_in(directory, "other"),
                      longer = open_in(directory, "longer");
    uint32_t checksum = fingerprint_of_code(binary_file(whole));
    g_assert_cmpuint(checksum, !=, 0);
    g_assert_cmpuint(fingerprint_of_code(binary_file(other)), !=, checksum);
    g_assert_true(fingerprint_is_copy(binary_file(whole), binary_file(copy)));
    g_assert_false(fingerprint_is_copy(binary_file(whole), binary_file(other)));
    g_assert_cmpuint(fingerprint_of_lines(binary_file(whole), false), !=, 0);
    g_assert_cmpuint(fingerprint_of_lines(binary_file(debug), true), ==,
                     fingerprint_of_lines(binary_file(whole), false));

    static const char *const names[] = {"stripped", "named", "bare"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autoptr(binary) code = open_in(directory, names[i]);
        elf_file *file = binary_file(code);
        g_assert_cmpuint(fingerprint_of_code(file), ==, checksum);
        g_assert_true(fingerprint_is_same_link(file, binary_file(whole)));
        g_assert_true(fingerprint_is_same_link(file, binary_file(debug)));
        g_assert_false(fingerprint_is_same_link(file, binary_file(other)));
        g_assert_false(fingerprint_is_same_link(file, binary_file(longer)));
    }
}

enum { PAGE = 4096 };

/* Appends `member` at the next page, after a zip's local header. Returns its offset. */
static uint64_t add_member(GByteArray *container, const char *name, GBytes *member)
{
    uint8_t header[30] = {'P', 'K', 3, 4};
    size_t name_length = strlen(name);
    size_t padding = -(container->len + sizeof header + name_length) % PAGE;
    header[26] = (uint8_t)name_length;
    header[28] = (uint8_t)padding;
    header[29] = (uint8_t)(padding >> 8);
    g_autofree uint8_t *zeros = g_malloc0(PAGE);
    g_byte_array_append(container, header, sizeof header);
    g_byte_array_append(container, (const uint8_t *)name, (unsigned)name_length);
    g_byte_array_append(container, zeros, (unsigned)padding);

    uint64_t offset = container->len;
    g_byte_array_append(container, g_bytes_get_data(member, NULL),
                        (unsigned)g_bytes_get_size(member));
    return offset;
}

static uint64_t page_of_code(binary *code)
{
    const GArray *layout = elf_file_facts(binary_file(code))->layout;
    return g_array_index(layout, struct code_segment, 0).file_offset / PAGE * PAGE;
}

static void test_members(const void *data)
{
    g_autoptr(scratch_directory) directory = build(((const struct form *)data)->compiler);
    g_autoptr(GBytes) bytes = contents_of(directory, "whole");
    g_autoptr(binary) whole = open_in(directory, "whole");
    g_autoptr(GByteArray) container = g_byte_array_new();
    static const char *const names[] = {"lib/one.so", "two.so", "../three.so"};
    uint64_t offsets[G_N_ELEMENTS(names)];
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        offsets[i] = add_member(container, names[i], bytes);
    g_autofree char *path = g_build_filename(directory, "all.zip", NULL);
    write_file(path, container->data, container->len);
    g_assert_null(elf_member_find(path, 0, PAGE));

    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        elf_file *file = elf_member_find(path, offsets[i] + page_of_code(whole), PAGE);
        g_assert_nonnull(file);
        g_autoptr(binary) member = binary_new(file, path);
        g_assert_cmpuint(elf_file_facts(file)->member_offset, ==, offsets[i]);
        g_assert_true(fingerprint_is_copy(file, binary_file(whole)));
        g_autofree char *name = elf_member_path(file, "all.zip");
        g_autofree char *expected = names[i][0] != '.'
                                        ? g_strconcat("all.zip!/", names[i], NULL)
                                        : g_strdup_printf("all.zip!/0x%x", (unsigned)offsets[i]);
        g_assert_cmpstr(name, ==, expected);

        compare_functions(whole, member);
        binary_forget(member);
        g_autoptr(GArray) places = ARRAY_NEW(struct source_place);
        line_table_lookup(binary_lines(member), symbol_named(whole, "hidden").st_value, places);
        g_assert_cmpuint(places->len, ==, 1);
        g_assert_cmpuint(g_array_index(places, struct source_place, 0).line, ==, 3);
    }
}

static void probe(binary *code)
{
    g_autoptr(GArray) places = ARRAY_NEW(struct source_place);
    for (uint64_t elf_address = PAGE; elf_address < PAGE + 512; elf_address += 5) {
        struct symbol function;
        if (binary_lines(code) != NULL)
            line_table_lookup(binary_lines(code), elf_address, places);
        if (binary_function_at(code, elf_address, &function))
            g_assert_cmpuint(elf_address - function.start, <, function.size);
    }
    fingerprint_of_code(binary_file(code));
}

static void test_mutated_member_is_read_or_refused(const void *name)
{
    enum { ROUNDS = 1000, HEADERS_SIZE = 2048 };
    g_autoptr(scratch_directory) directory = build("gcc -fuse-ld=bfd -Wl,-z,separate-code" LIBRARY);
    run_in(directory, "llvm-objcopy --strip-sections whole bare");
    g_autoptr(GBytes) bytes = contents_of(directory, name);
    g_autofree char *path = g_build_filename(directory, "all.zip", NULL);
    g_autoptr(GRand) chance = g_rand_new_with_seed(SEED);
    unsigned opened = 0;

    for (unsigned round = 0; round < ROUNDS; round++) {
        g_autoptr(GByteArray) container = g_byte_array_new();
        uint64_t offset = add_member(container, "a.so", bytes);
        mutate(chance, container->data + offset, HEADERS_SIZE, 1 + below(chance, 30));
        mutate(chance, container->data + container->len - HEADERS_SIZE, HEADERS_SIZE, 10);
        write_file(path, container->data, container->len);
        elf_file *file = elf_file_open_at(path, offset, NULL);
        if (file == NULL)
            continue;
        g_autoptr(binary) code = binary_new(file, path);
        g_free(elf_member_path(file, path));
        probe(code);
        opened++;
    }
    g_assert_cmpuint(opened, >, 0);
    g_assert_cmpuint(opened, <, ROUNDS);
}

static void add_for_each_form(const char *subject, GTestDataFunc test)
{
    for (size_t i = 0; i < G_N_ELEMENTS(forms); i++) {
        g_autofree char *path = g_strdup_printf("/forms/%s/%s", subject, forms[i].name);
        g_test_add_data_func(path, &forms[i], test);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    add_for_each_form("no-sections", test_without_section_headers);
    add_for_each_form("fingerprints", test_fingerprints);
    add_for_each_form("members", test_members);
    g_test_add_func("/forms/no-sections/static", test_static_program_without_section_headers);
    g_test_add_data_func("/forms/mutated/whole", "whole", test_mutated_member_is_read_or_refused);
    g_test_add_data_func("/forms/mutated/bare", "bare", test_mutated_member_is_read_or_refused);
    return g_test_run();
}
