#include "made_up_interpreters.h"

enum {
    LOOP = MADE_UP_CODE + 0x400,
    RUN = MADE_UP_CODE + 0x500,
    OTHER_CODE = MADE_UP_CODE + 0x800,
    OP_NAMES = MADE_UP_DATA + 0x100,
    OP_FUNCTIONS = MADE_UP_DATA + 0x200,
    STACK = MADE_UP_HEAP + 0x400,
    CONTEXTS = MADE_UP_HEAP + 0x500,
    VALUES = MADE_UP_HEAP + 0x1000,
    MAIN_STATEMENT = MADE_UP_HEAP + 0x2800,
    NEXTSTATE = 1,
};

static void make_up_file(struct memory_image *image)
{
    struct image_layer *memory = &image->memory;
    MADE_UP_FUNCTION(image, "Perl_runops_standard", LOOP, "\x48\x8b\x47\x08\xc3");
    MADE_UP_FUNCTION(image, "perl_run", RUN, "\xc3");
    MADE_UP_FUNCTION(image, "Perl_ckwarn", MADE_UP_CODE, "\x48\x8b\x87\xd0\0\0\0\xc3");
    MADE_UP_FUNCTION(image, "Perl_set_context", MADE_UP_CODE + 0x40,
                     "\x64\x48\x89\x3c\x25\xf8\xff\xff\xff\xc3");
    MADE_UP_FUNCTION(image, "Perl_block_gimme", MADE_UP_CODE + 0x80,
                     "\x48\x8b\x97\xe0\0\0\0\x8b\x42\x28\x48\x8b\x72\x08\x48\x6b\xc0\x68"
                     "\x0f\xb6\x44\x06\x01\xc3");

    static const char *const names[] = {"null", "nextstate", "dbstate", "scope", "entertry"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        uint64_t text = MADE_UP_DATA + 0x300 + i * 16;
        image_put(memory, text, names[i], strlen(names[i]));
        image_put_word(memory, OP_NAMES + i * 8, text);
        image_put_word(memory, OP_FUNCTIONS + i * 8, OTHER_CODE);
    }
    memory_image_export(image, "PL_op_name", OP_NAMES, sizeof names);
    memory_image_export(image, "PL_ppaddr", OP_FUNCTIONS, sizeof names);
    memory_image_export(image, "PL_version", MADE_UP_PERL_VERSION, 1);
    memory_image_export(image, "PL_thr_key", MADE_UP_DATA + 8, 4);
    memory_image_export(image, "PL_current_context", MADE_UP_DATA + 16, 8);
    memory_image_export(image, "PL_curinterp", MADE_UP_DATA + 24, 8);
    image_put_uint(memory, MADE_UP_PERL_VERSION, 36, 1);
    image_put_word(memory, MADE_UP_DATA + 24, MADE_UP_DATA);
}

static void put_statement(struct image_layer *memory, uint64_t op, const char *file, uint32_t line)
{
    image_put_uint(memory, op + 32, NEXTSTATE, 2);
    image_put_uint(memory, op + 36, line, 4);
    image_put_word(memory, op + 48, op + 0x200);
    image_put_uint(memory, op + 60, 1000 + line, 4);
    image_put(memory, op + 0x200, file, strlen(file));
}

/* The statement's tree has one that is never run, on line 13, and after that the op. */
static uint64_t put_tree(struct image_layer *memory, uint64_t statement)
{
    enum { HAS_SIBLING = 1 << 14, HAS_CHILDREN = 4 };
    uint64_t root = statement + 0x60, unrun = statement + 0xc0, op = statement + 0x120;
    image_put_uint(memory, statement + 32, NEXTSTATE | HAS_SIBLING, 2);
    image_put_word(memory, statement + 8, root);
    image_put_uint(memory, root + 34, HAS_CHILDREN, 1);
    image_put_word(memory, root + 40, unrun);
    image_put_word(memory, unrun + 8, op);
    image_put_word(memory, unrun + 24, NEXTSTATE);
    image_put_uint(memory, unrun + 32, HAS_SIBLING, 2);
    image_put_uint(memory, unrun + 36, 13, 4);
    return op;
}

/* Returns its body, which follows it. */
static uint64_t put_value(struct image_layer *memory, uint64_t value, unsigned type)
{
    image_put_word(memory, value, value + 0x20);
    image_put_uint(memory, value + 12, type, 1);
    return value + 0x20;
}

static uint64_t put_key(struct image_layer *memory, uint64_t key, const char *text)
{
    image_put_uint(memory, key + 4, strlen(text), 4);
    image_put(memory, key + 8, text, strlen(text));
    return key;
}

/* Its name is in Latin-1. */
static uint64_t put_sub(struct image_layer *memory, uint64_t start)
{
    uint64_t sub = VALUES, glob = VALUES + 0x100, package = VALUES + 0x200;
    uint64_t sub_body = put_value(memory, sub, 13), glob_body = put_value(memory, glob, 9);
    image_put_word(memory, sub_body + 40, start);
    image_put_word(memory, sub_body + 56, glob);
    image_put_word(memory, glob_body + 32, put_key(memory, VALUES + 0x300, "gr\366\337e"));
    image_put_word(memory, glob_body + 40, package);
    image_put_word(memory, put_value(memory, package, 12) + 32,
                   put_key(memory, VALUES + 0x340, "Shop"));
    return sub;
}

static void put_context(struct image_layer *memory, uint64_t index, unsigned type,
                        uint64_t statement, uint64_t sub)
{
    uint64_t context = CONTEXTS + index * 104;
    image_put_uint(memory, context, type, 1);
    image_put_word(memory, context + 16, statement);
    image_put_word(memory, context + 48, statement + 0x60);
    image_put_uint(memory, context + 56, index - 1, 4);
    image_put_word(memory, context + 72, sub);
}

/* The program evaluates a string, in which an eval of a block calls the sub. */
void make_up_perl(struct memory_image *image)
{
    make_up_file(image);
    static const uint64_t natives[] = {OTHER_CODE, LOOP + 8, RUN + 8, OTHER_CODE, 0};
    struct image_layer *memory = &made_up_sample(image, natives)->memory;
    put_statement(memory, MADE_UP_PERL_STATEMENT, "/srv/Shop.pm", 12);
    put_statement(memory, MADE_UP_PERL_CALL, "(eval 1)", 1);
    put_statement(memory, MAIN_STATEMENT, "/srv/shop.pl", 7);
    put_context(memory, 0, 0x2b, MAIN_STATEMENT, 0);
    put_context(memory, 1, 0x4b, MADE_UP_PERL_CALL, 0);
    put_context(memory, 2, 0x09, MADE_UP_PERL_CALL, put_sub(memory, MADE_UP_PERL_STATEMENT));

    image_put_word(memory, STACK + 8, CONTEXTS);
    image_put_uint(memory, STACK + 32, 2, 4);
    image_put_uint(memory, STACK + 40, 2, 4);
    image_put_word(memory, MADE_UP_THREAD - 8, MADE_UP_PERL_INTERPRETER);
    image_put_word(memory, MADE_UP_PERL_INTERPRETER + 8, put_tree(memory, MADE_UP_PERL_STATEMENT));
    image_put_word(memory, MADE_UP_PERL_INTERPRETER + 208, MADE_UP_PERL_STATEMENT);
    image_put_word(memory, MADE_UP_PERL_INTERPRETER + 224, STACK);
}
