/* For programs whose profile is known. They are built with -O2 and without frame pointers. */
#pragma once

#include <stdint.h>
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

static inline int64_t thread_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

/* Returns the CPU time since `*before`, and moves that on. When a host stops a virtual CPU, the
 * thread's clock jumps and no sample is taken. A busy host does that for some milliseconds, many
 * times a second. So no step counts for much more than the `*shortest`, or for more than 5 ms. */
static inline __attribute__((always_inline)) int64_t step_ns(int64_t *before, int64_t *shortest)
{
    int64_t step = thread_ns() - *before;
    *before += step;
    if (step < *shortest)
        *shortest = step;
    int64_t most = *shortest < 2000000 ? 2 * *shortest + 1000000 : 5000000;
    return step < most ? step : most;
}

/* Repeats a short statement for that much CPU time, however busy the machine is. */
#define FOR_SECONDS(seconds)                                                                    \
    for (int64_t left = (int64_t)(1e9 * (seconds)), before = thread_ns(), shortest = INT64_MAX; \
         left > 0; left -= step_ns(&before, &shortest))

/* Uses that much CPU time in the calling function. */
static inline __attribute__((always_inline)) void burn(double seconds)
{
    FOR_SECONDS (seconds)
        spin(200000);
}
