/* The driver and the unwinder are given the same samples of real programs, and must agree. So must
 * the driver and /proc/kallsyms, on the kernel's names. */
#include "base/file.h"
#include "base/timespan.h"
#include "event/plan.h"
#include "record/recorder.h"
#include "session/reader.h"
#include "unit.h"

#include <inttypes.h>

enum { CPUS_MAX = 4096, HZ = 2 * EVENT_DEFAULT_HZ };

struct stack {
    uint64_t root, parent, frame;
};

struct comparison {
    GArray *stacks, *frames; /* of struct stack and session_frame, by their numbers */
    struct session_sample walked[CPUS_MAX]; /* the last sample, if it was from the driver */
    unsigned pairs, differences;
};

static struct stack stack_of(const struct comparison *c, uint64_t number)
{
    return g_array_index(c->stacks, struct stack, number);
}

static void add_stacks(struct comparison *c, const struct session_stack *record)
{
    struct stack stack = {.root = stack_of(c, record->parent).root, .parent = record->parent};
    for (size_t i = 0; i < record->count; i++) {
        stack.frame = record->frames[i];
        g_array_append_val(c->stacks, stack);
        stack.parent = c->stacks->len - 1;
    }
}

static void show_sample(const struct comparison *c, const char *source,
                        const struct session_sample *sample)
{
    g_autoptr(GString) text = g_string_new(NULL);
    uint64_t number = sample->stack;
    for (; number >= SESSION_STACK_ROOTS; number = stack_of(c, number).parent) {
        struct session_frame frame =
            g_array_index(c->frames, struct session_frame, stack_of(c, number).frame);
        g_string_append_printf(text, " %" PRIu64 "+%#" PRIx64, frame.image, frame.file_offset);
    }
    g_printerr("%s, of thread %" PRIu64 " at %" PRIu64 ", with root %" PRIu64 ":%s\n", source,
               sample->thread, sample->time_ns, number, text->str);
}

/* Being next in the session is not enough, since a copy that waits for its file is written late. */
static bool are_of_one_interrupt(const struct session_sample *a, const struct session_sample *b)
{
    return a->thread == b->thread &&
           MAX(a->time_ns, b->time_ns) - MIN(a->time_ns, b->time_ns) < NS_PER_SECOND / HZ / 2;
}

/* A sample from the driver has no weight. */
static void compare_sample(struct comparison *c, const struct session_sample *sample)
{
    struct session_sample *walked = &c->walked[sample->cpu_plus_one % CPUS_MAX];
    if (walked->stack != 0 && sample->weight != 0 && are_of_one_interrupt(walked, sample) &&
        stack_of(c, sample->stack).root == STACK_WHOLE) {
        c->pairs++;
        if (sample->stack != walked->stack) {
            c->differences++;
            show_sample(c, "walked", walked);
            show_sample(c, "copied", sample);
        }
    }
    *walked = sample->weight == 0 ? *sample : (struct session_sample){0};
}

static void compare(void *context, const struct session_record *record)
{
    struct comparison *c = context;
    if (record->type == SESSION_FRAME)
        g_array_append_val(c->frames, record->frame);
    else if (record->type == SESSION_STACK)
        add_stacks(c, &record->stack);
    else if (record->type == SESSION_LOSS)
        memset(c->walked, 0, sizeof c->walked);
    else if (record->type == SESSION_SAMPLE)
        compare_sample(c, &record->sample);
}

static bool can_load_driver(void)
{
    if (geteuid() != 0 || !g_file_test("/sys/kernel/btf/vmlinux", G_FILE_TEST_EXISTS))
        g_test_skip("the driver needs root, and a kernel with BTF");
    return !g_test_failed();
}

static struct symbol name_in(kernel_map *map, uint64_t runtime_address)
{
    struct kernel_place place = kernel_map_locate(map, runtime_address, 0);
    const struct symbol *function =
        place.symbols != NULL ? symtab_lookup(place.symbols, place.offset) : NULL;
    return function != NULL ? *function : (struct symbol){.name = ""};
}

