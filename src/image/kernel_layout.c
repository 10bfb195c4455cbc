#include "image/kernel_layout.h"

#include "image/elf_symbols.h"
#include "image/relocation.h"

struct anchor {
    const struct symbol *recorded;
    unsigned matches; /* private functions may share a name, and then place nothing */
    GElf_Sym found;
};

static void find_anchors(elf_file *file, GHashTable *anchors)
{
    struct elf_symbols symbols;
    if (!elf_symbols_open(file, elf_file_find(file, ".symtab"), &symbols))
        return;

    GElf_Sym symbol;
    const char *name;
    for (size_t i = 0; (name = elf_symbols_get(&symbols, i, &symbol)) != NULL; i++) {
        enum { NAME_MAX_IN_KERNEL = 512 };
        struct anchor *anchor = GELF_ST_TYPE(symbol.st_info) == STT_FUNC &&
                                        strnlen(name, NAME_MAX_IN_KERNEL) < NAME_MAX_IN_KERNEL
                                    ? g_hash_table_lookup(anchors, name)
                                    : NULL;
        if (anchor != NULL) {
            anchor->found = symbol;
            anchor->matches++;
        }
    }
}

GArray *kernel_layout_find(elf_file *file, const symtab *recorded)
{
    g_autoptr(GArray) all = ARRAY_NEW(struct anchor);
    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; symtab_at(recorded, i) != NULL; i++)
        g_array_append_vals(all, &(struct anchor){.recorded = symtab_at(recorded, i)}, 1);
    ARRAY_FOR_EACH (struct anchor, anchor, all)
        g_hash_table_insert(by_name, (char *)anchor->recorded->name, anchor);
    relocation_place_sections(file);
    find_anchors(file, by_name);

    GArray *layout = ARRAY_NEW(struct code_segment);
    ARRAY_FOR_EACH (struct anchor, anchor, all) {
        GElf_Shdr section;
        if (anchor->matches != 1 || layout->len == LAYOUT_SEGMENTS_MAX ||
            layout_find(layout, anchor->recorded->start) != NULL ||
            gelf_getshdr(elf_getscn(elf_file_handle(file), anchor->found.st_shndx), &section) ==
                NULL)
            continue;
        uint64_t within = anchor->found.st_value -
                          (elf_file_facts(file)->header.e_type == ET_REL ? 0 : section.sh_addr);
        struct code_segment segment = {
            .file_offset = anchor->recorded->start - within,
            .elf_address = section.sh_addr,
            .size = section.sh_size,
        };
        g_array_append_val(layout, segment);
    }
    return layout;
}
