/* Waits for events that never come, in a private function below one that can be exported. With the
 * argument "compute" it computes in four processes instead, and with "format" it formats numbers.
 */
#include "burn.h"

#include <stdio.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <unistd.h>

DISTINCT static void poll_once(int fd)
{
    struct epoll_event event;
    epoll_wait(fd, &event, 1, 100);
}

DISTINCT void serve(void)
{
    int fd = epoll_create1(0);
    for (int i = 0; i < 3; i++)
        poll_once(fd);
}

DISTINCT void compute(void)
{
    spin(100000000);
}

DISTINCT static void crunch(long turns)
{
    spin(turns);
}

/* Nearly all of the time is in crunch(), and the rest in the library. */
DISTINCT void format(void)
{
    char text[64];
    for (int i = 0; i < 10000; i++)
        crunch(20000 + snprintf(text, sizeof text, "%f %f", i * 1.1, i * 1.3)); // FORMAT
}

DISTINCT int main(int argc, char **argv)
{
    if (argc == 1) {
        serve();
    } else if (argv[1][0] == 'f') {
        format();
    } else {
        for (int i = 0; i < 2; i++)
            fork();
        compute();
        while (wait(NULL) > 0)
            continue;
    }
    return 0;
}
