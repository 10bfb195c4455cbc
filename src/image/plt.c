/* Linkers disagree on the order, size and preamble of stubs, but every stub jumps through one slot
 * of the global offset table, and that slot's relocation says what it stands for. */
#include "image/plt.h"

#include "image/elf_symbols.h"

#define ARM64_BTI_C 0xd503245fU
#define ARM64_BR_X17 0xd61f0220U
enum { JUMP_INDIRECT = 0x25ff, JUMP_BY_EBX = 0xa3ff };
enum { JUMP_SIZE = 6, SHORT_STUB = 8, LONG_STUB = 16 };

struct slot {
    uint64_t elf_address;
    const char *name;
};

/* There, a relocation's addend is in the slot itself. */
static uint64_t i386_slot_value(elf_file *file, uint64_t elf_address)
{
    struct elf_section table;
    if (!elf_file_section(file, ".got.plt", &table))
        return 0;
    cursor_seek(&table.bytes, elf_address - table.elf_address);
    return cursor_u32(&table.bytes);
}

static void add_slots(GArray *slots, elf_file *file, const char *section, const symtab *functions)
{
    struct elf_symbols imports;
    bool has_imports = elf_symbols_open(file, elf_file_find(file, ".dynsym"), &imports);
    Elf_Data *relocations = elf_file_data(file, elf_file_find(file, section));

    bool is_i386 = elf_file_facts(file)->header.e_machine == EM_386;
    GElf_Rela relocation;
    for (int i = 0; elf_relocation_get(relocations, i, &relocation); i++) {
        uint64_t type = GELF_R_TYPE(relocation.r_info);
        struct slot slot = {.elf_address = relocation.r_offset};

        /* i386 has x86-64's numbers for these. */
        if (has_imports && (type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT ||
                            type == R_AARCH64_JUMP_SLOT)) {
            GElf_Sym symbol;
            slot.name = elf_symbols_get(&imports, GELF_R_SYM(relocation.r_info), &symbol);
        } else if (type == R_X86_64_IRELATIVE || type == R_AARCH64_IRELATIVE ||
                   (type == R_386_IRELATIVE && is_i386)) {
            const struct symbol *resolver =
                symtab_lookup(functions, is_i386 ? i386_slot_value(file, slot.elf_address)
                                                 : (uint64_t)relocation.r_addend);
            slot.name = resolver != NULL ? resolver->name : NULL;
        }
        if (slot.name != NULL && slot.name[0] != '\0')
            g_array_append_val(slots, slot);
    }
}

static const struct slot *slot_at(const GArray *slots, uint64_t elf_address)
{
    size_t count = ARRAY_COUNT_AT_MOST(slots, struct slot, elf_address);
    const struct slot *last = count > 0 ? &g_array_index(slots, struct slot, count - 1) : NULL;
    return last != NULL && last->elf_address == elf_address ? last : NULL;
}

/* Finds the slot of `jmp *slot(%rip)`; or on i386, of `jmp *slot` or `jmp *slot(%ebx)`. */
static const struct slot *find_x86_slot(struct cursor stub, const struct elf_section *section,
                                        uint64_t table_address, const GArray *slots)
{
    for (; cursor_left(&stub) >= JUMP_SIZE; cursor_u8(&stub)) {
        struct cursor jump = stub;
        uint16_t opcode = cursor_u16(&jump);
        uint64_t operand = (uint64_t)cursor_int(&jump, 4);
        const struct slot *slot = NULL;
        if (opcode == JUMP_INDIRECT)
            slot = slot_at(slots, section->word_size == 4
                                      ? (uint32_t)operand
                                      : section->elf_address + cursor_offset(&jump) + operand);
        else if (opcode == JUMP_BY_EBX)
            slot = slot_at(slots, table_address + operand);
        if (slot != NULL)
            return slot;
    }
    return NULL;
}

/* sh_entsize is often unset. A short stub is a jump and two bytes of padding. */
static size_t stub_size(struct cursor code)
{
    uint16_t opcode = cursor_u16(&code);
    bool starts_with_jump = opcode == JUMP_INDIRECT || opcode == JUMP_BY_EBX;
    cursor_u32(&code);
    uint16_t padding = cursor_u16(&code);
    return starts_with_jump && (padding == 0x9066 || padding == 0xcccc) ? SHORT_STUB : LONG_STUB;
}

static void add_x86_stubs(symtab *table, elf_file *file, const struct elf_section *section,
                          const GArray *slots)
{
    struct cursor code = section->bytes;
    size_t size = stub_size(code);
    GElf_Shdr offset_table = {0};
    gelf_getshdr(elf_file_find(file, ".got.plt") ?: elf_file_find(file, ".got"), &offset_table);

    while (cursor_left(&code) >= size) {
        uint64_t start = section->elf_address + cursor_offset(&code);
        const struct slot *slot =
            find_x86_slot(cursor_take(&code, size), section, offset_table.sh_addr, slots);
        if (slot != NULL)
            symtab_add(table, (struct symbol){start, size, slot->name}, 0);
    }
}

/* A stub is `adrp x16, page; ldr x17, [x16, offset]`, perhaps after a landing pad, up to `br x17`.
 */
static void add_arm64_stubs(symtab *table, const struct elf_section *section, const GArray *slots)
{
    struct symbol stub = {0};
    uint32_t previous = 0;
    for (struct cursor code = section->bytes; cursor_left(&code) >= 4;) {
        uint64_t here = section->elf_address + cursor_offset(&code);
        uint32_t word = cursor_u32(&code), next = cursor_u32((struct cursor[]){code});

        if ((word & 0x9f00001f) == 0x90000010) {
            int32_t pages = (int32_t)(((word >> 5 & 0x7ffff) << 2 | (word >> 29 & 3)) << 11) >> 11;
            const struct slot *slot =
                slot_at(slots, (here / 4096 + (uint64_t)pages) * 4096 + (next >> 10 & 0xfff) * 8);
            stub = (struct symbol){here - (previous == ARM64_BTI_C ? 4 : 0), 0,
                                   slot != NULL ? slot->name : NULL};
        } else if (word == ARM64_BR_X17 && stub.name != NULL) {
            symtab_add(table, (struct symbol){stub.start, here + 4 - stub.start, stub.name}, 0);
        }
        previous = word;
    }
}

symtab *plt_read(elf_file *file, const symtab *functions)
{
    static const char *const relocations[] = {".rela.plt", ".rela.dyn", ".rel.plt", ".rel.dyn"};
    static const char *const sections[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};
    symtab *table = symtab_new();
    uint16_t machine = elf_file_facts(file)->header.e_machine;
    if (machine != EM_X86_64 && machine != EM_386 && machine != EM_AARCH64)
        return table;

    g_autoptr(GArray) slots = ARRAY_NEW(struct slot);
    for (size_t i = 0; i < G_N_ELEMENTS(relocations); i++)
        add_slots(slots, file, relocations[i], functions);
    array_sort_by_first_word(slots);

    for (size_t i = 0; i < G_N_ELEMENTS(sections); i++) {
        struct elf_section section;
        if (!elf_file_section(file, sections[i], &section))
            continue;
        if (machine == EM_AARCH64)
            add_arm64_stubs(table, &section, slots);
        else
            add_x86_stubs(table, file, &section, slots);
    }
    symtab_seal(table);
    return table;
}
