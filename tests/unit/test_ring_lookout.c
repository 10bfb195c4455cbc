/* Looking at a ring's records ahead of its reader. */
#include "record/ring.h"

#include "unit.h"

enum { RING_SIZE = 256, HEADER_SIZE = sizeof(struct perf_event_header) };

/* The kernel's part is played here. Records are numbered from 1 by their types, and are filled with
 * their numbers. */
struct fixture {
    struct perf_event_mmap_page control;
    struct ring ring;
    struct ring_lookout lookout;
    uint32_t written;
};

static void set_up(struct fixture *fixture, G_GNUC_UNUSED const void *data)
{
    fixture->ring = (struct ring){
        .control = &fixture->control, .data = g_malloc0(RING_SIZE), .size = RING_SIZE};
}

static void tear_down(struct fixture *fixture, G_GNUC_UNUSED const void *data)
{
    ring_lookout_clear(&fixture->lookout);
    g_free(fixture->ring.unwrapped);
    g_free(fixture->ring.data);
}

static void write_record(struct fixture *fixture, size_t size, uint16_t stated_size)
{
    uint8_t record[RING_SIZE];
    struct perf_event_header header = {.type = ++fixture->written, .size = stated_size};
    memset(record, (uint8_t)header.type, size);
    memcpy(record, &header, sizeof header);
    for (size_t i = 0; i < size; i++)
        fixture->ring.data[fixture->control.data_head++ % RING_SIZE] = record[i];
}

/* Both return the number of the next record, or 0 if there is none. */
static uint32_t look(struct fixture *fixture)
{
    size_t size;
    const struct perf_event_header *record =
        ring_look_ahead(&fixture->ring, &fixture->lookout, &size);
    if (record == NULL)
        return 0;
    g_assert_cmpuint(size, ==, record->size);
    for (size_t i = HEADER_SIZE; i < size; i++)
        g_assert_cmpuint(((const uint8_t *)record)[i], ==, (uint8_t)record->type);
    return record->type;
}

static uint32_t take(struct fixture *fixture)
{
    ring_refresh(&fixture->ring);
    const struct perf_event_header *record = ring_peek(&fixture->ring);
    if (record == NULL)
        return 0;
    ring_advance(&fixture->ring, record);
    return record->type;
}

/* The lookout gets each record once, unless the reader got it first. The reader gets them all. */
static void test_any_order(struct fixture *fixture, G_GNUC_UNUSED const void *data)
{
    g_autoptr(GRand) chance = g_rand_new_with_seed(SEED);
    uint32_t seen = 0, taken = 0;
    for (unsigned round = 0; round < 20000; round++) {
        uint16_t size = (uint16_t)(HEADER_SIZE * (1 + below(chance, 12)));
        uint64_t room = RING_SIZE - (fixture->control.data_head - fixture->control.data_tail);
        unsigned choice = below(chance, 3);
        if (choice == 0 && size <= room) {
            write_record(fixture, size, size);
        } else if (choice == 1) {
            seen = MAX(seen, taken);
            uint32_t expected = seen < fixture->written ? ++seen : 0;
            g_assert_cmpuint(look(fixture), ==, expected);
        } else if (choice == 2) {
            uint32_t expected = taken < fixture->written ? ++taken : 0;
            g_assert_cmpuint(take(fixture), ==, expected);
        }
    }
    g_assert_nonnull(fixture->lookout.unwrapped);
}

/* A lookout that is overtaken may find anything where it expects a header. */
static void test_header_that_was_overwritten(struct fixture *fixture,
                                             G_GNUC_UNUSED const void *data)
{
    static const uint16_t stated_sizes[] = {0, 12, 40, UINT16_MAX - 7};
    for (size_t i = 0; i < G_N_ELEMENTS(stated_sizes); i++) {
        write_record(fixture, 16, stated_sizes[i]);
        write_record(fixture, 16, 16);
        g_assert_cmpuint(look(fixture), ==, 0);
        write_record(fixture, 24, 24);
        g_assert_cmpuint(look(fixture), ==, fixture->written);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add("/lookout/any-order", struct fixture, NULL, set_up, test_any_order, tear_down);
    g_test_add("/lookout/overwritten", struct fixture, NULL, set_up,
               test_header_that_was_overwritten, tear_down);
    return g_test_run();
}
