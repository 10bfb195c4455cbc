/* CPython 3.9 to 3.14. Its frames are on the heap, where bpf/cpython.h notes them. This file finds
 * out the layout, names the code objects, and places each frame in the native frame that runs it.
 *
 * From 3.13 the runtime describes its own structures. For older versions the offsets are constants,
 * and are the same on x86-64 and arm64. */
#include "runtime/bpf/cpython.h"

#include "base/array.h"
#include "base/cursor.h"
#include "base/error.h"
#include "runtime/known_code.h"
#include "runtime/native_function.h"

#include <stddef.h>

enum { MINOR_OLDEST = 9, MINOR_NEWEST = 14 };

#define UNKNOWN_FILE "[python]"
#define MODULE_NAME "<module>" /* it takes just one word */
#define LOOP_SYMBOL "_PyEval_EvalFrameDefault"

/* A code object with a larger table gets no lines. */
enum { LINE_TABLE_SIZE_MAX = 1 << 20 };

struct cpython {
    struct cpython_layout layout;
    unsigned minor;
    uint32_t string_state, string_kind_bit, string_wide_text, bytes_text;
    uint64_t bytes_type_name;
    struct native_function loop;

    /* The last stack that could tell had native calls of the loop whose frames were set aside, as
     * they are in a greenlet. */
    bool hides_frames;

    runtime_functions *functions;
    known_codes *codes; /* by fingerprint */
};

_Static_assert(sizeof(struct cpython_layout) <= RUNTIME_LAYOUT_SIZE, "the layout must fit");

/* The layout. */

#define FIELD(name) offsetof(struct cpython_layout, name)

static const struct fixed_offset {
    size_t field;
    uint16_t by_version[4]; /* in 3.9, 3.10, 3.11 and 3.12 */
} fixed_offsets[] = {
    {.field = FIELD(object_type), .by_version = {8, 8, 8, 8}},
    {.field = FIELD(object_size), .by_version = {16, 16, 16, 16}},
    {.field = FIELD(type_name), .by_version = {24, 24, 24, 24}},
    {.field = FIELD(interpreter_next), .by_version = {0, 0, 0, 0}},
    {.field = FIELD(interpreter_threads), .by_version = {8, 8, 16, 72}},
    {.field = FIELD(thread_next), .by_version = {8, 8, 8, 8}},
    {.field = FIELD(thread_interpreter), .by_version = {16, 16, 16, 16}},
    {.field = FIELD(thread_pthread), .by_version = {176, 176, 152, 136}},
    {.field = FIELD(thread_tid), .by_version = {0, 0, 160, 144}},
    {.field = FIELD(thread_top), .by_version = {24, 24, 56, 56}},
    {.field = FIELD(thread_root_cframe), .by_version = {0, 0, 336, 272}},
    {.field = FIELD(cframe_frame), .by_version = {0, 0, 8, 0}},
    {.field = FIELD(cframe_previous), .by_version = {0, 0, 16, 8}},
    {.field = FIELD(frame_previous), .by_version = {24, 24, 48, 8}},
    {.field = FIELD(frame_code), .by_version = {32, 32, 32, 0}},
    {.field = FIELD(frame_position), .by_version = {104, 96, 56, 56}},
    {.field = FIELD(frame_owner), .by_version = {0, 0, 0, 70}},
    {.field = FIELD(frame_in_loop), .by_version = {72, 80, 0, 0}},
    {.field = FIELD(code_name), .by_version = {112, 112, 128, 128}},
    {.field = FIELD(code_file), .by_version = {104, 104, 112, 112}},
    {.field = FIELD(code_first_line), .by_version = {40, 40, 72, 68}},
    {.field = FIELD(code_lines), .by_version = {120, 120, 136, 136}},
    {.field = FIELD(code_flags), .by_version = {36, 36, 48, 48}},
    {.field = FIELD(code_bytecode), .by_version = {0, 0, 184, 192}},
    {.field = FIELD(string_length), .by_version = {16, 16, 16, 16}},
    {.field = FIELD(string_ascii_text), .by_version = {48, 48, 48, 40}},
};

