/* Does little but call a trivial function of libc, and so spends much of its time in the stub. */
#include "burn.h"

DISTINCT void hot(void)
{
    FOR_SECONDS (0.1) {
        for (long i = 0; i < 100000; i++)
            i = labs(labs(labs(i)));
    }
}

DISTINCT int main(void)
{
    hot();
    return 0;
}
