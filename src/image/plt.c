/* Linkers disagree on the order, size and preamble of stubs, but every stub jumps through one slot
 * of the global offset table, and that slot's relocation says what it stands for.
 *
 * Without section headers nothing says where the stubs are. But no other code jumps through the
 * slots that DT_JMPREL lists, so any address is tried against those. */
#include "image/plt.h"

#include "image/elf_dynamic.h"
#include "image/elf_symbols.h"
#include "image/symtab.h"

#define ARM64_BTI_C 0xd503245fU
#define ARM64_BR_X17 0xd61f0220U
enum { ARM64_INSTRUCTION_SIZE = 4, ARM64_STUB_MAX = 32 };
enum { JUMP_INDIRECT = 0x25ff, JUMP_BY_EBX = 0xa3ff };
enum { JUMP_SIZE = 6, SHORT_STUB = 8, LONG_STUB = 16 };

static const char *const stub_sections[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};

/* Nearly every stub's slot is in the first two. The others can be tens of megabytes long, so each
 * is read only when a slot has not been found in those before it. */
static const char *const relocation_sections[] = {".rela.plt", ".rel.plt", ".rela.dyn", ".rel.dyn"};
enum { STUB_TABLES = 2, ALL_TABLES = G_N_ELEMENTS(relocation_sections) };

struct slot {
    uint64_t elf_address;
    bool has_resolver;
    uint64_t target; /* the ELF address of the resolver, or else a number in .dynsym */
};

struct plt {
    elf_file *file;
    uint16_t machine;
    struct elf_range stubs[G_N_ELEMENTS(stub_sections)];
    GArray *slots[G_N_ELEMENTS(relocation_sections)]; /* each by address; NULL until needed */

    /* These are found when the first stub is looked up, which also makes `target_name`. */
    struct elf_range imports, import_names, got_plt;
    uint64_t got_address;
    GString *target_name;

    bool has_sections;
    struct elf_dynamic dynamic; /* if it has none; it too is found at the first lookup */
};

plt *plt_new(elf_file *file)
{
    plt *self = g_new0(plt, 1);
    self->file = file;
    self->machine = elf_file_facts(file)->header.e_machine;
    self->has_sections = elf_file_has_sections(file);
    for (size_t i = 0; i < G_N_ELEMENTS(stub_sections); i++)
        elf_file_section_range(file, elf_file_find(file, stub_sections[i]), &self->stubs[i]);
    return self;
}

void plt_free(plt *self)
{
    if (self == NULL)
        return;
    for (size_t i = 0; i < G_N_ELEMENTS(self->slots); i++)
        g_clear_pointer(&self->slots[i], g_array_unref);
    if (self->target_name != NULL)
        g_string_free(self->target_name, TRUE);
    g_free(self);
}

size_t plt_memory(const plt *self)
{
    size_t size = sizeof *self;
    for (size_t i = 0; i < G_N_ELEMENTS(self->slots); i++)
        size += self->slots[i] != NULL ? self->slots[i]->len * sizeof(struct slot) : 0;
    return size;
}

static void find_tables(plt *self)
{
    self->target_name = g_string_new(NULL);
    if (!self->has_sections) {
        self->dynamic = elf_dynamic_read(self->file);
        self->imports = self->dynamic.symbols;
        self->import_names = self->dynamic.strings;
        self->got_plt = self->dynamic.got;
        self->got_address = self->dynamic.got.elf_address;
        return;
    }

    elf_symbols_find(self->file, ".dynsym", &self->imports, &self->import_names);

    Elf_Scn *got_plt = elf_file_find(self->file, ".got.plt");
    elf_file_section_range(self->file, got_plt, &self->got_plt);
    GElf_Shdr got = {0};
    gelf_getshdr(got_plt ?: elf_file_find(self->file, ".got"), &got);
    self->got_address = got.sh_addr;
}

static void add_slot(const plt *self, const GElf_Rela *relocation, GArray *slots)
{
    uint64_t type = GELF_R_TYPE(relocation->r_info);
    struct slot slot = {.elf_address = relocation->r_offset};

    /* i386 has x86-64's numbers for the first two. Its addends are in the slots themselves. */
    if (type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT || type == R_AARCH64_JUMP_SLOT) {
        slot.target = GELF_R_SYM(relocation->r_info);
    } else if (type == R_386_IRELATIVE && self->machine == EM_386) {
        slot.has_resolver = true;
        slot.target =
            elf_range_uint(&self->got_plt, slot.elf_address - self->got_plt.elf_address, 4);
    } else if (type == R_X86_64_IRELATIVE || type == R_AARCH64_IRELATIVE) {
        slot.has_resolver = true;
        slot.target = (uint64_t)relocation->r_addend;
    } else {
        return;
    }
    g_array_append_val(slots, slot);
}