/* It leaves `interpreters` as an offset in _PyRuntime. */
static void take_fixed_layout(struct cpython_layout *layout, unsigned minor)
{
    for (size_t i = 0; i < G_N_ELEMENTS(fixed_offsets); i++) {
        const struct fixed_offset *row = &fixed_offsets[i];
        G_STRUCT_MEMBER(__u32, layout, row->field) = row->by_version[minor - MINOR_OLDEST];
    }
    layout->runs = minor < 11 ? CPYTHON_RUNS_OF_ONE : CPYTHON_RUNS_BY_CFRAME;
    layout->interpreters = minor < 11 ? 32 : 40;

    /* The loop sets f_stacktop to NULL in 3.9, and f_stackdepth to -1 in 3.10. */
    layout->in_loop_value = minor == 10 ? UINT32_MAX : 0;
}

/* _Py_DebugOffsets, with which _PyRuntime starts, is all 64-bit words. */
enum { TABLE_COOKIE, TABLE_VERSION, TABLE_IS_FREE_THREADED, TABLE_INTERPRETERS = 5 };
enum { TABLE_WORDS = 96, OFFSET_MAX = 1 << 20, STRING_HEADER_MAX = 256 };

static const struct published_offset {
    size_t field;
    uint8_t in_3_13, in_3_14; /* its index in the table; 0 if that version lacks it */
    uint32_t limit;           /* the offset must be below this */
} published_offsets[] = {
    {.field = FIELD(object_type), .in_3_13 = 45, .in_3_14 = 51, .limit = CPYTHON_CODE_SIZE},
    {.field = FIELD(object_size), .in_3_13 = 65, .in_3_14 = 75, .limit = CPYTHON_CODE_SIZE},
    {.field = FIELD(type_name), .in_3_13 = 47, .in_3_14 = 53, .limit = OFFSET_MAX},
    {.field = FIELD(interpreter_next), .in_3_13 = 8, .in_3_14 = 8, .limit = OFFSET_MAX},
    {.field = FIELD(interpreter_threads), .in_3_13 = 9, .in_3_14 = 9, .limit = OFFSET_MAX},
    {.field = FIELD(thread_next), .in_3_13 = 21, .in_3_14 = 24, .limit = CPYTHON_THREAD_SIZE},
    {.field = FIELD(thread_interpreter),
     .in_3_13 = 22,
     .in_3_14 = 25,
     .limit = CPYTHON_THREAD_SIZE},
    {.field = FIELD(thread_top), .in_3_13 = 23, .in_3_14 = 26, .limit = CPYTHON_THREAD_SIZE},
    {.field = FIELD(thread_pthread), .in_3_13 = 24, .in_3_14 = 27, .limit = CPYTHON_THREAD_SIZE},
    {.field = FIELD(thread_tid), .in_3_13 = 25, .in_3_14 = 28, .limit = CPYTHON_THREAD_SIZE},
    {.field = FIELD(frame_previous), .in_3_13 = 29, .in_3_14 = 32, .limit = CPYTHON_FRAME_SIZE},
    {.field = FIELD(frame_code), .in_3_13 = 30, .in_3_14 = 33, .limit = CPYTHON_FRAME_SIZE},
    {.field = FIELD(frame_position), .in_3_13 = 31, .in_3_14 = 34, .limit = CPYTHON_FRAME_SIZE},
    {.field = FIELD(frame_owner), .in_3_13 = 33, .in_3_14 = 36, .limit = CPYTHON_FRAME_SIZE},
    {.field = FIELD(frame_bytecode_copy), .in_3_13 = 0, .in_3_14 = 38, .limit = CPYTHON_FRAME_SIZE},
    {.field = FIELD(code_file), .in_3_13 = 35, .in_3_14 = 40, .limit = CPYTHON_CODE_SIZE},
    {.field = FIELD(code_name), .in_3_13 = 37, .in_3_14 = 42, .limit = CPYTHON_CODE_SIZE},
    {.field = FIELD(code_lines), .in_3_13 = 38, .in_3_14 = 43, .limit = CPYTHON_CODE_SIZE},
    {.field = FIELD(code_first_line), .in_3_13 = 39, .in_3_14 = 44, .limit = CPYTHON_CODE_SIZE},
    {.field = FIELD(code_bytecode), .in_3_13 = 43, .in_3_14 = 48, .limit = OFFSET_MAX},
    {.field = FIELD(code_bytecode_copies), .in_3_13 = 0, .in_3_14 = 49, .limit = OFFSET_MAX},
    {.field = FIELD(string_length), .in_3_13 = 69, .in_3_14 = 79, .limit = STRING_HEADER_MAX},
    {.field = FIELD(string_ascii_text), .in_3_13 = 70, .in_3_14 = 80, .limit = STRING_HEADER_MAX},
};

