/* Puts the times in a dump that is being written on the clock of the samples, CLOCK_MONOTONIC. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A zeroed clock is ready to be set. */
struct jit_clock {
    uint64_t now_ns, unix_ns, ticks; /* one moment, on each clock */
    uint64_t first_ns, first_ticks;  /* an earlier one, which gives the counter's rate */
};

/* Reads the clocks. Call it after the times to be converted were written. */
void jit_clock_set(struct jit_clock *clock);

/* Converts nanoseconds of monotonic time, or nanoseconds or microseconds of Unix time. Returns 0
 * for a time that on none of those clocks lies between the boot and now. */
uint64_t jit_clock_convert(const struct jit_clock *clock, uint64_t time);

/* Likewise for ticks of the CPU's counter. The first call may take a few milliseconds. */
uint64_t jit_clock_convert_ticks(struct jit_clock *clock, uint64_t ticks);
