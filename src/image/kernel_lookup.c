#include "image/kernel_lookup.h"

#include "base/array.h"

#include <inttypes.h>
#include <stdio.h>

bool kernel_lookup_add_proper(const struct kernel_lookup *lookup, GArray *parts)
{
    if (lookup->address_of == NULL)
        return false;
    uint64_t start = lookup->address_of(lookup->context, "_text")
                         ?: lookup->address_of(lookup->context, "_stext");
    uint64_t end = lookup->address_of(lookup->context, "_etext");
    if (start == 0 || end <= start)
        return false;

    g_array_append_vals(parts, &(struct kernel_part){start, end - start, NULL, symtab_new()}, 1);
    array_sort_by_first_word(parts);
    return true;
}

/* A system call that takes no arguments shares its code with its 32-bit form, which sorts first. */
static void prefer_native_name(const struct kernel_lookup *lookup, struct kernel_answer *answer)
{
    if (!g_str_has_prefix(answer->name, "__ia32_"))
        return;
    g_autofree char *native = g_strconcat("__x64_", answer->name + strlen("__ia32_"), NULL);
    if (lookup->address_of(lookup->context, native) == answer->runtime_address)
        g_strlcpy(answer->name, native, sizeof answer->name);
}

bool kernel_lookup_ask(const struct kernel_lookup *lookup, uint64_t runtime_address,
                       struct kernel_answer *answer)
{
    uint64_t offset;
    answer->module[0] = '\0';

    /* NOLINTNEXTLINE(cert-err34-c): the kernel prints no number that overflows */
    if (sscanf(lookup->describe(lookup->context, runtime_address),
               "%511[^+]+%" SCNx64 "/%" SCNx64 " [%63[^] ]", answer->name, &offset, &answer->size,
               answer->module) < 3)
        return false;
    answer->runtime_address = runtime_address - offset;
    prefer_native_name(lookup, answer);
    return offset < answer->size;
}
