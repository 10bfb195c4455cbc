/* What the recorder makes of the memory that it shares with a process. The test plays the process.
 */
#include "heap/channel.h"
#include "heap/live_blocks.h"

#include "base/file.h"
#include "unit.h"

#include <fcntl.h>
#include <sys/mman.h>

struct process {
    struct heap_header *header;
    heap_channel *channel;
    GArray *heard; /* of uint64_t: the address of each record that was passed on */
};

static int make_file(size_t size, int seals)
{
    int fd = memfd_create("heap", MFD_ALLOW_SEALING);
    g_assert_cmpint(ftruncate(fd, (off_t)size), ==, 0);
    g_assert_cmpint(fcntl(fd, F_ADD_SEALS, seals), ==, 0);
    return fd;
}

static struct process start_process(void)
{
    int fd = make_file(HEAP_FILE_SIZE, F_SEAL_SHRINK);
    struct process process = {
        .header = mmap(NULL, HEAP_FILE_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0),
        .heard = ARRAY_NEW(uint64_t),
    };
    process.channel = heap_channel_new(fd);
    g_assert_nonnull(process.channel);
    return process;
}

static void end_process(struct process *process)
{
    g_assert_false(heap_channel_is_abandoned(process->channel));
    munmap(process->header, HEAP_FILE_SIZE);
    g_assert_true(heap_channel_is_abandoned(process->channel));
    heap_channel_free(process->channel);
    g_array_unref(process->heard);
}

/* Takes room for a record, and leaves it incomplete. */
static void *begin_record(struct process *process, enum heap_record_type type, uint32_t size)
{
    uint64_t position = process->header->position;
    uint32_t swaps = (uint32_t)(position >> 32);
    process->header->position += size;
    struct heap_record *record =
        (void *)((char *)process->header + HEAP_HEADER_SIZE +
                 (size_t)(swaps % 2) * HEAP_BUFFER_SIZE + (uint32_t)position);
    *record = (struct heap_record){
        .stamp = heap_stamp(swaps, false), .record_size = size, .type = (uint16_t)type};
    return record;
}

static void complete(struct heap_record *record)
{
    record->stamp ^= heap_stamp(0, false) ^ heap_stamp(0, true);
}

static struct heap_record *begin_free(struct process *process, uint64_t address)
{
    struct heap_release *release = begin_record(process, HEAP_FREE, sizeof *release);
    release->address = address;
    return &release->record;
}

static void hear(void *context, struct heap_record *record)
{
    struct process *process = context;
    g_array_append_val(process->heard, ((struct heap_release *)record)->address);
    g_free(record);
}

static struct heap_reading read_channel(struct process *process, bool is_last)
{
    return heap_channel_read(process->channel, is_last, hear, process);
}

#define ASSERT_HEARD(process, ...)                                                  \
    g_assert_cmpmem((process).heard->data, (process).heard->len * sizeof(uint64_t), \
                    ((uint64_t[]){__VA_ARGS__}), sizeof((uint64_t[]){__VA_ARGS__}))

static void test_files_that_could_fault_are_refused(void)
{
    g_assert_null(heap_channel_new(make_file(HEAP_FILE_SIZE, 0)));
    g_assert_null(heap_channel_new(make_file(HEAP_FILE_SIZE - 4096, F_SEAL_SHRINK)));
    g_assert_null(heap_channel_new(open("/dev/zero", O_RDWR)));
}

static void test_records_keep_their_order(void)
{
    struct process process = start_process();
    complete(begin_free(&process, 1));
    struct heap_record *slow = begin_free(&process, 2);
    complete(begin_free(&process, 3));
    read_channel(&process, false);
    complete(begin_free(&process, 4));
    read_channel(&process, false);
    ASSERT_HEARD(process, 1);

    complete(slow);
    g_assert_false(read_channel(&process, false).has_lost_frees);
    ASSERT_HEARD(process, 1, 2, 3, 4);

    /* This takes the place of the first record, whose stamp is still there. */
    process.header->position += sizeof(struct heap_release);
    complete(begin_free(&process, 5));
    read_channel(&process, false);
    ASSERT_HEARD(process, 1, 2, 3, 4);
    read_channel(&process, true);
    ASSERT_HEARD(process, 1, 2, 3, 4, 5);
    end_process(&process);
}

