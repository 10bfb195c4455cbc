#include "fuzz.h"

#include "base/file.h"
#include "base/path.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>

#define LIST_TARGET(name) {"--target=" #name, fuzz_##name},

static const struct target {
    const char *option;
    void (*run)(struct cursor input);
} targets[] = {FOR_EACH_TARGET(LIST_TARGET)}, *chosen;

static char *scratch;

static int remove_entry(const char *path, G_GNUC_UNUSED const struct stat *status,
                        G_GNUC_UNUSED int type, struct FTW *place)
{
    return place->level > 0 ? remove(path) : 0;
}

const char *fuzz_scratch(void)
{
    g_assert_cmpint(nftw(scratch, remove_entry, 16, FTW_DEPTH | FTW_PHYS), ==, 0);
    return scratch;
}

static void remove_scratch(void)
{
    remove(fuzz_scratch());
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    for (size_t i = 0; i < G_N_ELEMENTS(targets) && *argc > 1; i++)
        chosen = g_strv_contains((const char **)*argv, targets[i].option) ? &targets[i] : chosen;
    if (chosen == NULL)
        g_error("give --target=NAME, for one of tests/fuzz/fuzz_NAME.c");

    g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING);
    scratch = g_dir_make_tmp("opsis-fuzz-XXXXXX", NULL);
    g_assert_nonnull(scratch);
    g_setenv("HOME", scratch, TRUE);
    g_unsetenv("DEBUGINFOD_URLS");
    return atexit(remove_scratch);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    chosen->run(cursor_over(data, size));
    return 0;
}

char *fuzz_write(const char *name, struct cursor bytes)
{
    auto_fd fd = path_create_below(scratch, name, 0600, NULL);
    if (fd < 0 || !file_write_all(fd, bytes.at, cursor_left(&bytes)))
        return NULL;
    g_autofree char *confined = g_canonicalize_filename(name, "/");
    return g_build_filename(scratch, confined, NULL);
}

char *fuzz_text(struct cursor *input)
{
    char *text = g_strndup((const char *)input->at, cursor_left(input));
    cursor_bytes(input, MIN(strlen(text) + 1, cursor_left(input)));
    return text;
}

struct cursor fuzz_part(struct cursor *input)
{
    size_t size = cursor_u16(input);
    size = MIN(size, cursor_left(input));
    return cursor_over(cursor_bytes(input, size), size);
}
