#include "event/plan.h"

#include "base/array.h"
#include "base/error.h"
#include "base/file.h"
#include "base/timespan.h"
#include "event/machine.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

struct planner {
    uint64_t frequency_hz, frequency_max_hz;
    bool may_sample_kernel;
    GPtrArray *notices;
};

static void notice(struct planner *planner, char *text)
{
    if (g_ptr_array_find_with_equal_func(planner->notices, text, g_str_equal, NULL))
        g_free(text);
    else
        g_ptr_array_add(planner->notices, text);
}

/* Some hypervisors let cycles be opened and counted, but never deliver the interrupt. So try. */
static bool cycles_really_sample(const struct event_spec *cycles)
{
    enum { PERIOD = 100000, SAMPLES = 2, PATIENCE_MS = 20 };
    struct event_spec trial = {cycles->kind, PERIOD, .user = true};
    struct perf_event_attr attr = event_attr_for(&trial);
    auto_fd fd = event_open(&attr, EVENT_SCOPE_SELF, -1);
    if (fd < 0)
        return false;

    size_t size = 2 * (size_t)getpagesize();
    volatile struct perf_event_mmap_page *ring =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (ring == MAP_FAILED)
        return true; /* no memory to ask with; the recorder will say so */

    ioctl(fd, PERF_EVENT_IOC_ENABLE, 0);
    uint64_t deadline = clock_now_ns(CLOCK_THREAD_CPUTIME_ID) + PATIENCE_MS * NS_PER_MS;
    bool sampled = false;
    while (!sampled && clock_now_ns(CLOCK_THREAD_CPUTIME_ID) < deadline) {
        for (int spin = 0; spin < PERIOD && !sampled; spin++)
            sampled = ring->data_head >= SAMPLES * sizeof(struct perf_event_header);
    }
    munmap((void *)ring, size);
    return sampled;
}

static void fall_back_to_timer(struct planner *planner, struct event_spec *spec)
{
    /* Where the CPU's speed is unknown, a cycle is taken for a nanosecond. */
    double hz = (double)(machine_cpu_model().hz ?: NS_PER_SECOND);
    double period_ns = (double)spec->period * NS_PER_SECOND / hz;
    if (spec->period != 0)
        spec->period = (uint64_t)CLAMP(period_ns, 1, (double)(INT64_MAX / 2));
    spec->kind = event_catalogue_find("cpu-clock");
    notice(planner, g_strdup("sampling the timer (cpu-clock), as there is no cycle counter here "
                             "(on a virtual machine, enable its PMU)"));
}

static void choose_rate(struct planner *planner, struct event_spec *spec)
{
    bool is_clock = (spec->kind->traits & TRAIT_CLOCK) != 0;
    uint64_t hz = spec->period == 0 ? planner->frequency_hz : 0;
    if (is_clock && spec->period != 0)
        hz = NS_PER_SECOND / spec->period;

    if (hz > planner->frequency_max_hz) {
        hz = planner->frequency_max_hz;
        spec->period = 0;
        notice(planner, g_strdup_printf("sampling at %" G_GUINT64_FORMAT " Hz, the kernel's limit "
                                        "(sysctl kernel.perf_event_max_sample_rate)",
                                        hz));
    }
    if (spec->period == 0 && is_clock)
        spec->period = NS_PER_SECOND / hz;
    else if (spec->period == 0)
        spec->frequency_hz = hz;
}

static bool choose_modes(struct planner *planner, struct event_spec *spec, GError **error)
{
    static const char remedy[] = "run as root, or 'sudo sysctl kernel.perf_event_paranoid=1'";
    bool needs_kernel = !spec->user || (spec->kind->traits & TRAIT_KERNEL_ONLY) != 0;

    if (needs_kernel && !spec->kernel)
        return fail(error, ERROR_USAGE, "%s happen only in the kernel; leave its kernel field at 1",
                    spec->kind->name);
    if (planner->may_sample_kernel || !spec->kernel)
        return true;
    if (needs_kernel)
        return fail(error, ERROR_DENIED,
                    "sampling %s in the kernel is not allowed to this user; %s", spec->kind->name,
                    remedy);

    spec->kernel = false;
    notice(planner, g_strdup_printf("sampling user code only (for the kernel too, %s)", remedy));
    return true;
}

static bool fit(struct planner *planner, struct event_spec *spec, GError **error)
{
    if (!choose_modes(planner, spec, error))
        return false;
    if ((spec->kind->traits & TRAIT_CYCLES) != 0 && !cycles_really_sample(spec))
        fall_back_to_timer(planner, spec);
    choose_rate(planner, spec);
    return event_opens(event_attr_for(spec)) ||
           event_fail_to_open(spec->kind->name, EVENT_SCOPE_SELF, error);
}

GArray *event_plan(const GArray *wanted, uint64_t frequency_hz, struct event_scope scope,
                   GPtrArray *notices, GError **error)
{
    enum { TIMER_MAX_HZ = 100000 };
    struct perf_event_attr trial = event_attr_dummy();
    if (!event_opens(trial)) {
        event_fail_to_open("cpu-clock", scope, error);
        return NULL;
    }

    trial.exclude_kernel = 0;
    int64_t limit_hz = machine_sysctl("perf_event_max_sample_rate", TIMER_MAX_HZ);
    struct planner planner = {frequency_hz, (uint64_t)CLAMP(limit_hz, 1, TIMER_MAX_HZ),
                              event_opens(trial), notices};

    g_autoptr(GArray) planned = ARRAY_NEW(struct event_spec);
    for (unsigned i = 0; i < MAX(wanted->len, 1); i++) {
        struct event_spec spec = {event_catalogue_find("cycles"), .kernel = true, .user = true};
        if (wanted->len > 0)
            spec = g_array_index(wanted, struct event_spec, i);
        if (!fit(&planner, &spec, error))
            return NULL;
        event_spec_add(planned, &spec);
    }
    return g_steal_pointer(&planned);
}
