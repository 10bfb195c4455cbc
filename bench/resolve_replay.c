/* resolve_replay PERF_DATA THREADS prints, as JSON, how fast a pool of that many resolvers unwinds
 * the stacks that `perf record --call-graph dwarf` copied on this machine.
 *
 * The samples go through the sequencer once, and are kept in memory. Each pass makes batches of new
 * copies of them, and is timed by the wall clock from when the pool is given the first batch until
 * the backlog has returned the last.
 *
 * The time includes waking the threads, the locks of the pool and the backlog, unwinding, storing
 * the frames, freeing the copies, and one thread's idling while another does the last batch.
 *
 * It leaves out decoding, sequencing, making the copies and emitting, which in a recording compete
 * for the same cores. It leaves out reading files, since the first passes are not timed. And every
 * thread starts at once, where a recording starts another only when it has fallen behind. */
#include "base/array.h"
#include "base/timespan.h"
#include "import/perf_events.h"
#include "import/perf_file.h"
#include "import/perf_order.h"
#include "pipeline/resolver_pool.h"
#include "track/sequencer.h"

#include <stdio.h>
#include <stdlib.h>

/* These are as in pipeline.c. */
enum { BATCH_ITEMS = 256, BATCH_MEMORY = 1 << 20, RESOLVER_MEMORY = 128 << 20 };

/* A thread gets other batches in each pass, so it takes several to fill its cache. */
enum { UNTIMED_PASSES = 8 };
#define TIMED_NS NS_PER_SECOND

struct totals {
    uint64_t wall_ns, cpu_ns;
    uint64_t samples, whole_stacks, frames;
};

static bool keep_copied_stack(void *stacks, struct sequenced_item *item)
{
    if (item->kind == ITEM_SAMPLE && item->stack->sample->stack_size > 0)
        g_ptr_array_add(stacks, sampled_stack_ref(item->stack));
    sequenced_item_clear(item);
    return true;
}

static void take_event(void *sequencing, struct task_event *event)
{
    if (event->type == TASK_MAP)
        event->mapping.mapped_unix_ns = UINT64_MAX;
    sequencer_take(sequencing, event);
}

static void read_events(perf_file *file, sequencer *sequencing)
{
    const struct perf_event_header *record = perf_file_next(file);
    g_autoptr(perf_decoder) decoder = perf_decoder_new();
    g_array_unref(perf_events_declare(perf_file_facts(file), decoder));

    perf_order *order = perf_order_new(decoder, take_event, sequencing);
    for (; record != NULL; record = perf_file_next(file)) {
        struct task_event event;
        if (record->type == PERF_FILE_ROUND)
            perf_order_end_round(order);
        else if (perf_decode(decoder, record, record->size, &event) == PERF_DECODED)
            perf_order_add(order, record, event.time_ns);
    }
    perf_order_finish(order);
}

static struct sampled_stack *copy_stack(const struct sampled_stack *stack)
{
    struct sampled_stack *copy = sampled_stack_new(stack->process, stack->sample, stack->time_ns);
    copy->tid = stack->tid;
    copy->has_exited = stack->has_exited;
    copy->is_starting = stack->is_starting;
    return copy;
}

static GPtrArray *make_batches(const GPtrArray *stacks)
{
    GPtrArray *batches = g_ptr_array_new_with_free_func((GDestroyNotify)batch_free);
    for (unsigned next = 0; next < stacks->len;) {
        struct batch *batch = batch_new();
        g_array_set_clear_func(batch->items, sequenced_item_clear);
        size_t memory = 0;
        while (next < stacks->len && batch->items->len < BATCH_ITEMS && memory < BATCH_MEMORY) {
            struct sequenced_item item = {.kind = ITEM_SAMPLE,
                                          .brings_stack = true,
                                          .stack = copy_stack(stacks->pdata[next++])};
            memory += backlog_item_memory(&item);
            g_array_append_val(batch->items, item);
        }

        /* Without a sequel, the backlog would keep the last few items. */
        batch->sequel = next == stacks->len ? THEN_FLUSH : THEN_NOTHING;
        g_ptr_array_add(batches, batch);
    }
    return batches;
}