/* It leaves `interpreters` as an offset in _PyRuntime. */
static bool read_published_layout(struct cpython *self, runtime_memory *memory, uint64_t runtime,
                                  GError **error)
{
    uint64_t table[TABLE_WORDS];
    if (!runtime_memory_read(memory, runtime, table, sizeof table) ||
        memcmp(&table[TABLE_COOKIE], "xdebugpy", sizeof *table) != 0 ||
        (uint8_t)(table[TABLE_VERSION] >> 16) != self->minor)
        return fail(error, ERROR_UNSUPPORTED, "this CPython 3.%u has no table of its offsets",
                    self->minor);

    for (size_t i = 0; i < G_N_ELEMENTS(published_offsets); i++) {
        const struct published_offset *row = &published_offsets[i];
        unsigned index = self->minor == 13 ? row->in_3_13 : row->in_3_14;
        if (index == 0)
            continue;
        if (table[index] >= row->limit)
            return fail(error, ERROR_UNSUPPORTED,
                        "the structures of this CPython 3.%u are not the usual ones", self->minor);
        G_STRUCT_MEMBER(__u32, &self->layout, row->field) = (__u32)table[index];
    }

    /* The table lacks co_flags, which comes five ints before co_firstlineno. */
    self->layout.code_flags = self->layout.code_first_line - 5 * 4;
    self->layout.runs = CPYTHON_RUNS_WITH_ENTRY;
    self->layout.interpreters = table[TABLE_INTERPRETERS];
    if (self->minor >= 14 && table[TABLE_IS_FREE_THREADED] != 0)
        self->string_kind_bit = 8;
    return true;
}

static bool read_layout(struct cpython *self, const struct runtime_target *target,
                        runtime_memory *memory, GError **error)
{
    uint64_t runtime = runtime_target_address(target, "_PyRuntime");
    if (runtime == 0)
        return fail(error, ERROR_UNSUPPORTED, "this CPython does not export _PyRuntime");

    self->string_kind_bit = 2;
    if (self->minor < 13)
        take_fixed_layout(&self->layout, self->minor);
    else if (!read_published_layout(self, memory, runtime, error))
        return false;
    self->layout.interpreters += runtime;

    /* Strings and bytes both have a hash after their length. A string that is not ASCII has more
     * fields: its UTF-8 and that one's length, and before 3.12 a length in wchar_t. */
    self->string_state = self->layout.string_length + 16;
    self->bytes_text = self->layout.object_size + 16;
    self->string_wide_text = self->layout.string_ascii_text + (self->minor < 12 ? 24 : 16);
    return true;
}

static bool read_version(struct cpython *self, const struct runtime_target *target,
                         runtime_memory *memory, GError **error)
{
    /* Before 3.11 no variable has the version, so go by a function that each one added. */
    uint64_t address = runtime_target_address(target, "Py_Version");
    if (address == 0) {
        if (runtime_target_address(target, "PyCMethod_New") == 0)
            return fail(error, ERROR_UNSUPPORTED, "CPython before 3.9 is not supported");
        self->minor = runtime_target_address(target, "PyIter_Send") != 0 ? 10 : 9;
        return true;
    }

    enum { RELEASE_CANDIDATE = 0xc };
    uint64_t version = runtime_memory_word(memory, address);
    unsigned major = (uint8_t)(version >> 24), level = (uint8_t)version >> 4;
    self->minor = (uint8_t)(version >> 16);
    if (major != 3 || self->minor < 11 || self->minor > MINOR_NEWEST)
        return fail(error, ERROR_UNSUPPORTED, "CPython %u.%u is not supported", major, self->minor);
    if (level < RELEASE_CANDIDATE)
        return fail(error, ERROR_UNSUPPORTED, "alphas and betas of CPython 3.%u are not supported",
                    self->minor);
    return true;
}

/* Returns the word at `address` if it points to the C string `name`, and otherwise 0. */
static uint64_t read_pointer_to(runtime_memory *memory, uint64_t address, const char *name)
{
    uint64_t pointer = runtime_memory_word(memory, address);
    g_autoptr(GString) text = g_string_new(NULL);
    bool is_read = runtime_memory_string(memory, pointer, strlen(name), text);
    return is_read && g_str_equal(text->str, name) ? pointer : 0;
}

