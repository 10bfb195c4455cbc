/* Times pairs of malloc() and free() on two threads at once, and prints the slower thread's
 * nanoseconds for each pair. It takes the median of many short batches, since a few have samples.
 * Its arguments are the least number of seconds to go on for, and the number of batches. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { THREADS = 2, BATCHES_MAX = 10000, PAIRS = 2000 };

static double seconds;
static size_t batch_count = BATCHES_MAX;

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
        for (size_t batch = 0; batch < batch_count; batch++) {
            double start_ns = now_ns();
            for (int i = 0; i < PAIRS; i++) {
                void *block = malloc(64);
                __asm__ volatile("" : "+r"(block) : : "memory");
                free(block);
            }
            batches[batch] = (now_ns() - start_ns) / PAIRS;
        }
    } while (now_ns() < until_ns);
    qsort(batches, batch_count, sizeof *batches, compare);
    return NULL;
}

int main(int argc, char **argv)
{
    static double batches[THREADS][BATCHES_MAX];
    pthread_t threads[THREADS];
    seconds = argc > 1 ? strtod(argv[1], NULL) : 0;
    if (argc > 2)
        batch_count = strtoul(argv[2], NULL, 10) % BATCHES_MAX;
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, run, batches[i]);

    double slowest = 0;
    for (int i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
        if (batches[i][batch_count / 2] > slowest)
            slowest = batches[i][batch_count / 2];
    }
    printf("%.2f\n", slowest);
    return 0;
}
