/* The cache of a process's memory, over a plain array.
 *
 * The cache dates its blocks by the real clock. No test depends on how long anything takes: each
 * reads the clock before or after a read, and works out the times of its samples from that. */
#include "runtime/memory.h"

#include "base/timespan.h"
#include "unit.h"

#include <errno.h>

/* A process has more pages than the cache has room for, and every seventh is not mapped. */
enum { PAGE = 4096, PAGES = 1024, HOLE_EVERY = 7, START = 0x100000 };
#define FIRST_HOLE (START + (HOLE_EVERY - 1) * PAGE)
#define STABLE_NS (100 * NS_PER_MS)

struct process {
    uint64_t id;
    uint8_t *bytes;
    uint8_t changes; /* is added to every byte that is read */
    bool is_gone, is_unmapped;
    unsigned reads;
};

typedef struct process process;

static process *process_new(uint32_t id)
{
    g_autoptr(GRand) chance = g_rand_new_with_seed(SEED + id);
    process *self = g_new(process, 1);
    *self = (process){.id = id, .bytes = g_malloc((size_t)PAGES * PAGE)};
    for (size_t i = 0; i < (size_t)PAGES * PAGE; i += sizeof(uint32_t))
        memcpy(self->bytes + i, &(uint32_t){g_rand_int(chance)}, sizeof(uint32_t));
    return self;
}

