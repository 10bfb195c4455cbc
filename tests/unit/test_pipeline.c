/* What the pipeline writes when a resolver, a file or the output is slow. recording_script.h
 * explains the scripts, transcript.h the results, and small_program.s the addresses.
 *
 * A live pipeline looks for files under /proc/PID, so the processes here have IDs that Linux never
 * gives. */
#include "base/cores.h"
#include "gate.h"
#include "pipeline/backlog.h"
#include "recording_script.h"
#include "runtime/exports.h"
#include "runtime/process.h"
#include "unit.h"
#include "unwind/stated_block.h"

#define WHOLE_STACK "0x1304 pc=0x1304 copy=0x1409,0,0x1005"

WRAP(backlog_new);
WRAP(elf_file_open);
WRAP(runtime_exports_read);
WRAP(runtime_process_found);
WRAP(segment_rotator_put);
WRAP(stated_block_read);

static size_t backlog_memory; /* if not 0, it replaces the pipeline's choice */
static struct gate output;
static struct gate opening, reading; /* of the file "slow", which is never taken for stalled */
static struct gate stall;            /* of opening the file "stalled" */
static bool slow_file_has_runtime;
static int runtimes_found;

#define SLOW_FILE_WAKES_US (10 * G_TIME_SPAN_MILLISECOND)

backlog *wrapped_backlog_new(size_t memory_max)
{
    return real_backlog_new(backlog_memory ?: memory_max);
}

void wrapped_segment_rotator_put(segment_rotator *self, const struct sequenced_item *item)
{
    gate_pass(&output);
    real_segment_rotator_put(self, item);
}

elf_file *wrapped_elf_file_open(const char *path, GError **error)
{
    if (g_str_has_suffix(path, "/slow"))
        gate_pass_waking(&opening, SLOW_FILE_WAKES_US);
    if (g_str_has_suffix(path, "/stalled"))
        gate_pass(&stall);
    return real_elf_file_open(path, error);
}

stated_block *wrapped_stated_block_read(binary *code, uint64_t elf_address)
{
    if (g_str_has_suffix(elf_file_facts(binary_file(code))->path, "/slow"))
        gate_pass_waking(&reading, SLOW_FILE_WAKES_US);
    return real_stated_block_read(code, elf_address);
}

struct runtime_exports *wrapped_runtime_exports_read(elf_file *file)
{
    static const struct runtime unreadable = {0};
    bool has_runtime =
        slow_file_has_runtime && g_str_has_suffix(elf_file_facts(file)->path, "/slow");
    return has_runtime ? runtime_exports_new(&unreadable) : NULL;
}

void wrapped_runtime_process_found(G_GNUC_UNUSED runtime_process *self,
                                   G_GNUC_UNUSED const struct runtime_exports *exports,
                                   G_GNUC_UNUSED uint64_t bias, const char *path)
{
    g_assert_true(g_str_has_suffix(path, "/slow"));
    g_atomic_int_inc(&runtimes_found);
}

static recording_player *start_live(size_t memory)
{
    backlog_memory = memory;
    return recording_player_new(true, (struct miss_listener){0});
}

/* Waits until all events so far are written, and have left the backlog. The emitter gives back the
 * memory of a batch only after it has answered for it, hence the second request. */
static struct recording_counts drain(recording_player *player)
{
    static uint64_t ticket;
    struct recording_counts counts;
    pipeline *stages = recording_player_pipeline(player);
    pipeline_flush(stages, 0, ++ticket);
    pipeline_flush(stages, 0, ++ticket);
    g_assert_true(pipeline_await(stages, ticket, DEADLINE_US, &counts, NULL));
    return counts;
}

/* Returns the transcript, without the lines that mark where a flush began a segment. */
static char *finish(recording_player *player)
{
    g_autofree char *transcribed = recording_player_finish(player);
    backlog_memory = 0;
    GString *text = g_string_new(transcribed);
    g_string_replace(text, "segment\n", "", 0);
    return g_string_free(text, FALSE);
}

/* A random stream. */

struct stream {
    GRand *chance;
    unsigned time_ms;
    unsigned samples, throttlings;
};

static void add_random_sample(struct stream *stream, unsigned pid, GString *script)
{
    static const char *const stacks[] = {
        WHOLE_STACK,
        "0x1308 pc=0x1308 fp=0x7008 copy=0x1209,0x7018,0x1109,0,0x1005",
        "0x5304 pc=0x5304 copy=0x5409,0,0x1409,0,0x1005",
        "0x1304 pc=0x1304 copy=0x1409 full",
        "0x1903 pc=0x1903 copy=0x1005",
        "k+0x204 kernel=k+0x204,k+0x108 pc=0x5304 copy=0x1005",
        "0x1204 walk=0x1204,0x1109,0x1005",
    };
    g_string_append_printf(script, "sample %u %s weight=%u\n", pid,
                           stacks[below(stream->chance, G_N_ELEMENTS(stacks))], ++stream->samples);
}