static void test_a_stuck_thread_is_given_up_as_a_lost_free(void)
{
    struct process process = start_process();
    begin_free(&process, 1);
    read_channel(&process, false);
    unsigned count = HEAP_BUFFER_SHARED / 2 / sizeof(struct heap_release) + 1;
    for (unsigned i = 0; i < count; i++)
        complete(begin_free(&process, 2));
    g_assert_true(read_channel(&process, false).has_lost_frees);
    g_assert_cmpuint(process.heard->len, ==, count);
    end_process(&process);
}

/* What the session would say of each block, by its number. */
struct ledger {
    GArray *sizes; /* of uint64_t: what is left of it; 0 once it is released */
    unsigned unknown_count;
    uint64_t stack_sum;
};

static void enter(void *context, struct task_event *event)
{
    struct ledger *ledger = context;
    if (event->type == TASK_ALLOCATION) {
        const struct task_sample *stack = event->allocated.stack;
        for (size_t i = 0; i < stack->stack_size; i++)
            ledger->stack_sum += stack->stack[i];
        uint64_t size = MAX(event->allocated.block.size, 1);
        g_assert_cmpuint(g_array_append_val(ledger->sizes, size)->len, ==,
                         event->allocated.block.block);
        return;
    }
    uint64_t *size = &g_array_index(ledger->sizes, uint64_t, event->release.block - 1);
    g_assert_cmpuint(*size, >, 0);
    *size = event->release.kind == RELEASE_FREED ? event->release.remaining : 0;
    ledger->unknown_count += event->release.kind == RELEASE_UNKNOWN;
}

static void assert_all_released(const struct ledger *ledger)
{
    ARRAY_FOR_EACH (const uint64_t, size, ledger->sizes)
        g_assert_cmpuint(*size, ==, 0);
}

static void take(void *blocks, struct heap_record *record)
{
    live_blocks_take(blocks, record);
    g_free(record);
}

static void write_any_record(struct process *process, GRand *chance)
{
    enum heap_record_type type = below(chance, HEAP_RECORD_TYPES);
    uint64_t address = below(chance, 16) * UINT64_C(4096), size = any_number(chance);
    if (type >= HEAP_FREE) {
        struct heap_release *release = begin_record(process, type, sizeof *release);
        *release = (struct heap_release){release->record, address, size, 0};
        complete(&release->record);
        return;
    }
    uint32_t stack_size = 8 * below(chance, 8);
    struct heap_allocation *block = begin_record(process, type, sizeof *block + stack_size);
    *block = (struct heap_allocation){.record = block->record,
                                      .address = address,
                                      .size = size,
                                      .weight = size + HEAP_BLOCK_OVERHEAD,
                                      .stack_size = stack_size};
    complete(&block->record);
}

/* Whatever is written, each block that is passed on is released just once. */
static void test_garbage_does_no_harm(void)
{
    g_autoptr(GRand) chance = g_rand_new_with_seed(SEED);
    unsigned damaged_count = 0, block_count = 0;
    for (unsigned round = 0; round < 3000; round++) {
        struct process process = start_process();
        g_autoptr(GArray) sizes = ARRAY_NEW(uint64_t);
        struct ledger ledger = {.sizes = sizes};
        struct live_blocks_output output = {.handle = enter, .context = &ledger};
        g_autoptr(live_blocks) blocks = live_blocks_new(1, &output);

        for (unsigned i = 0; i < 20; i++)
            write_any_record(&process, chance);
        mutate(chance, (char *)process.header + HEAP_HEADER_SIZE, process.header->position,
               below(chance, 30));
        if (round % 10 == 0)
            mutate(chance, process.header, offsetof(struct heap_header, layout), 3);

        bool is_damaged = heap_channel_read(process.channel, true, take, blocks).is_damaged;
        g_assert_true(!is_damaged || process.header->is_closed);
        live_blocks_release_all(blocks, RELEASE_UNKNOWN, 0);
        assert_all_released(&ledger);
        damaged_count += is_damaged;
        block_count += sizes->len;
        end_process(&process);
    }
    g_assert_cmpuint(damaged_count, >, 500);
    g_assert_cmpuint(block_count, >, 5000);
}

