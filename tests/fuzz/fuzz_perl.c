/* The memory of Perl. image_patches.h explains the input. */
#include "fuzz.h"

#include "image_patches.h"
#include "made_up_interpreters.h"

void fuzz_perl(struct cursor input)
{
    static struct fuzzed_runtime fuzzed = {
        .target = "perl",
        .runtime = &runtime_perl,
        .make_up = make_up_perl,
        .expected = MADE_UP_PERL_FRAMES,
    };
    fuzz_runtime(&fuzzed, input);
}
