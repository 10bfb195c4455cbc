/* The memory of Ruby. image_patches.h explains the input. */
#include "fuzz.h"

#include "image_patches.h"
#include "made_up_interpreters.h"

void fuzz_ruby(struct cursor input)
{
    static struct fuzzed_runtime fuzzed = {
        .target = "ruby",
        .runtime = &runtime_ruby,
        .make_up = make_up_ruby,
        .expected = MADE_UP_RUBY_FRAMES,
    };
    fuzz_runtime(&fuzzed, input);
}
