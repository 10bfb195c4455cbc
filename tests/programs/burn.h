/* For programs whose profile is known. They are built with -O2 and without frame pointers. */
#pragma once

#include <stdlib.h>
#include <time.h>

/* A function that keeps its own frame, name and body. */
#if defined(__clang__)
#define DISTINCT __attribute__((noinline, disable_tail_calls))
#else
#define DISTINCT __attribute__((noipa, optimize("no-optimize-sibling-calls")))
#endif

static inline __attribute__((always_inline)) void spin(long turns)
{
    for (unsigned long value = 1; turns > 0; turns--) {
        value *= value;
        __asm__ volatile("" : "+r"(value));
    }
}

static inline double thread_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* Returns the CPU time since `*before`, and moves that on. When a host stops a virtual CPU, the
 * thread's clock jumps and no sample is taken, so no step counts for more than 5 ms. */
static inline __attribute__((always_inline)) double step_seconds(double *before)
{
    double step = thread_seconds() - *before;
    *before += step;
    return step < 0.005 ? step : 0.005;
}

/* Repeats a short statement for that much CPU time, however busy the machine is. */
#define FOR_SECONDS(seconds)                                           \
    for (double left = (seconds), before = thread_seconds(); left > 0; \
         left -= step_seconds(&before))

/* Uses that much CPU time in the calling function. */
static inline __attribute__((always_inline)) void burn(double seconds)
{
    FOR_SECONDS (seconds)
        spin(200000);
}
