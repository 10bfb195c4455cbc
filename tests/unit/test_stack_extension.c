/* Records of the driver and the kernel in, the stack and the notes of the last sample out. */
#include "record/stack_extension.h"

/* A stack is written as one character for each unit of this many bytes, and '.' for zeros. */
enum { UNIT = 4096, COPY_UNITS = 4, STEPS_MAX = 6 };
#define STACK_POINTER UINT64_C(0x7ffc00100000)

struct step {
    enum { END, PIECE, CAPTURE, SAMPLE, LOSS } kind;
    uint32_t cpu, tid;
    uint64_t deeper_by; /* how far its stack pointer is below STACK_POINTER */
    int64_t unit;       /* where a piece starts, from its stack pointer */
    const char *stack;
    const char *notes; /* the object of each is a character */
    bool has_failed;
};

#define PIECE_AT(at, text, ...)                                   \
    {                                                             \
        .kind = PIECE, .unit = (at), .stack = (text), __VA_ARGS__ \
    }
#define SAMPLE_OF(text, ...)                         \
    {                                                \
        .kind = SAMPLE, .stack = (text), __VA_ARGS__ \
    }
#define CAPTURE_OF(text, ...)                         \
    {                                                 \
        .kind = CAPTURE, .notes = (text), __VA_ARGS__ \
    }

enum { LAST_UNIT = DRIVER_STACK_SIZE_MAX / UNIT - 1 };

static const struct row {
    const char *name, *expected;
    const char *notes; /* or NULL if it must have none */
    enum capture capture;
    struct step steps[STEPS_MAX];
} rows[] = {
    {.name = "no-pieces", .expected = "abcd", .steps = {SAMPLE_OF("abcd")}},
    {.name = "in-order",
     .expected = "abcdefg",
     .steps = {PIECE_AT(4, "ef"), PIECE_AT(6, "g"), SAMPLE_OF("abcd")}},
    {.name = "overlaps-the-copy",
     .expected = "abcde",
     .steps = {PIECE_AT(3, "xe"), SAMPLE_OF("abcd")}},
    {.name = "within-the-copy", .expected = "abcd", .steps = {PIECE_AT(2, "x"), SAMPLE_OF("abcd")}},
    {.name = "empty-copy", .expected = ".bc", .steps = {PIECE_AT(1, "bc"), SAMPLE_OF("")}},
    {.name = "holes-show-nothing-of-an-earlier-stack",
     .expected = "a..d..g",
     .steps = {PIECE_AT(4, "xxxx"), SAMPLE_OF("xxxx"), PIECE_AT(3, "d"), PIECE_AT(6, "g"),
               SAMPLE_OF("a")}},
    {.name = "cpus-interleave",
     .expected = "abcdef",
     .steps = {PIECE_AT(4, "e"), PIECE_AT(4, "x", .cpu = 9, .tid = 1), PIECE_AT(5, "f"),
               SAMPLE_OF("xxxx", .cpu = 9, .tid = 1), SAMPLE_OF("abcd")}},
    {.name = "other-cpu",
     .expected = "abcd",
     .steps = {PIECE_AT(4, "x", .cpu = 1), SAMPLE_OF("abcd")}},
    {.name = "other-thread",
     .expected = "abcd",
     .steps = {PIECE_AT(4, "x", .tid = 1), SAMPLE_OF("abcd")}},
    {.name = "other-stack-pointer",
     .expected = "abcd",
     .steps = {PIECE_AT(4, "x", .deeper_by = 8), SAMPLE_OF("abcd")}},
    {.name = "used-once",
     .expected = "abcd",
     .steps = {PIECE_AT(4, "x"), SAMPLE_OF("xxxx"), SAMPLE_OF("abcd")}},
    {.name = "sample-was-lost",
     .expected = "abcd",
     .steps = {PIECE_AT(4, "x"), {.kind = LOSS}, SAMPLE_OF("abcd")}},
    {.name = "pieces-start-again",
     .expected = "abcde",
     .steps = {PIECE_AT(4, "xxx"), PIECE_AT(4, "e"), SAMPLE_OF("abcd")}},
    {.name = "beyond-the-limit",
     .expected = "abcd",
     .steps = {PIECE_AT(LAST_UNIT, "xx"), SAMPLE_OF("abcd")}},
    {.name = "below-the-stack-pointer",
     .expected = "abcd",
     .steps = {PIECE_AT(-1, "xxxxxx"), SAMPLE_OF("abcd")}},

    {.name = "capture/with-pieces",
     .expected = "abcde",
     .notes = "fg",
     .capture = CAPTURE_EXACT,
     .steps = {CAPTURE_OF("fg", .tid = 1), PIECE_AT(4, "e", .tid = 1),
               SAMPLE_OF("abcd", .tid = 1)}},
    {.name = "capture/of-no-frames",
     .expected = "a",
     .capture = CAPTURE_EXACT,
     .steps = {CAPTURE_OF("", .tid = 1), SAMPLE_OF("a", .tid = 1)}},
    {.name = "capture/failed",
     .expected = "a",
     .notes = "f",
     .capture = CAPTURE_FAILED,
     .steps = {CAPTURE_OF("f", .tid = 1, .has_failed = true), SAMPLE_OF("a", .tid = 1)}},
    {.name = "capture/the-newest-counts",
     .expected = "a",
     .notes = "f",
     .capture = CAPTURE_EXACT,
     .steps = {CAPTURE_OF("xx", .tid = 1), CAPTURE_OF("f", .tid = 1), SAMPLE_OF("a", .tid = 1)}},
    {.name = "capture/cpus-interleave",
     .expected = "a",
     .notes = "f",
     .capture = CAPTURE_EXACT,
     .steps = {CAPTURE_OF("f", .tid = 1), CAPTURE_OF("x", .cpu = 9, .tid = 2),
               SAMPLE_OF("x", .cpu = 9, .tid = 2), SAMPLE_OF("a", .tid = 1)}},
    {.name = "capture/other-thread",
     .expected = "a",
     .steps = {CAPTURE_OF("x", .tid = 2), SAMPLE_OF("a", .tid = 1)}},
    {.name = "capture/other-stack-pointer",
     .expected = "a",
     .steps = {CAPTURE_OF("x", .tid = 1, .deeper_by = 8), SAMPLE_OF("a", .tid = 1)}},
    {.name = "capture/only-for-the-next-sample",
     .expected = "a",
     .steps = {CAPTURE_OF("x", .tid = 1), SAMPLE_OF("x", .tid = 2), SAMPLE_OF("a", .tid = 1)}},
    {.name = "capture/sample-was-lost",
     .expected = "a",
     .steps = {CAPTURE_OF("x", .tid = 1), {.kind = LOSS}, SAMPLE_OF("a", .tid = 1)}},
};

