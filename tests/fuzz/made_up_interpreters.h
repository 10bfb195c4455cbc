/* Made-up processes of Ruby 3.4, PHP 8.2 and threaded Perl 5.36 on x86-64, each with one sample.
 * They are the fuzzers' first images, and unit tests change them at the addresses below. */
#pragma once

#include "memory_image.h"

enum {
    MADE_UP_CODE = 0x400000,
    MADE_UP_DATA = 0x420000,
    MADE_UP_THREAD = 0x430100, /* its thread pointer */
    MADE_UP_HEAP = 0x500000,
    MADE_UP_STACK = 0x600000,
};

enum {
    MADE_UP_RUBY_VERSION = MADE_UP_DATA,                 /* three ints, and then the patch level */
    MADE_UP_RUBY_STARTED = MADE_UP_DATA + 0x20,          /* a pointer that it sets as it starts */
    MADE_UP_RUBY_BODY = MADE_UP_HEAP + 0x2000,           /* that of the innermost frame */
    MADE_UP_RUBY_LINES = MADE_UP_HEAP + 0x10000,         /* room for its lines */
    MADE_UP_RUBY_FRAME = MADE_UP_HEAP + 0x1000 - 4 * 56, /* the innermost */
    MADE_UP_RUBY_BYTECODE = 0x700000,
};
void make_up_ruby(struct memory_image *image);
#define MADE_UP_RUBY_FRAMES "block in Shop#total:12 Array#each:0 Shop#total:11 \n"

enum {
    MADE_UP_PHP_FRAME = MADE_UP_HEAP,                     /* the innermost */
    MADE_UP_PHP_CURRENT = MADE_UP_DATA + 488,             /* the pointer to that */
    MADE_UP_PHP_PLACEHOLDER = MADE_UP_HEAP + 0x400 + 184, /* its caller */
    MADE_UP_PHP_FUNCTION = MADE_UP_HEAP + 0x1000,         /* the innermost frame's */
    MADE_UP_PHP_NAME = MADE_UP_HEAP + 0x1100 + 24,        /* the characters of its name */
};
void make_up_php(struct memory_image *image);
#define MADE_UP_PHP_FRAMES "items:12 some:42 Shop::all:22 array_map:0 {main}:32 \n"

enum {
    MADE_UP_PERL_VERSION = MADE_UP_DATA,
    MADE_UP_PERL_INTERPRETER = MADE_UP_HEAP,
    MADE_UP_PERL_STATEMENT = MADE_UP_HEAP + 0x2000, /* the current one */
    MADE_UP_PERL_CALL = MADE_UP_HEAP + 0x2400,      /* the statement that called its sub */
};
void make_up_perl(struct memory_image *image);
#define MADE_UP_PERL_FRAMES "Shop::größe:13 (eval):1 (main):7 \n"

/* What the three share. */

/* `code` is a string literal. */
#define MADE_UP_FUNCTION(image, name, address, code)                    \
    do {                                                                \
        memory_image_export((image), (name), (address), 0x40);          \
        image_put(&(image)->memory, (address), code, sizeof(code) - 1); \
    } while (0)

/* Adds a sample with these native frames, innermost first and up to a 0. Each takes 256 bytes. */
static inline struct image_sample *made_up_sample(struct memory_image *image,
                                                  const uint64_t *addresses)
{
    struct image_sample *sample = memory_image_add_sample(image);
    sample->thread.tid = 7;
    sample->thread.thread_pointer = MADE_UP_THREAD;
    for (size_t i = 0; addresses[i] != 0; i++) {
        struct image_native native = {
            .address = addresses[i], .sp = MADE_UP_STACK + i * 256, .is_return = i > 0};
        g_array_append_val(sample->natives, native);
    }
    return sample;
}
