/* The memory of PHP. image_patches.h explains the input. */
#include "fuzz.h"

#include "image_patches.h"
#include "made_up_interpreters.h"

void fuzz_php(struct cursor input)
{
    static struct fuzzed_runtime fuzzed = {
        .target = "php",
        .runtime = &runtime_php,
        .make_up = make_up_php,
        .expected = MADE_UP_PHP_FRAMES,
    };
    fuzz_runtime(&fuzzed, input);
}