/* Whether the dynamic linker has relocated the type at `address`. The header before its name is
 * longer without the GIL, and with Py_TRACE_REFS. */
static bool is_relocated(runtime_memory *memory, uint64_t address, const char *name)
{
    return read_pointer_to(memory, address + 24, name) != 0 ||
           read_pointer_to(memory, address + 40, name) != 0;
}

/* Attaching. */

static void *attach(const struct runtime_target *target, runtime_memory *memory, void *layout,
                    GError **error)
{
    uint64_t code_type = runtime_target_address(target, "PyCode_Type");
    uint64_t bytes_type = runtime_target_address(target, "PyBytes_Type");
    struct code_range loop = code_range_of_export(target, LOOP_SYMBOL);
    bool has_exports = code_type != 0 && bytes_type != 0 && loop.start != 0;
    if (has_exports &&
        (!is_relocated(memory, code_type, "code") || !is_relocated(memory, bytes_type, "bytes")))
        return NULL;

    g_autofree struct cpython *self = g_new0(struct cpython, 1);
    if (!read_version(self, target, memory, error) || !read_layout(self, target, memory, error))
        return NULL;

    uint32_t type_name = self->layout.type_name;
    self->layout.code_type = code_type;
    self->layout.code_type_name = read_pointer_to(memory, code_type + type_name, "code");
    self->bytes_type_name = read_pointer_to(memory, bytes_type + type_name, "bytes");
    if (!has_exports || self->layout.code_type_name == 0) {
        fail(error, ERROR_UNSUPPORTED, "the objects of this CPython 3.%u are not the usual ones",
             self->minor);
        return NULL;
    }

    self->loop = native_function_read(memory, loop);
    self->functions = target->functions;
    self->codes = known_codes_new();
    memcpy(layout, &self->layout, sizeof self->layout);
    return g_steal_pointer(&self);
}

static void free_state(void *state)
{
    struct cpython *self = state;
    known_codes_free(self->codes);
    g_free(self);
}

static size_t cache_size(const void *state)
{
    const struct cpython *self = state;
    return known_codes_size(self->codes);
}

/* Strings. */

static bool append_character(GString *text, uint32_t character)
{
    /* This is how Python keeps a byte of a path that is not UTF-8. */
    if (character >= 0xdc80 && character <= 0xdcff)
        g_string_append_c(text, (char)character);
    else if (character != 0 && g_unichar_validate(character))
        g_string_append_unichar(text, character);
    else
        return false;
    return true;
}

/* Returns the text of the string object at `address` as UTF-8, and sets `digest` as the walker
 * would. Returns NULL if that is no string that can be shown. */
static char *read_string(const struct cpython *self, runtime_memory *memory, uint64_t address,
                         uint64_t *digest)
{
    enum { WIDTH_MASK = 7, IS_COMPACT = 8, IS_ASCII = 16 };
    const struct cpython_layout *layout = &self->layout;
    uint64_t length = runtime_memory_word(memory, address + layout->string_length);
    uint64_t state =
        runtime_memory_uint(memory, address + self->string_state, 4) >> self->string_kind_bit;
    unsigned width = state & WIDTH_MASK;
    if (length > RUNTIME_TEXT_MAX || !(state & IS_COMPACT) ||
        (width != 1 && width != 2 && width != 4))
        return NULL;

    size_t text_offset = state & IS_ASCII ? layout->string_ascii_text : self->string_wide_text;
    size_t size = text_offset + (size_t)length * width;
    g_autofree uint8_t *bytes = g_malloc(size);
    if (!runtime_memory_read(memory, address, bytes, size))
        return NULL;

    __u64 tail[CPYTHON_TAIL_WORDS];
    struct cursor object = cursor_over(bytes, size);
    cursor_seek(&object, cpython_tail_offset(layout, length));
    for (size_t i = 0; i < G_N_ELEMENTS(tail); i++)
        tail[i] = cursor_u64(&object);
    *digest = cpython_string_digest(length, tail);

    g_autoptr(GString) text = g_string_new(NULL);
    cursor_seek(&object, text_offset);
    for (uint64_t i = 0; i < length; i++) {
        if (!append_character(text, (uint32_t)cursor_uint(&object, width)))
            return NULL;
    }
    return text->len <= RUNTIME_TEXT_MAX ? g_strdup(text->str) : NULL;
}

