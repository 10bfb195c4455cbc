/* The entries are sorted by start. Those with the same start make a group: they are names for one
 * function, in the order of the tables. Which is best depends on how they are spelt, so it is
 * decided when the function is first asked for. Only a group that disagrees about its size is
 * decided at once, and loses the members of other sizes, so that every extent is known without a
 * name. */
#include "image/symbol_index.h"

#include "image/elf_dynamic.h"
#include "image/elf_symbols.h"
#include "image/name_cache.h"

enum { ENTRIES_MAX = 1 << 24, GROUP_MAX = 4096, SIZE_BITS = 28, SYMBOL_SIZE_MAX = (1 << 28) - 1 };

/* A version is sought only this far into a name when names are compared. */
enum { RANKED_LENGTH_MAX = 1024 };

/* So many members of a group are offered as aliases, which is more than symtab_aliases() takes. */
enum { ALIAS_CANDIDATES_MAX = 128 };

/* Reading one name costs about as much as reading 4 KiB more of a string table. A table of modest
 * size is loaded whole once its names have cost as much as that would have, and a few more. */
enum { NAME_COST_IN_BYTES = 4096, BUSY_NAMES_MIN = 64, LOADED_STRINGS_MAX = 3 << 19 };

enum { VERSION_HIDDEN = 0x8000, VERSION_SIZE = 2 };

/* The symbol tables, in the order in which they win a tie. */
enum source { OWN_SYMTAB, DEBUG_SYMTAB, DYNSYM, SOURCES };

struct entry {
    uint64_t start;
    uint32_t name_offset : 30; /* no section is larger; see ELF_SECTION_MAX */
    uint32_t source : 2;
    uint32_t size : SIZE_BITS;
    uint32_t is_local : 1;
    uint32_t is_weak : 1;
    uint32_t is_hidden_version : 1;
    uint32_t is_best : 1; /* of its group; no member is, until that has been decided */
};

struct symbol_index {
    struct entry *entries;
    size_t count;
    symtab *enclosing; /* the extents of the groups that reach past the start of the next */
    size_t enclosing_count;
    struct elf_range strings[SOURCES];
    uint8_t *loaded_strings[SOURCES]; /* what `strings` is a range of, or NULL if of the file */
    uint64_t names_read[SOURCES];
    name_cache *names; /* by source and offset */
    GString *text;     /* the name that was read last */
};

struct group {
    struct entry *members;
    size_t count;
};

/* Names */

/* Returns UINT32_MAX for a name that is empty or cannot be read. */
static uint32_t rank_of(symbol_index *index, const struct entry *entry)
{
    if (!elf_range_string(&index->strings[entry->source], entry->name_offset, RANKED_LENGTH_MAX,
                          index->text) ||
        index->text->len == 0)
        return UINT32_MAX;

    /* .symtab spells versions out: name@@CURRENT, name@OBSOLETE. */
    const char *version = strchr(index->text->str, '@');
    bool is_obsolete = version != NULL ? version[1] != '@' : entry->is_hidden_version;
    return (is_obsolete ? ELF_RANK_OBSOLETE : 0) | (entry->is_local ? ELF_RANK_LOCAL : 0) |
           (index->text->str[0] == '_' ? ELF_RANK_UNDERSCORE : 0) |
           (entry->is_weak ? ELF_RANK_WEAK : 0);
}

static const struct entry *best_of(symbol_index *index, struct group group)
{
    if (group.count == 1)
        return group.members;
    for (size_t i = 0; i < group.count; i++) {
        if (group.members[i].is_best)
            return &group.members[i];
    }

    struct entry *best = group.members;
    uint32_t best_rank = UINT32_MAX;
    for (struct entry *member = group.members; member < group.members + group.count; member++) {
        /* Its name can only add to what its binding costs it, so that may be left unread. */
        uint32_t least_rank =
            (member->is_local ? ELF_RANK_LOCAL : 0) | (member->is_weak ? ELF_RANK_WEAK : 0);
        uint32_t rank = least_rank < best_rank ? rank_of(index, member) : least_rank;
        if (rank < best_rank) {
            best = member;
            best_rank = rank;
        }
    }
    best->is_best = true;
    return best;
}

