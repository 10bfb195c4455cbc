/* Who held each address at each time. */
#include "unit.h"

#include "jit/timeline.h"

static void test_timeline_against_a_grid(void)
{
    enum { ADDRESSES = 96, TIMES = 60 };
    g_autoptr(GRand) chance = g_rand_new_with_seed(SEED);
    for (unsigned round = 0; round < 90; round++) {
        const uint64_t bases[] = {0, UINT64_MAX - ADDRESSES, any_number(chance) / 2};
        uint64_t base = bases[round % 3];
        uint32_t grid[TIMES][ADDRESSES], now[ADDRESSES] = {0}, holder = 0;
        g_autoptr(timeline) holders = timeline_new();

        for (unsigned time = 0; time < TIMES; time++) {
            for (unsigned changes = below(chance, 4); changes > 0; changes--) {
                unsigned start = below(chance, ADDRESSES), size = below(chance, 1 << round % 8);
                unsigned stop = MIN(start + size, ADDRESSES);
                uint32_t next = ++holder;
                if (now[start] != 0 && below(chance, 4) == 0) {
                    timeline_release(holders, base + start, now[start], time);
                    for (stop = start; stop < ADDRESSES && now[stop] == now[start];)
                        stop++;
                    while (start > 0 && now[start - 1] == now[start])
                        start--;
                    next = 0;
                } else {
                    timeline_give(holders,
                                  (struct timeline_range){
                                      .start = base + start, .end = base + stop, .holder = next},
                                  time);
                }
                while (start < stop)
                    now[start++] = next;
            }
            memcpy(grid[time], now, sizeof now);
        }
        for (unsigned i = 0; i < TIMES * ADDRESSES; i++)
            g_assert_cmpuint(timeline_holder(holders, base + i % ADDRESSES, i / ADDRESSES), ==,
                             grid[i / ADDRESSES][i % ADDRESSES]);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/jit/timeline", test_timeline_against_a_grid);
    return g_test_run();
}
