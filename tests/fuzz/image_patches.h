/* Fuzzes a language runtime's support by patching memory images.
 *
 * The first byte of an input picks an image. The first is made up, and the others are the files in
 * $OPSIS_FUZZ_IMAGES/TARGET, which scripts/fuzz saves from live processes. So an input holds no
 * bytes of a real program, and only one that starts with 0 means the same on every machine.
 *
 * Then come commands of 16 bytes. Each makes one patch, and most then play a sample:
 *
 *   1 byte    below 128, stay with the sample and its patches; otherwise which sample to turn to
 *   1 byte    how to play it; see enum play
 *   1 byte    what to patch; see enum aim
 *   1 byte    how to change it; see enum change
 *   2 bytes   which one of those to patch
 *   2 bytes   where in it
 *   8 bytes   a value
 *
 * The runtime is attached when the first sample is played. */
#pragma once

#include "memory_image.h"

struct fuzzed_runtime {
    const char *target;
    const struct runtime *runtime;
    void (*make_up)(struct memory_image *image);
    const char *expected; /* what image_describe() says of that on x86-64 */
    GPtrArray *images;    /* NULL until the first input */
};

void fuzz_runtime(struct fuzzed_runtime *fuzzed, struct cursor input);
