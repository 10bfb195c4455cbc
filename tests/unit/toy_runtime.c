#include "toy_runtime.h"

#include "base/error.h"
#include "script.h"

#include <errno.h>

enum { VERSION_ADDRESS = 0x4000, HEAP_ADDRESS = 0x5000, CODE_ADDRESS = 0x11000, PAGE = 0x1000 };

const char *const toy_kinds[] = {[TOY_CAPTURES] = "captures", [TOY_STEPS] = "steps", NULL};

/* A note's `object` is its function, `position` its line and `detail` its place. */
size_t toy_parse_notes(const char *list, struct runtime_note *notes)
{
    g_auto(GStrv) items = g_strsplit(list, ",", -1);
    size_t count = g_strv_length(items);
    g_assert_cmpuint(count, <=, TOY_NOTES_MAX);
    for (size_t i = 0; i < count; i++) {
        g_auto(GStrv) parts = g_strsplit_set(items[i], ":@", -1);
        g_assert_cmpuint(g_strv_length(parts), ==, 3);
        uint64_t place = script_parse_number(parts[2]);
        notes[i] = (struct runtime_note){
            .object = (uint8_t)parts[0][0],
            .detail = place,
            .position = (uint32_t)script_parse_number(parts[1]),
            .frame = place < PAGE ? (uint16_t)place : 0,
        };
    }
    return count;
}

static void *attach(const struct runtime_target *target, runtime_memory *memory,
                    G_GNUC_UNUSED void *layout, GError **error)
{
    uint64_t version = runtime_memory_uint(memory, runtime_target_address(target, "version"), 1);
    if (version == 1)
        fail(error, ERROR_UNSUPPORTED, "Toy 1 is too old");
    return version == 2 ? target->functions : NULL;
}

static void free_state(G_GNUC_UNUSED void *functions)
{
}

static void add_frame(runtime_functions *functions, uint64_t letter, struct runtime_frame frame,
                      GArray *frames)
{
    char name[] = {(char)letter, '\0'};
    struct runtime_function wanted = {.name = name, .file = "toy"};
    frame.function = letter != '?' ? runtime_functions_get(functions, &wanted) : NULL;
    g_array_append_val(frames, frame);
}

/* The runtime that captures. */

static enum walker_turn capture(struct walker *walker, G_GNUC_UNUSED const void *layout)
{
    struct runtime_note read;
    uint64_t index = walker->at->variables[0]++;
    if (!walker_read(walker, HEAP_ADDRESS + index * sizeof read, &read, sizeof read) ||
        read.object == '!')
        return WALKER_FAILED;
    if (read.object == 0)
        return WALKER_COMPLETE;
    *walker_add_note(walker) = read;
    return WALKER_GO_ON;
}

static uint32_t find_native(const struct runtime_sample *sample, uint64_t place)
{
    if (place < PAGE)
        return place < sample->native_count ? (uint32_t)place : RUNTIME_NO_NATIVE;
    for (uint32_t i = 0; i + 1 < sample->native_count; i++) {
        if (sample->natives[i].sp <= place && place < sample->natives[i + 1].sp)
            return i;
    }
    return RUNTIME_NO_NATIVE;
}

static bool name_captured(void *functions, G_GNUC_UNUSED runtime_memory *memory,
                          const struct runtime_sample *sample, GArray *frames)
{
    for (size_t i = 0; i < sample->note_count; i++) {
        const struct runtime_note *note = &sample->notes[i];
        struct runtime_frame frame = {
            .line = note->position,
            .execution = EXECUTION_INTERPRETED,
            .native = find_native(sample, note->detail),
        };
        if (frame.native == RUNTIME_NO_NATIVE && note->detail >= PAGE && sample->is_whole)
            return false;
        add_frame(functions, note->object, frame, frames);
    }
    return true;
}

/* The runtime that steps. */

enum behaviour { CROSSES = 1, IS_UNSURE, IS_LOST, GOES_DOWN, INTERRUPTED, FILLS_NOTES, READS_RBP };
enum { RBP = 6, FILLER_NOTE = 1 };

static bool owns(G_GNUC_UNUSED const void *layout, uint64_t address, bool is_in_file)
{
    return !is_in_file && address - CODE_ADDRESS < PAGE;
}

