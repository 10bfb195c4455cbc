/* The clock of perf's records: CLOCK_MONOTONIC, as it reads outside any time namespace. */
#pragma once

#include "base/timespan.h"

#include <poll.h>

struct record_clock {
    uint64_t namespace_offset_ns;
};

struct record_clock record_clock_open(void);

static inline uint64_t record_clock_now(struct record_clock clock)
{
    return clock_now_ns(CLOCK_MONOTONIC) - clock.namespace_offset_ns;
}

/* What to add to a recent time to get Unix time. It changes when the wall clock is set. */
static inline uint64_t record_clock_anchor(struct record_clock clock)
{
    uint64_t now_ns = record_clock_now(clock);
    return clock_now_ns(CLOCK_REALTIME) - now_ns;
}

/* What to add to a recent time to get CLOCK_BOOTTIME, by which /proc tells when a process started.
 * It can only be too large. */
static inline int64_t record_clock_boot_offset_ns(struct record_clock clock)
{
    uint64_t now_ns = record_clock_now(clock);
    return (int64_t)(clock_now_ns(CLOCK_BOOTTIME) - now_ns);
}

/* Like poll(2), until a time on this clock at the latest. Returns whether any descriptor is ready.
 */
bool record_clock_poll(struct record_clock clock, struct pollfd *fds, size_t count,
                       uint64_t until_ns);
