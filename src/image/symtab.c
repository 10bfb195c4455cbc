#include "image/symtab.h"

#include "base/array.h"

#include <stdbool.h>

struct entry {
    struct symbol symbol;
    uint32_t rank;
    uint32_t enclosing; /* 1 + the index of the nearest entry that holds this one's start, or 0 */
};

struct symtab {
    GArray *entries;
    GStringChunk *names;
};

symtab *symtab_new(void)
{
    symtab *table = g_new(symtab, 1);
    table->entries = ARRAY_NEW(struct entry);
    table->names = g_string_chunk_new(4096);
    return table;
}

void symtab_free(symtab *table)
{
    if (table == NULL)
        return;
    g_array_unref(table->entries);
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
            if (entry.rank >= entries[kept - 1].rank)
                continue;
            kept--;
        }
        entry.enclosing = (uint32_t)innermost_holder(entries, kept, entry.symbol.start);
        entries[kept++] = entry;
    }
    g_array_set_size(table->entries, kept);
}

const struct symbol *symtab_lookup(const symtab *table, uint64_t address)
{
    const struct entry *entries = (void *)table->entries->data;
    size_t number = ARRAY_COUNT_AT_MOST(table->entries, struct entry, address);
    number = innermost_holder(entries, number, address);
    return number > 0 ? &entries[number - 1].symbol : NULL;
}

uint64_t symtab_next_start(const symtab *table, uint64_t address)
{
    size_t next = ARRAY_COUNT_AT_MOST(table->entries, struct entry, address);
    if (next == table->entries->len)
        return UINT64_MAX;
    return g_array_index(table->entries, struct entry, next).symbol.start;
}
