/* Holds threads until a test lets them go. A gate starts zeroed, and open. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Whatever takes this long has hung, and fails the test. */
#define DEADLINE_US (60 * G_TIME_SPAN_SECOND)

struct gate {
    GMutex lock;
    GCond changed;
    bool is_closed;
    unsigned arrivals; /* since it was last closed */
};

static inline void gate_close(struct gate *gate)
{
    g_mutex_lock(&gate->lock);
    gate->is_closed = true;
    gate->arrivals = 0;
    g_mutex_unlock(&gate->lock);
}

static inline void gate_open(struct gate *gate)
{
    g_mutex_lock(&gate->lock);
    gate->is_closed = false;
    g_cond_broadcast(&gate->changed);
    g_mutex_unlock(&gate->lock);
}

/* Returns once the gate is open. Meanwhile the thread wakes every `interval_us`. */
static inline void gate_pass_waking(struct gate *gate, int64_t interval_us)
{
    int64_t until_us = g_get_monotonic_time() + DEADLINE_US;
    g_mutex_lock(&gate->lock);
    gate->arrivals++;
    g_cond_broadcast(&gate->changed);
    while (gate->is_closed) {
        g_cond_wait_until(&gate->changed, &gate->lock, g_get_monotonic_time() + interval_us);
        g_assert_cmpint(g_get_monotonic_time(), <, until_us);
    }
    g_mutex_unlock(&gate->lock);
}

/* Returns once the gate is open. Meanwhile the thread sleeps, as on a file that has stalled. */
static inline void gate_pass(struct gate *gate)
{
    gate_pass_waking(gate, DEADLINE_US);
}

static inline void gate_await_arrivals(struct gate *gate, unsigned count)
{
    int64_t until_us = g_get_monotonic_time() + DEADLINE_US;
    g_mutex_lock(&gate->lock);
    while (gate->arrivals < count)
        g_assert_true(g_cond_wait_until(&gate->changed, &gate->lock, until_us));
    g_mutex_unlock(&gate->lock);
}