/* `table` is an index into relocation_sections. */
static elf_records begin_relocations(const plt *self, size_t table)
{
    if (self->has_sections)
        return elf_relocations_begin(self->file,
                                     elf_file_find(self->file, relocation_sections[table]));

    const struct elf_dynamic *dynamic = &self->dynamic;
    struct elf_range range = {0};
    if (table == 0)
        range = dynamic->stub_relocations;
    else if (table == STUB_TABLES)
        range = dynamic->other_relocations;
    return elf_relocations_in(&range, dynamic->has_addends);
}

static GArray *read_slots(const plt *self, size_t table)
{
    GArray *slots = ARRAY_NEW(struct slot);
    g_auto(elf_records) records = begin_relocations(self, table);
    for (GElf_Rela relocation; elf_relocations_next(&records, &relocation);)
        add_slot(self, &relocation, slots);
    array_sort_by_first_word(slots);
    return slots;
}

static const struct slot *slot_at(plt *self, uint64_t elf_address, size_t tables)
{
    for (size_t i = 0; i < tables; i++) {
        if (self->slots[i] == NULL)
            self->slots[i] = read_slots(self, i);
        const GArray *slots = self->slots[i];
        size_t count = ARRAY_COUNT_AT_MOST(slots, struct slot, elf_address);
        if (count > 0 && g_array_index(slots, struct slot, count - 1).elf_address == elf_address)
            return &g_array_index(slots, struct slot, count - 1);
    }
    return NULL;
}

/* Returns the name of the symbol that a slot without a resolver stands for, or NULL. */
static const char *import_of(plt *self, const struct slot *slot)
{
    /* In both classes of file, a symbol begins with the offset of its name. */
    uint64_t symbol_offset = slot->target * elf_symbol_size(self->imports.word_size);
    uint64_t name_offset = elf_range_uint(&self->imports, symbol_offset, 4);
    if (name_offset == 0 ||
        !elf_range_string(&self->import_names, name_offset, SYMBOL_NAME_MAX, self->target_name))
        return NULL;
    return self->target_name->len > 0 ? self->target_name->str : NULL;
}

/* Fills in the target of a stub that jumps through the slot at `slot_address`. */
static bool find_target(plt *self, uint64_t slot_address, struct plt_stub *stub)
{
    /* A function that ends in a call jumps through the other slots too, if built with -fno-plt. */
    bool is_surely_stub = self->has_sections || stub->size == SHORT_STUB;
    const struct slot *slot =
        slot_at(self, slot_address, is_surely_stub ? ALL_TABLES : STUB_TABLES);
    if (slot == NULL)
        return false;
    stub->target = slot->has_resolver ? NULL : import_of(self, slot);
    stub->resolver = slot->has_resolver ? slot->target : 0;
    return slot->has_resolver || stub->target != NULL;
}

/* sh_entsize is often unset. A short stub is a jump and two bytes of padding. */
static size_t x86_stub_size(const struct elf_range *section)
{
    uint64_t opcode = elf_range_uint(section, 0, 2);
    uint64_t padding = elf_range_uint(section, JUMP_SIZE, 2);
    bool starts_with_jump = opcode == JUMP_INDIRECT || opcode == JUMP_BY_EBX;
    return starts_with_jump && (padding == 0x9066 || padding == 0xcccc) ? SHORT_STUB : LONG_STUB;
}

/* A stub has `jmp *slot(%rip)`; or on i386, `jmp *slot` or `jmp *slot(%ebx)`. */
static bool find_x86_stub(plt *self, const struct elf_range *section, uint64_t offset,
                          struct plt_stub *stub)
{
    size_t size = x86_stub_size(section);
    offset -= offset % size;
    stub->start = section->elf_address + offset;
    stub->size = size;

    uint8_t buffer[LONG_STUB];
    for (struct cursor code = elf_range_read(section, offset, size, buffer);
         cursor_left(&code) >= JUMP_SIZE; cursor_u8(&code)) {
        struct cursor jump = code;
        uint16_t opcode = cursor_u16(&jump);
        uint64_t operand = (uint64_t)cursor_int(&jump, 4);
        uint64_t slot_address;
        if (opcode == JUMP_BY_EBX)
            slot_address = self->got_address + operand;
        else if (opcode == JUMP_INDIRECT && section->word_size == 4)
            slot_address = (uint32_t)operand;
        else if (opcode == JUMP_INDIRECT)
            slot_address = stub->start + cursor_offset(&jump) + operand;
        else
            continue;
        if (find_target(self, slot_address, stub))
            return true;
    }
    return false;
}