static bool is_library(const struct cpython *self, const char *path)
{
    static const char *const folders[] = {"/site-packages/", "/dist-packages/"};
    for (size_t i = 0; i < G_N_ELEMENTS(folders); i++) {
        if (strstr(path, folders[i]) != NULL)
            return true;
    }

    /* The standard library is in lib/python3.N, lib64/python3.Nt or the like, or in a zip. */
    static const char *const parents[] = {"/lib/", "/lib64/"};
    for (size_t i = 0; i < G_N_ELEMENTS(parents); i++) {
        g_autofree char *folder = g_strdup_printf("%spython3.%u", parents[i], self->minor);
        g_autofree char *zip = g_strdup_printf("%spython3%u.zip/", parents[i], self->minor);
        if (strstr(path, folder) != NULL || strstr(path, zip) != NULL)
            return true;
    }
    return g_str_has_prefix(path, "<frozen ");
}

/* Lines. Each decoder adds the rows of a table, from `line`, which is the code's first. They are
 * described in Objects/lnotab_notes.txt, and from 3.11 in Objects/locations.md. */

/* 3.9: pairs of how far on the next line starts, and how its number differs. */
static void decode_lnotab(struct cursor *table, int64_t line, GArray *rows)
{
    uint64_t offset = 0;
    line_rows_add(rows, offset, line);
    while (cursor_left(table) > 0) {
        offset += cursor_u8(table);
        line += cursor_int(table, 1);
        line_rows_add(rows, offset, line);
    }
}

/* 3.10: pairs of the size of a range, and how its line differs. */
static void decode_line_ranges(struct cursor *table, int64_t line, GArray *rows)
{
    enum { NO_LINE = -128 };
    uint64_t offset = 0;
    while (cursor_left(table) > 0) {
        uint8_t size = cursor_u8(table);
        int64_t change = cursor_int(table, 1);
        if (change != NO_LINE)
            line += change;
        line_rows_add(rows, offset, change != NO_LINE ? line : 0);
        offset += size;
    }
    line_rows_add(rows, offset, 0);
}

/* It has six bits in each byte, and its sign in the lowest. */
static int64_t take_signed_varint(struct cursor *table)
{
    enum { GOES_ON = 0x40, BITS_MAX = 36 };
    uint64_t value = 0;
    uint8_t byte = GOES_ON;
    for (unsigned shift = 0; byte & GOES_ON && shift < BITS_MAX; shift += 6) {
        byte = cursor_u8(table);
        value |= (uint64_t)(byte % GOES_ON) << shift;
    }
    return value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
}

/* From 3.11: entries whose first byte alone has its high bit set, and gives their form and the size
 * of their range. Returns the size of all the ranges. */
static uint64_t decode_locations(struct cursor *table, int64_t line, GArray *rows)
{
    enum { STARTS_ENTRY = 0x80 };
    enum { SAME_LINE = 10, NO_COLUMNS = 13, LONG_FORM = 14, NO_LOCATION = 15 };
    uint64_t offset = 0;
    while (cursor_left(table) > 0) {
        uint8_t first = cursor_u8(table);
        if (!(first & STARTS_ENTRY))
            continue;
        unsigned form = first >> 3 & 15, instruction_count = (first & 7) + 1;
        if (form == NO_COLUMNS || form == LONG_FORM)
            line += take_signed_varint(table);
        else if (form > SAME_LINE && form != NO_LOCATION)
            line += form - SAME_LINE;
        line_rows_add(rows, offset, form != NO_LOCATION ? line : 0);
        offset += (uint64_t)instruction_count * 2;
    }
    line_rows_add(rows, offset, 0);
    return offset;
}

/* Returns the rows for a code object, or none if its table cannot be confirmed. */
static GArray *read_lines(const struct cpython *self, runtime_memory *memory, const __u64 *code)
{
    const struct cpython_layout *layout = &self->layout;
    GArray *rows = ARRAY_NEW(struct line_row);
    uint64_t object = record_word(code, layout->code_lines);
    uint64_t type = runtime_memory_word(memory, object + layout->object_type);
    uint64_t size = runtime_memory_word(memory, object + layout->object_size);
    if (runtime_memory_word(memory, type + layout->type_name) != self->bytes_type_name ||
        size > LINE_TABLE_SIZE_MAX)
        return rows;
    g_autofree uint8_t *bytes = g_malloc((size_t)size);
    if (!runtime_memory_read(memory, object + self->bytes_text, bytes, (size_t)size))
        return rows;

    struct cursor table = cursor_over(bytes, (size_t)size);
    int64_t first_line = record_int(code, layout->code_first_line);
    bool fits = true;
    if (self->minor == 9)
        decode_lnotab(&table, first_line, rows);
    else if (self->minor == 10)
        decode_line_ranges(&table, first_line, rows);
    else
        fits = decode_locations(&table, first_line, rows) / 2 ==
               record_word(code, layout->object_size);
    if (!fits || table.failed || rows->len > LINE_ROWS_MAX)
        g_array_set_size(rows, 0);
    return rows;
}

