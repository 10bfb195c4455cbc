#include "record/cpu_meter.h"

#include "base/array.h"
#include "base/timespan.h"

struct process_clock {
    clockid_t id;
    uint64_t last_ns;
};

struct cpu_meter {
    GArray *clocks; /* of the processes that were still there at the last reading */
    uint64_t total_ns;
};

cpu_meter *cpu_meter_new(const GArray *pids)
{
    cpu_meter *self = g_new(cpu_meter, 1);
    *self = (cpu_meter){.clocks = ARRAY_NEW(struct process_clock), .total_ns = 0};
    ARRAY_FOR_EACH (uint32_t, pid, pids) {
        struct process_clock clock;
        struct timespec now;
        if (clock_getcpuclockid((pid_t)*pid, &clock.id) != 0 || clock_gettime(clock.id, &now) != 0)
            continue;
        clock.last_ns = timespec_to_ns(now);
        g_array_append_val(self->clocks, clock);
    }
    return self;
}

void cpu_meter_free(cpu_meter *self)
{
    if (self == NULL)
        return;
    g_array_unref(self->clocks);
    g_free(self);
}

uint64_t cpu_meter_read(cpu_meter *self)
{
    for (unsigned i = self->clocks->len; i-- > 0;) {
        struct process_clock *clock = &g_array_index(self->clocks, struct process_clock, i);
        struct timespec now;
        if (clock_gettime(clock->id, &now) != 0 || timespec_to_ns(now) < clock->last_ns) {
            g_array_remove_index_fast(self->clocks, i);
            continue;
        }
        self->total_ns += timespec_to_ns(now) - clock->last_ns;
        clock->last_ns = timespec_to_ns(now);
    }
    return self->total_ns;
}
