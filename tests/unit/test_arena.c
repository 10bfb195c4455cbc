/* What the driver will find in its arena is what the unwinder would use. */
#include "direct_table.h"
#include "driver/arena.h"
#include "driver/rule.h"
#include "unit.h"

#include <dlfcn.h>
#include <gnu/libc-version.h>

struct library {
    binary *code;
    struct code_image *image;
    unwind_table *table;
};

static struct library open_libc(void)
{
    Dl_info info;
    g_assert_cmpint(dladdr((void *)gnu_get_libc_version, &info), !=, 0);
    struct library libc = {
        .code = binary_new(elf_file_open(info.dli_fname, NULL), info.dli_fname),
        .image = code_image_new(IMAGE_FILE, info.dli_fname),
    };
    libc.table = direct_table_new(libc.code);
    libc.image->arch = unwind_table_arch(libc.table);
    libc.image->layout = g_array_copy((GArray *)elf_file_facts(binary_file(libc.code))->layout);
    return libc;
}

/* Returns where the image's directory is, as a process that maps it would learn. */
static uint32_t directory_of(arena *tables, const struct driver_arena *shared,
                             const struct code_image *image)
{
    g_autoptr(GArray) mappings = ARRAY_NEW(struct arena_mapping);
    g_array_append_vals(mappings, &(struct arena_mapping){.image = image}, 1);
    struct driver_process process;
    g_assert_true(arena_add_mappings(tables, mappings, &process));
    return shared->mappings[process.first_mapping].directory;
}

static uint32_t number_at(const struct driver_arena *shared, uint32_t directory,
                          uint64_t file_offset)
{
    const uint32_t *block =
        &shared->words[shared->words[directory + (file_offset >> DRIVER_BLOCK_BITS)]];
    uint32_t at = 1;
    while (at < block[0] && block[at + 1] >> 16 <= (uint16_t)file_offset)
        at++;
    return (uint16_t)block[at];
}

static void add_address(arena *tables, const struct library *libc, uint64_t file_offset)
{
    if (arena_lacks_block(tables, libc->image, file_offset)) {
        g_autoptr(GArray) rows = block_rules_compile(libc->image, libc->table, file_offset);
        arena_add_block(tables, libc->image, file_offset, rows);
    }
    struct block_patch patch;
    if (arena_rule_at(tables, libc->image, file_offset) == DRIVER_NO_RULE_YET &&
        block_rules_patch(libc->image, libc->table, file_offset, &patch))
        arena_patch(tables, libc->image, file_offset, &patch);
}

static void check_rules(arena *tables, const struct driver_arena *shared, uint32_t directory,
                        const struct library *libc)
{
    g_autoptr(GRand) chance = g_rand_new_with_seed(SEED);
    const struct code_segment *text = (void *)libc->image->layout->data;
    unsigned with_rule = 0, rounds = 3000;

    for (unsigned round = 0; round < rounds; round++) {
        uint64_t offset = below(chance, text->size);
        add_address(tables, libc, text->file_offset + offset);
        uint32_t number = number_at(shared, directory, text->file_offset + offset);
        g_assert_cmpuint(number, !=, DRIVER_NO_RULE_YET);
        if (number < DRIVER_FIRST_RULE)
            continue;

        struct driver_rule expected;
        const struct rule *rule =
            unwind_table_lookup(libc->table, text->elf_address + offset, false);
        g_assert_true(rule != NULL && driver_rule_from(unwind_arch_native(), rule, &expected));
        g_assert_cmpmem(&shared->rules[number], sizeof expected, &expected, sizeof expected);
        with_rule++;
    }
    g_assert_cmpuint(with_rule, >, rounds * 9 / 10);
}

static void test_rules_before_and_after_eviction(void)
{
    g_autofree struct driver_arena *shared = g_new0(struct driver_arena, 1);
    arena *tables = arena_new(shared);
    struct library libc = open_libc();
    uint32_t directory = directory_of(tables, shared, libc.image);
    check_rules(tables, shared, directory, &libc);

    g_autoptr(GArray) mappings = g_array_set_size(ARRAY_NEW(struct arena_mapping), 1000);
    struct driver_process process;
    unsigned processes = 0;
    while (arena_add_mappings(tables, mappings, &process))
        processes++;
    g_assert_cmpuint(processes, ==, DRIVER_MAPPINGS / mappings->len);

    arena_empty_mappings(tables);
    g_assert_cmpuint(shared->epoch, !=, process.epoch);
    g_assert_true(arena_add_mappings(tables, mappings, &process));
    g_assert_cmpuint(directory_of(tables, shared, libc.image), ==, directory);
    check_rules(tables, shared, directory, &libc);

    arena_empty(tables);
    g_assert_cmpuint(shared->epoch, !=, process.epoch);
    g_assert_true(arena_add_mappings(tables, mappings, &process));
    memset(shared->words, 0xff, sizeof shared->words); /* nothing from before may be needed */
    check_rules(tables, shared, directory_of(tables, shared, libc.image), &libc);

    arena_free(tables);
    unwind_table_free(libc.table);
    code_image_unref(libc.image);
    binary_free(libc.code);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/arena/rules", test_rules_before_and_after_eviction);
    return g_test_run();
}
