/* /proc/kallsyms, a NUL, and /proc/modules. Archives and perf's cache hold copies of the first. */
#include "fuzz.h"

#include "image/kallsyms.h"

void fuzz_kallsyms(struct cursor input)
{
    g_autofree char *symbols = fuzz_text(&input), *modules = fuzz_text(&input);
    g_autoptr(GArray) parts = kallsyms_parse_modules(modules);
    g_autoptr(GError) error = NULL;
    if (!fuzz_succeeded(kallsyms_parse(symbols, parts, &error), &error))
        return;

    ARRAY_FOR_EACH (struct kernel_part, part, parts) {
        const struct symbol *symbol;
        for (size_t i = 0; (symbol = symtab_at(part->symbols, i)) != NULL; i++) {
            g_assert_cmpuint(symbol->start, <, part->size);
            g_assert_cmpuint(symbol->size, <=, part->size - symbol->start);
            g_assert_true(symtab_lookup(part->symbols, symbol->start) == symbol);
        }
    }
}
