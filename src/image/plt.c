/* Linkers disagree on the order, size and preamble of stubs, but every stub jumps through one slot
 * of the global offset table, and that slot's relocation says what it stands for. */
#include "image/plt.h"

#include "image/elf_symbols.h"

enum { JUMP_SIZE = 6, SHORT_STUB = 8, LONG_STUB = 16 };

struct slot {
    uint64_t elf_address;
    const char *name;
};

static void add_slots(GArray *slots, elf_file *file, const char *section, const symtab *functions)
{
    struct elf_symbols imports;
    bool has_imports = elf_symbols_open(file, elf_file_find(file, ".dynsym"), &imports);
    Elf_Data *relocations = elf_file_data(file, elf_file_find(file, section));

    GElf_Rela relocation;
    for (int i = 0; relocations != NULL && gelf_getrela(relocations, i, &relocation) != NULL; i++) {
        uint64_t type = GELF_R_TYPE(relocation.r_info);
        struct slot slot = {.elf_address = relocation.r_offset};

        if (has_imports && (type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT)) {
            GElf_Sym symbol;
            slot.name = elf_symbols_get(&imports, GELF_R_SYM(relocation.r_info), &symbol);
        } else if (type == R_X86_64_IRELATIVE) {
            const struct symbol *resolver = symtab_lookup(functions, (uint64_t)relocation.r_addend);
            slot.name = resolver != NULL ? resolver->name : NULL;
        }
        if (slot.name != NULL && slot.name[0] != '\0')
            g_array_append_val(slots, slot);
    }
}

/* Returns the slot that `stub` jumps through with `jmp *slot(%rip)`, or NULL. */
static struct slot *find_slot(struct cursor stub, uint64_t section_address, GArray *slots)
{
    for (; cursor_left(&stub) >= JUMP_SIZE; cursor_u8(&stub)) {
        struct cursor jump = stub;
        if (cursor_u16(&jump) != 0x25ff)
            continue;
        int64_t displacement = cursor_int(&jump, 4);
        uint64_t target = section_address + cursor_offset(&jump) + (uint64_t)displacement;

        size_t count = ARRAY_COUNT_AT_MOST(slots, struct slot, target);
        if (count > 0 && g_array_index(slots, struct slot, count - 1).elf_address == target)
            return &g_array_index(slots, struct slot, count - 1);
    }
    return NULL;
}

/* sh_entsize is often unset. A short stub is a jump and two bytes of padding. */
static size_t stub_size(struct cursor code)
{
    bool starts_with_jump = cursor_u16(&code) == 0x25ff;
    cursor_u32(&code);
    uint16_t padding = cursor_u16(&code);
    return starts_with_jump && (padding == 0x9066 || padding == 0xcccc) ? SHORT_STUB : LONG_STUB;
}

static void add_stubs(symtab *table, const struct elf_section *section, GArray *slots)
{
    struct cursor code = section->bytes;
    size_t size = stub_size(code);

    while (cursor_left(&code) >= size) {
        uint64_t start = section->elf_address + cursor_offset(&code);
        struct slot *slot = find_slot(cursor_take(&code, size), section->elf_address, slots);
        if (slot != NULL)
            symtab_add(table, (struct symbol){start, size, slot->name}, 0);
    }
}

symtab *plt_read(elf_file *file, const symtab *functions)
{
    static const char *const sections[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};
    symtab *table = symtab_new();
    if (elf_file_facts(file)->header.e_machine != EM_X86_64)
        return table;

    g_autoptr(GArray) slots = ARRAY_NEW(struct slot);
    add_slots(slots, file, ".rela.plt", functions);
    add_slots(slots, file, ".rela.dyn", functions);
    array_sort_by_first_word(slots);

    for (size_t i = 0; i < G_N_ELEMENTS(sections); i++) {
        struct elf_section section;
        if (elf_file_section(file, sections[i], &section))
            add_stubs(table, &section, slots);
    }
    symtab_seal(table);
    return table;
}