static void load_strings(symbol_index *index, enum source source)
{
    struct elf_range *strings = &index->strings[source];
    if (strings->memory != NULL || strings->size == 0 || strings->size > LOADED_STRINGS_MAX)
        return;

    g_autofree uint8_t *bytes = g_malloc((size_t)strings->size);
    if (elf_range_read(strings, 0, (size_t)strings->size, bytes).failed)
        return;
    strings->memory = bytes;
    index->loaded_strings[source] = g_steal_pointer(&bytes);
}

static void load_strings_if_busy(symbol_index *index, enum source source)
{
    uint64_t busy_count = index->strings[source].size / NAME_COST_IN_BYTES + BUSY_NAMES_MIN;
    if (++index->names_read[source] == busy_count)
        load_strings(index, source);
}

void symbol_index_load_names(symbol_index *index)
{
    load_strings(index, OWN_SYMTAB);
    load_strings(index, DYNSYM);
}

/* Returns the name without its version; or NULL if it is empty or cannot be read. */
static const char *name_of(symbol_index *index, const struct entry *entry)
{
    uint64_t key = (uint64_t)entry->source << 32 | entry->name_offset;
    const char *name = name_cache_find(index->names, key);
    if (name != NULL)
        return name;

    load_strings_if_busy(index, entry->source);
    if (!elf_range_string(&index->strings[entry->source], entry->name_offset, SYMBOL_NAME_MAX,
                          index->text) ||
        index->text->len == 0)
        return NULL;
    *strchrnul(index->text->str, '@') = '\0';
    return name_cache_add(index->names, key, index->text->str);
}

/* Searching */

static size_t count_entries_at_most(const symbol_index *index, uint64_t elf_address)
{
    return count_at_most(index->entries, index->count, sizeof(struct entry), elf_address);
}

/* Returns the last member of the innermost group that holds `elf_address`, or NULL. */
static struct entry *innermost_entry(const symbol_index *index, uint64_t elf_address)
{
    size_t count = count_entries_at_most(index, elf_address);
    if (count == 0)
        return NULL;
    struct entry *last = &index->entries[count - 1];
    if (elf_address - last->start < last->size)
        return last;

    const struct symbol *outer = symtab_lookup(index->enclosing, elf_address);
    return outer != NULL ? &index->entries[count_entries_at_most(index, outer->start) - 1] : NULL;
}

/* The group is empty if no symbol holds `elf_address`. */
static struct group group_at(const symbol_index *index, uint64_t elf_address)
{
    struct entry *last = innermost_entry(index, elf_address);
    if (last == NULL)
        return (struct group){0};
    struct entry *first = last;
    while (first > index->entries && first[-1].start == last->start)
        first--;
    return (struct group){.members = first, .count = (size_t)(last - first) + 1};
}

static struct symbol symbol_of(symbol_index *index, const struct entry *entry)
{
    return (struct symbol){
        .start = entry->start,
        .size = entry->size,
        .name = name_of(index, entry),
    };
}

bool symbol_index_lookup(symbol_index *index, uint64_t elf_address, struct symbol *symbol)
{
    struct group group = group_at(index, elf_address);
    if (group.count == 0)
        return false;
    *symbol = symbol_of(index, best_of(index, group));
    return symbol->name != NULL;
}

GPtrArray *symbol_index_aliases(symbol_index *index, uint64_t elf_address)
{
    struct group group = group_at(index, elf_address);
    if (group.count < 2)
        return g_ptr_array_new();
    struct symbol best = symbol_of(index, best_of(index, group));
    if (best.name == NULL)
        return g_ptr_array_new();

    g_autoptr(symtab) table = symtab_new();
    for (size_t i = 0; i < MIN(group.count, ALIAS_CANDIDATES_MAX); i++) {
        struct symbol candidate = symbol_of(index, &group.members[i]);
        if (candidate.name != NULL)
            symtab_add(table, candidate, rank_of(index, &group.members[i]));
    }
    symtab_seal(table);
    return symtab_aliases(table, &best);
}