static void process_free(process *self)
{
    g_free(self->bytes);
    g_free(self);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(process, process_free)

static bool is_mapped(uint64_t address, size_t size)
{
    for (uint64_t page = address / PAGE; page <= (address + size - 1) / PAGE; page++) {
        uint64_t index = page - START / PAGE;
        if (index >= PAGES || index % HOLE_EVERY == HOLE_EVERY - 1)
            return false;
    }
    return true;
}

/* Like the kernel, it may have written to the buffer by the time that it fails. */
static bool read_process(void *context, uint64_t address, void *buffer, size_t size)
{
    process *self = context;
    g_assert_cmpuint(address, <=, INT64_MAX - size);
    self->reads++;
    if (self->is_gone || self->is_unmapped || !is_mapped(address, size)) {
        memset(buffer, 0xee, size);
        errno = self->is_gone ? ENODATA : EIO;
        return false;
    }
    for (size_t i = 0; i < size; i++)
        ((uint8_t *)buffer)[i] = (uint8_t)(self->bytes[address - START + i] + self->changes);
    return true;
}

static void begin(runtime_memory *memory, process *target, uint64_t time_ns)
{
    struct memory_source source = {.read = read_process, .context = target, .id = target->id};
    runtime_memory_begin(memory, source, time_ns);
}

/* Returns a time that is later than that of every read so far. */
static uint64_t later_ns(void)
{
    return clock_now_ns(CLOCK_MONOTONIC) + 1;
}

typedef bool (*read_function)(runtime_memory *self, uint64_t address, void *buffer, size_t size);

/* Returns how many changes there had been when the byte at `address` was read; or -1. */
static int version_at(runtime_memory *memory, const process *target, read_function read,
                      uint64_t address)
{
    uint8_t byte;
    return read(memory, address, &byte, 1) ? (uint8_t)(byte - target->bytes[address - START]) : -1;
}

static void test_read_serves_samples_before_it(void)
{
    g_autoptr(runtime_memory) memory = runtime_memory_new();
    g_autoptr(process) target = process_new(1);
    uint64_t before_ns = clock_now_ns(CLOCK_MONOTONIC);
    begin(memory, target, 1);
    g_assert_cmpint(version_at(memory, target, runtime_memory_read, START), ==, 0);

    target->changes++;
    begin(memory, target, before_ns);
    g_assert_cmpuint(runtime_memory_time_ns(memory), ==, before_ns);
    g_assert_cmpint(version_at(memory, target, runtime_memory_read, START + 100), ==, 0);
    g_assert_cmpuint(target->reads, ==, 1);
    g_assert_cmpint(version_at(memory, target, runtime_memory_read_now, START), ==, 1);

    begin(memory, target, later_ns());
    g_assert_cmpint(version_at(memory, target, runtime_memory_read, START), ==, 1);
}

static void test_stable_read_may_be_older(void)
{
    g_autoptr(runtime_memory) memory = runtime_memory_new();
    g_autoptr(process) target = process_new(1);
    uint64_t before_ns = clock_now_ns(CLOCK_MONOTONIC);
    begin(memory, target, 1);
    g_assert_cmpint(version_at(memory, target, runtime_memory_read_stable, START), ==, 0);

    target->changes++;
    begin(memory, target, before_ns + STABLE_NS);
    g_assert_cmpint(version_at(memory, target, runtime_memory_read_stable, START), ==, 0);
    begin(memory, target, later_ns() + STABLE_NS);
    g_assert_cmpint(version_at(memory, target, runtime_memory_read_stable, START), ==, 1);
}

static void test_process_that_is_gone(void)
{
    g_autoptr(runtime_memory) memory = runtime_memory_new();
    g_autoptr(process) target = process_new(1), other = process_new(2);
    begin(memory, target, 1);
    g_assert_cmpint(version_at(memory, target, runtime_memory_read, START), ==, 0);

    target->is_gone = other->is_gone = true;
    begin(memory, target, later_ns());
    g_assert_cmpint(version_at(memory, target, runtime_memory_read, START), ==, 0);
    g_assert_cmpint(version_at(memory, target, runtime_memory_read, START + PAGE), ==, -1);
    g_assert_cmpint(version_at(memory, target, runtime_memory_read_now, START), ==, -1);
    g_assert_cmpint(version_at(memory, target, runtime_memory_read, START), ==, 0);

    begin(memory, other, 1);
    g_assert_cmpint(version_at(memory, other, runtime_memory_read, START), ==, -1);
}

static void test_memory_that_was_unmapped(void)
{
    g_autoptr(runtime_memory) memory = runtime_memory_new();
    g_autoptr(process) target = process_new(1);
    begin(memory, target, 1);
    g_assert_cmpint(version_at(memory, target, runtime_memory_read, START), ==, 0);

    target->is_unmapped = true;
    begin(memory, target, later_ns());
    g_assert_cmpint(version_at(memory, target, runtime_memory_read, START), ==, -1);
    begin(memory, target, 1);
    g_assert_cmpint(version_at(memory, target, runtime_memory_read, START), ==, 0);
}

static const struct span {
    const char *path;
    uint64_t address;
    size_t size;
    bool is_readable;
} spans[] = {
    {.path = "two-pages", .address = START + PAGE - 3, .size = 8, .is_readable = true},
    {.path = "many-pages", .address = START + 1, .size = (size_t)5 * PAGE, .is_readable = true},
    {.path = "up-to-a-hole", .address = FIRST_HOLE - 8, .size = 8, .is_readable = true},
    {.path = "into-a-hole", .address = FIRST_HOLE - 7, .size = 8},
    {.path = "out-of-a-hole", .address = FIRST_HOLE + PAGE - 1, .size = 8},
    {.path = "null", .address = 0, .size = 8},
    {.path = "beyond-any-file-offset", .address = (uint64_t)INT64_MAX - 3, .size = 8},
    {.path = "wraps", .address = UINT64_MAX - 3, .size = 8},
    {.path = "wraps-far", .address = UINT64_MAX - 3, .size = START + 8},
};

static void test_span(const void *data)
{
    static const read_function reads[] = {runtime_memory_read, runtime_memory_read_stable,
                                          runtime_memory_read_now};
    const struct span *row = data;
    g_autoptr(process) target = process_new(1);
    for (size_t i = 0; i < G_N_ELEMENTS(reads); i++) {
        g_autoptr(runtime_memory) memory = runtime_memory_new();
        g_autofree uint8_t *buffer = g_malloc(row->size);
        begin(memory, target, 1);
        g_assert_cmpint(reads[i](memory, row->address, buffer, row->size), ==, row->is_readable);
        if (row->is_readable)
            g_assert_cmpmem(buffer, row->size, target->bytes + (row->address - START), row->size);
    }
}

static void test_integers(void)
{
    g_autoptr(runtime_memory) memory = runtime_memory_new();
    g_autoptr(process) target = process_new(1);
    memcpy(target->bytes + PAGE - 2, &(uint64_t){0x8877665544332211}, 8);
    memcpy(target->bytes, &(uint16_t){0xfffe}, 2);
    begin(memory, target, 1);
    g_assert_cmphex(runtime_memory_word(memory, START + PAGE - 2), ==, 0x8877665544332211);
    g_assert_cmphex(runtime_memory_uint(memory, START, 2), ==, 0xfffe);
    g_assert_cmphex(runtime_memory_uint(memory, START, 0), ==, 0);
    g_assert_cmphex(runtime_memory_uint(memory, START, 9), ==, 0);
    g_assert_cmphex(runtime_memory_word(memory, FIRST_HOLE - 4), ==, 0);
}

static const struct string {
    const char *path;
    uint64_t address;
    size_t length, length_max;
    bool is_read;
} strings[] = {
    {.path = "empty", .address = START, .length = 0, .length_max = 0, .is_read = true},
    {.path = "at-the-limit", .address = START, .length = 9, .length_max = 9, .is_read = true},
    {.path = "over-the-limit", .address = START, .length = 10, .length_max = 9},
    {.path = "far-over-the-limit", .address = START, .length = 9000, .length_max = 9},
    {.path = "pages", .address = START + 5, .length = 9000, .length_max = 9000, .is_read = true},
    {.path = "fills-a-page", .address = START, .length = PAGE, .length_max = PAGE, .is_read = true},
    {.path = "by-a-hole", .address = FIRST_HOLE - 4, .length = 3, .length_max = 9, .is_read = true},
    {.path = "ends-in-a-hole", .address = FIRST_HOLE - 4, .length = 4, .length_max = 9},
};

static void test_string(const void *data)
{
    const struct string *row = data;
    g_autoptr(runtime_memory) memory = runtime_memory_new();
    g_autoptr(process) target = process_new(1);
    g_autofree char *written = g_strnfill(row->length, 'x');
    memcpy(target->bytes + (row->address - START), written, row->length + 1);

    g_autoptr(GString) text = g_string_new("left over");
    begin(memory, target, 1);
    g_assert_cmpint(runtime_memory_string(memory, row->address, row->length_max, text), ==,
                    row->is_read);
    if (row->is_read)
        g_assert_cmpstr(text->str, ==, written);
}

/* Half of the reads are of a few pages, so that the cache often has what is asked for. */
static void check_any_read(runtime_memory *memory, const process *target, GRand *chance,
                           uint8_t changes_at_sample)
{
    uint8_t buffer[3 * PAGE];
    size_t size = 1 + below(chance, below(chance, 16) == 0 ? sizeof buffer : 64);
    size_t reach = (size_t)(g_rand_boolean(chance) ? 8 : PAGES + 1) * PAGE;
    uint64_t address = START + below(chance, reach);
    bool is_read = runtime_memory_read(memory, address, buffer, size);
    g_assert_cmpint(is_read, ==, is_mapped(address, size));
    for (size_t i = 0; is_read && i < size; i++) {
        uint8_t changes = (uint8_t)(buffer[i] - target->bytes[address - START + i]);
        g_assert_true(changes >= changes_at_sample && changes <= target->changes);
    }
}

/* Two processes keep changing, and their samples are read in any order. */
static void test_no_byte_is_older_than_its_sample(void)
{
    enum { ROUNDS = 250, READS = 200 };
    g_autoptr(GRand) chance = g_rand_new_with_seed(SEED);
    g_autoptr(runtime_memory) memory = runtime_memory_new();
    g_autoptr(process) first = process_new(1), second = process_new(2);
    uint64_t sample_ns[ROUNDS];

    for (unsigned round = 0; round < ROUNDS; round++) {
        first->changes = second->changes = (uint8_t)round;
        sample_ns[round] = later_ns();
        for (unsigned i = 0; i < READS; i++) {
            process *target = g_rand_boolean(chance) ? first : second;
            unsigned sample = round - below(chance, MIN(round + 1, 20));
            begin(memory, target, sample_ns[sample]);
            check_any_read(memory, target, chance, (uint8_t)sample);
        }
    }
    g_assert_cmpuint(first->reads + second->reads, <, ROUNDS * READS);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/memory/fresh", test_read_serves_samples_before_it);
    g_test_add_func("/memory/stable", test_stable_read_may_be_older);
    g_test_add_func("/memory/gone", test_process_that_is_gone);
    g_test_add_func("/memory/unmapped", test_memory_that_was_unmapped);
    g_test_add_func("/memory/integers", test_integers);
    g_test_add_func("/memory/any-reads", test_no_byte_is_older_than_its_sample);
    for (size_t i = 0; i < G_N_ELEMENTS(spans); i++) {
        g_autofree char *path = g_strconcat("/memory/span/", spans[i].path, NULL);
        g_test_add_data_func(path, &spans[i], test_span);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(strings); i++) {
        g_autofree char *path = g_strconcat("/memory/string/", strings[i].path, NULL);
        g_test_add_data_func(path, &strings[i], test_string);
    }
    return g_test_run();
}
