/* What a linker dropped gives no line, inlined call or unwind rule to the code that it kept. */
#include "scratch_binaries.h"

#include "image/linked_code.h"

/* Functions of many sizes, which together are longer than all that comes before the code. */
static char *unused_functions(void)
{
    GString *text = g_string_new("#line 1 \"unused.c\"\n"
                                 "static inline __attribute__((always_inline))\n"
                                 "void ghost(volatile long *p) { p[1] += 1; p[2] += 2; }\n");
    for (unsigned i = 0; i < 120; i++) {
        g_string_append_printf(text, "IN_SECTION void unused_%u(volatile long *p) {\n", i);
        for (unsigned calls = 0; calls <= i % 7; calls++)
            g_string_append(text, "ghost(p);\n");
        g_string_append(text, "}\n");
    }
    return g_string_free(text, FALSE);
}

static const char used_functions[] =
    "#line 1 \"used.c\"\n"
    "static inline __attribute__((always_inline)) long mix(long x) { return x * x % 1009; }\n"
    "__attribute__((noinline)) long hot(long x) { volatile char frame[99]; frame[0] = 1;\n"
    "    for (int i = 0; i < x; i++) x += mix(x + i) / (frame[0] + mix(i)); return x; }\n"
    "int main(int count, char **words) { return hot(count) > 9; }\n";

/* In one section, every unused function but the first is at an offset, which gold keeps. */
#define SHARED_SECTION " '-DIN_SECTION=__attribute__((section(\".text.unused\")))'"
#define OWN_SECTIONS " -DIN_SECTION="
#define TOMBSTONE(value) " -fuse-ld=lld '-Wl,-z,dead-reloc-in-nonalloc=.debug_*=" value "'"

static const struct build {
    const char *path, *command;
} builds[] = {
    {"/dropped/gcc/bfd", "gcc -gdwarf-5 -fuse-ld=bfd" OWN_SECTIONS},
    {"/dropped/gcc/bfd-dwarf-4", "gcc -gdwarf-4 -fuse-ld=bfd" SHARED_SECTION},
    {"/dropped/gcc/gold", "gcc -gdwarf-5 -fuse-ld=gold" SHARED_SECTION},
    {"/dropped/gcc/gold-dwarf-4", "gcc -gdwarf-4 -fuse-ld=gold" SHARED_SECTION},
    {"/dropped/gcc/lld", "gcc -gdwarf-4 -fuse-ld=lld" SHARED_SECTION},
    {"/dropped/gcc/mold", "gcc -gdwarf-5 -fuse-ld=mold" SHARED_SECTION},
    {"/dropped/gcc/minus-one", "gcc -gdwarf-5" TOMBSTONE("0xffffffffffffffff") SHARED_SECTION},
    {"/dropped/clang/bfd", "clang -gdwarf-5 -fuse-ld=bfd" SHARED_SECTION},
    {"/dropped/clang/gold", "clang -gdwarf-5 -fuse-ld=gold" SHARED_SECTION},
    {"/dropped/clang/gold-dwarf-4", "clang -gdwarf-4 -fuse-ld=gold" SHARED_SECTION},
    {"/dropped/clang/lld", "clang -gdwarf-5 -fuse-ld=lld" SHARED_SECTION},
    {"/dropped/clang/minus-two", "clang -gdwarf-4" TOMBSTONE("0xfffffffffffffffe") SHARED_SECTION},
};

/* Returns how many of the function's bytes are of an inlined call. */
static unsigned check_function(binary *code, const char *name)
{
    GElf_Sym symbol = symbol_named(code, name);
    g_autoptr(GArray) places = ARRAY_NEW(struct source_place);
    unsigned inlined = 0;
    for (uint64_t at = symbol.st_value; at < symbol.st_value + symbol.st_size; at++) {
        line_table_lookup(binary_lines(code), at, places);
        g_assert_cmpuint(places->len, >, 0);
        ARRAY_FOR_EACH (struct source_place, place, places) {
            g_assert_true(g_str_has_suffix(place->file, "/used.c"));
            g_assert_cmpstr(place->inlined ?: "mix", ==, "mix");
        }
        inlined += places->len > 1;

        struct cfi_function function;
        g_assert_true(binary_cfi_at(code, at, &function));
        g_assert_cmpuint(function.start, ==, symbol.st_value);
        g_assert_cmpuint(function.size, ==, symbol.st_size);
    }
    return inlined;
}

static void assert_no_line(binary *code, const char *name)
{
    g_autoptr(GArray) places = ARRAY_NEW(struct source_place);
    line_table_lookup(binary_lines(code), symbol_named(code, name).st_value, places);
    g_assert_cmpuint(places->len, ==, 0);
}

