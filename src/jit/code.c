#include "jit/code.h"

#include "base/array.h"

#include <fnmatch.h>

const struct jit_line *jit_code_lines_at(const struct jit_code *code, uint64_t offset,
                                         size_t *count)
{
    const struct jit_line *rows = code->lines;
    size_t end = count_at_most(rows, code->line_count, sizeof *rows, offset), first = end;
    while (first > 0 && rows[first - 1].offset == rows[end - 1].offset)
        first--;
    *count = end - first;
    return first < end ? &rows[first] : NULL;
}

void jit_lines_normalize(GArray *rows, uint64_t size)
{
    array_sort_by_first_word(rows);
    struct jit_line *row = (void *)rows->data;
    unsigned kept = 0;

    for (unsigned end = 0; end < rows->len && row[end].offset < size;) {
        uint64_t offset = row[end].offset;
        unsigned first = end;
        for (end++; end < rows->len && row[end].offset == offset; end++) {
            if (row[end - 1].place.inlined == NULL)
                first = end;
        }

        /* Of too deep a nest, the outer calls are still true. */
        first = end - MIN(end - first, JIT_INLINING_MAX);
        while (first < end)
            row[kept++] = row[first++];
        row[kept - 1].place.inlined = NULL;
    }
    g_array_set_size(rows, kept);
}

struct jit_target jit_target_named(const char *name)
{
    static const struct {
        const char *patterns;
        struct jit_target target;
    } known[] = {
        {"x86_64 elf64-x86-64*", {EM_X86_64, 8, false}},
        {"i?86 elf32-i386*", {EM_386, 4, false}},
        {"aarch64 arm64 elf64-littleaarch64", {EM_AARCH64, 8, false}},
        {"aarch64_be elf64-bigaarch64", {EM_AARCH64, 8, true}},
        {"arm*b elf32-bigarm", {EM_ARM, 4, true}},
        {"arm* elf32-littlearm", {EM_ARM, 4, false}},
        {"ppc64le elf64-powerpcle", {EM_PPC64, 8, false}},
        {"ppc64 elf64-powerpc", {EM_PPC64, 8, true}},
        {"ppc elf32-powerpc", {EM_PPC, 4, true}},
        {"s390x elf64-s390", {EM_S390, 8, true}},
        {"s390 elf32-s390", {EM_S390, 4, true}},
        {"riscv64 elf64-littleriscv", {EM_RISCV, 8, false}},
        {"elf32-*bigmips", {EM_MIPS, 4, true}},
        {"elf32-*littlemips", {EM_MIPS, 4, false}},
        {"elf32-*", {EM_NONE, 4, false}},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(known); i++) {
        g_auto(GStrv) patterns = g_strsplit(known[i].patterns, " ", -1);
        for (char **pattern = patterns; *pattern != NULL; pattern++) {
            if (fnmatch(*pattern, name, 0) == 0)
                return known[i].target;
        }
    }
    return (struct jit_target){.machine = EM_NONE, .word_size = 8, .big_endian = false};
}
