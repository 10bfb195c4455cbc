/* The jitdump format of Linux perf, and what Opsis's agents add to it. The agents include this
 * file, so it needs nothing but libc.
 *
 * A dump is a header and then records, in the writer's byte order and with no alignment. */
#pragma once

#include <stdint.h>

#define JITDUMP_MAGIC 0x4A695444U
#define JITDUMP_COUNTER_TIMES 1U /* the flag for times that are ticks of the CPU's counter */

/* The format leaves a word of the header unused, and some writers can be known by it. */
#define JITDUMP_BY_V8 0xDEADBEEFU
#define JITDUMP_BY_AGENT 0x4F704167U     /* writes each record at once, before the code runs */
#define JITDUMP_BY_JVM_AGENT 0x4F704A76U /* likewise, but the JVM runs code before it tells */

struct jitdump_header {
    uint32_t magic, version, size, machine, writer, pid;
    uint64_t time, flags;
};

enum jitdump_type {
    JITDUMP_LOAD,
    JITDUMP_MOVE,
    JITDUMP_LINES, /* for the next load */
    JITDUMP_CLOSE,
    JITDUMP_UNWINDING, /* for the next load */

    /* Only in the dumps of our agents. perf skips them. */
    JITDUMP_UNLOAD = 0x4F700000,
    JITDUMP_NESTED_LINES,      /* for the latest load at its address */
    JITDUMP_LOAD_WITHOUT_CODE, /* a load that ends with its name */
};

struct jitdump_record {
    uint32_t type, size; /* of the whole record */
    uint64_t time;
};

/* The name follows, and the code ends the record. */
struct jitdump_load {
    struct jitdump_record record;
    uint32_t pid, tid;
    uint64_t vma, address, size, index;
};

struct jitdump_unload {
    struct jitdump_record record;
    uint64_t address;
};

/* The rows follow, and then the strings that they refer to, each ending in NUL. */
struct jitdump_nested_lines {
    struct jitdump_record record;
    uint64_t address, row_count;
};

/* Rows of one address are a line, and then each call that it was inlined through. */
struct jitdump_row {
    uint64_t address;
    uint32_t line;
    uint32_t file, inlined; /* offsets among the strings; `inlined` is "" in the outermost row */
    uint32_t unused;
};
