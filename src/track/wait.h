/* The time that a thread spends off the CPU, as samples.
 *
 * A wait begins with its stack, and is charged time afterwards, perhaps in many parts. A thread
 * earns a sample for each period that it has waited, in whichever wait completes the period. So a
 * million short waits cost the session no more than one long one, and the stack of a wait that
 * earns nothing is never unwound. */
#pragma once

#include "track/sampled_stack.h"

/* Zeroed, it is of a thread that has not waited yet. */
struct wait {
    uint64_t carry_ns[SESSION_STATES]; /* towards its next sample */
    uint64_t since_ns;                 /* if it is known to be switched out; charged up to here */
    enum session_state state;
    uint32_t cpu_plus_one;
    struct sampled_stack *stack; /* or NULL */
    bool has_passed_stack;       /* an item has brought it to the resolvers */
};

/* Takes over `stack`, which may be NULL, in place of the last. */
void wait_set_stack(struct wait *wait, struct sampled_stack *stack);

/* Returns how many samples that time has earned the thread `tid`. */
uint64_t wait_charge(struct wait *wait, uint32_t tid, enum session_state state,
                     uint64_t duration_ns, uint64_t period_ns);
