/* A hash table from a pair of integers to a non-zero 32-bit number.
 *
 * It is looked up for every frame of every sample. Its entries lie in one flat array, where
 * GHashTable would need an allocation for every key. Entries are never removed. A zeroed idmap is
 * empty and ready. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    struct idmap_entry *entries;
    size_t capacity; /* zero or a power of two */
    size_t used;
} idmap;

/* Returns where the key's value is kept: it is 0 if the key is new, and the caller then stores
 * one. The pointer is valid until the next call on this map. */
uint32_t *idmap_slot(idmap *map, uint64_t wide_key, uint32_t narrow_key);

/* Returns the key's value, or 0. */
uint32_t idmap_get(const idmap *map, uint64_t wide_key, uint32_t narrow_key);

/* The bytes that the entries take. */
size_t idmap_memory(const idmap *map);

/* For a map that serves as a set: adds the key, and returns whether it was new. */
static inline bool idmap_add(idmap *map, uint64_t wide_key, uint32_t narrow_key)
{
    uint32_t *slot = idmap_slot(map, wide_key, narrow_key);
    bool is_new = *slot == 0;
    *slot = 1;
    return is_new;
}

/* Returns the index of the key's element in `all`, appending `element` if the key is new. */
static inline uint32_t idmap_intern(idmap *map, uint64_t wide_key, uint32_t narrow_key, GArray *all,
                                    const void *element)
{
    uint32_t *number = idmap_slot(map, wide_key, narrow_key);
    if (*number == 0)
        *number = g_array_append_vals(all, element, 1)->len;
    return *number - 1;
}

/* Frees the entries, leaving an empty map. */
void idmap_clear(idmap *map);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(idmap, idmap_clear)

/* Joins two 32-bit numbers into a wide key. */
static inline uint64_t idmap_pair(uint32_t high, uint32_t low)
{
    return (uint64_t)high << 32 | low;
}
