/* Slices of a small profile, and what is computed from them. */
#include "unit.h"

#include "profile/builder.h"
#include "profile/call_tree.h"
#include "profile/naming.h"
#include "profile/neighbours.h"
#include "profile/table.h"

enum { FUNCTION_SIZE = 16, FUNCTIONS = 3, PERIOD = 10 };

/* Each function is a letter, and a stack is written outermost first. Process 0 is the idle task. */
static const struct sampled {
    const char *stack;
    uint64_t pid, samples;
} sampled[] = {
    {"ab", 1, 1}, {"abb", 1, 2}, {"abbc", 2, 4}, {"ac", 2, 8}, {"c", 0, 16},
};

static void put_definitions(struct session_sink sink, struct session_run run, const char *path)
{
    SESSION_PUT(sink, SESSION_RUN, .run = run);
    SESSION_PUT(sink, SESSION_EVENT, .event = {.name = "cycles", .period = PERIOD});
    SESSION_PUT(sink, SESSION_IMAGE, .image = {.kind = IMAGE_ANONYMOUS, .path = path});
    for (uint64_t pid = 0; pid <= 2; pid++) {
        SESSION_PUT(sink, SESSION_PROCESS, .process = {.pid = pid});
        SESSION_PUT(sink, SESSION_THREAD, .thread = {.process = pid + 1, .tid = pid});
    }
    for (uint64_t i = 0; i < FUNCTIONS; i++) {
        char name[] = {(char)('a' + i), '\0'};
        SESSION_PUT(sink, SESSION_SYMBOL,
                    .symbol = {
                        .image = 1,
                        .file_offset = i * FUNCTION_SIZE,
                        .size = FUNCTION_SIZE,
                        .name = name,
                    });
        SESSION_PUT(sink, SESSION_FRAME, .frame = {.image = 1, .file_offset = i * FUNCTION_SIZE});
    }
}

static const struct profile *make_profile(struct session_run run, const char *path)
{
    struct profile *profile = profile_new();
    profile_builder *builder = profile_builder_new(profile);
    struct session_sink sink = profile_builder_sink(builder);
    put_definitions(sink, run, path);

    uint64_t last_stack = SESSION_STACK_ROOTS - 1;
    for (const struct sampled *row = sampled; row < sampled + G_N_ELEMENTS(sampled); row++) {
        uint32_t frames[8];
        size_t depth = strlen(row->stack);
        for (size_t i = 0; i < depth; i++)
            frames[i] = (uint32_t)(row->stack[i] - 'a' + 1);
        SESSION_PUT(sink, SESSION_STACK,
                    .stack = {.parent = STACK_WHOLE, .frames = frames, .count = depth});
        last_stack += depth;
        SESSION_PUT(sink, SESSION_SAMPLE,
                    .sample = {
                        .event = 1,
                        .stack = last_stack,
                        .count = row->samples,
                        .weight = row->samples * PERIOD,
                        .thread = row->pid + 1,
                    });
    }
    profile_builder_finish(builder);
    profile_name_frames(profile);
    return profile;
}

static const struct profile *make_plain_profile(void)
{
    return make_profile((struct session_run){.flags = RUN_STACKS}, "code");
}

static const struct profile_function *function_named(const struct profile *profile, char letter)
{
    return letter != '\0' ? profile->functions->pdata[letter - 'a'] : NULL;
}

static const struct narrowing {
    const char *path;
    bool drops_idle;
    char function;
    uint32_t pid;
    uint64_t samples;
} narrowings[] = {
    {"/slice/everything", false, '\0', 0, 31}, {"/slice/without-idle", true, '\0', 0, 15},
    {"/slice/process", false, '\0', 2, 12},    {"/slice/function", true, 'c', 0, 12},
    {"/slice/nothing", false, 'c', 1, 0},
};

static void test_narrowing(const void *data)
{
    const struct narrowing *row = data;
    g_autoptr(profile_t) profile = make_plain_profile();
    struct slice_filter filter = {
        .drops_idle = row->drops_idle,
        .pid = row->pid,
        .function = function_named(profile, row->function),
    };
    g_auto(profile_slice) slice = profile_slice_narrow(&profile->selected, filter);
    g_assert_cmpuint(profile_slice_total(&slice).samples, ==, row->samples);

    /* The table needs the slice no longer, and neither has touched the profile. */
    g_autoptr(profile_table) table =
        profile_table_new(&slice, &(struct table_request){.level = LEVEL_FUNCTION});
    profile_slice_clear(&slice);
    uint64_t in_rows = 0;
    for (unsigned i = 0; i < table->rows->len; i++)
        in_rows += ((const struct row *)table->rows->pdata[i])->cells[0].self.samples;
    g_assert_cmpuint(in_rows, ==, row->samples);
    g_assert_cmpuint(profile_slice_total(&table->slice).samples, ==, row->samples);
    g_assert_cmpuint(profile_slice_total(&profile->selected).samples, ==, 31);
}