static void add_random_event(struct stream *stream, GString *script)
{
    enum { FIRST_PID = 5000001, PROCESSES = 6 };
    static const char *const files[] = {"a", "b", "c"};
    unsigned time_ms = ++stream->time_ms;
    unsigned pid = FIRST_PID + below(stream->chance, PROCESSES);
    const char *file = files[below(stream->chance, G_N_ELEMENTS(files))];

    g_string_append_printf(script, "%u ", time_ms);
    switch (below(stream->chance, 40)) {
    case 0:
        g_string_append_printf(script, "exec %u %s\n%u map %u %s 0x1000\n", pid, file, time_ms, pid,
                               file);
        break;
    case 1:
    case 2:
        g_string_append_printf(script, "map %u %s 0x5000\n", pid, file);
        break;
    case 3:
        g_string_append_printf(script, "exit %u\n%u fork %u %u\n", pid, time_ms, pid,
                               pid == FIRST_PID ? FIRST_PID + 1 : FIRST_PID);
        break;
    case 4:
        g_string_append_printf(script, "rename %u name%u\n", pid, time_ms);
        break;
    case 5:
        g_string_append_printf(script, "command %u command%u\n", pid, time_ms);
        break;
    case 6:
        g_string_append(script, "throttled\n");
        stream->throttlings++;
        break;
    default:
        add_random_sample(stream, pid, script);
    }
}

static void play_random_events(recording_player *player, struct stream *stream, unsigned count)
{
    g_autoptr(GString) script = g_string_new("");
    for (unsigned i = 0; i < count; i++)
        add_random_event(stream, script);
    recording_player_play(player, script->str);
}

/* Several resolvers. */

/* The first resolver to unwind a stack waits there until others have done later batches. */
enum { OVERTAKING_STACKS = 1000 };
static struct gate first_resolver;
static int unwound_stacks; /* atomic */

static void delay_first_resolver(G_GNUC_UNUSED void *context, G_GNUC_UNUSED code_cache *cache,
                                 G_GNUC_UNUSED const struct code_frame *frames,
                                 G_GNUC_UNUSED size_t count)
{
    int earlier = g_atomic_int_add(&unwound_stacks, 1);
    if (earlier == 0)
        gate_pass(&first_resolver);
    else if (earlier == OVERTAKING_STACKS)
        gate_open(&first_resolver);
}

/* Another resolver is put to work when a batch is added while one has been waiting for a time. */
static char *record_random_stream(recording_player *player)
{
    g_autoptr(GRand) chance = g_rand_new_with_seed(SEED);
    struct stream stream = {.chance = chance};
    recording_player_play(player, "0 list-processes\n");
    play_random_events(player, &stream, 2000);
    g_usleep(100 * G_TIME_SPAN_MILLISECOND);
    play_random_events(player, &stream, 4000);
    return recording_player_finish(player);
}

/* A pipeline has at most as many resolvers as its maker has cores. */
static recording_player *start_with_one_resolver(void)
{
    cpu_set_t all, one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    g_assert_no_errno(sched_getaffinity(0, sizeof all, &all));
    g_assert_no_errno(sched_setaffinity(0, sizeof one, &one));
    recording_player *player = recording_player_new(false, (struct miss_listener){0});
    recording_player_pipeline(player);
    g_assert_no_errno(sched_setaffinity(0, sizeof all, &all));
    return player;
}

static void test_several_resolvers_write_what_one_does(void)
{
    if (cores_usable() < 2) {
        g_test_skip("with one core there is only one resolver");
        return;
    }
    g_autofree char *by_one = record_random_stream(start_with_one_resolver());
    g_assert_nonnull(strstr(by_one, " whole: b+0x1304 leaf < b+0x1409 frameless < a+0x1409 "));

    gate_close(&first_resolver);
    g_autofree char *by_several = record_random_stream(
        recording_player_new(false, (struct miss_listener){.unwound = delay_first_resolver}));
    g_assert_cmpint(g_atomic_int_get(&unwound_stacks), >, OVERTAKING_STACKS);

    g_auto(GStrv) expected = g_strsplit(by_one, "\n", -1);
    g_auto(GStrv) found = g_strsplit(by_several, "\n", -1);
    for (size_t i = 0; expected[i] != NULL || found[i] != NULL; i++)
        g_assert_cmpstr(found[i], ==, expected[i]);
}

/* Slow output. */