static uint32_t find_line(const struct cpython *self, struct known_code code, int32_t position)
{
    if (position < 0)
        return position >= -2 ? code.function->first_line : 0;

    /* 3.10 counts instructions, which take two bytes. */
    uint64_t offset = (uint64_t)position * (self->minor == 10 ? 2 : 1);

    /* What sets up a frame's cells or makes its generator comes first, and has no line. */
    bool is_in_first_row =
        code.row_count == 1 || (code.row_count > 1 && offset < code.rows[1].offset);
    if (is_in_first_row && code.rows[0].line == 0)
        return code.function->first_line;
    return known_code_line(code, offset);
}

/* Code objects. */

/* Returns the function that has the strings at these addresses, or NULL if they are not those of
 * `fingerprint`. */
static const struct runtime_function *read_function(const struct cpython *self,
                                                    runtime_memory *memory, uint64_t name_address,
                                                    uint64_t file_address, uint32_t first_line,
                                                    uint64_t fingerprint)
{
    uint64_t name_digest = 0, file_digest = 0;
    g_autofree char *name = read_string(self, memory, name_address, &name_digest);
    g_autofree char *file = read_string(self, memory, file_address, &file_digest);
    if (file == NULL)
        return NULL;

    /* A module's name may be freed with its code, but is always the same. */
    if (name == NULL ||
        cpython_names_digest(name_digest, file_digest, first_line) != (uint32_t)fingerprint) {
        __u64 tail[CPYTHON_TAIL_WORDS] = {0};
        memcpy(&tail[CPYTHON_TAIL_WORDS - 1], MODULE_NAME, sizeof *tail);
        name_digest = cpython_string_digest(strlen(MODULE_NAME), tail);
        g_free(name);
        name = g_strdup(MODULE_NAME);
    }
    if (*name == '\0' ||
        cpython_names_digest(name_digest, file_digest, first_line) != (uint32_t)fingerprint)
        return NULL;

    struct runtime_function wanted = {
        .name = name,
        .file = *file != '\0' ? file : UNKNOWN_FILE,
        .first_line = first_line,
        .flags = is_library(self, file) ? IMAGE_IS_LIBRARY : 0,
    };
    return runtime_functions_get(self->functions, &wanted);
}

/* Returns the code of a note, whose function is NULL if it is gone. */
static struct known_code find_code(struct cpython *self, runtime_memory *memory,
                                   const struct runtime_note *note)
{
    const struct cpython_layout *layout = &self->layout;
    struct known_code known = known_codes_find(self->codes, note->detail);
    if (known.function != NULL)
        return known;

    __u64 code[RECORD_WORDS] = {0};
    if (!runtime_memory_read(memory, note->object, code, CPYTHON_CODE_SIZE) ||
        cpython_fingerprint(layout, note->object, code, (uint32_t)note->detail) != note->detail)
        return known;
    known.function = read_function(self, memory, record_word(code, layout->code_name),
                                   record_word(code, layout->code_file),
                                   record_int(code, layout->code_first_line), note->detail);
    if (known.function == NULL)
        return known;

    g_autoptr(GArray) rows = read_lines(self, memory, code);
    known.rows = (const void *)rows->data;
    known.row_count = rows->len;
    return known_codes_add(self->codes, note->detail, known);
}

/* From 3.13, a frame of this code checks what an __init__ method has returned. No traceback shows
 * it. */
static bool is_internal(const struct runtime_function *function)
{
    return g_str_equal(function->file, "__init__") && g_str_equal(function->name, "__init__");
}

/* Placing frames. */

struct placing {
    struct cpython *self;
    runtime_memory *memory;
    const struct runtime_sample *sample;
    GArray *frames;
};

static bool may_run_frames(const void *state, const struct runtime_sample *sample, size_t index)
{
    const struct cpython *self = state;
    return native_function_has(&self->loop, &sample->natives[index]);
}

