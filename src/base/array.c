#include "base/array.h"

static int compare_first_words(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

void array_sort_by_first_word(GArray *array)
{
    size_t size = g_array_get_element_size(array);
    for (size_t i = 1; i < array->len; i++) {
        if (compare_first_words(array->data + (i - 1) * size, array->data + i * size) > 0) {
            g_array_sort(array, compare_first_words);
            return;
        }
    }
}
