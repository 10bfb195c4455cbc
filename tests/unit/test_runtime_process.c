/* The phases of a process's runtime: searching, starting, and attached or refused. */
#include "runtime/process.h"

#include "base/timespan.h"
#include "unit.h"

#include <errno.h>

/* The made-up runtime keeps one word, at its only export, which says how far it has got. */
enum progress { IS_STARTING, IS_READY, IS_TOO_OLD };
enum { BIAS = 0x5000, ELF_ADDRESS = 0x40, QUOTA = 10 << 20 };

/* Attaching goes by the later of the sample's time and the clock, so the clock never counts. */
#define FUTURE_NS (UINT64_C(1) << 62)

static struct {
    uint64_t progress;
    bool is_gone;
    unsigned tries, states;
    uint64_t reads; /* that naming a sample makes */
    size_t cache_size;
} toy;

static bool read_toy(G_GNUC_UNUSED void *context, uint64_t address, void *buffer, size_t size)
{
    errno = ENODATA;
    if (toy.is_gone)
        return false;
    memset(buffer, 0, size);
    uint64_t offset = BIAS + ELF_ADDRESS - address;
    if (offset < size && size - offset >= sizeof toy.progress)
        memcpy((uint8_t *)buffer + offset, &toy.progress, sizeof toy.progress);
    return true;
}

/* It marks the layout even when it fails, and each try must be given a zeroed one. */
static void *attach(const struct runtime_target *target, runtime_memory *memory, void *layout,
                    GError **error)
{
    __u64 *words = layout;
    g_assert_cmpuint(words[0], ==, 0);
    words[0] = ++toy.tries;

    uint64_t progress = runtime_memory_word(memory, runtime_target_address(target, "progress"));
    if (progress == IS_TOO_OLD)
        fail(error, ERROR_UNSUPPORTED, "Toy 1 is too old");
    if (progress != IS_READY)
        return NULL;
    toy.states++;
    return g_strdup(target->path);
}

static void free_state(void *state)
{
    toy.states--;
    g_free(state);
}

/* Notes the thread's id and its hint, and leaves a hint that is one higher. Thread 0xbad never
 * finishes, and thread 0xf00 notes for as long as it may. */
static enum walker_turn capture(struct walker *walker, G_GNUC_UNUSED const void *layout)
{
    if (walker->at->tid == 0xbad)
        return WALKER_GO_ON;
    struct runtime_note *note = walker_add_note(walker);
    if (note == NULL)
        return WALKER_FAILED;
    note->object = walker->at->tid;
    note->detail = walker->at->thread_hint++;
    return walker->at->tid == 0xf00 ? WALKER_GO_ON : WALKER_COMPLETE;
}

static bool name(G_GNUC_UNUSED void *state, runtime_memory *memory,
                 G_GNUC_UNUSED const struct runtime_sample *sample, GArray *frames)
{
    uint8_t bytes[4096];
    for (uint64_t i = 0; i < toy.reads && runtime_memory_read(memory, BIAS, bytes, sizeof bytes);)
        i++;
    g_array_append_val(frames, (struct runtime_frame){.function = NULL});
    return true;
}

static size_t cache_size(G_GNUC_UNUSED const void *state)
{
    return toy.cache_size;
}

static const struct runtime_reader reader = {
    .telltale_symbol = "progress",
    .unknown_file = "[toy]",
    .attach = attach,
    .free = free_state,
    .supported = "use Toy 2",
    .capture = capture,
    .name = name,
    .cache_size = cache_size,
};

static const struct runtime runtime = {.language = "Toy", .reader = &reader};

struct fixture {
    runtime_quota *quota;
    runtime_process *process;
    runtime_memory *memory;
    struct runtime_exports *exports;
};

