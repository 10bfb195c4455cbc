/* A library to preload, which stands in for a PMU whose counters are shared. The timer serves each
 * hardware event, and says that it ran for only half of the time. */
#include <dlfcn.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { DESCRIPTORS_MAX = 4096, ARGUMENTS = 6 };

static struct {
    uint64_t id; /* of the event, since its descriptor may be closed and used again */
    unsigned running_index;
} counters[DESCRIPTORS_MAX];

/* NOLINTNEXTLINE(bugprone-reserved-identifier): the name is that of libc's declaration */
long syscall(long __sysno, ...)
{
    long (*next)(long, ...) = dlsym(RTLD_NEXT, "syscall");
    long number = __sysno;
    va_list list;
    va_start(list, __sysno);
    void *first = va_arg(list, void *);
    long rest[ARGUMENTS - 1];
    for (int i = 0; i < ARGUMENTS - 1; i++)
        rest[i] = va_arg(list, long);
    va_end(list);

    const struct perf_event_attr *wanted = first;
    if (number != SYS_perf_event_open || wanted->type != PERF_TYPE_HARDWARE)
        return next(number, first, rest[0], rest[1], rest[2], rest[3], rest[4]);

    struct perf_event_attr timer = *wanted;
    timer.type = PERF_TYPE_SOFTWARE;
    timer.config = PERF_COUNT_SW_CPU_CLOCK;
    timer.precise_ip = 0;
    long fd = next(number, &timer, rest[0], rest[1], rest[2], rest[3]);
    if (fd >= 0 && fd < DESCRIPTORS_MAX) {
        ioctl((int)fd, PERF_EVENT_IOC_ID, &counters[fd].id);
        counters[fd].running_index = timer.read_format & PERF_FORMAT_TOTAL_TIME_ENABLED ? 2 : 1;
    }
    return fd;
}

static bool is_counter(int fd)
{
    uint64_t id;
    return fd >= 0 && fd < DESCRIPTORS_MAX && counters[fd].id != 0 &&
           ioctl(fd, PERF_EVENT_IOC_ID, &id) == 0 && id == counters[fd].id;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's names are reserved */
ssize_t read(int fd, void *buffer, size_t size)
{
    ssize_t (*next)(int, void *, size_t) = dlsym(RTLD_NEXT, "read");
    ssize_t result = next(fd, buffer, size);
    if (result > 0 && is_counter(fd))
        ((uint64_t *)buffer)[counters[fd].running_index] /= 2;
    return result;
}
