/* Spins 40 frames deep, reading the cycle counter. Prints the median gap in microseconds, which
 * under a profiler is the pause for one sample, and the share of its time that all such gaps took.
 * -DFRAME_BYTES sets the size of each frame, which the compiler rounds up to a multiple of 16. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#ifndef FRAME_BYTES
#define FRAME_BYTES 64
#endif

enum { DEPTH = 40, GAPS_MAX = 1 << 20 };
#define GAP_MIN_US 1.5
#define GAP_MAX_US 200.0 /* longer is another task's turn */

static double gaps[GAPS_MAX];

static inline uint64_t ticks(void)
{
#if defined(__x86_64__)
    return __builtin_ia32_rdtsc();
#else
    uint64_t count;
    __asm__ volatile("isb; mrs %0, cntvct_el0" : "=r"(count));
    return count;
#endif
}

static int compare(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static __attribute__((noinline)) void measure(double us_per_tick)
{
    const double seconds = 2;
    size_t count = 0;
    double lost_us = 0;
    for (uint64_t last = ticks(), end = last + (uint64_t)(seconds * 1e6 / us_per_tick);
         last < end;) {
        uint64_t now = ticks();
        double gap_us = (double)(now - last) * us_per_tick;
        if (gap_us > GAP_MIN_US && gap_us < GAP_MAX_US && count < GAPS_MAX) {
            gaps[count++] = gap_us;
            lost_us += gap_us;
            now = ticks();
        }
        last = now;
    }
    qsort(gaps, count, sizeof *gaps, compare);
    printf("%f %f\n", gaps[count / 2], lost_us / 1e6 / seconds);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static __attribute__((noinline)) void descend(int depth, double us_per_tick)
{
    char frame[FRAME_BYTES - 16]; /* the rest is the return address and one more word */
    if (depth > 1)
        descend(depth - 1, us_per_tick);
    else
        measure(us_per_tick);
    __asm__ volatile("" : : "r"(frame) : "memory");
}

int main(void)
{
    struct timespec before, after;
    clock_gettime(CLOCK_MONOTONIC, &before);
    uint64_t start = ticks();
    nanosleep(&(struct timespec){0, 100000000}, NULL);
    clock_gettime(CLOCK_MONOTONIC, &after);
    double us = (double)(after.tv_sec - before.tv_sec) * 1e6 +
                (double)(after.tv_nsec - before.tv_nsec) / 1e3;
    descend(DEPTH, us / (double)(ticks() - start));
    return 0;
}
