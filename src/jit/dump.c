#include "jit/dump.h"

#include "base/array.h"
#include "base/error.h"
#include "base/timespan.h"

#define OPROFILE_MAGIC 0x4F74496AU
enum { OPROFILE_LOAD, OPROFILE_UNLOAD, OPROFILE_CLOSE, OPROFILE_LINES };
enum { HEADER_SIZE_MIN = 32, HEADER_SIZE_MAX = 4096 };

struct indexed_load {
    uint64_t index;
    uint32_t number;
};

void dump_clear(struct dump *dump)
{
    g_clear_pointer(&dump->by_index, g_array_unref);
}

static bool damaged(const struct jit_file_index *index, GError **error)
{
    return fail(error, ERROR_MALFORMED,
                "%s is damaged at byte %" G_GUINT64_FORMAT ", and the rest is ignored",
                index->origin, index->offset);
}

static bool read_perf_header(struct dump *dump, struct cursor *header)
{
    uint32_t machine = cursor_u32(header);
    bool is_narrow = machine == EM_386 || machine == EM_ARM || machine == EM_PPC;
    dump->target = (struct jit_target){
        .machine = (uint16_t)machine,
        .word_size = is_narrow ? 4 : 8,
        .big_endian = header->big_endian,
    };
    dump->writer = cursor_u32(header);
    cursor_seek(header, offsetof(struct jitdump_header, flags));
    dump->counts_ticks = (cursor_u64(header) & JITDUMP_COUNTER_TIMES) != 0;
    return !header->failed;
}

/* The name of the target follows a time that i386 does not align. */
static bool read_oprofile_header(struct dump *dump, struct cursor *header)
{
    cursor_seek(header, 28);
    if (cursor_left(header) < 4 || memcmp(header->at, "elf", 3) != 0)
        cursor_seek(header, 32);
    dump->target = jit_target_named(cursor_string(header));
    dump->target.big_endian = header->big_endian;
    return !header->failed;
}

/* Succeeds, without advancing, if the header is not all there yet. */
static bool read_header(struct dump *dump, struct jit_file_index *index, GError **error)
{
    struct cursor header = jit_file_index_scan(index, 0, MIN(index->file_size, HEADER_SIZE_MAX));
    uint32_t magic = cursor_u32(&header);
    if (header.failed)
        return true;
    header.big_endian = magic != JITDUMP_MAGIC && magic != OPROFILE_MAGIC;
    magic = header.big_endian ? GUINT32_SWAP_LE_BE(magic) : magic;
    if (magic != JITDUMP_MAGIC && magic != OPROFILE_MAGIC)
        return fail(error, ERROR_MALFORMED, "%s is not a JIT dump of perf's kind or of OProfile's",
                    index->origin);

    uint32_t version = cursor_u32(&header), size = cursor_u32(&header);
    if (header.failed)
        return true;
    if (version > 2)
        return fail(error, ERROR_MALFORMED, "%s is a JIT dump of the unknown version %u",
                    index->origin, version);
    if (size < HEADER_SIZE_MIN || size > HEADER_SIZE_MAX)
        return damaged(index, error);
    header = cursor_take(&header, size - cursor_offset(&header));
    if (header.failed)
        return true;

    dump->is_oprofile = magic == OPROFILE_MAGIC;
    dump->by_index = ARRAY_NEW(struct indexed_load);
    if (!(dump->is_oprofile ? read_oprofile_header : read_perf_header)(dump, &header))
        return damaged(index, error);
    return jit_file_index_advance(index, size, error);
}

static enum dump_record_kind decode_oprofile(uint32_t type, struct cursor *body,
                                             struct dump_record *record)
{
    switch (type) {
    case OPROFILE_LOAD:
        record->address = cursor_u64(body);
        record->has_code = cursor_u64(body) != 0;
        record->code_size = cursor_u32(body);
        cursor_u32(body);
        return DUMP_LOAD;
    case OPROFILE_UNLOAD:
        record->address = cursor_u64(body);
        return DUMP_UNLOAD;
    case OPROFILE_LINES:
        record->address = cursor_u64(body);
        record->line_count = cursor_u32(body);
        cursor_u32(body);
        return DUMP_LINES_AFTER;
    default:
        return type == OPROFILE_CLOSE ? DUMP_CLOSE : DUMP_OTHER;
    }
}

