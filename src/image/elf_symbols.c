#include "image/elf_symbols.h"

/* Of several names for one address, the one with the fewest of these wins; the higher bits first.
 * The last three are OProfile's order. */
enum {
    RANK_OBSOLETE = 1 << 3, /* an old version kept for old programs, as cfree is for free */
    RANK_LOCAL = 1 << 2,
    RANK_UNDERSCORE = 1 << 1,
    RANK_WEAK = 1 << 0,
};
enum { VERSION_HIDDEN = 0x8000 };

/* A symbol that states no size, as hand-written assembly often has. */
struct label {
    uint64_t start, end; /* at first, the end of its section */
    const char *name;
    uint32_t rank;
    bool has_neighbours; /* it comes from a table that also lists private functions */
};

bool elf_symbols_open(elf_file *file, Elf_Scn *section, struct elf_symbols *table)
{
    GElf_Shdr header;
    if (gelf_getshdr(section, &header) == NULL)
        return false;
    table->symbols = elf_file_data(file, section);
    table->strings = elf_file_data(file, elf_getscn(elf_file_handle(file), header.sh_link));
    return table->symbols != NULL && table->strings != NULL && table->strings->d_size > 0 &&
           ((char *)table->strings->d_buf)[table->strings->d_size - 1] == '\0';
}

const char *elf_symbols_get(const struct elf_symbols *table, size_t index, GElf_Sym *symbol)
{
    if (index > INT_MAX || gelf_getsym(table->symbols, (int)index, symbol) == NULL)
        return NULL;
    if (symbol->st_name >= table->strings->d_size)
        return "";
    return (char *)table->strings->d_buf + symbol->st_name;
}

bool elf_relocation_get(Elf_Data *data, int index, GElf_Rela *relocation)
{
    GElf_Rel plain;
    if (data == NULL || gelf_getrel(data, index, &plain) == NULL)
        return data != NULL && gelf_getrela(data, index, relocation) != NULL;
    *relocation = (GElf_Rela){plain.r_offset, plain.r_info, 0};
    return true;
}

static bool names_code(const GElf_Sym *symbol, const char *name)
{
    int type = GELF_ST_TYPE(symbol->st_info);
    bool is_marker = g_str_has_prefix(name, ".L") || name[0] == '$' || name[0] == '\0';
    return type == STT_NOTYPE ? !is_marker
                              : (type == STT_FUNC || type == STT_GNU_IFUNC) && name[0] != '\0';
}

static bool find_code_section(elf_file *file, const GElf_Sym *symbol, GElf_Shdr *section)
{
    return symbol->st_shndx != SHN_UNDEF && symbol->st_shndx < SHN_LORESERVE &&
           gelf_getshdr(elf_getscn(elf_file_handle(file), symbol->st_shndx), section) != NULL &&
           (section->sh_flags & SHF_EXECINSTR) != 0 &&
           symbol->st_value - section->sh_addr < section->sh_size;
}

uint32_t elf_symbol_rank(const GElf_Sym *symbol, const char *name)
{
    int binding = GELF_ST_BIND(symbol->st_info);
    return (binding == STB_LOCAL ? RANK_LOCAL : 0) | (name[0] == '_' ? RANK_UNDERSCORE : 0) |
           (binding == STB_WEAK ? RANK_WEAK : 0);
}

static bool is_hidden_version(Elf_Data *versions, size_t index)
{
    GElf_Versym version;
    return versions != NULL && gelf_getversym(versions, (int)index, &version) != NULL &&
           (version & VERSION_HIDDEN) != 0;
}

static void add_section(symtab *table, GArray *labels, elf_file *file, bool is_dynamic)
{
    struct elf_symbols source;
    if (file == NULL ||
        !elf_symbols_open(file, elf_file_find(file, is_dynamic ? ".dynsym" : ".symtab"), &source))
        return;
    Elf_Data *versions =
        is_dynamic ? elf_file_data(file, elf_file_find(file, ".gnu.version")) : NULL;

    /* Names may overlap in the file, so the work that they cause is bounded separately. */
    uint64_t budget = 16 * source.strings->d_size + 64 * source.symbols->d_size;
    GElf_Sym symbol;
    const char *name;
    for (size_t i = 0; (name = elf_symbols_get(&source, i, &symbol)) != NULL; i++) {
        GElf_Shdr section;
        if (elf_file_facts(file)->header.e_machine == EM_ARM)
            symbol.st_value &= ~UINT64_C(1); /* marks Thumb code */
        if (!names_code(&symbol, name) || !find_code_section(file, &symbol, &section))
            continue;

        /* .symtab spells versions out: name@@CURRENT, name@OBSOLETE. */
        size_t length = strnlen(name, SYMBOL_NAME_MAX);
        const char *version = memchr(name, '@', length);
        if (length > budget)
            return;
        budget -= length;
        bool is_obsolete = version != NULL ? version[1] != '@' : is_hidden_version(versions, i);
        if (version != NULL || length == SYMBOL_NAME_MAX)
            name =
                symtab_keep_name(table, name, version != NULL ? (size_t)(version - name) : length);

        uint32_t rank = elf_symbol_rank(&symbol, name) | (is_obsolete ? RANK_OBSOLETE : 0);
        uint64_t section_end = section.sh_addr + section.sh_size;
        uint64_t size = MIN(symbol.st_size, section_end - symbol.st_value);
        struct label label = {symbol.st_value, section_end, name, rank, !is_dynamic};
        if (size > 0)
            symtab_add(table, (struct symbol){symbol.st_value, size, name}, rank);
        else
            g_array_append_val(labels, label);
    }
}

/* A label reaches as far as the unwind tables say. If they are silent, it reaches to the next thing
 * known to be something else, provided that private functions would be among those things. */
static uint64_t label_end(const struct label *label, const GArray *labels, const symtab *sized,
                          const cfi_index *cfi)
{
    if (symtab_lookup(sized, label->start) != NULL)
        return label->start;

    uint64_t end = MIN(label->end, symtab_next_start(sized, label->start));
    size_t next = ARRAY_COUNT_AT_MOST(labels, struct label, label->start);
    if (next < labels->len)
        end = MIN(end, g_array_index(labels, struct label, next).start);

    struct cfi_function function;
    if (cfi_index_lookup(cfi, label->start, &function))
        return MIN(end, function.start + function.size);
    return label->has_neighbours ? MIN(end, cfi_index_next_start(cfi, label->start)) : label->start;
}

symtab *elf_symbols_read(elf_file *file, elf_file *debug_file, const cfi_index *cfi)
{
    symtab *table = symtab_new();
    g_autoptr(GArray) labels = ARRAY_NEW(struct label);

    add_section(table, labels, file, false);
    add_section(table, labels, debug_file, false);
    add_section(table, labels, file, true);
    symtab_seal(table);
    if (labels->len == 0)
        return table;

    /* Measure every label before adding any: adding unseals the table. */
    array_sort_by_first_word(labels);
    ARRAY_FOR_EACH (struct label, label, labels)
        label->end = label_end(label, labels, table, cfi);
    ARRAY_FOR_EACH (struct label, label, labels) {
        struct symbol symbol = {label->start, label->end - label->start, label->name};
        symtab_add(table, symbol, label->rank);
    }
    symtab_seal(table);
    return table;
}