static void take_allocation(live_blocks *blocks, enum heap_record_type type, uint64_t address,
                            uint64_t size)
{
    struct heap_allocation record = {.record.type = (uint16_t)type,
                                     .address = address,
                                     .size = size,
                                     .weight = size + HEAP_BLOCK_OVERHEAD};
    live_blocks_take(blocks, &record.record);
}

static void test_a_free_that_was_not_seen_is_no_leak(void)
{
    g_autoptr(GArray) sizes = ARRAY_NEW(uint64_t);
    struct ledger ledger = {.sizes = sizes};
    struct live_blocks_output output = {.handle = enter, .context = &ledger};
    g_autoptr(live_blocks) blocks = live_blocks_new(1, &output);

    take_allocation(blocks, HEAP_BLOCK, 64, 10);
    take_allocation(blocks, HEAP_BLOCK, 64, 20);
    take_allocation(blocks, HEAP_UNTRACKED_BLOCK, 128, 30);
    g_assert_cmpmem(sizes->data, sizes->len * sizeof(uint64_t), ((uint64_t[]){0, 20, 0}),
                    3 * sizeof(uint64_t));
    g_assert_cmpuint(ledger.unknown_count, ==, 2);
}

/* The model knows which mapping has each page. */
static void test_mappings_against_a_model(void)
{
    enum { PAGES = 64 };
    g_autoptr(GRand) chance = g_rand_new_with_seed(SEED);
    g_autoptr(GArray) sizes = ARRAY_NEW(uint64_t);
    struct ledger ledger = {.sizes = sizes};
    struct live_blocks_output output = {.handle = enter, .context = &ledger};
    g_autoptr(live_blocks) blocks = live_blocks_new(1, &output);
    uint64_t owners[PAGES] = {0}, page_size = (uint64_t)getpagesize();

    for (unsigned step = 0; step < 3000; step++) {
        unsigned first = below(chance, PAGES), count = 1 + below(chance, MIN(PAGES - first, 20));
        bool is_mapping = g_rand_boolean(chance);
        struct heap_release unmap = {.record.type = HEAP_UNMAP,
                                     .address = first * page_size,
                                     .size = count * page_size - below(chance, page_size)};
        if (is_mapping)
            take_allocation(blocks, HEAP_MAPPING, first * page_size, count * page_size);
        else
            live_blocks_take(blocks, &unmap.record);
        for (unsigned page = first; page < first + count; page++)
            owners[page] = is_mapping ? sizes->len : 0;

        g_autofree uint64_t *expected = g_new0(uint64_t, sizes->len + 1);
        for (unsigned page = 0; page < PAGES; page++)
            expected[owners[page]] += page_size;
        g_assert_cmpmem(sizes->data, sizes->len * sizeof(uint64_t), expected + 1,
                        sizes->len * sizeof(uint64_t));
    }
    live_blocks_release_all(blocks, RELEASE_LEFT, 0);
    assert_all_released(&ledger);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/channel/unsafe-files", test_files_that_could_fault_are_refused);
    g_test_add_func("/channel/order", test_records_keep_their_order);
    g_test_add_func("/channel/stuck-thread", test_a_stuck_thread_is_given_up_as_a_lost_free);
    g_test_add_func("/channel/garbage", test_garbage_does_no_harm);
    g_test_add_func("/live-blocks/unseen-free", test_a_free_that_was_not_seen_is_no_leak);
    g_test_add_func("/live-blocks/mappings", test_mappings_against_a_model);
    return g_test_run();
}
