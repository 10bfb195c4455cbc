/* moved (remap | overwrite): moves a function to anonymous memory at the same address, as programs
 * do to have their text in huge pages. It waits for a line or the end of its input, and runs that.
 */
#include "burn.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

enum { PAGE = 4096 };

DISTINCT __attribute__((section("movable"), aligned(PAGE))) void hot(void)
{
    burn(0.3);
}

int main(int argc, char **argv)
{
    void *text = (void *)hot;
    void *copy = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(copy, text, PAGE);
    if (argc > 1 && strcmp(argv[1], "remap") == 0)
        text = mremap(copy, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, text);
    else
        text = memcpy(mmap(text, PAGE, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0),
                      copy, PAGE);
    if (mprotect(text, PAGE, PROT_READ | PROT_EXEC) != 0)
        return 1;

    puts("ready");
    fflush(stdout);
    getchar();
    hot();
    return 0;
}
