/* The two kinds of dump: perf's jitdump (jitdump.h), and that of OProfile's own libopagent. Their
 * records start alike, and differ in their types and bodies. */
#pragma once

#include "jit/clock.h"
#include "jit/file_index.h"
#include "jit/jitdump.h"

enum dump_record_kind {
    DUMP_OTHER,
    DUMP_LOAD,
    DUMP_MOVE,
    DUMP_UNLOAD,
    DUMP_LINES_BEFORE, /* their load */
    DUMP_LINES_AFTER,
    DUMP_NESTED_LINES,
    DUMP_UNWINDING,
    DUMP_CLOSE,
};

/* The fixed part of a record of either kind. Fields that it lacks are 0. */
struct dump_record {
    enum dump_record_kind kind;
    uint32_t size;
    uint64_t time;
    uint64_t address, old_address, code_size, index;
    bool has_code;
    uint64_t line_count;
    uint64_t unwinding_size, unwinding_header_size;
};

/* Enough bytes for the fixed part of any record. */
enum { DUMP_FIXED_SIZE_MAX = 64 };

/* A zeroed dump is ready. */
struct dump {
    bool is_stored; /* its times are not converted */
    bool is_oprofile, counts_ticks, is_closed;
    uint32_t writer; /* JITDUMP_BY_*, or anything else */
    struct jit_target target;

    struct jit_clock clock;
    uint64_t latest_ns;
    uint64_t lines_address, lines, unwinding; /* records that wait for their load */
    GArray *by_index;
};

/* Where the parts of a fetched load are kept. */
struct dump_buffers {
    GByteArray *load, *lines, *unwinding;
    GArray *rows;
    GString *script;
};

void dump_clear(struct dump *dump);

/* Reads the new records into `index`. */
bool dump_scan(struct dump *dump, struct jit_file_index *index, GError **error);

/* Decodes the fixed part of a record, and leaves `bytes` after it. One that is too short for its
 * type is of DUMP_OTHER. */
struct dump_record dump_decode(const struct dump *dump, struct cursor *bytes);

static inline uint64_t dump_stamp(const struct dump_record *record)
{
    return record->address ^ record->time;
}

static inline bool dump_is_by_agent(const struct dump *dump)
{
    return dump->writer == JITDUMP_BY_AGENT || dump->writer == JITDUMP_BY_JVM_AGENT;
}

/* Fills in the name and `parts` of `code`. False if the record is no longer there. */
bool dump_fetch(const struct dump *dump, const struct jit_file_index *index,
                const struct jit_file_entry *entry, unsigned parts, struct dump_buffers *buffers,
                struct jit_code *code);
