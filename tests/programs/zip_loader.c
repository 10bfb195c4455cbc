/* Runs libraries straight from the file that holds them, as Android's loader does.
 *
 *     zip_loader FILE [OFFSET ENTRY]...
 *
 * Each is built with -DMEMBER=NAME. It needs no relocation, and ENTRY is the offset of enter(). */
#include "burn.h"

#ifdef MEMBER

DISTINCT static void MEMBER(void)
{
    volatile char frame[300];
    frame[0] = 1;
    spin(1000000 * frame[0]);
}

DISTINCT void enter(void)
{
    MEMBER();
}

#else

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

DISTINCT int main(int argc, char **argv)
{
    int fd = open(argv[1], O_RDONLY);
    long page = sysconf(_SC_PAGESIZE);
    for (int i = 2; i + 1 < argc; i += 2) {
        long offset = strtol(argv[i], NULL, 0), entry = strtol(argv[i + 1], NULL, 0);
        long skipped = entry / page * page;
        char *code = mmap(NULL, 2 * page, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, offset + skipped);
        if (code == MAP_FAILED)
            return 1;
        FOR_SECONDS (0.15)
            ((void (*)(void))(code + entry - skipped))();
    }
    return 0;
}

#endif