static void test_recursive_call_counts_once(void)
{
    g_autoptr(profile_t) profile = make_plain_profile();
    g_auto(function_neighbours) of_b =
        function_neighbours_make(&profile->selected, function_named(profile, 'b'));
    g_assert_cmpuint(of_b.itself.total, ==, 7 * PERIOD);
    g_assert_cmpuint(of_b.itself.self, ==, 3 * PERIOD);
    g_assert_cmpuint(of_b.callers[0].total, ==, 7 * PERIOD);
    g_assert_cmpuint(of_b.callers[0].self, ==, 1 * PERIOD);
    g_assert_cmpuint(of_b.callees[1].total, ==, 6 * PERIOD);
    g_assert_cmpuint(of_b.callees[2].total, ==, 4 * PERIOD);
}

static uint32_t add_by_letter(void *tree, uint32_t parent,
                              const struct dictionary_location *location)
{
    return call_tree_child(tree, parent,
                           (uint32_t)dictionary_outermost_line(location)->function->name[0]);
}

/* The stack "ab" is in both processes, and must be added below each. */
static void test_call_tree_by_process(void)
{
    g_autoptr(profile_t) profile = make_plain_profile();
    g_autoptr(dictionary) names = dictionary_new(&profile->selected, DETAIL_FUNCTIONS);
    g_auto(call_tree) tree = call_tree_make();
    g_autoptr(stack_adder) stacks = stack_adder_new(profile, names, add_by_letter, &tree);
    SLICE_FOR_EACH (tally, &profile->selected) {
        uint32_t pid = profile_context(profile, tally)->thread->process->pid;
        uint32_t top = call_tree_child(&tree, CALL_TREE_ROOT, '0' + pid);
        call_tree_count(&tree, stack_adder_add(stacks, top, tally->stack), profile, tally);
    }
    call_tree_sum(&tree);

    g_autoptr(GString) text = g_string_new(NULL);
    for (uint32_t i = 1; i < call_tree_size(&tree); i++)
        g_string_append_printf(text, " %c:%u", (char)call_tree_node(&tree, i).label,
                               (unsigned)call_tree_amounts(&tree, i)->total.samples);
    g_assert_cmpstr(text->str, ==, " 1:3 a:3 b:3 b:2 2:12 a:12 b:4 b:4 c:4 c:8 0:16 c:16");
    g_assert_cmpuint(call_tree_amounts(&tree, CALL_TREE_ROOT)->total.samples, ==, 31);
}

/* These are the words of sessions that exist, so none may be changed here. */
static const struct wording {
    const char *path, *writer, *unwinder, *image, *lasting_name;
    bool is_from_perf, used_driver;
} wordings[] = {
    {"/recorded-text/perf", "perf, and imported by Opsis 0.1.0", "", "/lib/libc.so.6", "libc.so",
     true, false},
    {"/recorded-text/driver", "Opsis 0.1.0",
     "call frame information, in the kernel by the driver; what that", "/bin/cc", "cc", false,
     true},
    {"/recorded-text/anonymous", "OProfile 1", NULL, "anon (tgid:7 range:0x1000-0x2000)", "anon",
     false, false},
};

static void test_wording(const void *data)
{
    const struct wording *row = data;
    struct session_run run = {.writer = row->writer, .unwinder = row->unwinder};
    g_autoptr(profile_t) profile = make_profile(run, row->image);
    g_assert_cmpint(profile_recording_at(profile, 0)->is_from_perf, ==, row->is_from_perf);
    g_assert_cmpint(profile_recording_at(profile, 0)->used_driver, ==, row->used_driver);
    g_assert_cmpstr(function_named(profile, 'a')->image->lasting_name, ==, row->lasting_name);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(narrowings); i++)
        g_test_add_data_func(narrowings[i].path, &narrowings[i], test_narrowing);
    for (size_t i = 0; i < G_N_ELEMENTS(wordings); i++)
        g_test_add_data_func(wordings[i].path, &wordings[i], test_wording);
    g_test_add_func("/neighbours/recursive-call-counts-once", test_recursive_call_counts_once);
    g_test_add_func("/call-tree/by-process", test_call_tree_by_process);
    return g_test_run();
}