static void set_up(struct fixture *fixture, G_GNUC_UNUSED const void *data)
{
    memset(&toy, 0, sizeof toy);
    runtime_quota *quota = runtime_quota_new(QUOTA);
    *fixture = (struct fixture){
        .quota = quota,
        .process = runtime_process_new((uint32_t)getpid(), quota),
        .memory = runtime_memory_new(),
        .exports = runtime_exports_new(&runtime),
    };
    runtime_exports_add(fixture->exports,
                        (struct runtime_export){.name = "progress", .elf_address = ELF_ADDRESS});
}

static void tear_down(struct fixture *fixture, G_GNUC_UNUSED const void *data)
{
    runtime_exports_free(fixture->exports);
    runtime_memory_free(fixture->memory);
    runtime_process_unref(fixture->process);
    runtime_quota_unref(fixture->quota);
    g_assert_cmpuint(toy.states, ==, 0);
}

static void find(const struct fixture *fixture, enum progress progress)
{
    toy.progress = progress;
    runtime_process_found_in(fixture->process, fixture->exports, BIAS, "/bin/toy",
                             (struct memory_source){.read = read_toy, .id = 1});
}

static bool attach_at(const struct fixture *fixture, uint64_t ms)
{
    return runtime_process_attach(fixture->process, fixture->memory, FUTURE_NS + ms * NS_PER_MS);
}

static void assert_refused(const struct fixture *fixture, enum runtime_lack lack,
                           const char *cause_part, const char *remedy_part)
{
    g_assert_cmpint(runtime_process_refusal(fixture->process), ==, lack);
    g_assert_true(runtime_process_runtime(fixture->process) == &runtime);
    struct runtime_excuse excuse = runtime_process_explain(fixture->process, lack);
    g_assert_true(g_str_has_prefix(excuse.cause, "Toy frames are missing: "));
    g_assert_nonnull(strstr(excuse.cause, cause_part));
    g_assert_nonnull(strstr(excuse.remedy, remedy_part));
    runtime_excuse_clear(&excuse);

    toy.progress = IS_READY;
    toy.is_gone = false;
    g_assert_false(attach_at(fixture, 1000000));
    g_assert_null(runtime_process_attachment(fixture->process));
}

static void test_search(struct fixture *fixture, G_GNUC_UNUSED const void *data)
{
    runtime_process *process = fixture->process;
    g_assert_false(runtime_process_needs_search(process, 0));
    g_assert_true(runtime_process_needs_search(process, 2));
    runtime_process_found_none(process, 1, 2);
    g_assert_true(runtime_process_needs_search(process, 2));
    g_assert_true(runtime_process_is_pending(process));
    runtime_process_found_none(process, 2, 2);
    g_assert_false(runtime_process_is_pending(process));
    g_assert_false(runtime_process_needs_search(process, 2));
    g_assert_true(runtime_process_needs_search(process, 3));
    g_assert_false(attach_at(fixture, 0));
    g_assert_null(runtime_process_runtime(process));
    g_assert_cmpint(runtime_process_refusal(process), ==, LACKS_NOTHING);

    find(fixture, IS_STARTING);
    g_assert_false(runtime_process_needs_search(process, 4));
    g_assert_true(runtime_process_runtime(process) == &runtime);
}

static void test_attaches_once(struct fixture *fixture, G_GNUC_UNUSED const void *data)
{
    find(fixture, IS_STARTING);
    g_assert_false(attach_at(fixture, 0));
    g_assert_null(runtime_process_attachment(fixture->process));
    g_assert_cmpint(runtime_process_refusal(fixture->process), ==, LACKS_NOTHING);

    toy.progress = IS_READY;
    g_assert_true(attach_at(fixture, 1));
    g_assert_false(attach_at(fixture, 2));
    g_assert_cmpuint(toy.tries, ==, 2);

    runtime_process_end(fixture->process);
    const struct runtime_attachment *attachment = runtime_process_attachment(fixture->process);
    g_assert_cmpuint(attachment->layout.words[0], ==, 2);
    g_assert_true(runtime_attachment_captures(attachment));
    g_assert_false(runtime_attachment_owns(attachment, BIAS, false));
}

