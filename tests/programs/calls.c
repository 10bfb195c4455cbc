/* calls COUNT: makes that many calls of read(2). Linked statically, it makes no others. */
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    char byte;
    long failures = 0, count = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
    for (long i = 0; i < count; i++)
        failures += read(-1, &byte, 1) < 0;
    return failures != count;
}
