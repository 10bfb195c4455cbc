/* copier [SECONDS]: spends them in libc, three quarters for one call and the rest for another. */
#include "burn.h"

#include <string.h>

static char bytes[1 << 20];

DISTINCT int main(int argc, char **argv)
{
    double seconds = argc > 1 ? strtod(argv[1], NULL) : 0.3;
    size_t size = sizeof bytes - (size_t)argc;
    FOR_SECONDS (seconds * 0.75)
        memmove(bytes + 1, bytes, size); // MOVES
    FOR_SECONDS (seconds * 0.25)
        memset(bytes, argc, size); // FILLS
    return bytes[0] != argc;
}
