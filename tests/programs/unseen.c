/* unseen threads|exits: uses CPU time that an ordinary user's events do not see. The first play
 * prints the part of its CPU time that was used so, by its own clocks. */
#include "burn.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static double process_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void *serve(void *unused)
{
    for (int64_t end = thread_ns() + 300000; thread_ns() < end;)
        spin(20000);
    return unused;
}

static void start_short_threads(void)
{
    for (int i = 0; i < 1000; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, serve, NULL);
        pthread_join(thread, NULL);
    }
    double unseen = process_seconds();
    burn(0.3);
    printf("%f\n", unseen / process_seconds());
}

/* Each child has a large address space to tear down, and does nothing else. */
static void exit_often(void)
{
    size_t size = 200 << 20;
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, size, MADV_NOHUGEPAGE);
    memset(memory, 1, size);
    for (int i = 0; i < 40; i++) {
        if (fork() == 0)
            _exit(0);
        wait(NULL);
    }
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "threads") == 0)
        start_short_threads();
    else
        exit_often();
    return 0;
}
