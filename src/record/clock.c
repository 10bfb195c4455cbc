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
    return (struct record_clock){seconds * NS_PER_SECOND + g_ascii_strtoull(at, NULL, 10)};
}