/* These flags put the unwind rules in .debug_frame. */
static void test_build(const void *data)
{
    static const char flags[] = "-O1 -ffunction-sections -fno-asynchronous-unwind-tables "
                                "-fno-unwind-tables -Wl,--gc-sections";
    const struct build *row = data;
    g_autoptr(scratch_directory) directory = scratch_directory_new();
    g_autofree char *unused = unused_functions();
    write_in(directory, "a.c", unused);
    write_in(directory, "b.c", used_functions);
    run_in(directory, "cat a.c b.c >ab.c && %s %s ab.c -o one && %s %s a.c b.c -o two",
           row->command, flags, row->command, flags);

    for (const char *const *name = (const char *[]){"one", "two", NULL}; *name != NULL; name++) {
        g_autoptr(binary) code = open_in(directory, *name);
        g_assert_cmpuint(check_function(code, "hot"), >, 0);
        g_assert_cmpuint(check_function(code, "main"), ==, 0);
        assert_no_line(code, "_start");
    }
}

/* The two differ in their lines, and a row of one falls between those of the other. */
static void test_folded_functions_keep_one_set_of_lines(const void *linker)
{
    g_autoptr(scratch_directory) directory = scratch_directory_new();
    write_in(directory, "a.c",
             "void first(volatile long *p) { p[0] = 1; p[1] = 2; p[2] = 3; }\n"
             "void second(volatile long *p) {\np[0] = 1;\np[1] = 2;\np[2] = 3; }\n"
             "int main(void) { long p[3]; first(p); second(p); return 0; }\n");
    run_in(directory,
           "gcc -g -gno-column-info -ffunction-sections -fuse-ld=%s -Wl,--icf=all a.c -o folded",
           (const char *)linker);
    g_autoptr(binary) code = open_in(directory, "folded");
    GElf_Sym first = symbol_named(code, "first");
    g_assert_cmpuint(first.st_value, ==, symbol_named(code, "second").st_value);

    g_autoptr(GArray) places = ARRAY_NEW(struct source_place);
    for (uint64_t at = first.st_value; at < first.st_value + first.st_size; at++) {
        line_table_lookup(binary_lines(code), at, places);
        g_assert_cmpuint(places->len, ==, 1);
        g_assert_cmpuint(g_array_index(places, struct source_place, 0).line, ==, 1);
    }
}

static void test_code_that_is_really_at_zero(void)
{
    g_autoptr(scratch_directory) directory = scratch_directory_new();
    write_in(directory, "a.c",
             "void unused(volatile long *p) { p[0] = p[1] + p[2] * p[3]; }\n"
             "int start(int x) { return x + 1; }\n");
    run_in(directory, "gcc -O1 -g -ffunction-sections -nostdlib -static a.c -o firmware "
                      "-Wl,--gc-sections,-e,start,-Ttext=0,--build-id=none");
    g_autoptr(binary) code = open_in(directory, "firmware");
    g_assert_cmpuint(symbol_named(code, "start").st_value, ==, 0);

    g_autoptr(GArray) places = ARRAY_NEW(struct source_place);
    line_table_lookup(binary_lines(code), 0, places);
    g_assert_cmpuint(places->len, ==, 1);
    g_assert_cmpuint(g_array_index(places, struct source_place, 0).line, ==, 2);
}

static void test_no_overlap_is_left(void)
{
    g_autoptr(GRand) chance = g_rand_new_with_seed(SEED);
    for (unsigned round = 0; round < 500; round++) {
        g_autoptr(GArray) extents = ARRAY_NEW(struct code_extent);
        for (unsigned count = 1 + below(chance, 20); count > 0; count--) {
            struct code_extent extent = {.start = below(chance, 100), .end = 0};
            extent.end = extent.start + 1 + below(chance, 15);
            g_array_append_val(extents, extent);
        }
        g_autoptr(GArray) all = g_array_copy(extents);
        linked_code_remove_overlaps(NULL, extents);

        for (unsigned i = 1; i < extents->len; i++)
            g_assert_cmpuint(g_array_index(extents, struct code_extent, i - 1).end, <=,
                             g_array_index(extents, struct code_extent, i).start);
        ARRAY_FOR_EACH (struct code_extent, extent, all) {
            bool is_accounted_for = false;
            ARRAY_FOR_EACH (struct code_extent, kept, extents)
                is_accounted_for |= kept->start < extent->end && extent->start < kept->end;
            g_assert_true(is_accounted_for);
        }
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(builds); i++)
        g_test_add_data_func(builds[i].path, &builds[i], test_build);
    g_test_add_data_func("/dropped/folded/lld", "lld", test_folded_functions_keep_one_set_of_lines);
    g_test_add_data_func("/dropped/folded/gold", "gold",
                         test_folded_functions_keep_one_set_of_lines);
    g_test_add_func("/dropped/code-at-zero", test_code_that_is_really_at_zero);
    g_test_add_func("/dropped/overlaps", test_no_overlap_is_left);
    return g_test_run();
}
