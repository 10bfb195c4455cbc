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

/* Each thread starts at another point of the period, so that many brief ones still add up. */
uint64_t wait_charge(struct thread *thread, enum session_state state, uint64_t duration_ns,
                     uint64_t period_ns)
{
    const uint32_t golden_ratio = 0x9e3779b9;
    uint64_t head_start_ns = (uint64_t)((double)period_ns * (thread->tid * golden_ratio) / 0x1p32);
    uint64_t *carry_ns = &thread->wait->carry_ns[state];
    uint64_t count = (head_start_ns + *carry_ns + duration_ns) / period_ns -
                     (head_start_ns + *carry_ns) / period_ns;
    *carry_ns = (*carry_ns + duration_ns) % period_ns;
    return count;
}
