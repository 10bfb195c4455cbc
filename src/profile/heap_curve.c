#include "profile/heap_curve.h"

#include "base/array.h"
#include "base/excess.h"

enum { FIRST_STEP_NS = 1 << 16 };

static void double_steps(struct heap_curve *curve)
{
    uint64_t *highs = (void *)curve->highs->data;
    unsigned count = curve->highs->len;
    for (unsigned i = 0; i < count; i++)
        highs[i / 2] = i % 2 == 0 ? highs[i] : MAX(highs[i / 2], highs[i]);
    g_array_set_size(curve->highs, (count + 1) / 2);
    curve->step_ns *= 2;
}

void heap_curve_set(struct heap_curve *curve, uint64_t time_ns, uint64_t bytes)
{
    if (curve->highs == NULL) {
        curve->start_ns = time_ns;
        curve->step_ns = FIRST_STEP_NS;
        curve->highs = ARRAY_NEW(uint64_t);
    }
    uint64_t elapsed_ns = excess_of(time_ns, curve->start_ns);
    while (elapsed_ns / curve->step_ns >= HEAP_CURVE_STEPS_MAX)
        double_steps(curve);

    while (curve->highs->len <= elapsed_ns / curve->step_ns)
        g_array_append_val(curve->highs, curve->last);
    uint64_t *high = &g_array_index(curve->highs, uint64_t, curve->highs->len - 1);
    *high = MAX(*high, bytes);
    curve->last = bytes;
}

uint64_t heap_curve_highest(const struct heap_curve *curve, uint64_t since_ns, uint64_t until_ns)
{
    if (curve->highs == NULL || until_ns <= curve->start_ns)
        return 0;
    uint64_t first = excess_of(since_ns, curve->start_ns) / curve->step_ns;
    uint64_t last = (until_ns - 1 - curve->start_ns) / curve->step_ns;
    uint64_t highest = last >= curve->highs->len ? curve->last : 0;
    for (uint64_t i = first; i <= last && i < curve->highs->len; i++)
        highest = MAX(highest, g_array_index(curve->highs, uint64_t, i));
    return highest;
}

void heap_curve_clear(struct heap_curve *curve)
{
    g_clear_pointer(&curve->highs, g_array_unref);
    *curve = (struct heap_curve){0};
}
