/* The memory of CPython. image_patches.h explains the input. The made-up process is of 3.12. */
#include "fuzz.h"

#include "image_patches.h"

enum {
    LOOP = 0x400000,
    COLD_LOOP = 0x401000,
    OTHER_CODE = 0x401800,
    RUNTIME = 0x402000,
    VERSION = 0x402100,
    CODE_TYPE = 0x402200,
    BYTES_TYPE = 0x402300,
    TYPE_NAMES = 0x402400,
    INTERPRETER = 0x500000,
    THREAD = 0x500100,
    OTHER_THREAD = 0x500300,
    CODES = 0x501000,
    FRAMES = 0x502000,
    STACK = 0x600000,
    NATIVE_FRAME_SIZE = 0x100,
    ROOT_CFRAME = 272, /* in a thread's state */
    TID = 7,
};

static void make_up_file(struct memory_image *image)
{
    struct image_layer *memory = &image->memory;
    memory_image_export(image, "_PyEval_EvalFrameDefault", LOOP, 0x400);
    memory_image_export(image, "_PyRuntime", RUNTIME, 0);
    memory_image_export(image, "Py_Version", VERSION, 0);
    memory_image_export(image, "PyCode_Type", CODE_TYPE, 0);
    memory_image_export(image, "PyBytes_Type", BYTES_TYPE, 0);
    image_put_word(memory, VERSION, 0x030c00f0);
    image_put(memory, TYPE_NAMES, "code\0bytes", 11);
    image_put_word(memory, CODE_TYPE + 24, TYPE_NAMES);
    image_put_word(memory, BYTES_TYPE + 24, TYPE_NAMES + 5);

    /* The loop has a conditional jump to its cold part, and that jumps back. */
    image_put(memory, LOOP + 0x100, "\x0f\x84\xfa\x0e\x00\x00", 6);
    image_put(memory, COLD_LOOP + 0x20, "\xe9\xdb\xf1\xff\xff", 5);
}

static uint64_t put_string(struct image_layer *memory, uint64_t string, const char *text)
{
    enum { COMPACT_ASCII = 0x64 };
    image_put_word(memory, string + 16, strlen(text));
    image_put_uint(memory, string + 32, COMPACT_ASCII, 4);
    image_put(memory, string + 40, text, strlen(text));
    return string;
}

/* Its four instructions are on lines 10, 11, 11 and 13. */
static uint64_t put_code(struct image_layer *memory, uint64_t code, const char *name)
{
    static const uint8_t locations[] = {0x80, 0x00, 0xd9, 0x00, 0x00, 0xe8, 0x04};
    uint64_t table = code + 0x200;
    image_put_word(memory, code + 8, CODE_TYPE);
    image_put_word(memory, code + 16, 4);
    image_put_uint(memory, code + 68, 10, 4);
    image_put_word(memory, code + 112, put_string(memory, code + 0x100, "/home/me/work.py"));
    image_put_word(memory, code + 128, put_string(memory, code + 0x180, name));
    image_put_word(memory, code + 136, table);
    image_put_word(memory, table + 8, BYTES_TYPE);
    image_put_word(memory, table + 16, sizeof locations);
    image_put(memory, table + 32, locations, sizeof locations);
    return code;
}

static uint64_t put_frame(struct image_layer *memory, uint64_t frame, uint64_t previous,
                          uint64_t code, uint64_t instruction)
{
    image_put_word(memory, frame, code);
    image_put_word(memory, frame + 8, previous);
    image_put_word(memory, frame + 56, code + 192 + 2 * instruction);
    return frame;
}

/* This is the dummy frame that ends a run, in the native frame of that index. */
static uint64_t put_entry(struct image_layer *memory, uint64_t native, uint64_t previous)
{
    uint64_t frame = STACK + native * NATIVE_FRAME_SIZE + 0x40;
    image_put_word(memory, frame + 8, previous);
    image_put_uint(memory, frame + 70, 3, 1);
    return frame;
}

static uint64_t put_cframe(struct image_layer *memory, uint64_t native, uint64_t previous,
                           uint64_t frame)
{
    uint64_t cframe = STACK + native * NATIVE_FRAME_SIZE + 0x20;
    image_put_word(memory, cframe, frame);
    image_put_word(memory, cframe + 8, previous);
    return cframe;
}

static void put_thread(struct image_layer *memory, uint64_t thread, uint64_t next, uint64_t tid,
                       uint64_t cframe)
{
    image_put_word(memory, thread + 8, next);
    image_put_word(memory, thread + 16, INTERPRETER);
    image_put_word(memory, thread + 56, cframe);
    image_put_word(memory, thread + 144, tid);
}

static void make_up(struct memory_image *image)
{
    make_up_file(image);
    struct image_sample *sample = memory_image_add_sample(image);
    struct image_layer *memory = &sample->memory;
    sample->thread.tid = TID;
    static const uint64_t addresses[] = {OTHER_CODE, LOOP + 0x200, OTHER_CODE, COLD_LOOP + 0x10,
                                         OTHER_CODE};
    for (size_t i = 0; i < G_N_ELEMENTS(addresses); i++) {
        struct image_native native = {
            .address = addresses[i], .sp = STACK + i * NATIVE_FRAME_SIZE, .is_return = i > 0};
        g_array_append_val(sample->natives, native);
    }

    uint64_t outer = put_code(memory, CODES, "outer");
    uint64_t inner = put_code(memory, CODES + 0x400, "inner");
    uint64_t frame = put_frame(memory, FRAMES, put_entry(memory, 3, 0), outer, 3);
    uint64_t cframe = put_cframe(memory, 3, THREAD + ROOT_CFRAME, frame);
    frame = put_frame(memory, FRAMES + 0x100, put_entry(memory, 1, frame), inner, 2);
    frame = put_frame(memory, FRAMES + 0x200, frame, inner, 0);
    put_thread(memory, THREAD, 0, TID, put_cframe(memory, 1, cframe, frame));
    put_thread(memory, OTHER_THREAD, THREAD, TID + 1, OTHER_THREAD + ROOT_CFRAME);
    image_put_word(memory, INTERPRETER + 72, OTHER_THREAD);
    image_put_word(memory, RUNTIME + 40, INTERPRETER);
    image_put_word(memory, RUNTIME + 48, INTERPRETER);
}

void fuzz_cpython(struct cursor input)
{
    static struct fuzzed_runtime fuzzed = {
        .target = "cpython",
        .runtime = &runtime_cpython,
        .make_up = make_up,
        .expected = "inner:10 inner:11 outer:13 \n",
    };
    fuzz_runtime(&fuzzed, input);
}
