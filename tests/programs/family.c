/* family MODE COUNT: a server with worker processes. It prints "ready", and once its input has
 * ended, each worker calls getppid(2) CALLS times and uses some CPU time.
 *
 * workers: there are COUNT of them from the start, titled "family: worker N".
 * late:    likewise, but they are forked only when the input has ended.
 * forking: up to COUNT are forked, one a millisecond, until the input ends. Prints how many. */
#include "burn.h"

#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CALLS = 10 };

static char *title;
static size_t title_size;

static int input_has_ended(int patience_ms)
{
    return poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, patience_ms) > 0;
}

DISTINCT static void work(double seconds)
{
    for (int i = 0; i < CALLS; i++)
        getppid();
    if (seconds > 0)
        burn(seconds);
}

static void start_worker(int number, double seconds)
{
    if (fork() != 0)
        return;
    memset(title, 0, title_size);
    snprintf(title, title_size, "family: worker %d", number);
    input_has_ended(-1);
    work(seconds);
    _exit(0);
}

int main(int argc, char **argv)
{
    int count = (int)strtol(argv[2], NULL, 10), started = 0;
    int is_late = strcmp(argv[1], "late") == 0, is_forking = strcmp(argv[1], "forking") == 0;
    double seconds = count <= 4 ? 0.2 : 0;
    title = argv[0];
    title_size = (size_t)(strchr(argv[argc - 1], '\0') + 1 - title);

    while (!is_late && !is_forking && started < count)
        start_worker(started++, seconds);
    puts("ready");
    fflush(stdout);
    while (is_forking && started < count && !input_has_ended(1))
        start_worker(started++, seconds);
    input_has_ended(-1);
    while (is_late && started < count)
        start_worker(started++, seconds);

    while (wait(NULL) > 0)
        continue;
    printf("%d\n", started);
    return 0;
}
