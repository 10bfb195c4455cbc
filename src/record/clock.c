#include "record/clock.h"

#include "base/file.h"

#include <string.h>

struct record_clock record_clock_open(void)
{
    static const char label[] = "monotonic";
    g_autofree char *text = file_read_text("/proc/self/timens_offsets");
    char *at = text != NULL ? strstr(text, label) : NULL;
    if (at == NULL)
        return (struct record_clock){0};

    uint64_t seconds = (uint64_t)g_ascii_strtoll(at + strlen(label), &at, 10);
    return (struct record_clock){.namespace_offset_ns =
                                     seconds * NS_PER_SECOND + g_ascii_strtoull(at, NULL, 10)};
}

bool record_clock_poll(struct record_clock clock, struct pollfd *fds, size_t count,
                       uint64_t until_ns)
{
    uint64_t now_ns = record_clock_now(clock);
    uint64_t wait_ns = until_ns > now_ns ? until_ns - now_ns : 0;
    struct timespec wait = {
        .tv_sec = (time_t)(wait_ns / NS_PER_SECOND),
        .tv_nsec = (long)(wait_ns % NS_PER_SECOND),
    };
    return ppoll(fds, count, &wait, NULL) > 0;
}
