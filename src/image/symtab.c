#include "image/symtab.h"

#include "base/array.h"
#include "image/demangle.h"

struct entry {
    struct symbol symbol;
    uint32_t rank;
    uint32_t enclosing; /* 1 + the index of the nearest entry that holds this one's start, or 0 */
};

struct symtab {
    GArray *entries;
    GArray *aliases; /* of the symbols that lost to one of another name */
    GStringChunk *names;
    unsigned sealed_count;
};

symtab *symtab_new(void)
{
    symtab *table = g_new0(symtab, 1);
    table->entries = ARRAY_NEW(struct entry);
    table->aliases = ARRAY_NEW(struct symbol);
    table->names = g_string_chunk_new(4096);
    return table;
}

void symtab_free(symtab *table)
{
    if (table == NULL)
        return;
    g_array_unref(table->entries);
    g_array_unref(table->aliases);
    g_string_chunk_free(table->names);
    g_free(table);
}

void symtab_add(symtab *table, struct symbol symbol, uint32_t rank)
{
    struct entry entry = {.symbol = symbol, .rank = rank};
    if (symbol.size > 0)
        g_array_append_val(table->entries, entry);
}

const char *symtab_keep_name(symtab *table, const char *name, size_t length)
{
    return g_string_chunk_insert_len(table->names, name, (gssize)MIN(length, SYMBOL_NAME_MAX));
}

/* Starting from entry number `number` (counted from 1), moves outwards to one holding `address`. */
static size_t innermost_holder(const struct entry *entries, size_t number, uint64_t address)
{
    while (number > 0 &&
           address - entries[number - 1].symbol.start >= entries[number - 1].symbol.size)
        number = entries[number - 1].enclosing;
    return number;
}

void symtab_seal(symtab *table)
{
    array_sort_by_first_word(table->entries);

    struct entry *entries = (void *)table->entries->data;
    unsigned kept = 0;
    for (unsigned i = 0; i < table->entries->len; i++) {
        struct entry entry = entries[i];
        if (kept > 0 && entries[kept - 1].symbol.start == entry.symbol.start) {
            bool loses = entry.rank >= entries[kept - 1].rank;
            if (entry.symbol.name != entries[kept - 1].symbol.name)
                g_array_append_vals(table->aliases, &(loses ? &entry : &entries[kept - 1])->symbol,
                                    1);
            if (loses)
                continue;
            kept--;
        }
        entry.enclosing = (uint32_t)innermost_holder(entries, kept, entry.symbol.start);
        entries[kept++] = entry;
    }
    g_array_set_size(table->entries, kept);
    array_sort_by_first_word(table->aliases);
    table->sealed_count = kept + table->aliases->len;
}

bool symtab_is_mostly_new(const symtab *table)
{
    return table->entries->len > 2 * table->sealed_count;
}

void symtab_insert(symtab *table, struct symbol symbol)
{
    symbol.name = symtab_keep_name(table, symbol.name, strlen(symbol.name));
    size_t before = ARRAY_COUNT_AT_MOST(table->entries, struct entry, symbol.start);
    g_array_insert_vals(table->entries, (unsigned)before, &(struct entry){.symbol = symbol}, 1);
}

const struct symbol *symtab_lookup(const symtab *table, uint64_t address)
{
    const struct entry *entries = (void *)table->entries->data;
    size_t number = ARRAY_COUNT_AT_MOST(table->entries, struct entry, address);
    number = innermost_holder(entries, number, address);
    return number > 0 ? &entries[number - 1].symbol : NULL;
}

/* As __libc_free is of free, and the several constructors that C++ makes of one. A name
 * that is reserved for the system is none that a user would miss. */
static bool is_variant(const char *alias, const char *name)
{
    if (g_str_has_prefix(alias, "_Z") || g_str_has_prefix(alias, "_R")) {
        g_autofree char *a = demangle(alias), *b = demangle(name);
        return g_str_equal(a, b) || g_str_has_prefix(alias, name);
    }
    return alias[0] == '_' || alias[0] == '\0' ||
           (g_str_has_prefix(alias, name) && alias[strlen(name)] == '.');
}

GPtrArray *symtab_aliases(const symtab *table, const struct symbol *symbol)
{
    enum { CONSIDERED_MAX = 32 };
    GPtrArray *names = g_ptr_array_new();
    size_t end = ARRAY_COUNT_AT_MOST(table->aliases, struct symbol, symbol->start);
    size_t first = symbol->start > 0
                       ? ARRAY_COUNT_AT_MOST(table->aliases, struct symbol, symbol->start - 1)
                       : 0;
    for (size_t i = first; i < MIN(end, first + CONSIDERED_MAX); i++) {
        const struct symbol *alias = &g_array_index(table->aliases, struct symbol, i);
        if (alias->size == symbol->size && !g_str_equal(alias->name, symbol->name) &&
            !g_ptr_array_find_with_equal_func(names, alias->name, g_str_equal, NULL) &&
            !is_variant(alias->name, symbol->name))
            g_ptr_array_add(names, (char *)alias->name);
    }
    return names;
}

const struct symbol *symtab_at(const symtab *table, size_t index)
{
    return index < table->entries->len ? &g_array_index(table->entries, struct entry, index).symbol
                                       : NULL;
}
