#include "base/priority.h"

#include <sched.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* With this, a thread outweighs 86 ordinary ones. It is not real-time, so it cannot starve them. */
enum { HIGHEST_NICE = -20, LATER_STAGE_NICE = -15 };

/* From Linux 6.12, any thread may ask for short time slices. It gets no more time, but is run
 * sooner when it wakes. Earlier kernels do that for all threads that mostly sleep, and ignore this.
 */
enum { SLICE_NS = 100000 };

/* The first version of the kernel's struct sched_attr, which older C libraries lack. */
struct scheduling {
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t runtime_ns, deadline_ns, period_ns;
};

static bool is_real_time(void)
{
    int policy = sched_getscheduler(0) & ~SCHED_RESET_ON_FORK;
    return policy == SCHED_FIFO || policy == SCHED_RR;
}

/* On Linux, a nice value belongs to one thread. A `slice_ns` of 0 is the kernel's default. */
static bool schedule(int nice, uint64_t slice_ns)
{
    struct scheduling wanted = {
        .size = sizeof wanted,
        .policy = SCHED_OTHER,
        .nice = nice,
        .runtime_ns = slice_ns,
    };
    return syscall(SYS_sched_setattr, 0, &wanted, 0) == 0;
}

void priority_raise(void)
{
    /* With slack, our timers would expire along with those of the threads that we look at. */
    prctl(PR_SET_TIMERSLACK, 1UL);
    if (is_real_time())
        return;

    /* RLIMIT_NICE may allow a part of the way. */
    int current = getpriority(PRIO_PROCESS, 0);
    for (int nice = HIGHEST_NICE; nice <= current && !schedule(nice, SLICE_NS); nice++)
        continue;
}

void priority_lower_for_later_stage(void)
{
    int current = getpriority(PRIO_PROCESS, 0);
    if (sched_getscheduler(0) == SCHED_OTHER)
        schedule(current > LATER_STAGE_NICE ? current : LATER_STAGE_NICE, 0);
}
