/* Lengths of time, frequencies and moments, as users write them. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_SECOND UINT64_C(1000000000)

static inline uint64_t timespec_to_ns(struct timespec time)
{
    return (uint64_t)time.tv_sec * NS_PER_SECOND + (uint64_t)time.tv_nsec;
}

static inline double ns_to_seconds(uint64_t ns)
{
    return (double)ns / NS_PER_SECOND;
}

static inline uint64_t clock_now_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return timespec_to_ns(now);
}

/* When the machine was booted, as Unix time. */
static inline uint64_t clock_boot_unix_ns(void)
{
    return clock_now_ns(CLOCK_REALTIME) - clock_now_ns(CLOCK_BOOTTIME);
}

/* Parses a positive length such as 500ms, 1.5m, 5min, '2 hours' or 1h30m. Months and years have
 * their mean lengths. A bare number is seconds. */
bool timespan_parse(const char *text, uint64_t *length_ns, GError **error);

/* Likewise, but it may be 0. */
bool timespan_parse_delay(const char *text, uint64_t *length_ns, GError **error);

/* Far more than any kernel allows, so that a recorder lowers it to the kernel's limit. */
#define FREQUENCY_HZ_MAX INT32_MAX

/* Parses a positive whole number of samples a second, such as 997, 99Hz, 1k or 1.5kHz. "max" is
 * FREQUENCY_HZ_MAX. */
bool timespan_parse_frequency(const char *text, uint64_t *hz, GError **error);

/* Parses two moments into Unix times; one that is NULL leaves its end open. A moment is "now", a
 * length with a unit (so long before `now`; also as -5min or '5 min ago'), @ and a Unix time, or
 * what calendar_parse() takes. A time without a day is the most recent such time, unless that would
 * close the window before it opens: then it is today's. The window may be empty. */
bool timespan_parse_window(const char *since, const char *until, GDateTime *now, uint64_t *since_ns,
                           uint64_t *until_ns, GError **error);

/* Whether a moment is given as +TIME, which counts from the start of a recording. Accepts NULL. */
static inline bool timespan_is_offset(const char *text)
{
    return text != NULL && text[0] == '+';
}

/* Parses such a moment. Unlike a length, it may be 0. */
bool timespan_parse_offset(const char *text, uint64_t *offset_ns, GError **error);
