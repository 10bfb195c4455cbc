/* What the driver will find in its arena is what the unwinder would use. */
#include "record/arena.h"
#include "record/driver_rule.h"
#include "unit.h"

#include <dlfcn.h>
#include <gnu/libc-version.h>

static struct code_image *open_libc(void)
{
    Dl_info info;
    g_assert_cmpint(dladdr((void *)gnu_get_libc_version, &info), !=, 0);
    return code_image_new_elf(IMAGE_FILE, info.dli_fname, elf_file_open(info.dli_fname, NULL));
}

static uint32_t number_at(const struct driver_arena *shared, const struct code_image *image,
                          uint64_t file_offset)
{
    const uint32_t *block =
        &shared
             ->words[shared->words[image->lessons.directory + (file_offset >> DRIVER_BLOCK_BITS)]];
    uint32_t at = 1;
    while (at < block[0] && block[at + 1] >> 16 <= (uint16_t)file_offset)
        at++;
    return (uint16_t)block[at];
}

static void check_rules(arena *tables, const struct driver_arena *shared, struct code_image *image)
{
    g_autoptr(GRand) chance = g_rand_new_with_seed(SEED);
    const struct code_segment *text = (void *)image->layout->data;
    unsigned taught = 0, rounds = 3000;

    for (unsigned round = 0; round < rounds; round++) {
        uint64_t offset = below(chance, text->size);
        arena_add_address(tables, image, text->file_offset + offset);
        uint32_t number = number_at(shared, image, text->file_offset + offset);
        if (number < DRIVER_FIRST_RULE)
            continue;

        struct driver_rule expected;
        const struct rule *rule =
            unwind_table_lookup(image->unwind_table, text->elf_address + offset);
        g_assert_true(rule != NULL && driver_rule_from(unwind_arch_native(), rule, &expected));
        g_assert_cmpmem(&shared->rules[number], sizeof expected, &expected, sizeof expected);
        taught++;
    }
    g_assert_cmpuint(taught, >, rounds * 9 / 10);
}

static void test_rules_before_and_after_eviction(void)
{
    g_autofree struct driver_arena *shared = g_new0(struct driver_arena, 1);
    arena *tables = arena_new(shared);
    struct code_image *image = open_libc();
    check_rules(tables, shared, image);

    g_autoptr(GArray) mappings = g_array_set_size(ARRAY_NEW(struct mapping), 1000);
    struct driver_process process;
    unsigned processes = 0;
    while (arena_add_mappings(tables, mappings, &process))
        processes++;
    g_assert_cmpuint(processes, ==, DRIVER_MAPPINGS / mappings->len);

    uint32_t directory = image->lessons.directory;
    arena_empty_mappings(tables);
    g_assert_cmpuint(shared->epoch, !=, process.epoch);
    g_assert_true(arena_add_mappings(tables, mappings, &process));
    check_rules(tables, shared, image);
    g_assert_cmpuint(image->lessons.directory, ==, directory);

    arena_empty(tables);
    g_assert_cmpuint(shared->epoch, !=, process.epoch);
    g_assert_true(arena_add_mappings(tables, mappings, &process));
    memset(shared->words, 0xff, sizeof shared->words); /* nothing from before may be needed */
    check_rules(tables, shared, image);
    arena_free(tables);
    code_image_free(image);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/arena/rules", test_rules_before_and_after_eviction);
    return g_test_run();
}