bool symbol_index_contradicts(symbol_index *index, uint64_t elf_address, const char *name)
{
    struct group group = group_at(index, elf_address);
    if (group.count == 0 || group.members->start != elf_address)
        return false;

    /* The debug file may itself be of another build. */
    bool has_own = false;
    for (size_t i = 0; i < group.count; i++)
        has_own |= group.members[i].source == OWN_SYMTAB;
    for (size_t i = 0; i < group.count; i++) {
        const struct entry *member = &group.members[i];
        if (!(has_own && member->source == DEBUG_SYMTAB) &&
            g_strcmp0(name_of(index, member), name) == 0)
            return false;
    }
    return true;
}

/* Reading the tables */

struct extent {
    uint64_t start, size;
};

/* Returns the extent of each section by its number. It is empty unless the section holds code. */
static GArray *list_code_sections(elf_file *file)
{
    GArray *sections = ARRAY_NEW(struct extent);
    g_array_set_size(sections, 1);
    for (Elf_Scn *at = NULL;
         sections->len < SHN_LORESERVE && (at = elf_nextscn(elf_file_handle(file), at)) != NULL;) {
        GElf_Shdr header;
        struct extent code = {0};
        if (gelf_getshdr(at, &header) != NULL && (header.sh_flags & SHF_EXECINSTR) != 0)
            code = (struct extent){.start = header.sh_addr, .size = header.sh_size};
        g_array_append_val(sections, code);
    }
    return sections;
}

/* Returns how many bytes of code there are from a symbol to the end of its section. */
static uint64_t code_after(const GArray *sections, const GElf_Sym *symbol)
{
    if (symbol->st_shndx >= sections->len)
        return 0;
    struct extent section = g_array_index(sections, struct extent, symbol->st_shndx);
    uint64_t offset = symbol->st_value - section.start;
    return offset < section.size ? section.size - offset : 0;
}

/* Likewise to the end of its segment, in a file whose sections are unknown. Some linkers put data
 * in that segment too, so only the type of a symbol shows that it is code. */
static uint64_t code_in_segment_after(const GArray *layout, const GElf_Sym *symbol)
{
    if (symbol->st_shndx == SHN_UNDEF || symbol->st_shndx >= SHN_LORESERVE ||
        GELF_ST_TYPE(symbol->st_info) == STT_NOTYPE)
        return 0;
    ARRAY_FOR_EACH (struct code_segment, segment, layout) {
        if (symbol->st_value - segment->elf_address < segment->size)
            return segment->elf_address + segment->size - symbol->st_value;
    }
    return 0;
}

/* Assemblers leave local labels behind, and on Arm mark where code and data begin. */
static bool is_marker(const symbol_index *index, const struct entry *entry)
{
    char buffer[2];
    struct cursor name =
        elf_range_read_some(&index->strings[entry->source], entry->name_offset, 2, buffer);
    uint8_t first = cursor_u8(&name);
    return first == '\0' || first == '$' || (first == '.' && cursor_u8(&name) == 'L');
}

/* A symbol that states no size, as hand-written assembly often has. */
struct label {
    struct entry entry; /* its size is at first what is left of its section */
    bool is_untyped;    /* and so may be a mere marker */
};

struct collection {
    GArray *sized;  /* of entry */
    GArray *labels; /* of label */
};

/* The parts of a symbol table. Those that the file lacks are empty. */
struct table {
    struct elf_range symbols, strings, versions;
    bool has_sections; /* that its symbols refer to */
};

static struct table find_table(elf_file *file, enum source source)
{
    struct table table = {.has_sections = true};
    bool is_found = elf_symbols_find(file, source == DYNSYM ? ".dynsym" : ".symtab", &table.symbols,
                                     &table.strings);
    if (source != DYNSYM)
        return table;
    if (is_found) {
        elf_file_section_range(file, elf_file_find(file, ".gnu.version"), &table.versions);
        return table;
    }

    /* The program headers of a debug file lead to nothing. */
    GElf_Shdr header;
    if (elf_file_section_header(file, ".dynsym", &header) && header.sh_type == SHT_NOBITS)
        return table;
    struct elf_dynamic dynamic = elf_dynamic_read(file);
    dynamic.symbols.size = MIN(dynamic.symbols.size,
                               dynamic.defined_count * elf_symbol_size(dynamic.symbols.word_size));
    return (struct table){
        .symbols = dynamic.symbols,
        .strings = dynamic.strings,
        .versions = dynamic.versions,
        .has_sections = false,
    };
}

