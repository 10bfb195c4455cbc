#include "made_up_interpreters.h"

enum {
    LOOP = MADE_UP_CODE + 0x400,
    OTHER_CODE = MADE_UP_CODE + 0x800,
    GLOBALS = MADE_UP_DATA,
    FIBER_CLASS = MADE_UP_DATA + 0x800,
    OUTER_GENERATOR = MADE_UP_HEAP + 0x400,
    INNER_GENERATOR = MADE_UP_HEAP + 0x600,
    MIDDLE_GENERATOR = MADE_UP_HEAP + 0x800,
    TOP = 1 << 17,
    GENERATOR = 1 << 24,
};

static void make_up_file(struct memory_image *image)
{
    MADE_UP_FUNCTION(image, "zend_is_executing", MADE_UP_CODE,
                     "\x48\x83\x3c\x25\xe8\x01\x42\x00\x00\xc3");
    MADE_UP_FUNCTION(image, "zend_get_executed_filename_ex", MADE_UP_CODE + 0x40,
                     "\x48\x8b\x04\x25\xe8\x01\x42\x00\x48\x8b\x40\x18\x48\x8b\x80\x98\0\0\0\xc3");
    MADE_UP_FUNCTION(image, "php_version_id", MADE_UP_CODE + 0x80, "\xb8\x48\x39\x01\x00\xc3");
    memory_image_export(image, "execute_ex", LOOP, 0x100);
    memory_image_export(image, "executor_globals", GLOBALS, 0x800);
    memory_image_export(image, "zend_ce_fiber", FIBER_CLASS, 8);
    image_put_word(&image->memory, FIBER_CLASS, GLOBALS);
}

static uint64_t put_string(struct image_layer *memory, uint64_t string, const char *text)
{
    if (text == NULL)
        return 0;
    uint64_t hash = 5381;
    for (const char *at = text; *at != '\0'; at++)
        hash = hash * 33 + (uint64_t)*at;
    image_put_word(memory, string + 8, hash | UINT64_C(1) << 63);
    image_put_word(memory, string + 16, strlen(text));
    image_put(memory, string + 24, text, strlen(text));
    return string;
}

struct frame {
    const char *class, *name;
    uint32_t first_line; /* its line is two further on; or 0 if it is written in C */
    uint32_t flags;
    uint64_t generator, previous;
};

static uint64_t frame_at(size_t index)
{
    return MADE_UP_PHP_FRAME + index * 0x80;
}

static void put_frame(struct image_layer *memory, size_t index, const struct frame *frame)
{
    uint64_t function = MADE_UP_PHP_FUNCTION + index * 0x400, class = function + 0x280;
    uint64_t instruction = function + 0x300;
    image_put_uint(memory, function, frame->first_line != 0 ? 2 : 1, 1);
    image_put_word(memory, function + 8, put_string(memory, function + 0x100, frame->name));
    image_put_word(memory, function + 16, frame->class != NULL ? class : 0);
    image_put_word(memory, class + 8, put_string(memory, function + 0x180, frame->class));
    image_put_word(memory, function + 152, put_string(memory, function + 0x200, "/srv/shop.php"));
    image_put_uint(memory, function + 160, frame->first_line, 4);
    image_put_uint(memory, function + 164, frame->first_line + 5, 4);
    image_put_uint(memory, instruction + 24, frame->first_line + 2, 4);

    image_put_word(memory, frame_at(index), instruction);
    image_put_word(memory, frame_at(index) + 16, frame->generator);
    image_put_word(memory, frame_at(index) + 24, function);
    image_put_uint(memory, frame_at(index) + 40, frame->flags, 4);
    image_put_word(memory, frame_at(index) + 48, frame->previous);
}

/* Each of the three generators yields from the next. */
void make_up_php(struct memory_image *image)
{
    make_up_file(image);
    static const uint64_t natives[] = {LOOP + 8, OTHER_CODE, LOOP + 16, OTHER_CODE, 0};
    struct image_layer *memory = &made_up_sample(image, natives)->memory;
    const struct frame frames[] = {
        {.name = "items",
         .first_line = 10,
         .flags = TOP | GENERATOR,
         .generator = INNER_GENERATOR,
         .previous = MADE_UP_PHP_PLACEHOLDER},
        {.class = "Shop",
         .name = "all",
         .first_line = 20,
         .flags = TOP | GENERATOR,
         .generator = OUTER_GENERATOR},
        {.name = "some", .first_line = 40, .flags = TOP | GENERATOR, .generator = MIDDLE_GENERATOR},
        {.name = "array_map", .previous = frame_at(4)},
        {.first_line = 30, .flags = TOP},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(frames); i++)
        put_frame(memory, i, &frames[i]);
    image_put_word(memory, MADE_UP_PHP_CURRENT, frame_at(0));
    image_put_word(memory, OUTER_GENERATOR + 56, frame_at(1));
    image_put_word(memory, OUTER_GENERATOR + 152, MIDDLE_GENERATOR);
    image_put_word(memory, MIDDLE_GENERATOR + 56, frame_at(2));
    image_put_word(memory, MIDDLE_GENERATOR + 152, INNER_GENERATOR);
    image_put_word(memory, MADE_UP_PHP_PLACEHOLDER + 32, OUTER_GENERATOR);
    image_put_word(memory, MADE_UP_PHP_PLACEHOLDER + 48, frame_at(3));
}
