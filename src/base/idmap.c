#include "base/idmap.h"

#include <string.h>

struct idmap_entry {
    uint64_t wide_key;
    uint32_t narrow_key;
    uint32_t value; /* 0 in a free entry */
};

static struct idmap_entry *find(const idmap *map, uint64_t wide_key, uint32_t narrow_key)
{
    uint64_t hash = wide_key * 0x9e3779b97f4a7c15 + narrow_key;
    hash = (hash ^ hash >> 32) * 0xd6e8feb86659fd93;

    for (size_t i = hash >> 32;; i++) {
        struct idmap_entry *entry = &map->entries[i & (map->capacity - 1)];
        if (entry->value == 0 || (entry->wide_key == wide_key && entry->narrow_key == narrow_key))
            return entry;
    }
}

static void grow(idmap *map)
{
    idmap old = *map;
    map->capacity = MAX(old.capacity * 2, 64);

    /* A fresh page that is read before it is written would fault twice. */
    size_t size = map->capacity * sizeof *map->entries;
    map->entries = memset(g_malloc(size), 0, size);

    for (size_t i = 0; i < old.capacity; i++) {
        const struct idmap_entry *entry = &old.entries[i];
        if (entry->value != 0)
            *find(map, entry->wide_key, entry->narrow_key) = *entry;
    }
    g_free(old.entries);
}

uint32_t *idmap_slot(idmap *map, uint64_t wide_key, uint32_t narrow_key)
{
    if (map->used >= map->capacity / 4 * 3)
        grow(map);

    struct idmap_entry *entry = find(map, wide_key, narrow_key);
    if (entry->value == 0) {
        entry->wide_key = wide_key;
        entry->narrow_key = narrow_key;
        map->used++;
    }
    return &entry->value;
}

uint32_t idmap_get(const idmap *map, uint64_t wide_key, uint32_t narrow_key)
{
    return map->capacity > 0 ? find(map, wide_key, narrow_key)->value : 0;
}

size_t idmap_memory(const idmap *map)
{
    return map->capacity * sizeof *map->entries;
}

void idmap_clear(idmap *map)
{
    g_free(map->entries);
    *map = (idmap){0};
}