static void test_kernel_names(void)
{
    if (!can_load_driver())
        return;
    driver *asked = driver_new((struct driver_options){0}, NULL);
    g_autoptr(kernel_map) listed = kernel_map_new(NULL, NULL);
    g_autoptr(kernel_map) consulted = kernel_map_new(NULL, NULL);
    kernel_map_use_lookup(consulted, driver_kernel_lookup(asked));

    g_autoptr(GRand) chance = g_rand_new_with_seed(SEED);
    g_autofree char *text = file_read_text(KALLSYMS_PATH);
    unsigned named = 0, aliases = 0;
    for (char *rest = text, *line; (line = strsep(&rest, "\n")) != NULL;) {
        bool is_system_call = strstr(line, " __x64_sys_") != NULL;
        if (strchr(line, '[') != NULL || (!is_system_call && below(chance, 30) != 0))
            continue;
        uint64_t address = g_ascii_strtoull(line, NULL, 16) + 1;
        struct symbol expected = name_in(listed, address), found = name_in(consulted, address);
        g_assert_cmphex(found.start, ==, expected.start);
        g_assert_cmphex(found.size, ==, expected.size);
        if (g_str_has_prefix(expected.name, "__x64_sys_"))
            g_assert_cmpstr(found.name, ==, expected.name);
        named += found.size > 0;
        aliases += !g_str_equal(found.name, expected.name);
    }
    driver_free(asked);
    g_assert_cmpuint(aliases * 100, <, named);
}

static void test_program(const void *script)
{
    if (!can_load_driver())
        return;
    g_autofree char *directory = g_dir_make_tmp("opsis-unit-XXXXXX", NULL);
    g_autoptr(event_catalogue) catalogue = event_catalogue_new(SYSFS_PMUS);
    g_autoptr(GArray) events = ARRAY_NEW(struct event_spec);
    g_autoptr(GError) error = NULL;
    struct recorder_options options = {
        .target = TARGET_COMMAND,
        .command = (char *[]){"sh", "-c", (char *)script, NULL},
        .catalogue = catalogue,
        .events = events,
        .frequency_hz = HZ,
        .stacks = STACKS_DRIVER,
        .is_twinned = true,
        .session_directory = directory,
    };

    recorder *recording = recorder_new(&options, &error);
    g_assert_no_error(error);
    g_assert_true(recorder_start(recording, NULL) &&
                  recorder_run(recording, &(struct recorder_summary){0}, NULL));
    g_assert_cmpint(recorder_command_end(recording)->status, ==, 0);
    recorder_free(recording);

    g_autoptr(GArray) stacks = ARRAY_NEW(struct stack);
    for (uint64_t root = 0; root < SESSION_STACK_ROOTS; root++)
        g_array_append_val(stacks, ((struct stack){.root = root}));
    g_autoptr(GArray) frames = g_array_set_size(ARRAY_NEW(struct session_frame), 1);
    g_autofree struct comparison *c = g_new0(struct comparison, 1);
    c->stacks = stacks;
    c->frames = frames;
    g_autofree char *segment = g_build_filename(directory, "samples/current/00000001.opsis", NULL);
    g_assert_true(session_read_segment(segment, SESSION_ALL_TIME,
                                       (struct session_sink){.put = compare, .context = c},
                                       &(struct segment_outcome){0}, NULL));
    remove_tree(directory);

    g_test_message("%u pairs", c->pairs);
    g_assert_cmpuint(c->pairs, >, 200);
    g_assert_cmpuint(c->differences, ==, 0);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/twins/kernel-names", test_kernel_names);
    g_test_add_data_func("/twins/compiler",
                         "echo '#include <regex>' | g++ -O2 -xc++ -S -o /dev/null - -include "
                         "iostream -include future",
                         test_program);
    g_test_add_data_func(
        "/twins/python",
        "/usr/bin/python3 -c 'import json, os, signal, time\n"
        "signal.signal(signal.SIGALRM, lambda *_: None); signal.setitimer(0, 1e-4, 1e-4)\n"
        "while time.process_time() < 0.6: json.loads(json.dumps([{}] * 99)); os.listdir(\"/\")\n"
        "signal.setitimer(0, 0)'",
        test_program);
    return g_test_run();
}