static enum dump_record_kind decode_perf(uint32_t type, struct cursor *body,
                                         struct dump_record *record)
{
    switch (type) {
    case JITDUMP_LOAD:
    case JITDUMP_LOAD_WITHOUT_CODE:
    case JITDUMP_MOVE:
        cursor_bytes(body, 16); /* pid, tid and vma */
        record->old_address = type == JITDUMP_MOVE ? cursor_u64(body) : 0;
        record->address = cursor_u64(body);
        record->code_size = cursor_u64(body);
        record->index = cursor_u64(body);
        record->has_code = type == JITDUMP_LOAD;
        return type == JITDUMP_MOVE ? DUMP_MOVE : DUMP_LOAD;
    case JITDUMP_UNLOAD:
        record->address = cursor_u64(body);
        return DUMP_UNLOAD;
    case JITDUMP_LINES:
    case JITDUMP_NESTED_LINES:
        record->address = cursor_u64(body);
        record->line_count = cursor_u64(body);
        return type == JITDUMP_LINES ? DUMP_LINES_BEFORE : DUMP_NESTED_LINES;
    case JITDUMP_UNWINDING:
        record->unwinding_size = cursor_u64(body);
        record->unwinding_header_size = cursor_u64(body);
        cursor_u64(body);
        return DUMP_UNWINDING;
    default:
        return type == JITDUMP_CLOSE ? DUMP_CLOSE : DUMP_OTHER;
    }
}

struct dump_record dump_decode(const struct dump *dump, struct cursor *bytes)
{
    struct dump_record record = {0};
    bytes->big_endian = dump->target.big_endian;
    uint32_t type = cursor_u32(bytes);
    record.size = cursor_u32(bytes);
    record.time = cursor_u64(bytes);

    if (type <= JITDUMP_UNWINDING || dump_is_by_agent(dump))
        record.kind = (dump->is_oprofile ? decode_oprofile : decode_perf)(type, bytes, &record);
    if (bytes->failed || cursor_offset(bytes) > record.size)
        record.kind = DUMP_OTHER;
    return record;
}

/* Code runs only once its record is written, so a record cannot take effect before the one that
 * precedes it. That also leaves records on an unknown clock in order, and the later wins. */
static void advance_time(struct dump *dump, uint64_t time)
{
    if (dump->is_oprofile)
        time = MIN(time, UINT32_MAX) * NS_PER_SECOND;
    if (!dump->is_stored)
        time = dump->counts_ticks ? jit_clock_convert_ticks(&dump->clock, time)
                                  : jit_clock_convert(&dump->clock, time);
    dump->latest_ns = MAX(dump->latest_ns, MIN(time, UINT64_MAX - 1));
}

static uint32_t load_at(const struct jit_file_index *index, uint64_t address)
{
    struct timeline_range range;
    return timeline_next(index->holders, address, &range) && range.start <= address ? range.holder
                                                                                    : 0;
}

static uint32_t load_starting_at(const struct jit_file_index *index, uint64_t address)
{
    uint32_t number = load_at(index, address);
    return number != 0 && jit_file_index_entry(index, number)->load.runtime_address == address
               ? number
               : 0;
}

static bool add_load(struct dump *dump, struct jit_file_index *index,
                     const struct dump_record *record, GError **error)
{
    struct jit_file_entry entry = {
        .load =
            {
                .runtime_address = record->address,
                .size = record->code_size,
                .loaded_ns = dump->latest_ns,
                .unloaded_ns = 0,
            },
        .record = index->offset,
        .lines = dump->lines_address == record->address ? dump->lines : 0,
        .unwinding = dump->unwinding,
        .stamp = dump_stamp(record),
    };
    dump->lines = dump->unwinding = 0;
    if (!jit_file_index_accepts(record->address, record->code_size))
        return true;
    if (!jit_file_index_add(index, entry, error))
        return false;

    GArray *known = dump->by_index;
    struct indexed_load load = {.index = record->index, .number = index->entries->len};
    if (known->len == 0 || g_array_index(known, typeof(load), known->len - 1).index < load.index)
        g_array_append_val(known, load);
    return true;
}

