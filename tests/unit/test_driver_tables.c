/* What the driver is told of a process that it has missed. */
#include "driver/tables.h"
#include "unit.h"

WRAP(driver_arena);
WRAP(driver_set_process);

static struct driver_arena *shared;
static struct driver_process given;

struct driver_arena *wrapped_driver_arena(G_GNUC_UNUSED const driver *self)
{
    return shared;
}

void wrapped_driver_set_process(G_GNUC_UNUSED const driver *self,
                                G_GNUC_UNUSED const struct driver_key *key,
                                const struct driver_process *process)
{
    given = process != NULL ? *process : (struct driver_process){0};
}

/* A walk is cut at any mapping that is newer than the driver's `as_of_ns`. */
static const struct dating {
    const char *path;
    uint64_t mapped_ns[2], missed_ns, expected_ns;
} datings[] = {
    {"/tables/are-as-of-the-miss", {10, 20}, 30, 30},
    {"/tables/are-as-of-a-mapping-made-after-the-miss", {10, 40}, 30, 40},
    {"/tables/are-as-of-the-newest-mapping-wherever-it-is", {50, 40}, 30, 50},
};

static void test_dating(const void *data)
{
    const struct dating *row = data;
    g_autoptr(address_space) space = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(row->mapped_ns); i++) {
        struct mapping mapping = {
            .start = 0x1000 * (i + 1), .end = 0x1000 * (i + 2), .since_ns = row->mapped_ns[i]};
        address_space_map(&space, &mapping);
    }

    shared = g_new0(struct driver_arena, 1);
    given = (struct driver_process){0};
    driver_tables *tables = driver_tables_new(NULL, 0, false);
    struct task_event event = {.type = TASK_MISS, .pid = 10, .time_ns = row->missed_ns};
    driver_tables_observe(tables, &event);
    struct miss_listener listener = driver_tables_listener(tables);
    struct process_state process = {.pid = event.pid, .space = space};
    listener.missed(listener.context, NULL, &process, &event.miss, event.time_ns);

    g_assert_cmpuint(given.mapping_count, ==, G_N_ELEMENTS(row->mapped_ns));
    g_assert_cmpuint(given.as_of_ns, ==, row->expected_ns);
    driver_tables_free(tables);
    g_free(shared);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(datings); i++)
        g_test_add_data_func(datings[i].path, &datings[i], test_dating);
    return g_test_run();
}
