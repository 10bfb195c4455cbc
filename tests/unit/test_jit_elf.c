/* ELF files that are made of generated code. */
#include "unit.h"

#include "image/binary.h"
#include "jit/elf_writer.h"

static void assert_places(binary *file, const struct jit_code *code, uint64_t offset)
{
    g_autoptr(GArray) places = ARRAY_NEW(struct source_place);
    line_table_lookup(binary_lines(file), code->runtime_address + offset, places);
    size_t count;
    const struct jit_line *row = jit_code_lines_at(code, offset, &count);
    g_assert_cmpuint(places->len, ==, count);
    for (size_t i = 0; i < count; i++) {
        struct source_place place = g_array_index(places, struct source_place, i);
        g_assert_cmpstr(place.file, ==, row[i].place.file);
        g_assert_cmpuint(place.line, ==, row[i].place.line);
        g_assert_cmpstr(place.inlined, ==, row[i].place.inlined);
    }
}

/* libelf and libdw must find in the file all that went into it. */
static void test_elf(const void *architecture)
{
    enum { COUNT = 50, SIZE = 64 };
    static const char *const words[] = {"/a", "/b c", "/d", NULL};
    g_autoptr(GRand) chance = g_rand_new_with_seed(SEED);
    g_autoptr(GPtrArray) tables = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    struct jit_code functions[COUNT];
    uint8_t bytes[SIZE + COUNT] = {0};
    mutate(chance, bytes, sizeof bytes, 200);

    for (uint64_t i = 0, address = 0x1000; i < COUNT; address += functions[i++].size) {
        GArray *rows = ARRAY_NEW(struct jit_line);
        g_ptr_array_add(tables, rows);
        for (unsigned left = below(chance, 60); left > 0; left--) {
            struct jit_line row = {
                .offset = below(chance, 16) * 4,
                .place =
                    {
                        .file = words[below(chance, 2)],
                        .line = 1 + 900 * below(chance, 2),
                        .inlined = words[1 + below(chance, 3)],
                    },
            };
            g_array_append_val(rows, row);
        }
        address += below(chance, 3) * 2500;
        functions[i] = (struct jit_code){
            .runtime_address = address,
            .size = 1 + below(chance, SIZE),
            .name = words[i % 3],
            .bytes = i % 7 != 0 ? bytes + i : NULL,
        };
        jit_lines_normalize(rows, functions[i].size);
        functions[i].lines = (void *)rows->data;
        functions[i].line_count = rows->len;
    }

    struct jit_target target = jit_target_named(architecture);
    g_autoptr(GBytes) elf = jit_elf_write(target, functions, COUNT, NULL);
    g_autofree char *path = scratch_file();
    write_file(path, g_bytes_get_data(elf, NULL), g_bytes_get_size(elf));
    g_autoptr(binary) file = binary_new(elf_file_open(path, NULL), path);
    g_assert_cmpuint(elf_file_facts(binary_file(file))->header.e_machine, ==, target.machine);

    for (const struct jit_code *code = functions; code < functions + COUNT; code++) {
        struct symbol symbol;
        uint8_t read[SIZE];
        g_assert_true(binary_function_at(file, code->runtime_address + code->size - 1, &symbol));
        g_assert_cmpstr(symbol.name, ==, code->name);
        g_assert_cmpint(elf_file_read_code(binary_file(file), symbol.start, read, symbol.size), ==,
                        code->bytes != NULL);
        if (code->bytes != NULL)
            g_assert_cmpmem(read, symbol.size, code->bytes, code->size);
        for (uint64_t offset = 0; offset < code->size; offset++)
            assert_places(file, code, offset);
    }
    g_unlink(path);

    functions[1].runtime_address = functions[0].runtime_address;
    g_assert_null(jit_elf_write(target, functions, COUNT, NULL));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_data_func("/jit/elf/x86-64", "x86_64", test_elf);
    g_test_add_data_func("/jit/elf/i386", "i686", test_elf);
    g_test_add_data_func("/jit/elf/ppc64", "ppc64", test_elf);
    return g_test_run();
}
