/* Stands in for libFuzzer: replay --target=NAME DIRECTORY runs each file that is there, once. */
#include "fuzz.h"

#include "base/file.h"

#include <stdio.h>

int main(int argc, char **argv)
{
    LLVMFuzzerInitialize(&argc, &argv);
    const char *directory = argv[argc - 1];
    g_auto(GStrv) names = file_list_tree(directory);
    g_assert_nonnull(names[0]);

    for (char **name = names; *name != NULL; name++) {
        g_autofree char *path = g_build_filename(directory, *name, NULL), *text = NULL;
        size_t size;
        g_assert_true(g_file_get_contents(path, &text, &size, NULL));
        g_autofree uint8_t *input = g_memdup2(text, size); /* with no NUL to hide an overrun */
        fprintf(stderr, "%s\n", *name);
        LLVMFuzzerTestOneInput(input, size);
    }
    return 0;
}
