/* Decides which allocations are sampled, and what each stands for.
 *
 * An allocation's key is made of its caller and its size's magnitude. The keys that have one hash
 * have two strata: one for the busiest of them, and one for the rest. In each thread, the bytes of
 * a stratum are divided into windows, and one byte of each window is chosen at random. The block
 * that has that byte stands for the whole window. So every weight is unbiased, and a stratum's
 * total is wrong by no more than its last window. A block that is as large as a window is always
 * sampled, and stands for itself.
 *
 * Each sample adds to a debt that time pays off, and windows lengthen steeply with that debt. They
 * also lengthen with the square root of their own stratum's bytes, so that a small leak is not
 * drowned by a busy loop elsewhere. */
#pragma once

#include "heap/abi.h"
#include "next.h"

enum { HASH_BITS = 6, HASHES = 1 << HASH_BITS, STRATA = 2 * HASHES };

/* Counts down to the next byte that is chosen, or that starts a window. It is 0 in a new thread. */
extern HIDDEN THREAD_LOCAL uint32_t sampling_countdowns[STRATA];

/* It is random, so two callers that share a stratum in one run seldom do in the next. */
extern HIDDEN uint32_t sampling_multiplier;

extern HIDDEN uint32_t sampling_busiest_keys[HASHES];

static inline uint32_t sampling_key(size_t size, const void *caller)
{
    return (uint32_t)(uintptr_t)caller + (uint32_t)__builtin_clzl(size | 31);
}

/* It is odd for a busiest key. */
static inline unsigned sampling_stratum(size_t size, const void *caller)
{
    uint32_t key = sampling_key(size, caller);
    unsigned hash = key * sampling_multiplier >> (32 - HASH_BITS);
    return 2 * hash + (__atomic_load_n(&sampling_busiest_keys[hash], __ATOMIC_RELAXED) == key);
}

/* Counts an allocation, and returns true; or leaves that to sampling_draw(). This is all that most
 * allocations cost. It returns false in each thread's first call. */
static inline bool sampling_skips(size_t size, const void *caller)
{
    uint32_t *countdown = &sampling_countdowns[sampling_stratum(size, caller)];
    size_t cost = size + HEAP_BLOCK_OVERHEAD;
    if (!LIKELY(cost < *countdown))
        return false;
    *countdown -= (uint32_t)cost;
    return true;
}

/* See heap_allocation. */
struct draw {
    uint64_t weight; /* 0 if it is not sampled */
    uint64_t spread_ns;
    uint8_t stratum;
};

/* What lengthens the windows, beside the process's own debt. */
struct pressure {
    uint64_t debt;
    uint32_t window_min;
};

/* Counts an allocation that sampling_skips() has not. */
struct draw sampling_draw(size_t size, const void *caller, uint64_t now_ns, struct pressure);

/* Takes such an allocation while nothing is recorded, so that the next ones are skipped. */
void sampling_ignore(size_t size, const void *caller);

/* Adds to the debt; see heap_debt_of(). */
void sampling_charge(uint64_t debt, uint64_t now_ns);

/* For a new process: gives it random numbers of its own, and new windows in this thread. A child
 * keeps its parent's debt. */
void sampling_start(uint64_t seed, uint64_t now_ns);

/* What the library itself causes to be allocated is not sampled, and it leaves errno alone. */
struct pause {
    bool was_paused; /* so this call came from within the library, or from a signal handler there */
    int saved_errno;
};

struct pause sampling_pause(void);
void sampling_resume(struct pause pause);
