/* copier [SECONDS]: spends them in libc, three quarters for one call and the rest for another. */
#include "burn.h"

#include <string.h>

static char bytes[1 << 20];

DISTINCT int main(int argc, char **argv)
{
    double seconds = argc > 1 ? strtod(argv[1], NULL) : 0.3;
    size_t size = sizeof bytes - (size_t)argc;
    for (double end = thread_seconds() + seconds * 0.75; thread_seconds() < end;)
        memmove(bytes + 1, bytes, size); // MOVES
    for (double end = thread_seconds() + seconds * 0.25; thread_seconds() < end;)
        memset(bytes, argc, size); // FILLS
    return bytes[0] != argc;
}
