/* All is in integers, since floating point would change the thread's exception flags. Threads share
 * the debt and the strata's histories without a lock. A lost update only changes the length of a
 * window that is yet to be opened, and any length is unbiased. */
#include "sampling.h"

#include <errno.h>
#include <string.h>

#define WINDOW_MAX (UINT32_C(1) << 30)

/* Up to the first of these debts every allocation is sampled. At the second more, a window's length
 * is the square root of the recent bytes of its stratum. It grows with the cube of that excess. */
#define FREE_DEBT UINT64_C(400000000)
#define UNIT_DEBT UINT64_C(400000000)

/* Each stratum's recent bytes are halved after each so many samples. */
enum { SAMPLES_PER_HALVING = 4096 };

/* A stratum's pace is measured over this many samples. */
enum { PACED_SAMPLES = 4 };

#define LOAD(variable) __atomic_load_n(&(variable), __ATOMIC_RELAXED)
#define STORE(variable, value) __atomic_store_n(&(variable), (value), __ATOMIC_RELAXED)
#define ADD(variable, value) __atomic_add_fetch(&(variable), (value), __ATOMIC_RELAXED)

struct window {
    uint32_t length;
    uint32_t to_next; /* from its chosen byte to the next window; 0 once that byte is passed */
};

struct history {
    uint64_t recent_bytes;
    uint32_t all_samples;
    uint64_t times_ns[PACED_SAMPLES]; /* of the last ones */
};

uint32_t sampling_multiplier;
uint32_t sampling_busiest_keys[HASHES] __attribute__((aligned(64)));
THREAD_LOCAL uint32_t sampling_countdowns[STRATA];
static THREAD_LOCAL struct window windows[STRATA];
static THREAD_LOCAL volatile bool is_paused;

static struct history histories[STRATA];
static uint32_t sample_count;
static uint64_t paid_off_ns; /* when the debt will be */
static uint64_t random_state;

struct pause sampling_pause(void)
{
    struct pause pause = {.was_paused = is_paused, .saved_errno = errno};
    is_paused = true;
    return pause;
}

void sampling_resume(struct pause pause)
{
    is_paused = pause.was_paused;
    errno = pause.saved_errno;
}

/* This is SplitMix64. */
static uint32_t random_below(uint32_t limit)
{
    uint64_t bits = ADD(random_state, UINT64_C(0x9e3779b97f4a7c15));
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return (uint32_t)((bits ^ bits >> 31) % limit);
}

void sampling_start(uint64_t seed, uint64_t now_ns)
{
    random_state = seed;
    sampling_multiplier = sampling_multiplier ?: random_below(UINT32_MAX) | 1;
    memset(sampling_countdowns, 0, sizeof sampling_countdowns);
    memset(windows, 0, sizeof windows);
    for (unsigned stratum = 0; stratum < STRATA; stratum++) {
        for (unsigned i = 0; i < PACED_SAMPLES; i++)
            histories[stratum].times_ns[i] = histories[stratum].times_ns[i] ?: now_ns;
    }
}

static uint64_t debt_at(uint64_t now_ns)
{
    uint64_t until_ns = LOAD(paid_off_ns);
    return until_ns > now_ns ? until_ns - now_ns : 0;
}

void sampling_charge(uint64_t debt, uint64_t now_ns)
{
    STORE(paid_off_ns, now_ns + debt_at(now_ns) + debt);
}

/* It is within a quarter. */
static uint64_t rough_square_root(uint64_t number)
{
    unsigned half_bits = (unsigned)(63 - __builtin_clzll(number | 1)) / 2;
    return ((number >> half_bits) + (UINT64_C(1) << half_bits)) / 2;
}

static uint32_t choose_length(unsigned stratum, uint64_t debt, uint32_t least)
{
    enum { FRACTION_BITS = 6, UNITS_MAX = 1000 << FRACTION_BITS };
    uint64_t units = debt > FREE_DEBT ? (debt - FREE_DEBT) / (UNIT_DEBT >> FRACTION_BITS) : 0;
    if (units > UNITS_MAX)
        return WINDOW_MAX;

    uint64_t root = rough_square_root(LOAD(histories[stratum].recent_bytes)) + 1;
    uint64_t length;
    if (__builtin_mul_overflow(units * units * units, root, &length))
        return WINDOW_MAX;
    length >>= 3 * FRACTION_BITS;
    length = length > least ? length : least;
    return length < WINDOW_MAX ? (uint32_t)length : WINDOW_MAX;
}

