/* Copies of the names that have been read from a file, each under a number of the caller's choice.
 * It lets a name be handed out without an owner, and be read only once. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct name_cache name_cache;

name_cache *name_cache_new(void);
void name_cache_free(name_cache *cache);

/* Returns the name that was added under `key`, or NULL. */
const char *name_cache_find(name_cache *cache, uint64_t key);

/* Adds a copy of `name` under `key` and returns it. It lives until the cache is trimmed or freed.
 */
const char *name_cache_add(name_cache *cache, uint64_t key, const char *name);

/* Frees every name if the cache holds more than 512 KiB. */
void name_cache_trim(name_cache *cache);

/* Roughly how many bytes it holds. */
size_t name_cache_memory(const name_cache *cache);