static enum walker_step step(struct walker *walker, G_GNUC_UNUSED const void *layout)
{
    struct walk_state *at = walker->at;
    enum behaviour behaviour = (at->pc - CODE_ADDRESS) >> 8;
    __u64 function, return_address, line = 1;
    if (!walker_read_stack(walker, at->sp, &function))
        return WALKER_LOST;
    if (behaviour == READS_RBP && !walker_register(walker, RBP, &line))
        line = 0;

    struct runtime_note *note = walker_add_note(walker);
    note->object = function;
    note->position = (uint32_t)line;
    if (behaviour == IS_UNSURE)
        return WALKER_UNSURE;
    if (behaviour == IS_LOST || !walker_read_stack(walker, at->sp + 8, &return_address))
        return WALKER_LOST;
    for (int i = 0; behaviour == FILLS_NOTES && i < RUNTIME_NOTES_MAX - RUNTIME_NOTES_PER_STEP; i++)
        walker_add_note(walker)->kind = FILLER_NOTE;

    at->pc = return_address;
    at->sp = behaviour == GOES_DOWN ? at->sp - 16 : at->sp + 16;
    at->is_exact = behaviour == INTERRUPTED;
    return WALKER_STEPPED;
}

static bool name_stepped(void *functions, G_GNUC_UNUSED runtime_memory *memory,
                         const struct runtime_sample *sample, GArray *frames)
{
    size_t next = 0;
    for (uint32_t i = 0; i < sample->native_count; i++) {
        struct runtime_frame frame = {.execution = EXECUTION_COMPILED, .native = i};
        size_t first = next;
        for (; next < sample->note_count && sample->notes[next].frame == i; next++) {
            frame.line = sample->notes[next].position;
            if (sample->notes[next].kind != FILLER_NOTE)
                add_frame(functions, sample->notes[next].object, frame, frames);
        }
        if (next > first && !sample->natives[i].is_owned)
            return false;
        if (next == first && sample->natives[i].is_owned)
            add_frame(functions, 'c', frame, frames);
    }
    return next == sample->note_count;
}

/* Processes. */

#define COMMON                                                                                   \
    .telltale_symbol = "version", .unknown_file = "[toy]", .attach = attach, .free = free_state, \
    .supported = "use Toy 2"

static const struct runtime_reader readers[] = {
    [TOY_CAPTURES] = {COMMON, .capture = capture, .name = name_captured},
    [TOY_STEPS] = {COMMON, .owns = owns, .step = step, .name = name_stepped},
};

static const struct runtime capturing = {.language = "Toy", .reader = &readers[TOY_CAPTURES]};
static const struct runtime stepping = {.language = "Toy", .reader = &readers[TOY_STEPS]};

static bool read_toy(void *context, uint64_t address, void *buffer, size_t size)
{
    struct toy_process *toy = context;
    uint8_t page[PAGE] = {0};
    uint64_t offset = address % PAGE, start = address - offset;
    g_assert_cmpuint(size, <=, PAGE - offset);

    if (start == VERSION_ADDRESS) {
        page[0] = toy->version;
    } else if (start == HEAP_ADDRESS) {
        memcpy(page, toy->heap, sizeof toy->heap);
        __atomic_store_n(&toy->has_moved_on, toy->moves_on, __ATOMIC_RELAXED);
    } else if (start == TOY_STACK_ADDRESS) {
        memcpy(page, toy->stack, sizeof toy->stack);
        page[0] ^= __atomic_load_n(&toy->has_moved_on, __ATOMIC_RELAXED);
    } else {
        errno = EIO;
        return false;
    }
    memcpy(buffer, page + offset, size);
    return true;
}

void toy_process_start(struct toy_process *toy, runtime_process *language)
{
    struct runtime_exports *exports =
        runtime_exports_new(toy->kind == TOY_STEPS ? &stepping : &capturing);
    runtime_exports_add(exports,
                        (struct runtime_export){.name = "version", .elf_address = VERSION_ADDRESS});
    struct memory_source source = {.read = read_toy, .context = toy, .id = (uintptr_t)toy};
    runtime_process_found_in(language, exports, 0, "/bin/toy", source);
    runtime_exports_free(exports);
}
