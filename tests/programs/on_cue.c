/* Prints "ready". Then, for each line of its input, it uses that many seconds of CPU time and
 * prints "done". It is locked in memory, so it runs even while its own file cannot be read. */
#include "burn.h"

#include <stdio.h>
#include <sys/mman.h>

DISTINCT void cued(double seconds)
{
    burn(seconds);
}

int main(void)
{
    if (mlockall(MCL_CURRENT) != 0)
        return 1;
    setlinebuf(stdout);
    puts("ready");
    for (char line[32]; fgets(line, sizeof line, stdin) != NULL;) {
        cued(strtod(line, NULL));
        puts("done");
    }
    return 0;
}
