/* Times pairs of malloc() and free() on two threads at once, and prints the slower thread's
 * nanoseconds for each pair. It takes the median of many short batches, since a few have samples.
 * With a number of seconds, it goes on for that long. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { THREADS = 2, BATCHES = 10000, PAIRS = 2000 };

static double seconds;

static double now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static int compare(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static void *run(void *data)
{
    double *batches = data, until_ns = now_ns() + seconds * 1e9;
    do {
        for (int batch = 0; batch < BATCHES; batch++) {
            double start_ns = now_ns();
            for (int i = 0; i < PAIRS; i++) {
                void *block = malloc(64);
                __asm__ volatile("" : "+r"(block) : : "memory");
                free(block);
            }
            batches[batch] = (now_ns() - start_ns) / PAIRS;
        }
    } while (now_ns() < until_ns);
    qsort(batches, BATCHES, sizeof *batches, compare);
    return NULL;
}

int main(int argc, char **argv)
{
    static double batches[THREADS][BATCHES];
    pthread_t threads[THREADS];
    seconds = argc > 1 ? strtod(argv[1], NULL) : 0;
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, run, batches[i]);

    double slowest = 0;
    for (int i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
        if (batches[i][BATCHES / 2] > slowest)
            slowest = batches[i][BATCHES / 2];
    }
    printf("%.2f\n", slowest);
    return 0;
}
