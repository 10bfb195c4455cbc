#include "unwind/arch.h"

#include "unwind/inference.h"

#include <glib.h>

static const struct {
    const char *name;
    const struct unwind_arch *arch;
} known[] = {
    {"x86_64", &unwind_arch_x86_64},
    {"i686", &unwind_arch_i386},
    {"aarch64", &unwind_arch_arm64},
    {"ppc64le", &unwind_arch_power},
};

const struct unwind_arch *unwind_arch_native(void)
{
#if G_BYTE_ORDER != G_LITTLE_ENDIAN
    return NULL;
#elif defined(__x86_64__) && defined(__LP64__)
    return &unwind_arch_x86_64;
#elif defined(__aarch64__) && defined(__LP64__)
    return &unwind_arch_arm64;
#elif defined(__powerpc64__)
    return &unwind_arch_power;
#else
    return NULL;
#endif
}

const struct unwind_arch *unwind_arch_named(const char *uname_machine)
{
    for (size_t i = 0; i < G_N_ELEMENTS(known); i++) {
        if (g_str_equal(known[i].name, uname_machine))
            return known[i].arch;
    }
    return NULL;
}

const struct unwind_arch *unwind_arch_of_elf(const GElf_Ehdr *header)
{
    unsigned word_size = header->e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;
    bool is_big_endian = header->e_ident[EI_DATA] == ELFDATA2MSB;
    for (size_t i = 0; i < G_N_ELEMENTS(known) && !is_big_endian; i++) {
        if (known[i].arch->elf_machine == header->e_machine &&
            known[i].arch->word_size == word_size)
            return known[i].arch;
    }
    return NULL;
}

bool rule_infer(const struct unwind_arch *arch, struct code_reader code, uint64_t address,
                bool is_return, uint64_t function_start, struct rule *rule)
{
    if (arch == &unwind_arch_arm64)
        return rule_infer_arm64(code, address, is_return, function_start, rule);
    return arch == &unwind_arch_x86_64 &&
           rule_infer_x86_64(code, address, is_return, function_start, rule);
}