static void fill(uint8_t *bytes, const char *text)
{
    for (size_t i = 0; text[i] != '\0'; i++)
        memset(bytes + i * UNIT, text[i] == '.' ? 0 : text[i], UNIT);
}

static struct task_event event_of(const struct step *step)
{
    return (struct task_event){
        .type = TASK_SAMPLE,
        .tid = step->tid,
        .sample = {.cpu_plus_one = step->cpu + 1},
    };
}

static void add_piece(stack_extensions *extensions, const struct step *step)
{
    size_t size = strlen(step->stack) * UNIT;
    g_autofree struct driver_stack_piece *piece = g_malloc(sizeof *piece + size);
    piece->stack_pointer = STACK_POINTER - step->deeper_by;
    piece->address = piece->stack_pointer + (uint64_t)(step->unit * UNIT);
    piece->size = size;
    fill(piece->bytes, step->stack);

    struct task_event carrier = event_of(step);
    stack_extensions_add(extensions, &carrier, piece);
}

static void add_capture(stack_extensions *extensions, const struct step *step)
{
    size_t count = strlen(step->notes);
    g_autofree struct driver_report *report =
        g_malloc0(sizeof *report + count * sizeof(struct runtime_note));
    report->first_sp = STACK_POINTER - step->deeper_by;
    report->note_count = (uint32_t)count;
    report->capture = step->has_failed ? DRIVER_CAPTURE_FAILED : DRIVER_CAPTURED;
    struct runtime_note *notes = (void *)report->frames;
    for (size_t i = 0; i < count; i++)
        notes[i].object = (uint8_t)step->notes[i];

    struct task_event carrier = event_of(step);
    stack_extensions_add_capture(extensions, &carrier, report);
}

/* The architectures keep the stack pointer at different places among a sample's registers. */
static const struct machine {
    const struct unwind_arch *arch;
    unsigned sp_index;
} machines[] = {
    {.arch = &unwind_arch_x86_64, .sp_index = 7},
    {.arch = &unwind_arch_arm64, .sp_index = 31},
};

/* Joins a sample, stores the stack that results in `joined`, and returns its notes. */
static struct task_notes join_sample(stack_extensions *extensions, const struct machine *machine,
                                     const struct step *step, GByteArray *joined)
{
    uint8_t copy[COPY_UNITS * UNIT];
    fill(copy, step->stack);
    uint64_t registers[UNWIND_COLUMNS_MAX] = {0};
    registers[machine->sp_index] = STACK_POINTER - step->deeper_by;

    struct task_event event = event_of(step);
    event.sample.registers = registers;
    event.sample.register_mask = machine->arch->perf_register_mask;
    event.sample.stack = copy;
    event.sample.stack_size = strlen(step->stack) * UNIT;
    event.sample.stack_limit = sizeof copy;
    stack_extensions_join(extensions, &event);

    g_assert_cmpuint(event.sample.stack_limit, ==, MAX(event.sample.stack_size, sizeof copy));
    g_byte_array_set_size(joined, 0);
    g_byte_array_append(joined, event.sample.stack, (unsigned)event.sample.stack_size);
    return event.sample.notes;
}

static void play(const struct row *row, const struct machine *machine)
{
    g_autoptr(stack_extensions) extensions = stack_extensions_new(machine->arch);
    g_autoptr(GByteArray) joined = g_byte_array_new();
    struct task_notes notes = {.capture = CAPTURE_NONE};
    for (const struct step *step = row->steps; step->kind != END; step++) {
        if (step->kind == PIECE)
            add_piece(extensions, step);
        else if (step->kind == CAPTURE)
            add_capture(extensions, step);
        else if (step->kind == SAMPLE)
            notes = join_sample(extensions, machine, step, joined);
        else
            stack_extensions_forget(extensions);
    }

    size_t size = strlen(row->expected) * UNIT;
    g_autofree uint8_t *expected = g_malloc(size);
    fill(expected, row->expected);
    g_assert_cmpmem(joined->data, joined->len, expected, size);

    g_autoptr(GString) objects = g_string_new(NULL);
    for (size_t i = 0; i < notes.count; i++)
        g_string_append_c(objects, (char)notes.list[i].object);
    g_assert_cmpstr(objects->str, ==, row->notes ?: "");
    g_assert_cmpint(notes.capture, ==, row->capture);
}

static void test_row(const void *row)
{
    for (size_t i = 0; i < G_N_ELEMENTS(machines); i++)
        play(row, &machines[i]);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        g_autofree char *path = g_strconcat("/stack-extension/", rows[i].name, NULL);
        g_test_add_data_func(path, &rows[i], test_row);
    }
    return g_test_run();
}
