/* The time that a thread spends off the CPU, as samples.
 *
 * A wait begins with its stack, and is charged time afterwards, perhaps in many parts. A thread
 * earns a sample for each period that it has waited, in whichever wait completes the period. So a
 * million short waits cost the session no more than one long one. */
#pragma once

#include "track/stack_builder.h"

/* One block of memory, which is freed with its thread. */
struct wait {
    uint64_t carry_ns[SESSION_STATES]; /* towards its next sample */
    uint64_t since_ns;                 /* if it is known to be switched out; charged up to here */
    enum session_state state;
    uint32_t cpu_plus_one;
    uint64_t taken_ns; /* of the stack */
    enum session_stack_root root;
    size_t count, capacity;
    struct code_frame frames[];
};

/* Gives the thread a wait, if it has none, and that a copy of `stack`, which may be empty. */
struct wait *wait_set_stack(struct thread *thread, struct built_stack stack, uint64_t time_ns);

/* Returns how many samples that time has earned a thread that has a wait. */
uint64_t wait_charge(struct thread *thread, enum session_state state, uint64_t duration_ns,
                     uint64_t period_ns);
