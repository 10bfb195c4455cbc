/* turns MILLIONS: runs that many turns of a loop, split 3:1. On arm64 a turn is two instructions.
 */
#include "burn.h"

static inline __attribute__((always_inline)) void turn(long count)
{
#if defined(__aarch64__)
    __asm__ volatile("1: subs %0, %0, #1; b.gt 1b" : "+r"(count) : : "cc");
#else
    spin(count);
#endif
}

DISTINCT void three(long count)
{
    turn(count / 4 * 3);
}

DISTINCT void one(long count)
{
    turn(count / 4);
}

DISTINCT void both(long count)
{
    three(count);
    one(count);
}

DISTINCT int main(int argc, char **argv)
{
    both(argc > 1 ? strtol(argv[1], NULL, 10) * 1000000 : 0);
    return 0;
}
