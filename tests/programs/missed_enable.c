/* A library to preload. The first request to enable each perf event has no effect, as befalls the
 * copy of an event that a fork is making at that moment. */
#include <dlfcn.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdbool.h>
#include <sys/ioctl.h>

enum { DESCRIPTORS_MAX = 4096 };

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's names are reserved */
int ioctl(int fd, unsigned long request, ...)
{
    static bool was_asked[DESCRIPTORS_MAX];
    if (request == PERF_EVENT_IOC_ENABLE && fd >= 0 && fd < DESCRIPTORS_MAX && !was_asked[fd]) {
        was_asked[fd] = true;
        return 0;
    }

    va_list list;
    va_start(list, request);
    void *argument = va_arg(list, void *);
    va_end(list);
    int (*next)(int, unsigned long, ...) = dlsym(RTLD_NEXT, "ioctl");
    return next(fd, request, argument);
}
