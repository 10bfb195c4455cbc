#include "jit/clock.h"

#include "base/timespan.h"

#define CALIBRATION_NS (5 * NS_PER_MS)

static uint64_t read_counter(void)
{
    uint64_t ticks = 0;
#if defined(__x86_64__) || defined(__i386__)
    ticks = __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
#elif defined(__powerpc64__)
    ticks = __builtin_ppc_get_timebase();
#endif
    return ticks;
}

void jit_clock_set(struct jit_clock *clock)
{
    /* Being preempted between the readings would skew them, so the tightest of a few is kept. */
    uint64_t tightest_ns = UINT64_MAX;
    for (int i = 0; i < 3; i++) {
        uint64_t before_ns = clock_now_ns(CLOCK_MONOTONIC);
        uint64_t ticks = read_counter(), unix_ns = clock_now_ns(CLOCK_REALTIME);
        uint64_t after_ns = clock_now_ns(CLOCK_MONOTONIC);
        if (after_ns - before_ns < tightest_ns) {
            tightest_ns = after_ns - before_ns;
            clock->now_ns = after_ns;
            clock->unix_ns = unix_ns;
            clock->ticks = ticks;
        }
    }
    if (clock->first_ns == 0) {
        clock->first_ns = clock->now_ns;
        clock->first_ticks = clock->ticks;
    }
}

uint64_t jit_clock_convert(const struct jit_clock *clock, uint64_t time)
{
    uint64_t boot_ns = clock->unix_ns - clock->now_ns;
    if (time - boot_ns <= clock->now_ns)
        return time - boot_ns;
    if (time <= clock->now_ns)
        return time;
    return time * 1000 - boot_ns <= clock->now_ns ? time * 1000 - boot_ns : 0;
}

uint64_t jit_clock_convert_ticks(struct jit_clock *clock, uint64_t ticks)
{
    if (clock->now_ns - clock->first_ns < CALIBRATION_NS) {
        g_usleep(CALIBRATION_NS / 1000);
        jit_clock_set(clock);
    }
    if (ticks > clock->ticks || clock->ticks <= clock->first_ticks)
        return 0;

    double age_ns = (double)(clock->ticks - ticks) * (double)(clock->now_ns - clock->first_ns) /
                    (double)(clock->ticks - clock->first_ticks);
    return age_ns < (double)clock->now_ns ? clock->now_ns - (uint64_t)age_ns : 0;
}
