#include "heap/program.h"

#include "image/elf_symbols.h"

#include <string.h>
#include <sys/xattr.h>

/* The names in a larger table are not searched. */
enum { NAMES_SIZE_MAX = 32 << 20 };

/* The dynamic loader has no interpreter either, but has a name as a library. */
static bool is_static(elf_file *file, const char *path)
{
    GElf_Phdr interpreter;
    const char *name = strrchr(path, '/');
    return !elf_file_program_header(file, PT_INTERP, &interpreter) &&
           !g_str_has_prefix(name ?: "", "/ld-");
}

/* CPython has had a mimalloc inside it since 3.13, and does not use it unless told to. */
static bool defines_allocator(elf_file *file)
{
    static const char *const names[] = {"je_malloc", "_rjem_malloc",      "tc_malloc",
                                        "mi_malloc", "mi_malloc_aligned", NULL};
    GElf_Shdr strings;
    struct elf_symbols table;
    if (!elf_file_section_header(file, ".strtab", &strings) || strings.sh_size > NAMES_SIZE_MAX ||
        !elf_symbols_open(file, elf_file_find(file, ".symtab"), &table))
        return false;

    bool has_allocator = false;
    GElf_Sym symbol;
    const char *name;
    for (size_t i = 0; (name = elf_symbols_get(&table, i, &symbol)) != NULL; i++) {
        if (g_str_equal(name, "_PyRuntime"))
            return false;
        has_allocator |= symbol.st_shndx != SHN_UNDEF && g_strv_contains(names, name);
    }
    return has_allocator;
}

static bool has_sanitizer(elf_file *file)
{
    static const char *const names[] = {"__asan_init", "__hwasan_init", "__lsan_init",
                                        "__msan_init", "__tsan_init",   NULL};
    struct elf_symbols table;
    if (!elf_symbols_open(file, elf_file_find(file, ".dynsym"), &table))
        return false;

    GElf_Sym symbol;
    const char *name;
    for (size_t i = 0; (name = elf_symbols_get(&table, i, &symbol)) != NULL; i++) {
        if (name[0] == '_' && g_strv_contains(names, name))
            return true;
    }
    return false;
}

struct heap_program heap_program_read(const char *path)
{
    struct stat status;
    struct heap_program program = {
        .is_privileged =
            (stat(path, &status) == 0 && (status.st_mode & (S_ISUID | S_ISGID)) != 0) ||
            getxattr(path, "security.capability", NULL, 0) > 0,
    };
    g_autoptr(elf_file) file = elf_file_open(path, NULL);
    if (file == NULL)
        return program;
    program.is_static = is_static(file, path);
    program.is_go = elf_file_find(file, ".go.buildinfo") != NULL;
    program.has_sanitizer = has_sanitizer(file);
    program.has_other_word_size = elf_file_facts(file)->header.e_ident[EI_CLASS] !=
                                  (sizeof(void *) == 8 ? ELFCLASS64 : ELFCLASS32);
    program.has_allocator = !program.is_static && defines_allocator(file);
    return program;
}
