/* Plays a runtime that writes a map or a dump. */
#pragma once

#include "unit.h"

#include "base/file.h"
#include "jit/jitdump.h"
#include "jit/log.h"
#include "jit/output.h"

#include <sys/mman.h>

#define ALL_PARTS (JIT_BYTES | JIT_LINES | JIT_EH_FRAME)

/* A file that a runtime writes, and the log that reads it. */
typedef struct {
    struct output out;
    size_t flushed;
    int fd;
    jit_log *log;
} runtime;

static inline runtime runtime_new(enum jit_log_kind kind, bool big_endian)
{
    int fd = memfd_create("log", 0);
    return (runtime){
        .out = output_new(
            (struct jit_target){.machine = EM_X86_64, .word_size = 8, .big_endian = big_endian}),
        .flushed = 0,
        .fd = fd,
        .log = jit_log_new(dup(fd), kind, "the file"),
    };
}

static inline void runtime_clear(runtime *r)
{
    output_clear(&r->out);
    close(r->fd);
    jit_log_free(r->log);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(runtime, runtime_clear)

static inline bool flush_some(runtime *r, size_t size, GError **error)
{
    size = MIN(size, output_size(&r->out) - r->flushed);
    g_assert_true(file_write_all(r->fd, r->out.bytes->str + r->flushed, size));
    r->flushed += size;
    return jit_log_poll(r->log, error);
}

static inline void flush(runtime *r)
{
    g_assert_true(flush_some(r, SIZE_MAX, NULL));
}

/* Appends integers, each of as many bytes as its digit in `sizes`. */
#define PUT(r, sizes, ...) put(r, sizes, (const uint64_t[]){__VA_ARGS__})
static inline void put(runtime *r, const char *sizes, const uint64_t *values)
{
    for (; *sizes != '\0'; sizes++)
        output_uint(&r->out, *values++, (unsigned)(*sizes - '0'));
}

static inline void put_header(runtime *r, uint32_t writer, uint64_t flags)
{
    PUT(r, "44444488", JITDUMP_MAGIC, 1, 40, EM_X86_64, writer, 1, 0, flags);
}

static inline size_t begin(runtime *r, uint32_t type, uint64_t time)
{
    PUT(r, "448", type, 0, time);
    return output_size(&r->out) - 16;
}

static inline void end(runtime *r, size_t record)
{
    output_patch(&r->out, record + 4, output_size(&r->out) - record, 4);
}

/* Every byte of the code is the first of the name. */
static inline void put_load(runtime *r, uint64_t time, uint64_t address, uint64_t size,
                            uint64_t index, const char *name)
{
    size_t record = begin(r, JITDUMP_LOAD, time);
    PUT(r, "448888", 1, 1, address, address, size, index);
    output_string(&r->out, name);
    output_reserve(&r->out, index % 5);
    while (size-- > 0)
        PUT(r, "1", (uint8_t)name[0]);
    end(r, record);
}

static inline void put_move(runtime *r, uint64_t time, uint64_t from, uint64_t to, uint64_t index)
{
    PUT(r, "4484488888", JITDUMP_MOVE, 64, time, 1, 1, to, from, to, 16, index);
}

/* Lines 10 and 11, at offsets 0 and 4. */
static inline void put_lines(runtime *r, uint64_t address, const char *file)
{
    size_t record = begin(r, JITDUMP_LINES, 1);
    PUT(r, "88844", address, 2, address, 10, 0);
    output_string(&r->out, file);
    PUT(r, "844", address + 4, 11, 0);
    output_string(&r->out, "\xFF");
    output_reserve(&r->out, 3);
    end(r, record);
}

static inline void put_nested_lines(runtime *r, uint64_t address)
{
    size_t record = begin(r, JITDUMP_NESTED_LINES, 1);
    PUT(r, "88", address, 3);
    PUT(r, "844448444484444", address, 5, 1, 0, 0, address + 2, 70, 3, 5, 0, address + 2, 6, 1, 0,
        0);
    output_bytes(&r->out, "\0a\0b\0callee", 12);
    end(r, record);
}

/* What CPython 3.13 writes for its trampoline of 11 bytes. */
static inline void put_unwinding(runtime *r, bool header_first)
{
    uint8_t frame[] = "\x14\0\0\0\0\0\0\0\1zR\0\1\x78\x10\1\x1b\x0c\7\x08\x90\1\0\0\x14\0\0\0\x1c\0"
                      "\0\0\xd0\xff\xff\xff\x0b\0\0\0\0\x44\x0e\x10\x46\x0e\x08";
    const uint8_t header[20] = {1, 0x1b, 3, 0x3b};
    frame[32] -= header_first ? sizeof header : 0;
    size_t record = begin(r, JITDUMP_UNWINDING, 1);
    PUT(r, "888", sizeof frame + sizeof header, sizeof header, 80);
    output_bytes(&r->out, header, header_first ? sizeof header : 0);
    output_bytes(&r->out, frame, sizeof frame);
    output_bytes(&r->out, header, header_first ? 0 : sizeof header);
    end(r, record);
}

static inline const struct jit_code *code_at(runtime *r, uint64_t address, uint64_t time)
{
    uint32_t number = jit_log_find(r->log, address, time);
    return number != 0 ? jit_log_fetch(r->log, number, ALL_PARTS) : NULL;
}

static inline const char *name_at(runtime *r, uint64_t address, uint64_t time)
{
    const struct jit_code *code = code_at(r, address, time);
    return code != NULL ? code->name : NULL;
}

static inline void put_story(runtime *r, uint32_t writer)
{
    put_header(r, writer, 0);
    put_load(r, 100, 0x1000, 16, 1, "a");
    put_lines(r, 0x1000, "b.src");
    put_unwinding(r, false);
    put_load(r, 200, 0x1000, 16, 2, "b b.src:10:1");
    put_load(r, 190, 0x2000, 16, 3, "c");
    put_nested_lines(r, 0x2000);
    end(r, begin(r, 77, UINT64_MAX));
    put_move(r, 300, 0x1000, 0x2000, 2);
    put_move(r, 300, 0x2000, 0x3000, 3);
    PUT(r, "4488", JITDUMP_UNLOAD, 24, 400, 0x3000);
}

static inline void put_oprofile_dump(runtime *r, const char *target)
{
    PUT(r, "44444", 0x4F74496A, 1, 48, 8, 8);
    output_reserve(&r->out, g_str_equal(target, "elf32-i386") ? 8 : 12);
    output_string(&r->out, target);
    output_reserve(&r->out, 48 - output_size(&r->out));

    size_t record = begin(r, 0, 1000);
    PUT(r, "8844", 0x1000, 0x7000, 4, 0xdead);
    output_bytes(&r->out, "f\0codeXX", 8);
    end(r, record);
    record = begin(r, 3, 1000);
    PUT(r, "844", 0x7000, 1, 0xdead);
    output_uint(&r->out, 0x1002, jit_target_named(target).word_size);
    PUT(r, "4", 12);
    output_string(&r->out, "f.src");
    end(r, record);
    record = begin(r, 0, 1001);
    PUT(r, "8844", 0x2000, 0, 4, 0);
    output_bytes(&r->out, "g\0XXXXXX", 8);
    end(r, record);
    PUT(r, "4488", 1, 24, 1002, 0x1000);
}

static inline void assert_sound_lines(const struct jit_code *code)
{
    for (size_t i = 0; i < code->line_count; i++) {
        const struct jit_line *row = &code->lines[i];
        uint64_t next = i + 1 < code->line_count ? row[1].offset : code->size;
        g_assert_cmpuint(row->offset, <, code->size);
        g_assert_cmpuint(row->offset, <=, next);
        g_assert_cmpint(row->place.inlined != NULL, ==, row->offset == next);
    }
}
