/* Each function passes on to one of two others, so that 1,024 call paths end all over the program.
 * synthetic.py gives the sizes. */
#include <pthread.h>
#include <time.h>

#ifndef EACH
#define EACH(X) X(0) X(1)
enum { SECONDS = 1, COUNT = 2, THREADS = 1, DEPTH = 20 };
#endif

enum { PATHS = 1024 };
extern void (*const functions[COUNT])(unsigned path, int depth);

#define DEFINE(n)                                                              \
    static void f##n(unsigned path, int depth)                                 \
    {                                                                          \
        if (depth > 0)                                                         \
            functions[((n)*2 + (path & 1) + 1) % COUNT](path >> 1, depth - 1); \
        for (volatile int i = 0; depth == 0 && i < 3000; i++)                  \
            continue;                                                          \
    }
EACH(DEFINE)

#define NAME(n) f##n,
void (*const functions[COUNT])(unsigned path, int depth) = {EACH(NAME)};

static void *work(void *unused)
{
    struct timespec now = {0};
    for (unsigned path = 0;
         (double)now.tv_sec + (double)now.tv_nsec / 1e9 < (double)SECONDS / THREADS; path++) {
        functions[path % PATHS * COUNT / PATHS](path * 37 % PATHS, DEPTH);
        if (path % 64 == 0)
            clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    }
    return unused;
}

int main(void)
{
    static pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, work, NULL);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