static bool is_adrp_x16(uint32_t instruction)
{
    return (instruction & 0x9f00001f) == 0x90000010;
}

/* The address that `adrp x16, page` at `elf_address` and `ldr x17, [x16, offset]` load from. */
static uint64_t arm64_slot_address(uint64_t elf_address, uint32_t adrp, uint32_t ldr)
{
    int32_t pages = (int32_t)(((adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3)) << 11) >> 11;
    return (elf_address / 4096 + (uint64_t)pages) * 4096 + (ldr >> 10 & 0xfff) * 8;
}

/* A stub runs from that pair of instructions, or a landing pad before them, to `br x17`. */
static bool find_arm64_stub(plt *self, const struct elf_range *section, uint64_t offset,
                            struct plt_stub *stub)
{
    uint64_t wanted = section->elf_address + offset;
    uint64_t first = offset - offset % ARM64_INSTRUCTION_SIZE;
    first -= MIN(first, ARM64_STUB_MAX);
    uint8_t buffer[2 * ARM64_STUB_MAX];
    struct cursor code = elf_range_read_some(section, first, sizeof buffer, buffer);

    bool is_in_stub = false;
    uint64_t slot_address = 0;
    for (uint32_t previous = 0; cursor_left(&code) >= ARM64_INSTRUCTION_SIZE;) {
        uint64_t here = section->elf_address + first + cursor_offset(&code);
        uint32_t instruction = cursor_u32(&code);
        if (is_adrp_x16(instruction)) {
            struct cursor next = code;
            is_in_stub = true;
            slot_address = arm64_slot_address(here, instruction, cursor_u32(&next));
            stub->start = previous == ARM64_BTI_C ? here - ARM64_INSTRUCTION_SIZE : here;
        } else if (instruction == ARM64_BR_X17 && is_in_stub) {
            is_in_stub = false;
            stub->size = here + ARM64_INSTRUCTION_SIZE - stub->start;
            if (wanted - stub->start < stub->size)
                return find_target(self, slot_address, stub);
        }
        previous = instruction;
    }
    return false;
}

/* For a file without section headers, finds a range that may hold stubs. On x86, the range starts
 * where a stub at `elf_address` would, since each is aligned to its size. */
static bool guess_stubs(const plt *self, uint64_t elf_address, struct elf_range *stubs)
{
    struct elf_range segment;
    if (!elf_file_segment_range(self->file, elf_address, &segment))
        return false;
    *stubs = segment;
    if (self->machine == EM_AARCH64)
        return true;

    *stubs = elf_range_from(&segment, elf_address - elf_address % SHORT_STUB - segment.elf_address);
    if (x86_stub_size(stubs) == SHORT_STUB)
        return true;
    *stubs = elf_range_from(&segment, elf_address - elf_address % LONG_STUB - segment.elf_address);
    return stubs->size > 0 && x86_stub_size(stubs) == LONG_STUB;
}

static bool find_stubs(const plt *self, uint64_t elf_address, struct elf_range *stubs)
{
    if (!self->has_sections)
        return guess_stubs(self, elf_address, stubs);
    for (size_t i = 0; i < G_N_ELEMENTS(self->stubs); i++) {
        *stubs = self->stubs[i];
        if (elf_address - stubs->elf_address < stubs->size)
            return true;
    }
    return false;
}

bool plt_lookup(plt *self, uint64_t elf_address, struct plt_stub *stub)
{
    struct elf_range stubs;
    if ((self->machine != EM_X86_64 && self->machine != EM_386 && self->machine != EM_AARCH64) ||
        !find_stubs(self, elf_address, &stubs))
        return false;
    if (self->target_name == NULL)
        find_tables(self);

    uint64_t offset = elf_address - stubs.elf_address;
    return self->machine == EM_AARCH64 ? find_arm64_stub(self, &stubs, offset, stub)
                                       : find_x86_stub(self, &stubs, offset, stub);
}

const char *plt_import_in_slot(plt *self, uint64_t elf_address)
{
    if (self->target_name == NULL)
        find_tables(self);
    const struct slot *slot = slot_at(self, elf_address, ALL_TABLES);
    return slot != NULL && !slot->has_resolver ? import_of(self, slot) : NULL;
}
