#include "image/name_cache.h"

#include "base/array.h"
#include "base/idmap.h"

enum { KEPT_SIZE_MAX = 512 << 10, TEXT_CHUNK_SIZE = 4096 };

/* What a key costs in `numbers` and `names`, with the room that they keep free. */
enum { BYTES_PER_KEY = 56 };

struct name_cache {
    idmap numbers; /* key -> 1 + index into `names` */
    GArray *names; /* of pointers into `text`; NULL for a key that was only sought */
    GStringChunk *text;
    size_t text_size;
};

static void make_tables(name_cache *cache)
{
    *cache = (name_cache){
        .names = ARRAY_NEW(const char *),
        .text = g_string_chunk_new(TEXT_CHUNK_SIZE),
    };
}

static void free_tables(name_cache *cache)
{
    idmap_clear(&cache->numbers);
    g_array_unref(cache->names);
    g_string_chunk_free(cache->text);
}

name_cache *name_cache_new(void)
{
    name_cache *cache = g_new(name_cache, 1);
    make_tables(cache);
    return cache;
}

void name_cache_free(name_cache *cache)
{
    if (cache != NULL)
        free_tables(cache);
    g_free(cache);
}

static const char **slot_of(name_cache *cache, uint64_t key)
{
    const char *none = NULL;
    uint32_t index = idmap_intern(&cache->numbers, key, 0, cache->names, &none);
    return &g_array_index(cache->names, const char *, index);
}

const char *name_cache_find(name_cache *cache, uint64_t key)
{
    return *slot_of(cache, key);
}

const char *name_cache_add(name_cache *cache, uint64_t key, const char *name)
{
    const char *copy = g_string_chunk_insert(cache->text, name);
    *slot_of(cache, key) = copy;
    cache->text_size += strlen(name) + 1;
    return copy;
}

void name_cache_trim(name_cache *cache)
{
    if (name_cache_memory(cache) <= KEPT_SIZE_MAX)
        return;
    free_tables(cache);
    make_tables(cache);
}

size_t name_cache_memory(const name_cache *cache)
{
    return sizeof *cache + cache->text_size + (size_t)cache->names->len * BYTES_PER_KEY;
}