static void test_slow_start(struct fixture *fixture, G_GNUC_UNUSED const void *data)
{
    enum { START_MS = 64000 };
    find(fixture, IS_STARTING);
    for (uint64_t ms = 0; ms < START_MS; ms++)
        g_assert_false(attach_at(fixture, ms));
    g_assert_cmpuint(toy.tries, <, 200);

    toy.progress = IS_READY;
    g_assert_true(attach_at(fixture, START_MS + START_MS / 16));
}

static void test_not_understood(struct fixture *fixture, G_GNUC_UNUSED const void *data)
{
    find(fixture, IS_TOO_OLD);
    g_assert_false(attach_at(fixture, 0));
    assert_refused(fixture, LACKS_SUPPORT, "Toy 1 is too old", "use Toy 2");
}

static void test_gone_while_starting(struct fixture *fixture, G_GNUC_UNUSED const void *data)
{
    find(fixture, IS_STARTING);
    g_assert_false(attach_at(fixture, 0));
    toy.is_gone = true;
    g_assert_false(attach_at(fixture, 1));
    assert_refused(fixture, LACKS_ACCESS, "ended before", "longer");
}

/* The tests below open this very process's memory. */
static void find_in_this_process(const struct fixture *fixture, const uint64_t *progress)
{
    runtime_process_found(fixture->process, fixture->exports, (uintptr_t)progress - ELF_ADDRESS,
                          "/bin/toy");
}

static void test_first_finding_counts(struct fixture *fixture, G_GNUC_UNUSED const void *data)
{
    static const uint64_t ready = IS_READY, too_old = IS_TOO_OLD;
    find_in_this_process(fixture, &ready);
    find_in_this_process(fixture, &too_old);
    g_assert_true(attach_at(fixture, 0));
}

static void test_pid_that_is_reused(struct fixture *fixture, G_GNUC_UNUSED const void *data)
{
    static const uint64_t ready = IS_READY;
    runtime_process_end(fixture->process);
    find_in_this_process(fixture, &ready);
    assert_refused(fixture, LACKS_ACCESS, "ended before", "longer");
}

static bool capture_thread(const struct fixture *fixture, struct walker_host *host, uint32_t tid)
{
    walker_host_begin(host, fixture->memory);
    return runtime_process_capture(fixture->process, host, tid, 0x7000);
}

static void test_each_thread_has_a_hint(struct fixture *fixture, G_GNUC_UNUSED const void *data)
{
    static const struct {
        uint32_t tid, hint;
    } captures[] = {
        {.tid = 1, .hint = 0}, {.tid = 1, .hint = 1}, {.tid = 2, .hint = 0}, {.tid = 1, .hint = 2}};
    g_autofree struct walker_host *host = g_new(struct walker_host, 1);
    find(fixture, IS_READY);
    g_assert_true(attach_at(fixture, 0));
    for (size_t i = 0; i < G_N_ELEMENTS(captures); i++) {
        g_assert_true(capture_thread(fixture, host, captures[i].tid));
        g_assert_cmpuint(host->note_count, ==, 1);
        g_assert_cmpuint(host->notes[0].object, ==, captures[i].tid);
        g_assert_cmpuint(host->notes[0].detail, ==, captures[i].hint);
    }
}

static void test_every_capture_ends(struct fixture *fixture, G_GNUC_UNUSED const void *data)
{
    g_autofree struct walker_host *host = g_new(struct walker_host, 1);
    find(fixture, IS_READY);
    g_assert_true(attach_at(fixture, 0));
    g_assert_false(capture_thread(fixture, host, 0xbad));
    g_assert_false(capture_thread(fixture, host, 0xf00));
    g_assert_cmpuint(host->note_count, ==, RUNTIME_NOTES_MAX);
}

/* No two of the toy's notes are alike, so only a thread that has just one has stayed in its frames.
 */
