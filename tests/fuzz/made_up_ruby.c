#include "made_up_interpreters.h"

enum {
    EVAL = MADE_UP_CODE + 0x800,
    RUN = MADE_UP_CODE + 0x900,
    OTHER_CODE = MADE_UP_CODE + 0xa00,
    LOOP = MADE_UP_CODE + 0x1000,
    CODE_END = MADE_UP_CODE + 0x4000,
    UNWIND_TABLE = MADE_UP_CODE + 0x10000,
    ID_TABLE = MADE_UP_DATA + 0x40,
    YJIT_CODE = 0x800000,

    CONTEXT = MADE_UP_HEAP,
    FRAMES_END = MADE_UP_HEAP + 0x1000,
    ENVIRONMENTS = MADE_UP_HEAP + 0x1100,
    OBJECTS = MADE_UP_HEAP + 0x3000,
    IDS = MADE_UP_HEAP + 0x8000,
    EACH_ID = 200 << 4,
};

static void make_up_file(struct memory_image *image)
{
    struct image_layer *memory = &image->memory;
    uint64_t at = MADE_UP_CODE;
    MADE_UP_FUNCTION(image, "rb_block_given_p", at, "\x64\x48\x8b\x04\x25\xf8\xff\xff\xff\xc3");
    MADE_UP_FUNCTION(image, "rb_iseq_label", at + 0x40, "\x48\x8b\x47\x10\x48\x8b\x40\x50\xc3");
    MADE_UP_FUNCTION(image, "rb_iseq_first_lineno", at + 0x80,
                     "\x48\x8b\x47\x10\x48\x63\x40\x58\xc3");
    MADE_UP_FUNCTION(image, "rb_iseq_line_no", at + 0xc0, "\x48\x8b\x47\x10\x8b\x80\x80\0\0\0\xc3");
    MADE_UP_FUNCTION(image, "rb_mod_name", at + 0x100, "\x48\x8b\x87\x98\0\0\0\xc3");
    MADE_UP_FUNCTION(image, "rb_class_attached_object", at + 0x140, "\x48\x8b\x87\x80\0\0\0\xc3");
    MADE_UP_FUNCTION(image, "rb_id2str", at + 0x180, "\x48\x8b\x04\x25\x40\x00\x42\x00\xc3");

    /* This jumps to vm_exec(), which calls the loop, and then YJIT's code through %rax. */
    MADE_UP_FUNCTION(image, "rb_iseq_eval", EVAL, "\xe9\xfb\0\0\0");
    image_put(memory, RUN, "\xe8\xfb\x06\0\0\xff\xd0\xc3", 8);

    static const uint64_t starts[] = {MADE_UP_CODE, EVAL, RUN, OTHER_CODE, LOOP, CODE_END};
    memory_image_export(image, UNWIND_TABLE_EXPORT, UNWIND_TABLE, 0);
    image_put(memory, UNWIND_TABLE, "\x01\x1b\x03\x3b", 4);
    image_put_uint(memory, UNWIND_TABLE + 8, G_N_ELEMENTS(starts), 4);
    for (size_t i = 0; i < G_N_ELEMENTS(starts); i++)
        image_put_uint(memory, UNWIND_TABLE + 12 + i * 8, starts[i] - UNWIND_TABLE, 4);
    struct image_span file = {.address = MADE_UP_CODE, .size = CODE_END - MADE_UP_CODE};
    g_array_append_val(image->files, file);

    static const uint32_t version[] = {3, 4, 0, 72};
    memory_image_export(image, "ruby_api_version", MADE_UP_RUBY_VERSION, 0);
    memory_image_export(image, "ruby_patchlevel", MADE_UP_RUBY_VERSION + 12, 0);
    memory_image_export(image, "rb_cBasicObject", MADE_UP_RUBY_STARTED, 0);
    image_put(memory, MADE_UP_RUBY_VERSION, version, sizeof version);
    image_put_word(memory, MADE_UP_RUBY_STARTED, MADE_UP_DATA);
}

struct heap {
    struct image_layer *memory;
    uint64_t next;
};

static uint64_t put_object(struct heap *heap, uint64_t flags)
{
    heap->next += 0x100;
    image_put_word(heap->memory, heap->next, flags);
    return heap->next;
}

static uint64_t put_string(struct heap *heap, const char *text)
{
    uint64_t string = put_object(heap, 5);
    image_put_word(heap->memory, string + 16, strlen(text));
    image_put(heap->memory, string + 24, text, strlen(text));
    return string;
}

static uint64_t put_array(struct heap *heap, uint64_t elements, uint64_t length)
{
    uint64_t array = put_object(heap, 7);
    image_put_word(heap->memory, array + 16, length);
    image_put_word(heap->memory, array + 32, elements);
    return array;
}

