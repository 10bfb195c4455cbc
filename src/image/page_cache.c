/* A page's number chooses one set of four places, as in a processor's cache. Each set is kept in
 * order of use, the latest first, and its last page makes way for a new one. */
#include "image/page_cache.h"

#include <string.h>

enum { SET_BITS = 4, SETS = 1 << SET_BITS, WAYS = 4 };

struct page {
    uint64_t number;
    uint8_t *bytes; /* NULL in a free place */
};

struct page_cache {
    page_reader read;
    const void *context;
    uint64_t file_size;
    size_t page_count;
    struct page sets[SETS][WAYS];
};

page_cache *page_cache_new(page_reader read, const void *context, uint64_t file_size)
{
    page_cache *cache = g_new0(page_cache, 1);
    cache->read = read;
    cache->context = context;
    cache->file_size = file_size;
    return cache;
}

static void free_page(page_cache *cache, struct page *page)
{
    if (page->bytes != NULL)
        cache->page_count--;
    g_clear_pointer(&page->bytes, g_free);
}

void page_cache_clear(page_cache *cache)
{
    for (unsigned set = 0; set < SETS; set++) {
        for (unsigned way = 0; way < WAYS; way++)
            free_page(cache, &cache->sets[set][way]);
    }
}

void page_cache_free(page_cache *cache)
{
    if (cache != NULL)
        page_cache_clear(cache);
    g_free(cache);
}

size_t page_cache_memory(const page_cache *cache)
{
    return sizeof *cache + cache->page_count * PAGE_CACHE_PAGE_SIZE;
}

/* The last page of a file may be short. */
static size_t page_size(const page_cache *cache, uint64_t number)
{
    return (size_t)MIN(cache->file_size - number * PAGE_CACHE_PAGE_SIZE, PAGE_CACHE_PAGE_SIZE);
}

static bool load_page(page_cache *cache, struct page *page, uint64_t number)
{
    if (page->bytes == NULL) {
        page->bytes = g_malloc(PAGE_CACHE_PAGE_SIZE);
        cache->page_count++;
    }
    page->number = number;
    if (cache->read(cache->context, page->bytes, page_size(cache, number),
                    number * PAGE_CACHE_PAGE_SIZE))
        return true;
    free_page(cache, page);
    return false;
}

static const uint8_t *find_page(page_cache *cache, uint64_t number)
{
    struct page *set = cache->sets[number * UINT64_C(0x9e3779b97f4a7c15) >> (64 - SET_BITS)];
    unsigned way = 0;
    while (way < WAYS && (set[way].number != number || set[way].bytes == NULL))
        way++;
    if (way == WAYS) {
        way = WAYS - 1;
        if (!load_page(cache, &set[way], number))
            return NULL;
    }

    if (way > 0) {
        struct page found = set[way];
        memmove(set + 1, set, way * sizeof *set);
        set[0] = found;
    }
    return set[0].bytes;
}

const uint8_t *page_cache_peek(page_cache *cache, uint64_t offset, size_t *size)
{
    uint64_t number = offset / PAGE_CACHE_PAGE_SIZE;
    size_t skipped = offset % PAGE_CACHE_PAGE_SIZE;
    const uint8_t *bytes = offset < cache->file_size ? find_page(cache, number) : NULL;
    if (bytes == NULL)
        return NULL;
    *size = page_size(cache, number) - skipped;
    return bytes + skipped;
}

bool page_cache_read(page_cache *cache, void *buffer, size_t size, uint64_t offset)
{
    if (offset > cache->file_size || size > cache->file_size - offset)
        return false;
    if (size > PAGE_CACHE_PAGE_SIZE)
        return cache->read(cache->context, buffer, size, offset);

    for (size_t done = 0; done < size;) {
        size_t length;
        const uint8_t *bytes = page_cache_peek(cache, offset + done, &length);
        if (bytes == NULL)
            return false;
        length = MIN(length, size - done);
        memcpy((uint8_t *)buffer + done, bytes, length);
        done += length;
    }
    return true;
}