static void test_every_sample_is_written_or_lost(void)
{
    g_autoptr(GRand) chance = g_rand_new_with_seed(SEED);
    struct stream stream = {.chance = chance};
    recording_player *player = start_live(100 << 10);
    for (unsigned round = 0; round < 3; round++) {
        gate_close(&output);
        play_random_events(player, &stream, 1500);
        gate_open(&output);
        play_random_events(player, &stream, 1500);
    }
    struct recording_counts counts = drain(player);
    g_free(finish(player));

    g_assert_cmpuint(counts.samples, >, 0);
    g_assert_cmpuint(counts.losses[LOSS_SAMPLES], >, 0);
    g_assert_cmpuint(counts.samples + counts.losses[LOSS_SAMPLES], ==, stream.samples);
    g_assert_cmpuint(counts.losses[LOSS_THROTTLED], ==, stream.throttlings);
}

/* One item fills this backlog, so it has room again only if every byte is given back. */
static void fill_backlog(recording_player *player)
{
    gate_close(&output);
    recording_player_play(player, "1 exec 5000001 a\n"
                                  "1 map 5000001 a 0x1000\n"
                                  "2 sample 5000001 0x1304\n");
    pipeline_offer(recording_player_pipeline(player));
}

static void test_only_samples_are_dropped(void)
{
    recording_player *player = start_live(1);
    fill_backlog(player);
    recording_player_play(player, "3 list-processes\n"
                                  "3 sample 5000001 0x1304\n"
                                  "4 exec 5000002 b\n"
                                  "4 map 5000002 b 0x1000\n"
                                  "4 command 5000002 'b --fast'\n"
                                  "5 sample 5000002 " WHOLE_STACK "\n"
                                  "6 bpf m+0x5000 0x100 name=filter\n"
                                  "7 lost 40\n"
                                  "8 throttled\n");
    gate_open(&output);
    drain(player);
    recording_player_play(player, "9 sample 5000002 m+0x5004\n");

    g_autofree char *found = finish(player);
    g_assert_cmpstr(found, ==,
                    "2 5000001/5000001 a a flat: a+0x1304 leaf\n"
                    "process 5000001 started=1 parent=0 a ''\n"
                    "7 loss samples 40\n"
                    "8 loss throttled 1\n"
                    "5 loss samples 2\n"
                    "9 5000002/5000002 b b flat: [bpf]+0x100000004 filter\n"
                    "process 5000002 started=4 parent=0 b 'b --fast'\n");
}

/* The later sample of the wait has to bring the stack that the dropped one would have brought. */
static void test_wait_outlasts_its_dropped_samples(void)
{
    recording_player *player = start_live(1);
    recording_player_play(player, "0 wall 1\n");
    fill_backlog(player);
    recording_player_play(player, "3 sample 5000001 " WHOLE_STACK " blocked\n"
                                  "3 switch-out 5000001 blocked\n"
                                  "8 tick\n");
    gate_open(&output);
    drain(player);
    recording_player_play(player, "10 switch-in 5000001\n");

    g_autofree char *found = finish(player);
    g_assert_cmpstr(found, ==,
                    "2 5000001/5000001 a a flat: a+0x1304 leaf\n"
                    "3 loss samples 5\n"
                    "8 5000001/5000001 a a blocked count=2 weight=2 duration=2"
                    " whole: a+0x1304 leaf < a+0x1409 frameless < a+0x1005 _start\n");
}

/* Slow files. */

/* Process 5000001 runs `a`, which has been opened, so its flat samples never wait for the loader.
 */
static recording_player *start_with_open_file(void)
{
    recording_player *player = start_live(0);
    recording_player_play(player, "1 exec 5000001 a\n"
                                  "1 map 5000001 a 0x1000\n"
                                  "2 sample 5000001 0x1304\n");
    drain(player);
    return player;
}

/* Unlike drain(), it does not ask for the stacks that are held. */
static void await_samples(recording_player *player, uint64_t samples)
{
    pipeline *stages = recording_player_pipeline(player);
    pipeline_flush(stages, 0, 0);
    int64_t until_us = g_get_monotonic_time() + DEADLINE_US;
    struct recording_counts counts = {0};
    while (counts.samples < samples) {
        g_assert_cmpint(g_get_monotonic_time(), <, until_us);
        g_usleep(G_TIME_SPAN_MILLISECOND);
        pipeline_await(stages, 0, 0, &counts, NULL);
    }
    g_assert_cmpuint(counts.samples, ==, samples);
}