/* Returns the first native frame of the loop from index `first` on, or RUNTIME_NO_NATIVE. */
static uint32_t find_loop(const struct placing *placing, size_t first)
{
    for (size_t i = first; i < placing->sample->native_count; i++) {
        if (may_run_frames(placing->self, placing->sample, i))
            return (uint32_t)i;
    }
    return RUNTIME_NO_NATIVE;
}

static uint32_t next_loop(const struct placing *placing, uint32_t native)
{
    return native != RUNTIME_NO_NATIVE ? find_loop(placing, (size_t)native + 1) : native;
}

static bool is_in_prologue(const struct placing *placing)
{
    const struct runtime_sample *sample = placing->sample;
    return sample->native_count > 0 &&
           code_range_has(placing->self->loop.prologue, sample->natives[0].runtime_address);
}

static bool is_frame(const struct runtime_note *note)
{
    return note->kind == CPYTHON_NOTE_FRAME || note->kind == CPYTHON_NOTE_IDLE_FRAME;
}

static bool is_end(const struct runtime_note *note)
{
    return note->kind == CPYTHON_NOTE_END_OF_RUN || note->kind == CPYTHON_NOTE_END_OF_TORN_RUN;
}

/* Adds the frame of the note at `index`. */
static void add_frame(const struct placing *placing, size_t index, uint32_t native)
{
    const struct runtime_note *note = &placing->sample->notes[index], *next = note + 1;
    struct known_code code = find_code(placing->self, placing->memory, note);
    if (code.function != NULL && is_internal(code.function))
        return;

    struct runtime_frame frame = {.execution = EXECUTION_INTERPRETED, .native = native};
    if (code.function != NULL) {
        frame.function = code.function;
        frame.line = find_line(placing->self, code, (int32_t)note->position);
    } else if (index + 1 < placing->sample->note_count && next->kind == CPYTHON_NOTE_NAMES) {
        frame.function = read_function(placing->self, placing->memory, next->object, next->detail,
                                       next->position, note->detail);
    }
    g_array_append_val(placing->frames, frame);
}

/* What there is to pair off before 3.11. */
struct tally {
    size_t loop_count, frame_count;

    /* 3.9 does not link a generator to its caller while an exception is thrown through it. */
    bool lacks_callers;
};

static struct tally take_tally(const struct placing *placing)
{
    const struct runtime_sample *sample = placing->sample;
    struct tally tally = {.loop_count = 0};
    for (uint32_t i = find_loop(placing, 0); i != RUNTIME_NO_NATIVE; i = next_loop(placing, i))
        tally.loop_count++;

    size_t busy_count = 0;
    bool is_outermost_idle = false;
    for (size_t i = 0; i < sample->note_count; i++) {
        if (!is_frame(&sample->notes[i]))
            continue;
        is_outermost_idle = sample->notes[i].kind == CPYTHON_NOTE_IDLE_FRAME;
        tally.frame_count++;
        busy_count += !is_outermost_idle;
    }
    tally.lacks_callers =
        placing->self->minor == 9 && is_outermost_idle && tally.loop_count > busy_count + 1;
    return tally;
}

/* Returns the native frame that runs the innermost frame. That is the innermost call of the loop,
 * unless this is starting or ending, and has no frame. */
static uint32_t find_first_runner(const struct placing *placing, struct tally tally)
{
    struct cpython *self = placing->self;
    const struct runtime_sample *sample = placing->sample;
    uint32_t native = find_loop(placing, 0);
    bool is_idle = sample->notes[0].kind == CPYTHON_NOTE_IDLE_FRAME;
    if (native == 0 && is_in_prologue(placing) && !is_idle)
        return next_loop(placing, native);
    if (!sample->is_whole || tally.lacks_callers)
        return native;

    /* As it ends, the loop is innermost, or has called a function to check its result. */
    if (native > 1) {
        self->hides_frames = tally.loop_count > tally.frame_count;
        return native;
    }
    bool is_ending = !self->hides_frames && tally.loop_count == tally.frame_count + 1;
    return is_ending ? next_loop(placing, native) : native;
}

/* Before 3.11, frames and native calls of the loop are paired off, from the innermost. While an
 * exception is thrown through a generator, its frame is idle and has no call of its own. */
