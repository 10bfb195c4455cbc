/* An address has one bucket in each of three tables, and goes in the first that has room. So a
 * process with few samples touches only the smallest table. */
#include "tracked.h"

#include "heap/abi.h"

#include <sys/mman.h>

/* No machine has larger pages. */
#define PAGE_ALIGNED __attribute__((aligned(64 << 10)))

enum { BUCKET_SLOTS = 8, TABLES = 3, SMALL_BITS = 10, MIDDLE_BITS = 13, LARGE_BITS = 17 };

/* It leaves room in a byte for the threads that are about to find out that it is full. */
enum { FILTER_COUNT_MAX = 128 };

uint8_t tracked_filter[1 << TRACKED_FILTER_BITS] PAGE_ALIGNED;

static struct PAGE_ALIGNED {
    uintptr_t buckets[(1 << SMALL_BITS) + (1 << MIDDLE_BITS) + (1 << LARGE_BITS)][BUCKET_SLOTS];
    uint32_t count;
    bool is_used[TABLES];
} set;

bool tracked_prepare(void)
{
    return madvise(tracked_filter, sizeof tracked_filter, MADV_WIPEONFORK) == 0 &&
           madvise(&set, sizeof set, MADV_WIPEONFORK) == 0;
}

static uintptr_t *bucket_of(const void *block, unsigned table)
{
    static const unsigned bits[TABLES] = {SMALL_BITS, MIDDLE_BITS, LARGE_BITS};
    static const unsigned starts[TABLES] = {0, 1 << SMALL_BITS,
                                            (1 << SMALL_BITS) + (1 << MIDDLE_BITS)};
    uint64_t hash = (uint64_t)(uintptr_t)block * UINT64_C(0x9e3779b97f4a7c15);
    hash = (hash ^ hash >> 32) * UINT64_C(0x9e3779b97f4a7c15);
    return set.buckets[starts[table] + (hash >> (64 - bits[table]))];
}

/* Replaces one slot of the bucket that holds `old`, and returns whether there was any. */
static bool replace(uintptr_t *bucket, uintptr_t old, uintptr_t value)
{
    for (uintptr_t *slot = bucket; slot < bucket + BUCKET_SLOTS; slot++) {
        uintptr_t expected = old;
        if (__atomic_load_n(slot, __ATOMIC_RELAXED) == old &&
            __atomic_compare_exchange_n(slot, &expected, value, false, __ATOMIC_RELAXED,
                                        __ATOMIC_RELAXED))
            return true;
    }
    return false;
}

static bool insert(const void *block)
{
    for (unsigned table = 0; table < TABLES; table++) {
        __atomic_store_n(&set.is_used[table], true, __ATOMIC_RELAXED);
        if (replace(bucket_of(block, table), 0, (uintptr_t)block))
            return true;
    }
    return false;
}

bool tracked_add(const void *block)
{
    if (tracked_may_have(block) && tracked_remove(block))
        tracked_free_room();

    uint8_t *entry = tracked_filter_entry(block);
    bool has_room = __atomic_add_fetch(&set.count, 1, __ATOMIC_RELAXED) <= HEAP_TRACKED_MAX;
    has_room &= __atomic_add_fetch(entry, 1, __ATOMIC_RELAXED) <= FILTER_COUNT_MAX;
    if (has_room && insert(block))
        return true;
    __atomic_sub_fetch(entry, 1, __ATOMIC_RELAXED);
    tracked_free_room();
    return false;
}

bool tracked_remove(const void *block)
{
    for (unsigned table = 0; table < TABLES && block != NULL; table++) {
        if (__atomic_load_n(&set.is_used[table], __ATOMIC_RELAXED) &&
            replace(bucket_of(block, table), (uintptr_t)block, 0)) {
            __atomic_sub_fetch(tracked_filter_entry(block), 1, __ATOMIC_RELAXED);
            return true;
        }
    }
    return false;
}

void tracked_free_room(void)
{
    __atomic_sub_fetch(&set.count, 1, __ATOMIC_RELAXED);
}

uint32_t tracked_count(void)
{
    return __atomic_load_n(&set.count, __ATOMIC_RELAXED);
}
