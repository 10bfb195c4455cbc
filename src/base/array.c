#include "base/array.h"

#include <stdbool.h>

enum { DIGIT_BITS = 9, DIGITS = 1 << DIGIT_BITS, COMMON_SIZE = 16 };

static uint64_t key_at(const char *elements, size_t size, size_t index)
{
    uint64_t key;
    memcpy(&key, elements + index * size, sizeof key);
    return key;
}

static void distribute(const char *from, char *to, size_t count, size_t size, unsigned shift)
{
    size_t places[DIGITS + 1] = {0};
    for (size_t i = 0; i < count; i++)
        places[(key_at(from, size, i) >> shift) % DIGITS + 1]++;
    for (size_t digit = 1; digit < DIGITS; digit++)
        places[digit] += places[digit - 1];
    for (size_t i = 0; i < count; i++) {
        size_t place = places[(key_at(from, size, i) >> shift) % DIGITS]++;

        /* The largest arrays have elements of this size, and a constant size is copied inline. */
        if (size == COMMON_SIZE)
            memcpy(to + place * size, from + i * size, COMMON_SIZE);
        else
            memcpy(to + place * size, from + i * size, size);
    }
}

/* The addresses in one program differ in few bits, so a radix sort takes about three passes. */
void array_sort_by_first_word(GArray *array)
{
    size_t size = g_array_get_element_size(array), count = array->len;
    uint64_t differing = 0;
    bool is_sorted = true;
    for (size_t i = 1; i < count; i++) {
        uint64_t before = key_at(array->data, size, i - 1), key = key_at(array->data, size, i);
        differing |= before ^ key;
        is_sorted &= before <= key;
    }
    if (is_sorted)
        return;

    g_autofree char *spare = g_malloc_n(count, size);
    char *from = array->data, *to = spare;
    while (differing != 0) {
        unsigned shift = (unsigned)__builtin_ctzll(differing);
        distribute(from, to, count, size, shift);
        differing &= ~((uint64_t)(DIGITS - 1) << shift);
        from = to;
        to = to == spare ? array->data : spare;
    }
    if (from == spare)
        memcpy(array->data, spare, count * size);
}

void *array_steal_exactly(GArray *array, size_t *count)
{
    size_t size = g_array_get_element_size(array);
    void *elements = g_array_steal(array, count);
    return g_realloc_n(elements, *count, size);
}
