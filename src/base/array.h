/* Shorthand for GArray, and the one search that every table of address ranges needs. */
#pragma once

#include <glib.h>
#include <stdint.h>
#include <string.h>

#define ARRAY_NEW(type) g_array_new(FALSE, TRUE, sizeof(type))

/* Declares `item`, a pointer to `type`, and points it at each element in turn. */
/* NOLINTBEGIN(bugprone-macro-parentheses): a declarator takes none */
#define ARRAY_FOR_EACH(type, item, array)            \
    for (typeof(type) *item = (void *)(array)->data; \
         (size_t)(item - (typeof(type) *)(void *)(array)->data) < (array)->len; item++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Negative, zero or positive as `a` is below, at or above `b`. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* In `count` elements that each begin with a uint64_t and are sorted by it, returns how many begin
 * with at most `key`. The last of those is the only range that can hold `key`. */
static inline size_t count_at_most(const void *elements, size_t count, size_t element_size,
                                   uint64_t key)
{
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        uint64_t first;
        memcpy(&first, (const char *)elements + middle * element_size, sizeof first);
        if (first <= key)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

/* Sorts such elements, stably. They often come sorted already. */
void array_sort_by_first_word(GArray *array);

/* Empties `array`, and returns its elements in a block of just their size, which the caller frees
 * with g_free(), and their number in `count`. */
void *array_steal_exactly(GArray *array, size_t *count);

/* count_at_most() on a GArray of `type`. */
#define ARRAY_COUNT_AT_MOST(array, type, key) \
    count_at_most((array)->data, (array)->len, sizeof(type), key)
