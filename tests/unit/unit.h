/* What the unit tests share. Their randomness is seeded, so a failure repeats. */
#pragma once

#include "base/array.h"
#include "base/error.h"

#include <glib/gstdio.h>
#include <unistd.h>

#define SEED 20

static inline unsigned below(GRand *chance, size_t limit)
{
    return (unsigned)g_rand_int_range(chance, 0, (int)limit);
}

/* A number of any magnitude, each as likely as the others. */
static inline uint64_t any_number(GRand *chance)
{
    uint64_t bits = (uint64_t)g_rand_int(chance) << 32 | g_rand_int(chance);
    return bits >> below(chance, 64);
}

static inline void mutate(GRand *chance, void *bytes, size_t size, unsigned changes)
{
    while (changes-- > 0)
        ((uint8_t *)bytes)[below(chance, size)] = (uint8_t)any_number(chance);
}

/* Returns the path of a new, empty file. */
static inline char *scratch_file(void)
{
    char *path;
    close(g_file_open_tmp("opsis-unit-XXXXXX", &path, NULL));
    return path;
}

static inline void write_file(const char *path, const void *bytes, size_t size)
{
    FILE *file = fopen(path, "w");
    g_assert_cmpuint(fwrite(bytes, 1, size, file), ==, size);
    g_assert_cmpint(fclose(file), ==, 0);
}

static inline void remove_tree(const char *path)
{
    char *words[] = {"rm", "-r", (char *)path, NULL};
    g_assert_true(
        g_spawn_sync(NULL, words, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, NULL, NULL, NULL, NULL));
}

/* With --wrap=NAME, the linker sends the product's calls of NAME to wrapped_NAME, and real_NAME is
 * the original. */
#define WRAP(name)                                         \
    __typeof__(name) real_##name __asm__("__real_" #name); \
    __typeof__(name) wrapped_##name __asm__("__wrap_" #name)
