/* The most recently used pages of a file, so that small reads near each other cost one system call.
 * It holds at most 512 KiB, allocated a page at a time, and belongs to one thread at a time. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* A read of this size costs little more than one of a few bytes. */
#define PAGE_CACHE_PAGE_SIZE 8192

typedef struct page_cache page_cache;

/* Copies exactly `size` bytes at `offset` of the file to `buffer`, or returns false. */
typedef bool (*page_reader)(const void *context, void *buffer, size_t size, uint64_t offset);

/* Makes an empty cache for a file of `file_size` bytes, which `read` reads when given `context`. */
page_cache *page_cache_new(page_reader read, const void *context, uint64_t file_size);
void page_cache_free(page_cache *cache);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(page_cache, page_cache_free)

/* Returns the bytes from `offset` to the end of its page, and their number in `size`; or NULL if
 * they cannot be read. They are valid until the next call on this cache. */
const uint8_t *page_cache_peek(page_cache *cache, uint64_t offset, size_t *size);

/* Copies `size` bytes at `offset` to `buffer`. A read of more than a page goes straight to the
 * file, so that streaming a table does not displace the pages in use. */
bool page_cache_read(page_cache *cache, void *buffer, size_t size, uint64_t offset);

/* Frees every page. */
void page_cache_clear(page_cache *cache);

/* How many bytes it holds. */
size_t page_cache_memory(const page_cache *cache);