static void run_pass(resolver_pool *pool, backlog *output, const GPtrArray *stacks,
                     struct totals *totals)
{
    g_autoptr(GPtrArray) batches = make_batches(stacks);

    uint64_t start_ns = clock_now_ns(CLOCK_MONOTONIC);
    uint64_t start_cpu_ns = clock_now_ns(CLOCK_PROCESS_CPUTIME_ID);
    for (unsigned i = 0; i < batches->len; i++) {
        backlog_add(output, batches->pdata[i]);
        resolver_pool_add(pool, batches->pdata[i]);
    }
    for (unsigned i = 0; i < batches->len; i++)
        backlog_take(output, -1);
    totals->cpu_ns += clock_now_ns(CLOCK_PROCESS_CPUTIME_ID) - start_cpu_ns;
    totals->wall_ns += clock_now_ns(CLOCK_MONOTONIC) - start_ns;

    for (unsigned i = 0; i < batches->len; i++) {
        const struct batch *batch = batches->pdata[i];
        ARRAY_FOR_EACH (struct sequenced_item, item, batch->items) {
            totals->samples++;
            totals->whole_stacks += item->stack->resolved.all.root == STACK_WHOLE;
            totals->frames += item->stack->resolved.all.count;
        }
    }
}

static struct totals replay(const GPtrArray *stacks, unsigned threads)
{
    struct resolver_pool_options options = {
        .resolver = {.arch = unwind_arch_native(), .memory_max = RESOLVER_MEMORY},
        .threads_max = threads,
        .lag_max_us = 0,
    };
    backlog *output = backlog_new(INT32_MAX);
    resolver_pool *pool = resolver_pool_new(&options, output);

    struct totals untimed = {0}, timed = {0};
    for (unsigned i = 0; i < UNTIMED_PASSES; i++)
        run_pass(pool, output, stacks, &untimed);
    while (timed.wall_ns < TIMED_NS)
        run_pass(pool, output, stacks, &timed);

    resolver_pool_free(pool);
    backlog_free(output);
    return timed;
}

G_GNUC_NORETURN static void quit(const char *message)
{
    fprintf(stderr, "resolve_replay: %s\n", message);
    exit(EXIT_FAILURE);
}

int main(int argc, char **argv)
{
    guint64 threads;
    if (argc != 3 || !g_ascii_string_to_unsigned(argv[2], 10, 1, 1024, &threads, NULL))
        quit("usage: resolve_replay PERF_DATA THREADS");
    GError *error = NULL;
    g_autoptr(perf_file) file = perf_file_open(argv[1], &error);
    loader *files = file != NULL ? loader_new(false, &error) : NULL;
    if (files == NULL)
        quit(error->message);

    GPtrArray *stacks = g_ptr_array_new_with_free_func((GDestroyNotify)sampled_stack_unref);
    sequencer *sequencing = sequencer_new(
        &(struct sequencer_options){.loader = files, .put = keep_copied_stack, .context = stacks});
    read_events(file, sequencing);
    if (stacks->len == 0)
        quit("no sample has a copy of its stack; record with 'perf record --call-graph dwarf'");

    struct totals totals = replay(stacks, (unsigned)threads);
    double samples = (double)totals.samples;
    printf("{\"thousands a second\": %g, \"CPU a sample, us\": %g, \"frames a stack\": %g, "
           "\"whole stacks, %%\": %g}\n",
           samples * 1e6 / (double)totals.wall_ns, (double)totals.cpu_ns / 1e3 / samples,
           (double)totals.frames / samples, 100 * (double)totals.whole_stacks / samples);

    g_ptr_array_unref(stacks);
    sequencer_free(sequencing);
    loader_finish(files);
    return 0;
}