static void unload(struct dump *dump, struct jit_file_index *index, uint32_t number)
{
    struct jit_load *load = &jit_file_index_entry(index, number)->load;
    load->unloaded_ns = dump->latest_ns;

    /* A time in whole seconds is too early, and the code may have run for most of that second. */
    if (!dump->is_oprofile)
        timeline_release(index->holders, load->runtime_address, number, dump->latest_ns);
}

/* When several functions move at once, another may already have been put at the old address. So
 * the load is sought by its code index first, though only rising ones are kept. */
static bool move_load(struct dump *dump, struct jit_file_index *index,
                      const struct dump_record *record, GError **error)
{
    size_t count = ARRAY_COUNT_AT_MOST(dump->by_index, struct indexed_load, record->index);
    struct indexed_load *known =
        count > 0 ? &g_array_index(dump->by_index, struct indexed_load, count - 1) : NULL;
    if (known != NULL &&
        (known->index != record->index ||
         jit_file_index_entry(index, known->number)->load.runtime_address != record->old_address))
        known = NULL;
    uint32_t number = known != NULL ? known->number : load_starting_at(index, record->old_address);
    if (number == 0 ||
        !jit_file_index_accepts(record->address, jit_file_index_entry(index, number)->load.size))
        return true;

    struct jit_file_entry moved = *jit_file_index_entry(index, number);
    moved.load.runtime_address = record->address;
    moved.load.loaded_ns = dump->latest_ns;
    unload(dump, index, number);
    if (!jit_file_index_add(index, moved, error))
        return false;
    if (known != NULL)
        known->number = index->entries->len;
    return true;
}

/* OProfile's record names the bytes that were copied, which need not be where the code runs. The
 * address of its first line is. */
static void attach_lines(const struct dump *dump, struct jit_file_index *index,
                         const struct dump_record *record, struct cursor *rows)
{
    uint64_t address =
        dump->is_oprofile ? cursor_uint(rows, dump->target.word_size) : record->address;
    uint32_t number = load_at(index, address) ?: load_starting_at(index, record->address);
    if (number != 0)
        jit_file_index_entry(index, number)->lines = index->offset;
}

static bool apply(struct dump *dump, struct jit_file_index *index, const struct dump_record *record,
                  struct cursor *rest, GError **error)
{
    uint32_t number;
    if (record->kind != DUMP_OTHER)
        advance_time(dump, record->time);

    switch (record->kind) {
    case DUMP_LOAD:
        return add_load(dump, index, record, error);
    case DUMP_MOVE:
        return move_load(dump, index, record, error);
    case DUMP_UNLOAD:
        number = load_starting_at(index, record->address);
        if (number != 0)
            unload(dump, index, number);
        break;
    case DUMP_LINES_BEFORE:
        dump->lines = index->offset;
        dump->lines_address = record->address;
        break;
    case DUMP_LINES_AFTER:
    case DUMP_NESTED_LINES:
        attach_lines(dump, index, record, rest);
        break;
    case DUMP_UNWINDING:
        dump->unwinding = index->offset;
        break;
    case DUMP_CLOSE:
        dump->is_closed = true;
        break;
    case DUMP_OTHER:
        break;
    }
    return true;
}

bool dump_scan(struct dump *dump, struct jit_file_index *index, GError **error)
{
    jit_clock_set(&dump->clock);
    if (index->offset == 0 && !read_header(dump, index, error))
        return false;

    while (index->offset > 0 && !dump->is_closed) {
        uint64_t left = index->file_size - index->offset;
        struct cursor bytes =
            jit_file_index_scan(index, index->offset, MIN(left, DUMP_FIXED_SIZE_MAX));
        if (cursor_left(&bytes) < sizeof(struct jitdump_record))
            break;
        struct dump_record record = dump_decode(dump, &bytes);
        if (record.size < sizeof(struct jitdump_record))
            return damaged(index, error);
        if (record.size > left)
            break;
        if (!apply(dump, index, &record, &bytes, error) ||
            !jit_file_index_advance(index, record.size, error))
            return false;
    }
    return true;
}