static uint64_t put_method(struct heap *heap, const char *class_name, uint64_t id)
{
    uint64_t owner = put_object(heap, 2), method = put_object(heap, 0x601a);
    image_put_word(heap->memory, owner + 0x98, put_string(heap, class_name));
    image_put_word(heap->memory, method + 16, method + 0x40);
    image_put_word(heap->memory, method + 32, owner);
    image_put_word(heap->memory, method + 0x40 + 32, id);
    return method;
}

/* Its four words of bytecode are on lines 11, 11, 12 and 12. With no `method`, it is its own. */
static uint64_t put_sequence(struct heap *heap, uint64_t body, const char *label, uint64_t method)
{
    static const int32_t lines[] = {11, 0, 0, 12, 0, 0};
    struct image_layer *memory = heap->memory;
    uint64_t sequence = put_object(heap, 0x701a);
    image_put_word(memory, sequence + 16, body);
    image_put_uint(memory, body + 4, 4, 4);
    image_put_word(memory, body + 8, MADE_UP_RUBY_BYTECODE);
    image_put_word(memory, body + 64, put_string(heap, "/srv/shop.rb"));
    image_put_word(memory, body + 72, put_string(heap, "total"));
    image_put_word(memory, body + 80, put_string(heap, label));
    image_put_uint(memory, body + 88, 10, 4);
    image_put_word(memory, body + 112, body + 0x100);
    image_put_uint(memory, body + 128, 2, 4);
    image_put_word(memory, body + 136, body + 0x140);
    image_put_word(memory, body + 168, method ?: sequence);
    image_put(memory, body + 0x100, lines, sizeof lines);
    image_put_word(memory, body + 0x140, 1 | 1 << 7 | 2 << 14 | 2 << 21);
    return sequence;
}

struct frame {
    uint64_t sequence, position, flags, method, parent;
};

static uint64_t environment_of(size_t index)
{
    return ENVIRONMENTS + index * 0x40;
}

static void put_frames(struct image_layer *memory, const struct frame *frames, size_t count)
{
    image_put_word(memory, MADE_UP_THREAD - 8, CONTEXT);
    image_put_word(memory, CONTEXT, CONTEXT + 0x100);
    image_put_word(memory, CONTEXT + 8, (FRAMES_END - CONTEXT - 0x100) / 8);
    image_put_word(memory, CONTEXT + 16, MADE_UP_RUBY_FRAME);
    for (size_t i = 0; i < count; i++) {
        uint64_t frame = MADE_UP_RUBY_FRAME + i * 56;
        image_put_word(memory, frame, MADE_UP_RUBY_BYTECODE + frames[i].position * 8);
        image_put_word(memory, frame + 16, frames[i].sequence);
        image_put_word(memory, frame + 32, environment_of(i));
        image_put_word(memory, environment_of(i) - 16, frames[i].method);
        image_put_word(memory, environment_of(i) - 8, frames[i].parent | 1);
        image_put_word(memory, environment_of(i), frames[i].flags);
    }
}

/* The block is interpreted, and YJIT's code runs the method. */
void make_up_ruby(struct memory_image *image)
{
    make_up_file(image);
    static const uint64_t natives[] = {LOOP + 0x10,    RUN + 5, OTHER_CODE + 8, YJIT_CODE, RUN + 7,
                                       OTHER_CODE + 8, 0};
    struct image_sample *sample = made_up_sample(image, natives);
    struct image_layer *memory = &sample->memory;
    sample->thread.stack_size = 6 * 256;
    struct image_native *yjit = &g_array_index(sample->natives, struct image_native, 3);
    yjit[1].sp = yjit->sp + 32;
    image_put_word(memory, yjit->sp + 24, RUN + 7);

    struct heap heap = {.memory = memory, .next = OBJECTS};
    image_put_word(memory, ID_TABLE, put_array(&heap, IDS - 8, 1));
    image_put_word(memory, IDS - 8, put_array(&heap, IDS, 1024));
    image_put_word(memory, IDS + '+' * 16, put_string(&heap, "+"));
    image_put_word(memory, IDS + EACH_ID, put_string(&heap, "each"));

    uint64_t method = put_sequence(&heap, MADE_UP_RUBY_BODY + 0x200, "total", 0);
    uint64_t block = put_sequence(&heap, MADE_UP_RUBY_BODY, "block in total", method);
    struct frame frames[] = {
        {.sequence = block, .position = 3, .flags = 0x22220021, .parent = environment_of(2)},
        {.flags = 0x55550083, .method = put_method(&heap, "Array", EACH_ID)},
        {.sequence = method,
         .position = 2,
         .flags = 0x11110023,
         .method = put_method(&heap, "Shop", 0)},
        {.flags = 0x79990023},
    };
    put_frames(memory, frames, G_N_ELEMENTS(frames));
}
