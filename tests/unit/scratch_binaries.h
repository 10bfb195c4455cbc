/* A scratch directory in which a test builds real binaries with the system's tools. */
#pragma once

#include "unit.h"

#include "image/binary.h"
#include "image/elf_symbols.h"

typedef char scratch_directory;

static inline scratch_directory *scratch_directory_new(void)
{
    return g_dir_make_tmp("opsis-unit-XXXXXX", NULL);
}

static inline void scratch_directory_free(scratch_directory *directory)
{
    remove_tree(directory);
    g_free(directory);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(scratch_directory, scratch_directory_free)

static inline void write_in(const char *directory, const char *name, const char *text)
{
    g_autofree char *path = g_build_filename(directory, name, NULL);
    write_file(path, text, strlen(text));
}

/* Runs a shell command, which must succeed. */
G_GNUC_PRINTF(2, 3) static inline void run_in(const char *directory, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *command = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    int status;
    g_autofree char *complaint = NULL;
    g_assert_true(g_spawn_sync(directory, (char *[]){"/bin/sh", "-c", command, NULL}, NULL, 0, NULL,
                               NULL, NULL, &complaint, &status, NULL));
    if (status != 0)
        g_error("%s: %s", command, complaint);
}

static inline binary *open_in(const char *directory, const char *name)
{
    g_autofree char *path = g_build_filename(directory, name, NULL);
    elf_file *file = elf_file_open(path, NULL);
    g_assert_nonnull(file);
    return binary_new(file, path);
}

/* Returns the symbol of that name in .symtab, which must have one. */
static inline GElf_Sym symbol_named(binary *code, const char *name)
{
    elf_file *file = binary_file(code);
    struct elf_symbols table;
    g_assert_true(elf_symbols_open(file, elf_file_find(file, ".symtab"), &table));
    GElf_Sym symbol;
    for (size_t i = 0;; i++) {
        const char *found = elf_symbols_get(&table, i, &symbol);
        g_assert_nonnull(found);
        if (g_str_equal(found, name))
            return symbol;
    }
}
