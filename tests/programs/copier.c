/* copier [SECONDS]: spends them in libc, three quarters for one call and the rest for another. */
#include "burn.h"

#include <string.h>

/* Each turn reads the thread's clock, which can take a tenth as long as one call. */
enum { CALLS_PER_TURN = 16 };

static char bytes[1 << 20];

DISTINCT int main(int argc, char **argv)
{
    double seconds = argc > 1 ? strtod(argv[1], NULL) : 0.3;
    size_t size = sizeof bytes - (size_t)argc;
    FOR_SECONDS (seconds * 0.75) {
        for (int i = 0; i < CALLS_PER_TURN; i++)
            memmove(bytes + 1, bytes, size); // MOVES
    }
    FOR_SECONDS (seconds * 0.25) {
        for (int i = 0; i < CALLS_PER_TURN; i++) {
            memset(bytes, argc, size); // FILLS
            __asm__ volatile("" : : : "memory");
        }
    }
    return bytes[0] != argc;
}
