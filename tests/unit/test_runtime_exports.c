/* Knowing a runtime by what its file exports, in files that real linkers make. */
#include "scratch_binaries.h"

#include "image/elf_dynamic.h"
#include "runtime/runtime.h"

enum { FILLERS = 300 };

#define LIBRARY " -shared -fPIC"
#define FOREIGN "clang -nostdlib -fuse-ld=lld --target=i386-linux-gnu"

static const struct form {
    const char *name, *compiler;
    bool is_foreign;
} forms[] = {
    {.name = "gnu-hash", .compiler = "gcc -Wl,--hash-style=gnu" LIBRARY},
    {.name = "sysv-hash", .compiler = "gcc -Wl,--hash-style=sysv" LIBRARY},
    {.name = "both-hashes", .compiler = "gcc -fuse-ld=lld -Wl,--hash-style=both" LIBRARY},
    {.name = "program", .compiler = "gcc -no-pie -rdynamic"},
    {.name = "i386-gnu", .compiler = FOREIGN " -Wl,--hash-style=gnu" LIBRARY, .is_foreign = true},
    {.name = "i386-sysv", .compiler = FOREIGN " -Wl,--hash-style=sysv" LIBRARY, .is_foreign = true},
};

/* The last two names have the same GNU hash as "twin_aZ" and the same SysV hash as "twin_aq". */
static const char python[] = "int puts(const char *);\n"
                             "char _PyRuntime[96] = {1};\n"
                             "__attribute__((weak)) extern char PyCode_Type[];\n"
                             "__attribute__((visibility(\"hidden\"))) int Py_Version = 1;\n"
                             "int Py_GetVersion(void) { return puts(PyCode_Type); }\n"
                             "int main(void) { return 0; }\n"
                             "int twin_b9 = 1, twin_ba = 1;\n";

/* Makes the file "whole". The fillers make the hash chains long. */
static scratch_directory *build(const char *compiler, const char *source)
{
    scratch_directory *directory = scratch_directory_new();
    g_autoptr(GString) text = g_string_new(source);
    for (unsigned i = 0; i < FILLERS; i++)
        g_string_append_printf(text, "int filler_%u = 1;\n", i);
    write_in(directory, "a.c", text->str);
    run_in(directory, "%s a.c -o whole", compiler);
    return directory;
}

static void check_definitions(elf_file *file)
{
    for (unsigned i = 0; i < 2 * FILLERS; i++) {
        g_autofree char *name = g_strdup_printf("filler_%u", i);
        g_assert_cmpint(elf_dynamic_defines(file, name), ==, i < FILLERS);
    }
    g_assert_true(elf_dynamic_defines(file, "Py_GetVersion"));

    static const char *const absent[] = {
        "puts", "PyCode_Type", "Py_Version", "twin_aZ", "twin_aq", "filler_", ""};
    for (size_t i = 0; i < G_N_ELEMENTS(absent); i++)
        g_assert_false(elf_dynamic_defines(file, absent[i]));
}

static void check_exports(const struct runtime_exports *exports, binary *whole)
{
    static const char *const wanted[] = {"_PyRuntime", "Py_GetVersion"};
    g_assert_nonnull(exports);
    g_assert_true(exports->runtime == &runtime_cpython);
    g_assert_cmpuint(exports->symbols->len, ==, G_N_ELEMENTS(wanted) + 1);
    g_assert_nonnull(runtime_exports_find(exports, UNWIND_TABLE_EXPORT));

    struct runtime_target target = {.exports = exports, .bias = 0x7000};
    for (size_t i = 0; i < G_N_ELEMENTS(wanted); i++) {
        GElf_Sym symbol = symbol_named(whole, wanted[i]);
        g_assert_cmphex(runtime_target_address(&target, wanted[i]), ==, symbol.st_value + 0x7000);
        g_assert_cmpuint(runtime_exports_find(exports, wanted[i])->size, ==, symbol.st_size);
    }
    g_assert_cmphex(runtime_target_address(&target, "PyCode_Type"), ==, 0);
}

static void test_form(const void *data)
{
    const struct form *row = data;
    const struct unwind_arch *native = unwind_arch_native();
    bool is_read =
        !row->is_foreign && (native == &unwind_arch_x86_64 || native == &unwind_arch_arm64);
    g_autoptr(scratch_directory) directory = build(row->compiler, python);
    run_in(directory, "llvm-objcopy --strip-sections whole bare");
    g_autoptr(binary) whole = open_in(directory, "whole"), bare = open_in(directory, "bare");
    g_assert_false(elf_file_has_sections(binary_file(bare)));

    elf_file *files[] = {binary_file(whole), binary_file(bare)};
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
        check_definitions(files[i]);
        struct runtime_exports *exports = runtime_exports_read(files[i]);
        if (is_read)
            check_exports(exports, whole);
        else
            g_assert_null(exports);
        runtime_exports_free(exports);
    }
}

static const struct bystander {
    const char *name, *compiler, *source;
} bystanders[] = {
    {.name = "extension-module",
     .compiler = "gcc -Wl,--hash-style=sysv" LIBRARY,
     .source = "int Py_GetVersion(void); int start(void) { return Py_GetVersion(); }\n"},
    {.name = "program-that-exports-nothing", .compiler = "gcc", .source = python},
    {.name = "static-program", .compiler = "gcc -static", .source = python},
    {.name = "object-file", .compiler = "gcc -c", .source = python},
};

static void test_bystander(const void *data)
{
    const struct bystander *row = data;
    g_autoptr(scratch_directory) directory = build(row->compiler, row->source);
    g_autoptr(binary) whole = open_in(directory, "whole");
    g_assert_false(elf_dynamic_defines(binary_file(whole), "Py_GetVersion"));
    g_assert_null(runtime_exports_read(binary_file(whole)));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(forms); i++) {
        g_autofree char *path = g_strconcat("/exports/form/", forms[i].name, NULL);
        g_test_add_data_func(path, &forms[i], test_form);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(bystanders); i++) {
        g_autofree char *path = g_strconcat("/exports/no-runtime/", bystanders[i].name, NULL);
        g_test_add_data_func(path, &bystanders[i], test_bystander);
    }
    return g_test_run();
}
