/* Says that it is ready, and waits for ever in epoll_wait(). With an argument, its innermost frame
 * is of a size that only the frame pointer tells. */
#include "burn.h"

#include <stdio.h>
#include <sys/epoll.h>

DISTINCT void wait_for_events(int poller)
{
    struct epoll_event events[8];
    for (;;)
        epoll_wait(poller, events, 8, -1);
}

DISTINCT void wait_for_some(int poller, int count)
{
    struct epoll_event events[count];
    for (;;)
        epoll_wait(poller, events, count, -1);
}

int main(int argc, char **argv)
{
    int poller = epoll_create1(0);
    puts("ready");
    fflush(stdout);
    if (argc > 1)
        wait_for_some(poller, (int)strtol(argv[1], NULL, 10));
    else
        wait_for_events(poller);
    return 0;
}
