#include "track/wait.h"

struct wait *wait_set_stack(struct thread *thread, struct built_stack stack, uint64_t time_ns)
{
    struct wait *wait = thread->wait ?: g_new0(struct wait, 1);
    if (stack.count > wait->capacity) {
        wait = g_realloc(wait, sizeof *wait + stack.count * sizeof *wait->frames);
        wait->capacity = stack.count;
    }
    if (stack.count > 0)
        memcpy(wait->frames, stack.frames, stack.count * sizeof *wait->frames);
    wait->count = stack.count;
    wait->root = stack.root;
    wait->taken_ns = time_ns;
    return thread->wait = wait;
}

/* It rounds to the nearest, so that many threads that each wait briefly still add up. */
uint64_t wait_charge(struct wait *wait, enum session_state state, uint64_t duration_ns,
                     uint64_t period_ns)
{
    uint64_t before = (wait->carry_ns[state] + period_ns / 2) / period_ns;
    uint64_t total_ns = wait->carry_ns[state] + duration_ns;
    wait->carry_ns[state] = total_ns % period_ns;
    return (total_ns + period_ns / 2) / period_ns - before;
}