/* Returns false if the table is there but could not be read to its end. */
static bool collect_table(symbol_index *index, struct collection *found, elf_file *file,
                          enum source source)
{
    if (file == NULL)
        return true;
    struct table table = find_table(file, source);
    const struct elf_range symbols = table.symbols, versions = table.versions;
    index->strings[source] = table.strings;

    bool is_arm = elf_file_facts(file)->header.e_machine == EM_ARM;
    g_autoptr(GArray) sections = list_code_sections(file);
    g_auto(elf_records) records = elf_records_begin(&symbols, elf_symbol_size(symbols.word_size));
    struct cursor record;
    for (uint64_t number = 0; found->sized->len + found->labels->len < ENTRIES_MAX &&
                              elf_records_next(&records, &record);
         number++) {
        GElf_Sym symbol = elf_symbol_decode(record, symbols.word_size);
        if (is_arm)
            symbol.st_value &= ~UINT64_C(1); /* marks Thumb code */
        int type = GELF_ST_TYPE(symbol.st_info);
        uint64_t room = table.has_sections
                            ? code_after(sections, &symbol)
                            : code_in_segment_after(elf_file_facts(file)->layout, &symbol);
        room = MIN(room, SYMBOL_SIZE_MAX);
        if ((type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE) || room == 0 ||
            symbol.st_name == 0 || symbol.st_name >= index->strings[source].size)
            continue;

        uint64_t version =
            versions.size > 0 ? elf_range_uint(&versions, number * VERSION_SIZE, VERSION_SIZE) : 0;
        struct entry entry = {
            .start = symbol.st_value,
            .name_offset = symbol.st_name,
            .source = source,
            .size = (uint32_t)(symbol.st_size > 0 ? MIN(symbol.st_size, room) : room),
            .is_local = GELF_ST_BIND(symbol.st_info) == STB_LOCAL,
            .is_weak = GELF_ST_BIND(symbol.st_info) == STB_WEAK,
            .is_hidden_version = (version & VERSION_HIDDEN) != 0,
        };
        if (symbol.st_size == 0) {
            struct label label = {.entry = entry, .is_untyped = type == STT_NOTYPE};
            g_array_append_val(found->labels, label);
        } else if (type != STT_NOTYPE || !is_marker(index, &entry)) {
            g_array_append_val(found->sized, entry);
        }
    }
    return !records.chunk.failed;
}

/* Arranging the entries */

/* Returns the size of the best member, reading names only if the members disagree. */
static uint32_t agreed_size(symbol_index *index, struct group group)
{
    for (size_t i = 1; i < group.count; i++) {
        if (group.members[i].size != group.members[0].size)
            return best_of(index, group)->size;
    }
    return group.members[0].size;
}

/* Sorts `entries`, and leaves each group with one size and at most GROUP_MAX members. */
static void sort_into_groups(symbol_index *index, GArray *entries)
{
    array_sort_by_first_word(entries);
    struct entry *all = (void *)entries->data;
    unsigned kept = 0;
    for (size_t first = 0, end = 0; first < entries->len; first = end) {
        while (end < entries->len && all[end].start == all[first].start)
            end++;
        struct group group = {.members = &all[first], .count = MIN(end - first, GROUP_MAX)};
        uint32_t size = agreed_size(index, group);
        for (size_t i = 0; i < group.count; i++) {
            if (group.members[i].size == size)
                all[kept++] = group.members[i];
        }
    }
    g_array_set_size(entries, kept);
}

static void list_enclosing(symbol_index *index)
{
    for (size_t i = 1; i < index->count; i++) {
        const struct entry *entry = &index->entries[i - 1];
        uint64_t distance_to_next = index->entries[i].start - entry->start;
        if (distance_to_next == 0 || distance_to_next >= entry->size)
            continue;
        struct symbol extent = {.start = entry->start, .size = entry->size, .name = ""};
        symtab_add(index->enclosing, extent, 0);
        index->enclosing_count++;
    }
    symtab_seal(index->enclosing);
}

/* Returns, in order, the entries of the labels that lie in no sized symbol and are not markers. */
static GArray *useful_labels(const symbol_index *index, GArray *labels)
{
    GArray *useful = ARRAY_NEW(struct entry);
    ARRAY_FOR_EACH (struct label, label, labels) {
        if (innermost_entry(index, label->entry.start) == NULL &&
            !(label->is_untyped && is_marker(index, &label->entry)))
            g_array_append_val(useful, label->entry);
    }
    array_sort_by_first_word(useful);
    return useful;
}