static void open_window(unsigned stratum, uint32_t length)
{
    uint32_t chosen = random_below(length);
    windows[stratum] = (struct window){.length = length, .to_next = length - chosen};
    sampling_countdowns[stratum] = chosen + 1;
}

/* Returns the total length of the windows whose chosen bytes are among the next `cost`. Windows
 * that it opens have `length`, or as much as it takes for the block to end in them. */
static uint64_t advance(unsigned stratum, uint32_t cost, uint32_t length)
{
    struct window *window = &windows[stratum];
    uint32_t *countdown = &sampling_countdowns[stratum];
    uint64_t weight = 0;
    while (cost >= *countdown) {
        if (window->to_next != 0) {
            weight += window->length;
            *countdown += window->to_next;
            window->to_next = 0;
        } else {
            cost -= *countdown - 1;
            open_window(stratum, length > cost ? length : cost + 1);
        }
    }
    *countdown -= cost;
    return weight;
}

/* Returns the mean time between the stratum's last samples. */
static uint64_t add_to_history(unsigned stratum, uint64_t bytes, uint64_t now_ns)
{
    struct history *history = &histories[stratum];
    ADD(history->recent_bytes, bytes);
    if (ADD(sample_count, 1) % SAMPLES_PER_HALVING == 0) {
        for (unsigned i = 0; i < STRATA; i++)
            STORE(histories[i].recent_bytes, LOAD(histories[i].recent_bytes) / 2);
    }

    uint64_t *oldest_ns = &history->times_ns[ADD(history->all_samples, 1) % PACED_SAMPLES];
    uint64_t since_ns = LOAD(*oldest_ns);
    STORE(*oldest_ns, now_ns);
    return now_ns > since_ns ? (now_ns - since_ns) / PACED_SAMPLES : 0;
}

/* When the stratum of a hash's other keys has outgrown that of its busiest, `key` is likely to be
 * the cause, and takes that place. Call it only for a block at which a window ends: a choice that
 * depended on the chosen byte would bias the weights. */
static void consider_as_busiest(unsigned stratum, uint32_t key)
{
    if (stratum % 2 != 0)
        return;
    uint64_t busiest_bytes = LOAD(histories[stratum + 1].recent_bytes);
    if (LOAD(histories[stratum].recent_bytes) > 2 * busiest_bytes) {
        STORE(sampling_busiest_keys[stratum / 2], key);
        STORE(histories[stratum].recent_bytes, busiest_bytes);
    }
}

struct draw sampling_draw(size_t size, const void *caller, uint64_t now_ns,
                          struct pressure pressure)
{
    unsigned stratum = sampling_stratum(size, caller);
    uint64_t cost = (uint64_t)size + HEAP_BLOCK_OVERHEAD;
    if (cost >= (uint64_t)sampling_countdowns[stratum] + windows[stratum].to_next)
        consider_as_busiest(stratum, sampling_key(size, caller));
    uint32_t length =
        choose_length(stratum, debt_at(now_ns) + pressure.debt, pressure.window_min ?: 1);

    /* To give up a window is no bias, since that does not depend on which byte it had chosen. */
    if (cost >= windows[stratum].length)
        open_window(stratum, length);
    bool is_exact = cost >= windows[stratum].length;

    struct draw draw = {.weight = is_exact ? cost : advance(stratum, (uint32_t)cost, length),
                        .stratum = (uint8_t)stratum};

    /* A block that is far larger than a window is no reason for longer ones. */
    if (draw.weight != 0)
        draw.spread_ns = add_to_history(stratum, is_exact ? length : draw.weight, now_ns);
    return draw;
}

void sampling_ignore(size_t size, const void *caller)
{
    open_window(sampling_stratum(size, caller), WINDOW_MAX);
}