static void test_held_stacks_come_out_whole(const void *data)
{
    struct gate *file = (struct gate *)data;
    recording_player *player = start_with_open_file();
    gate_close(file);
    recording_player_play(player, "3 exec 5000002 slow\n"
                                  "3 map 5000002 slow 0x1000\n"
                                  "4 sample 5000002 " WHOLE_STACK "\n"
                                  "5 sample 5000001 0x1204\n"
                                  "6 sample 5000002 0x1308 pc=0x1308 copy=0x1005\n"
                                  "7 exec 5000002 a\n"
                                  "8 sample 5000001 0x1104\n");
    await_samples(player, 3);
    gate_open(file);

    g_autofree char *found = finish(player);
    g_assert_cmpstr(found, ==,
                    "2 5000001/5000001 a a flat: a+0x1304 leaf\n"
                    "5 5000001/5000001 a a flat: a+0x1204 work\n"
                    "8 5000001/5000001 a a flat: a+0x1104 main\n"
                    "4 5000002/5000002 slow slow whole: slow+0x1304 leaf"
                    " < slow+0x1409 frameless < slow+0x1005 _start\n"
                    "6 5000002/5000002 slow slow whole: slow+0x1308 leaf < slow+0x1005 _start\n");
}

/* A file that is mapped after the slow one is searched before it. */
static void test_runtime_is_found_in_a_file_that_opens_late(void)
{
    slow_file_has_runtime = true;
    recording_player *player = start_live(0);
    recording_player_play(player, "0 read-runtimes\n"
                                  "1 exec 5000001 a\n"
                                  "1 map 5000001 a 0x1000\n"
                                  "2 sample 5000001 0x1304\n");
    drain(player);
    gate_close(&opening);
    recording_player_play(player, "3 map 5000001 slow 0x5000\n"
                                  "3 map 5000001 a 0x9000\n"
                                  "4 sample 5000001 0x1204\n");
    await_samples(player, 2);
    g_assert_cmpint(g_atomic_int_get(&runtimes_found), ==, 0);

    gate_open(&opening);
    recording_player_play(player, "5 sample 5000001 0x5304\n");
    drain(player);
    recording_player_play(player, "6 sample 5000001 0x1204\n");
    g_free(finish(player));
    g_assert_cmpint(g_atomic_int_get(&runtimes_found), >, 0);
    slow_file_has_runtime = false;
}

/* If the process's end overtook the held sample, the process would be listed once more. */
static void test_stalled_file_costs_only_its_stacks(void)
{
    recording_player *player = start_with_open_file();
    gate_close(&stall);
    recording_player_play(player, "3 list-processes\n"
                                  "3 map 5000001 stalled 0x5000\n"
                                  "4 sample 5000001 0x1204\n"
                                  "5 sample 5000001 0x5304 pc=0x5304 copy=0x1005\n");
    g_autofree char *found = finish(player);
    gate_open(&stall);
    g_assert_cmpstr(found, ==,
                    "2 5000001/5000001 a a flat: a+0x1304 leaf\n"
                    "process 5000001 started=1 parent=0 a ''\n"
                    "4 5000001/5000001 a a flat: a+0x1204 work\n"
                    "5 5000001/5000001 a a stalled: stalled+0x1304\n"
                    "process 5000001 started=1 parent=0 a ''\n"
                    "note stalled: its file system stopped answering; record again when it does,"
                    " or run a copy that is on a local disk\n");
}

static void test_held_stack_keeps_its_bpf_name(void)
{
    recording_player *player = start_with_open_file();
    gate_close(&stall);
    recording_player_play(player,
                          "3 map 5000001 stalled 0x5000\n"
                          "3 bpf m+0x5000 0x100 name=first\n"
                          "4 sample 5000001 m+0x5004 kernel=m+0x5004 pc=0x5304 copy=0x1005\n"
                          "5 bpf m+0x5000 0x100\n"
                          "5 bpf m+0x5000 0x100 name=second\n"
                          "6 sample 5000001 0x1204\n");
    g_autofree char *found = finish(player);
    gate_open(&stall);
    if (strstr(found, " first ") == NULL)
        g_test_fail_printf("the sample at 4 is not in the function 'first':\n%s", found);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/resolvers/several-write-what-one-does",
                    test_several_resolvers_write_what_one_does);
    g_test_add_func("/slow-file/that-stalls-costs-only-its-stacks",
                    test_stalled_file_costs_only_its_stacks);
    g_test_add_data_func("/slow-file/held-stacks-come-out-whole-once-it-is-open", &opening,
                         test_held_stacks_come_out_whole);
    g_test_add_data_func("/slow-file/held-stacks-come-out-whole-once-it-is-read", &reading,
                         test_held_stacks_come_out_whole);
    g_test_add_func("/slow-file/its-runtime-is-found-once-it-is-open",
                    test_runtime_is_found_in_a_file_that_opens_late);
    g_test_add_func("/slow-file/a-held-stack-keeps-its-bpf-name",
                    test_held_stack_keeps_its_bpf_name);
    g_test_add_func("/slow-output/every-sample-is-written-or-lost",
                    test_every_sample_is_written_or_lost);
    g_test_add_func("/slow-output/only-samples-are-dropped", test_only_samples_are_dropped);
    g_test_add_func("/slow-output/a-wait-outlasts-its-dropped-samples",
                    test_wait_outlasts_its_dropped_samples);
    return g_test_run();
}