/* A label reaches as far as the unwind tables say. If they are silent, it reaches to the next thing
 * known to be something else, provided that private functions would be among those things, as they
 * are not in .dynsym. */
static uint32_t label_size(const symbol_index *index, const struct entry *label,
                           const GArray *labels, const cfi_index *cfi)
{
    uint64_t size = label->size;
    size_t next = count_entries_at_most(index, label->start);
    if (next < index->count)
        size = MIN(size, index->entries[next].start - label->start);
    next = ARRAY_COUNT_AT_MOST(labels, struct entry, label->start);
    if (next < labels->len)
        size = MIN(size, g_array_index(labels, struct entry, next).start - label->start);

    struct extent function;
    uint64_t end = label->start;
    if (cfi_index_extent_at(cfi, label->start, &function.start, &function.size))
        end = function.start + function.size;
    else if (label->source != DYNSYM)
        end = cfi_index_next_start(cfi, label->start);
    return (uint32_t)MIN(size, end - label->start);
}

/* Merges from the back, so that no second array is needed. */
static void merge_entries(symbol_index *index, const GArray *added)
{
    size_t old_left = index->count, added_left = added->len;
    index->count += added->len;
    index->entries = g_renew(struct entry, index->entries, index->count);
    while (added_left > 0) {
        const struct entry *last_added = &g_array_index(added, struct entry, added_left - 1);
        struct entry *place = &index->entries[old_left + added_left - 1];
        if (old_left > 0 && index->entries[old_left - 1].start > last_added->start) {
            *place = index->entries[old_left - 1];
            old_left--;
        } else {
            *place = *last_added;
            added_left--;
        }
    }
}

/* A measured label overlaps no other group, so it leaves the list of enclosing groups as it is. */
static void add_labels(symbol_index *index, GArray *labels, const cfi_index *cfi)
{
    g_autoptr(GArray) useful = useful_labels(index, labels);
    g_autoptr(GArray) measured = ARRAY_NEW(struct entry);
    ARRAY_FOR_EACH (struct entry, label, useful) {
        struct entry entry = *label;
        entry.size = label_size(index, label, useful, cfi);
        if (entry.size > 0)
            g_array_append_val(measured, entry);
    }
    sort_into_groups(index, measured);
    merge_entries(index, measured);
}

symbol_index *symbol_index_new(elf_file *file, elf_file *debug_file, const cfi_index *cfi)
{
    symbol_index *index = g_new0(symbol_index, 1);
    index->enclosing = symtab_new();
    index->names = name_cache_new();
    index->text = g_string_new(NULL);

    /* With some symbols missing, the others could be given addresses that are not theirs. */
    g_autoptr(GArray) sized = ARRAY_NEW(struct entry), labels = ARRAY_NEW(struct label);
    struct collection found = {.sized = sized, .labels = labels};
    if (!collect_table(index, &found, file, OWN_SYMTAB) ||
        !collect_table(index, &found, debug_file, DEBUG_SYMTAB) ||
        !collect_table(index, &found, file, DYNSYM))
        return index;

    sort_into_groups(index, sized);
    index->entries = array_steal_exactly(sized, &index->count);
    list_enclosing(index);
    add_labels(index, labels, cfi);
    return index;
}

void symbol_index_free(symbol_index *index)
{
    if (index == NULL)
        return;
    for (enum source source = 0; source < SOURCES; source++)
        g_free(index->loaded_strings[source]);
    g_free(index->entries);
    symtab_free(index->enclosing);
    name_cache_free(index->names);
    g_string_free(index->text, TRUE);
    g_free(index);
}

void symbol_index_trim(symbol_index *index)
{
    name_cache_trim(index->names);
}

size_t symbol_index_memory(const symbol_index *index)
{
    size_t size = sizeof *index + index->count * sizeof(struct entry) +
                  index->enclosing_count * 2 * sizeof(struct symbol) +
                  name_cache_memory(index->names);
    for (enum source source = 0; source < SOURCES; source++)
        size += index->loaded_strings[source] != NULL ? (size_t)index->strings[source].size : 0;
    return size;
}