static bool place_by_counting(const struct placing *placing)
{
    const struct runtime_sample *sample = placing->sample;
    struct tally tally = take_tally(placing);
    bool is_throwing =
        tally.lacks_callers || (sample->is_whole && tally.loop_count < tally.frame_count);
    uint32_t native = find_first_runner(placing, tally);
    for (size_t i = 0; i < sample->note_count; i++) {
        const struct runtime_note *note = &sample->notes[i];
        if (!is_frame(note))
            continue;
        if (native == RUNTIME_NO_NATIVE && sample->is_whole)
            return false;
        add_frame(placing, i, native);
        if (!is_throwing || note->kind != CPYTHON_NOTE_IDLE_FRAME)
            native = next_loop(placing, native);
    }

    for (; tally.lacks_callers && native != RUNTIME_NO_NATIVE;
         native = next_loop(placing, native)) {
        struct runtime_frame unknown = {.execution = EXECUTION_INTERPRETED, .native = native};
        g_array_append_val(placing->frames, unknown);
    }
    return true;
}

/* Returns the first native frame from index `first` on that holds `stack_address`, or
 * RUNTIME_NO_NATIVE. */
static uint32_t find_holder(const struct runtime_sample *sample, size_t first,
                            uint64_t stack_address)
{
    for (size_t i = first; i + 1 < sample->native_count; i++) {
        const struct runtime_native *native = &sample->natives[i];
        if (native->sp != 0 && native->sp <= stack_address && stack_address < native[1].sp)
            return (uint32_t)i;
    }
    return RUNTIME_NO_NATIVE;
}

/* From 3.11, each run is in the native frame that holds the address at its end. */
static bool place_by_address(const struct placing *placing)
{
    const struct runtime_sample *sample = placing->sample;
    size_t first_native = 0;
    for (size_t first = 0, end; first < sample->note_count; first = end + 1) {
        end = first;
        while (end < sample->note_count && !is_end(&sample->notes[end]))
            end++;
        if (end == sample->note_count)
            return false;

        uint32_t native = find_holder(sample, first_native, sample->notes[end].object);
        if (native == RUNTIME_NO_NATIVE && sample->is_whole)
            return false;
        first_native = native != RUNTIME_NO_NATIVE ? (size_t)native + 1 : sample->native_count;

        /* While a run is being linked, it may lead to the remains of earlier frames. */
        bool is_torn = sample->notes[end].kind == CPYTHON_NOTE_END_OF_TORN_RUN;
        if (native == 0 && (is_torn || is_in_prologue(placing)))
            continue;
        if (is_torn)
            return false;
        for (size_t i = first; i < end; i++) {
            if (is_frame(&sample->notes[i]))
                add_frame(placing, i, native);
        }
    }
    return true;
}

static bool name(void *state, runtime_memory *memory, const struct runtime_sample *sample,
                 GArray *frames)
{
    struct placing placing = {.self = state, .memory = memory, .sample = sample, .frames = frames};

    /* Only a thread's first call of the loop, as it starts or ends, has no frame to show. */
    if (sample->note_count == 0)
        return find_loop(&placing, 2) == RUNTIME_NO_NATIVE;
    return placing.self->layout.runs == CPYTHON_RUNS_OF_ONE ? place_by_counting(&placing)
                                                            : place_by_address(&placing);
}

static enum walker_turn capture(struct walker *walker, const void *layout)
{
    return cpython_capture(walker, layout);
}

static const char *const symbol_prefixes[] = {
    "_PyRuntime", "Py_Version",    "Py_GetVersion", "PyCode_Type", "PyBytes_Type",
    LOOP_SYMBOL,  "PyCMethod_New", "PyIter_Send",   NULL,
};

static const struct runtime_reader reader = {
    .telltale_symbol = "Py_GetVersion",
    .symbol_prefixes = symbol_prefixes,
    .unknown_file = UNKNOWN_FILE,
    .attach = attach,
    .free = free_state,
    .cache_size = cache_size,
    .supported = "use CPython 3.9 to 3.14",
    .capture = capture,
    .is_captured_by_heap_agent = true,
    .may_run_frames = may_run_frames,
    .name = name,
};

const struct runtime runtime_cpython = {
    .id = RUNTIME_CPYTHON,
    .language = "Python",
    .reader = &reader,
    .files = {"python3*", "libpython3*"},
    .advice = "to name Python functions, run python 3.12 or later with -X perf",
    .only_interprets = true,
};