static void test_two_captures_must_agree(struct fixture *fixture, G_GNUC_UNUSED const void *data)
{
    g_autofree struct walker_host *host = g_new(struct walker_host, 1);
    bool is_complete = false;
    find(fixture, IS_READY);
    g_assert_true(attach_at(fixture, 0));
    walker_host_begin(host, fixture->memory);
    g_assert_true(runtime_process_capture_twice(fixture->process, host, 1, 0x7000, &is_complete));
    g_assert_true(is_complete);
    g_assert_cmpuint(host->note_count, ==, 1);

    walker_host_begin(host, fixture->memory);
    g_assert_false(
        runtime_process_capture_twice(fixture->process, host, 0xf00, 0x7000, &is_complete));
}

/* Returns whether the sample got its frame. */
static bool name_at(const struct fixture *fixture, uint64_t ms)
{
    g_autoptr(GArray) frames = g_array_new(false, false, sizeof(struct runtime_frame));
    runtime_memory_begin(fixture->memory, runtime_process_attachment(fixture->process)->source,
                         ms * NS_PER_MS);
    enum runtime_lack lack = runtime_process_name(fixture->process, fixture->memory,
                                                  &(struct runtime_sample){0}, frames);
    g_assert_cmpint(lack, ==, frames->len > 0 ? LACKS_NAME : LACKS_ALLOWANCE);
    return frames->len > 0;
}

static void test_endless_naming_is_cut_off(struct fixture *fixture, G_GNUC_UNUSED const void *data)
{
    find(fixture, IS_READY);
    g_assert_true(attach_at(fixture, 0));
    toy.reads = UINT64_MAX;
    for (uint64_t ms = 0; ms < 100; ms++)
        g_assert_false(name_at(fixture, ms));
    toy.reads = 1;
    g_assert_false(name_at(fixture, 100));
    g_assert_true(name_at(fixture, 1000));
}

static void test_slow_naming_gets_a_share(struct fixture *fixture, G_GNUC_UNUSED const void *data)
{
    find(fixture, IS_READY);
    g_assert_true(attach_at(fixture, 0));
    toy.reads = 50; /* a fifth of a millisecond */
    for (uint64_t i = 0; i < 20000; i++)
        g_assert_true(name_at(fixture, 0));

    toy.reads = 2500; /* ten milliseconds */
    unsigned named = 0;
    for (uint64_t ms = 0; ms < 10000; ms++)
        named += name_at(fixture, ms);
    g_assert_cmpuint(named, >, 250);
    g_assert_cmpuint(named, <, 350);
}

static void test_memory_is_shared(struct fixture *fixture, G_GNUC_UNUSED const void *data)
{
    find(fixture, IS_READY);
    g_assert_true(attach_at(fixture, 0));
    struct runtime_allowance other = runtime_allowance_open(fixture->quota);
    runtime_allowance_charge(&other, 0, 0, QUOTA + 1);
    g_assert_true(name_at(fixture, 0));

    toy.cache_size = QUOTA / 2;
    g_assert_true(name_at(fixture, 1));
    g_assert_false(name_at(fixture, 2));
    runtime_allowance_close(&other);
    g_assert_true(name_at(fixture, 3));
}

static void add(const char *path, void (*test)(struct fixture *, const void *))
{
    g_test_add(path, struct fixture, NULL, set_up, test, tear_down);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    add("/process/search", test_search);
    add("/process/attaches-once", test_attaches_once);
    add("/process/slow-start", test_slow_start);
    add("/process/not-understood", test_not_understood);
    add("/process/gone-while-starting", test_gone_while_starting);
    add("/process/first-finding-counts", test_first_finding_counts);
    add("/process/pid-is-reused", test_pid_that_is_reused);
    add("/process/capture/hints", test_each_thread_has_a_hint);
    add("/process/capture/ends", test_every_capture_ends);
    add("/process/capture/twice", test_two_captures_must_agree);
    add("/process/allowance/endless", test_endless_naming_is_cut_off);
    add("/process/allowance/slow", test_slow_naming_gets_a_share);
    add("/process/allowance/memory", test_memory_is_shared);
    return g_test_run();
}
