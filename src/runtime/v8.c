/* V8, the JavaScript engine, as Node has it. bpf/v8.h crosses its frames, and this file names them.
 *
 * A function of the source is a SharedFunctionInfo. The driver notes that of each frame. In a copy
 * of the stack there is only a closure, which the collector may have moved or freed by the time it
 * is read. So a closure that was read late is only a hint, and what counts is the frame's code: the
 * object that holds its address, or the bytecode that it interprets.
 *
 * Most offsets come from the v8dbg_ constants that V8 exports for debuggers. The others are in the
 * table of versions, or are the same in all of those. A pointer to an object has its lowest bit
 * set, and is called tagged. A small integer (Smi) is in the upper half of a word. */
#include "runtime/bpf/v8.h"

#include "base/array.h"
#include "base/cursor.h"
#include "base/error.h"
#include "base/timespan.h"
#include "runtime/runtime.h"

#include <string.h>

_Static_assert(sizeof(struct v8_layout) <= RUNTIME_LAYOUT_SIZE, "the layout must fit");

#define VERSION_SYMBOL(part) "_ZN2v88internal7Version6" part "_E"
#define ENGINE_FILE "[javascript]"
#define RETURN_TRUST_NS (10 * NS_PER_SECOND) /* see add_known_return() */

enum {
    WORD = 8,
    BLOCK_SIZE = 4096,

    /* Each cache is emptied when it has more than this. */
    FUNCTIONS_MAX = 1 << 17,
    BYTECODES_MAX = 1 << 18,
    CODE_BYTES_MAX = 32 << 20,
    RETURN_BYTES_MAX = 8 << 20,
    LINE_BYTES_MAX = 32 << 20,
    CODELESS_BLOCKS_MAX = 1 << 14,
};

/* What differs between versions, and is not among the exported constants. */
static const struct version {
    uint32_t major, minor;
    unsigned builtin_entry_size; /* in the table that says where each builtin is */

    /* Where a Code has these, and where the object with the instructions has its Code (0 if it is
     * that itself). For baseline code, `code_data` is the bytecode. */
    unsigned code_data, code_positions, stream_code;

    unsigned script_url;              /* where a Script has the name from its sourceURL comment */
    unsigned regexp_kind;             /* of code; the kind of builtins is the one before */
    unsigned static_initializer_kind; /* of function; the first, if there are several */
    unsigned safepoint_header;        /* where a table of safepoints has its length */
    bool has_position_flags; /* a table of positions has two flags below each code offset */
    bool needs_translations; /* Maglev makes no such table; see read_translation() */
} versions[] = {
    {.major = 10,
     .minor = 2,
     .builtin_entry_size = 28,
     .code_data = 16,
     .code_positions = 24,
     .stream_code = 0,
     .script_url = 104,
     .regexp_kind = 3,
     .static_initializer_kind = 25},
    {.major = 11,
     .minor = 3,
     .builtin_entry_size = 32,
     .code_data = 16,
     .code_positions = 24,
     .stream_code = 8,
     .script_url = 112,
     .regexp_kind = 3,
     .static_initializer_kind = 25},
    {.major = 12,
     .minor = 4,
     .builtin_entry_size = 12,
     .code_data = 8,
     .code_positions = 16,
     .stream_code = 8,
     .script_url = 112,
     .regexp_kind = 3,
     .static_initializer_kind = 25},
    {.major = 13,
     .minor = 6,
     .builtin_entry_size = 12,
     .code_data = 8,
     .code_positions = 16,
     .stream_code = 8,
     .script_url = 112,
     .regexp_kind = 3,
     .static_initializer_kind = 25,
     .safepoint_header = 4,
     .needs_translations = true},
    {.major = 14,
     .minor = 1,
     .builtin_entry_size = 12,
     .code_data = 8,
     .code_positions = 16,
     .stream_code = 8,
     .script_url = 112,
     .regexp_kind = 3,
     .static_initializer_kind = 25,
     .safepoint_header = 4,
     .has_position_flags = true},
    {.major = 14,
     .minor = 6,
     .builtin_entry_size = 12,
     .code_data = 8,
     .code_positions = 16,
     .stream_code = 8,
     .script_url = 112,
     .regexp_kind = 4,
     .static_initializer_kind = 26,
     .safepoint_header = 4,
     .has_position_flags = true},
};

/* Offsets that are the same in all of those versions. */
enum {
    MAP_TYPE = 12,
    ARRAY_LENGTH = 8,
    ARRAY_ELEMENTS = 16,
    LIST_LENGTH = 16,
    LIST_ELEMENTS = 24,
    STRING_LENGTH = 12,
    STRING_FIRST = 16,  /* the characters, the first part, the parent or the actual string */
    STRING_SECOND = 24, /* the second part, the offset in the parent, or the external characters */
    SCRIPT_SOURCE = 8,
    SCRIPT_NAME = 16,
    SCRIPT_LINE_OFFSET = 24,
    SCRIPT_ID = 64,
    SCRIPT_FUNCTIONS = 88,
    DEBUG_INFO_SCRIPT = 24,
    WRAPPED_OBJECT = 8, /* in an InterpreterData or a SharedFunctionInfoWrapper */
};

struct constants {
    struct v8_layout layout; /* those that the walker needs */
    uint32_t tagged_size;
    uint32_t shared_script, scope_first_variable;
    uint32_t code_flags, code_size, instructions, baseline_kind;
    uint32_t literals_index, shared_index, inlinings_index;
    uint32_t bytecode_type, code_type, debug_info_type, interpreter_data_type, list_type,
        oddball_type, scope_type, script_type, shared_type, stream_type;
};

/* Each has the value of the first of its names that is exported, or else `otherwise` unless that is
 * 0. The names lack "v8dbg_", and any suffix for a type. */
static const struct constant {
    size_t field;
    const char *names[2];
    uint32_t otherwise;
} wanted_constants[] = {
#define FIELD(name) .field = offsetof(struct constants, name)
    {FIELD(tagged_size), .names = {"TaggedSize"}},
    {FIELD(layout.function_shared), .names = {"class_JSFunction__shared"}},
    {FIELD(layout.shared_scope), .names = {"class_SharedFunctionInfo__name_or_scope_info"}},
    {FIELD(shared_script), .names = {"class_SharedFunctionInfo__script",
                                     "class_SharedFunctionInfo__script_or_debug_info"}},
    {FIELD(scope_first_variable), .names = {"scopeinfo_idx_first_vars"}},
    {FIELD(code_flags), .names = {"class_Code__flags"}, .otherwise = 48},
    {FIELD(code_size), .names = {"class_Code__instruction_size"}, .otherwise = 56},
    {FIELD(instructions),
     .names = {"class_InstructionStream__instruction_start", "class_Code__instruction_start"}},
    {FIELD(baseline_kind), .names = {"CodeKindBaseline"}},
    {FIELD(literals_index), .names = {"DeoptimizationDataLiteralArrayIndex"}, .otherwise = 2},
    {FIELD(shared_index),
     .names = {"DeoptimizationDataWrappedSharedFunctionInfoIndex",
               "DeoptimizationDataSharedFunctionInfoIndex"},
     .otherwise = 6},
    {FIELD(inlinings_index), .names = {"DeoptimizationDataInliningPositionsIndex"}, .otherwise = 7},
    {FIELD(bytecode_type), .names = {"type_BytecodeArray"}},
    {FIELD(code_type), .names = {"type_Code"}},
    {FIELD(debug_info_type), .names = {"type_DebugInfo"}},
    {FIELD(interpreter_data_type), .names = {"type_InterpreterData"}},
    {FIELD(list_type), .names = {"type_WeakArrayList"}},
    {FIELD(oddball_type), .names = {"type_Oddball"}},
    {FIELD(scope_type), .names = {"type_ScopeInfo"}},
    {FIELD(script_type), .names = {"type_Script"}},
    {FIELD(shared_type), .names = {"type_SharedFunctionInfo"}},
    {FIELD(stream_type), .names = {"type_InstructionStream", "type_Code"}},
    {FIELD(layout.entry_frame), .names = {"frametype_EntryFrame"}},
    {FIELD(layout.construct_entry_frame), .names = {"frametype_ConstructEntryFrame"}},
    {FIELD(layout.builtin_exit_frame), .names = {"frametype_BuiltinExitFrame"}},
    {FIELD(layout.construct_frame), .names = {"frametype_ConstructFrame"}},
    {FIELD(layout.internal_frame), .names = {"frametype_InternalFrame"}},
    {FIELD(layout.wasm_frame), .names = {"frametype_WasmFrame"}, .otherwise = V8_NO_FRAME_TYPE},
    {FIELD(layout.regexp_frame), .names = {"frametype_IrregexpFrame"},
     .otherwise = V8_NO_FRAME_TYPE},
#undef FIELD
};

/* A piece of the code that is built into V8's file. */
struct builtin {
    uint32_t offset, size, id;
    const struct runtime_function *stub; /* its name, once that has been read */
};

/* Where the lines of a script begin. */
struct lines {
    uint32_t first; /* the number of the first */
    uint32_t end;   /* the position up to which they are known */
    GArray *starts; /* of uint32_t: the positions of the others */
};

/* What was read of a SharedFunctionInfo. */
struct function {
    uint64_t shared; /* its key in the cache */
    uint32_t fingerprint;
    uint64_t bytecode; /* or 0 */
    bool is_builtin;
    const struct runtime_function *named; /* NULL for a builtin that has no name */
    const struct lines *lines;            /* of its script; NULL for a builtin */
};

struct bytecode_owner {
    uint64_t bytecode; /* its key in the cache */
    uint64_t shared;
};

/* A line of a function, in optimised code. */
struct place {
    uint32_t line;
    uint32_t inlining; /* 0 for the code's own function; else 1 more than an index in `inlinings` */
};

struct position {
    uint32_t code_offset;
    struct place place;
};

struct inlining {
    const struct runtime_function *function;
    struct place call;
};

/* A call from optimised code that may find that code discarded when it returns. The return address
 * on the stack is then changed, to lead to an exit. */
struct call {
    uint32_t return_offset, exit_offset;
    uint32_t index; /* among the entries of the deoptimisation data */
};

struct code_header {
    uint64_t start, size, kind;
    uint64_t data, positions;
};

/* An object of generated code. The arrays are NULL unless it is optimised. */
struct code {
    struct code_header header;
    const struct runtime_function *function; /* or NULL */
    GArray *positions, *inlinings, *calls;
};

/* A return address in compiled code, and the frames that it stands for. The last is the code's own
 * function. */
struct known_return {
    uint64_t runtime_address; /* its key in the cache */
    uint64_t read_ns;
    guint count;
    struct runtime_frame frames[];
};

struct v8 {
    const struct version *version;
    struct constants is;
    runtime_functions *functions;
    runtime_memory *memory; /* that of the call at hand */

    uint64_t builtin_names; /* the table of them, or 0 */
    GArray *builtins;       /* by offset */
    uint32_t interpreter_id;

    GHashTable *known_functions, *bytecode_owners;
    uint64_t script_root;      /* the last that find_script_root() found */
    uint64_t searches_paid_ns; /* when the searches for owners so far will have been made up for */

    GHashTable *script_lines; /* by a script's ID, length and name */
    size_t line_bytes;

    GTree *codes; /* which do not overlap */
    size_t code_bytes;
    GHashTable *codeless_blocks; /* where a search for a code object failed lately */
    uint64_t codeless_since_ns;

    GHashTable *known_returns;
    size_t return_bytes;
};

/* Objects */

enum { NO_TYPE = UINT16_MAX + 1 };

static uint64_t field(struct v8 *self, uint64_t object, uint64_t offset)
{
    return runtime_memory_word(self->memory, object - 1 + offset);
}

static int32_t smi_field(struct v8 *self, uint64_t object, uint64_t offset)
{
    return (int32_t)(field(self, object, offset) >> 32);
}

static uint64_t element(struct v8 *self, uint64_t array, uint64_t index)
{
    return field(self, array, ARRAY_ELEMENTS + index * WORD);
}

/* A weak reference has its second bit set too. */
static uint64_t strengthen(uint64_t reference)
{
    return reference & ~UINT64_C(2);
}

static uint64_t list_element(struct v8 *self, uint64_t weak_list, int32_t index)
{
    return strengthen(field(self, weak_list, LIST_ELEMENTS + (uint64_t)index * WORD));
}

static uint32_t type_in_map(struct v8 *self, uint64_t map)
{
    uint16_t type;
    if (!v8_is_object(map) ||
        !runtime_memory_read_stable(self->memory, map - 1 + MAP_TYPE, &type, sizeof type))
        return NO_TYPE;
    return type;
}

/* An object that has been moved has no type, since its map is replaced by an untagged address. */
static uint32_t type_of(struct v8 *self, uint64_t object)
{
    return v8_is_object(object) ? type_in_map(self, field(self, object, 0)) : NO_TYPE;
}

/* Returns the contents of an array of bytes, or NULL. */
static GBytes *read_byte_array(struct v8 *self, uint64_t array)
{
    enum { SIZE_LIMIT = 1 << 20 };
    uint32_t size = (uint32_t)smi_field(self, array, ARRAY_LENGTH);
    if (type_of(self, array) == NO_TYPE || size > SIZE_LIMIT)
        return NULL;
    g_autofree void *bytes = g_malloc(size + 1);
    if (size > 0 && !runtime_memory_read(self->memory, array - 1 + ARRAY_ELEMENTS, bytes, size))
        return NULL;
    return g_bytes_new_take(g_steal_pointer(&bytes), size);
}

static struct cursor cursor_over_bytes(GBytes *bytes)
{
    return cursor_over(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
}

/* Strings */

/* The parts of a string's type. */
enum {
    STRING_TYPES = 128,
    STRING_FORM = 7,
    STRING_SEQUENTIAL = 0,
    STRING_CONCATENATED = 1,
    STRING_EXTERNAL = 2,
    STRING_SLICED = 3,
    STRING_THIN = 5,
    STRING_IS_ONE_BYTE = 8,
    STRING_IS_UNCACHED = 16,
};

/* Characters that lie side by side: Latin-1, or UTF-16. */
struct characters {
    uint64_t address;
    uint32_t count, width;
};

static uint32_t string_length(struct v8 *self, uint64_t string)
{
    return (uint32_t)runtime_memory_uint(self->memory, string - 1 + STRING_LENGTH, 4);
}

/* Fails if `string` is none, or is in several parts. */
static bool find_characters(struct v8 *self, uint64_t string, struct characters *found)
{
    enum { INDIRECTIONS_MAX = 4 };
    uint64_t skipped = 0;
    found->count = string_length(self, string);

    for (int i = 0; i < INDIRECTIONS_MAX; i++) {
        uint32_t type = type_of(self, string);
        if (type >= STRING_TYPES || skipped + found->count > string_length(self, string))
            return false;
        found->width = type & STRING_IS_ONE_BYTE ? 1 : 2;
        switch (type & STRING_FORM) {
        case STRING_SEQUENTIAL:
            found->address = string - 1 + STRING_FIRST + skipped * found->width;
            return true;
        case STRING_EXTERNAL:
            found->address = field(self, string, STRING_SECOND) + skipped * found->width;
            return !(type & STRING_IS_UNCACHED);
        case STRING_SLICED:
            skipped += (uint32_t)smi_field(self, string, STRING_SECOND);
            break;
        case STRING_CONCATENATED: /* once it is flattened, its first part is all of it */
        case STRING_THIN:
            break;
        default:
            return false;
        }
        string = field(self, string, STRING_FIRST);
    }
    return false;
}

/* Reads `count` of the characters from index `first`, where `count` is at most RUNTIME_TEXT_MAX. */
static bool read_characters(struct v8 *self, struct characters from, uint32_t first, uint32_t count,
                            gunichar2 *units)
{
    uint64_t address = from.address + (uint64_t)first * from.width;
    if (from.width == 2)
        return runtime_memory_read(self->memory, address, units, count * sizeof *units);

    uint8_t bytes[RUNTIME_TEXT_MAX];
    if (!runtime_memory_read(self->memory, address, bytes, count))
        return false;
    for (uint32_t i = 0; i < count; i++)
        units[i] = bytes[i];
    return true;
}

/* Returns a string as UTF-8, cut short if it is very long; or NULL if it cannot be read. */
static char *read_string(struct v8 *self, uint64_t string)
{
    enum { UNITS_MAX = RUNTIME_TEXT_MAX / 4, PARTS_MAX = 128 };
    gunichar2 units[UNITS_MAX];
    uint64_t pending[PARTS_MAX + 1] = {string};
    uint32_t count = 0, pending_count = 1;

    for (int parts = 0; pending_count > 0 && count < UNITS_MAX; parts++) {
        uint64_t part = pending[--pending_count];
        uint32_t type = type_of(self, part);
        struct characters characters;
        if (type >= STRING_TYPES || parts == PARTS_MAX)
            return NULL;
        if ((type & STRING_FORM) == STRING_CONCATENATED) {
            pending[pending_count++] = field(self, part, STRING_SECOND);
            pending[pending_count++] = field(self, part, STRING_FIRST);
            continue;
        }
        if (!find_characters(self, part, &characters))
            return NULL;
        uint32_t taken = MIN(characters.count, UNITS_MAX - count);
        if (taken > 0 && !read_characters(self, characters, 0, taken, units + count))
            return NULL;
        count += taken;
    }

    GString *text = g_string_new(NULL);
    for (uint32_t i = 0; i < count; i++) {
        gunichar character = units[i];
        if (character >> 10 == 0xd800 >> 10 && i + 1 < count && units[i + 1] >> 10 == 0xdc00 >> 10)
            character = 0x10000 + (character % 1024 << 10) + units[++i] % 1024U;
        g_string_append_unichar(text, character && g_unichar_validate(character) ? character : '?');
    }
    return g_string_free(text, FALSE);
}

/* Scripts */

static void lines_free(void *data)
{
    struct lines *lines = data;
    g_array_unref(lines->starts);
    g_free(lines);
}

/* Returns the positions in `source` that follow the end of a line, or NULL, and sets `end` to how
 * far it has looked. V8 has such a table only for scripts in which it has had to look up a line. */
static GArray *find_line_starts(struct v8 *self, uint64_t source, uint32_t *end)
{
    enum { LENGTH_MAX = 48 << 20, LINES_MAX = 1 << SESSION_SOURCE_LINE_BITS };
    enum { LINE_SEPARATOR = 0x2028, PARAGRAPH_SEPARATOR = 0x2029 };
    struct characters characters;
    if (!find_characters(self, source, &characters))
        return NULL;

    g_autoptr(GArray) starts = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    gunichar2 units[RUNTIME_TEXT_MAX], previous = 0;
    *end = characters.count + 1;
    for (uint32_t first = 0; first < characters.count; first += RUNTIME_TEXT_MAX) {
        uint32_t count = MIN(characters.count - first, RUNTIME_TEXT_MAX);
        if (first >= LENGTH_MAX || starts->len >= LINES_MAX) {
            *end = first;
            break;
        }
        if (!read_characters(self, characters, first, count, units))
            return NULL;
        for (uint32_t i = 0; i < count; i++) {
            gunichar2 unit = units[i];
            uint32_t next = first + i + 1;
            if (unit == '\n' && previous == '\r')
                g_array_index(starts, uint32_t, starts->len - 1) = next;
            else if (unit == '\n' || unit == '\r' || unit == LINE_SEPARATOR ||
                     unit == PARAGRAPH_SEPARATOR)
                g_array_append_val(starts, next);
            previous = unit;
        }
    }

    /* If the string has moved meanwhile, something else may have been read. */
    uint64_t map;
    if (!runtime_memory_read_now(self->memory, source - 1, &map, sizeof map) ||
        type_in_map(self, map) >= STRING_TYPES)
        return NULL;
    return g_steal_pointer(&starts);
}

static uint32_t line_at(const struct lines *lines, uint32_t position)
{
    if (position >= lines->end)
        return 0;
    guint low = 0, high = lines->starts->len;
    while (low < high) {
        guint middle = low + (high - low) / 2;
        if (g_array_index(lines->starts, uint32_t, middle) <= position)
            low = middle + 1;
        else
            high = middle;
    }
    return lines->first + low;
}

/* Returns the script's path, or whatever else it is called; or NULL. */
static char *read_script_name(struct v8 *self, uint64_t script)
{
    const unsigned offsets[] = {SCRIPT_NAME, self->version->script_url};
    for (size_t i = 0; i < G_N_ELEMENTS(offsets); i++) {
        uint64_t string = field(self, script, offsets[i]);
        uint32_t type = type_of(self, string);
        if (type == self->is.oddball_type ||
            (type < STRING_TYPES && string_length(self, string) == 0))
            continue;

        g_autofree char *name = read_string(self, string);
        if (name == NULL || !g_str_has_prefix(name, "file://"))
            return g_steal_pointer(&name);
        g_autofree char *url = g_strndup(name, strcspn(name, "?#"));
        char *path = g_filename_from_uri(url, NULL, NULL);
        return path != NULL ? path : g_steal_pointer(&name);
    }
    return g_strdup("<anonymous>");
}

/* Returns the lines of the script called `name`, which last as long as `known_functions`; or NULL.
 */
static const struct lines *find_lines(struct v8 *self, uint64_t script, const char *name)
{
    uint64_t source = field(self, script, SCRIPT_SOURCE);
    if (type_of(self, source) >= STRING_TYPES)
        return NULL;

    g_autofree char *key = g_strdup_printf("%d %u %s", smi_field(self, script, SCRIPT_ID),
                                           string_length(self, source), name);
    struct lines *lines = g_hash_table_lookup(self->script_lines, key);
    if (lines != NULL || self->line_bytes > LINE_BYTES_MAX)
        return lines;

    uint32_t end;
    GArray *starts = find_line_starts(self, source, &end);
    if (starts == NULL)
        return NULL;
    lines = g_new(struct lines, 1);
    *lines = (struct lines){
        .first = (uint32_t)smi_field(self, script, SCRIPT_LINE_OFFSET) + 1,
        .end = end,
        .starts = starts,
    };
    self->line_bytes += BLOCK_SIZE + starts->len * sizeof(uint32_t);
    g_hash_table_insert(self->script_lines, g_steal_pointer(&key), lines);
    return lines;
}

/* Functions */

/* What the ScopeInfo of a function says of it. Either name may be no string. */
struct scope {
    uint64_t name, inferred_name;
    uint32_t position;
    const char *special_name; /* which goes before those; or NULL */
};

static struct scope read_scope(struct v8 *self, uint64_t info)
{
    enum { FLAGS = 8, LOCAL_COUNT = 24, POSITION = 32, INLINE_NAMES_LIMIT = 75 };
    enum { HAS_CLASS_VARIABLE = 1 << 10, HAS_NAME = 3 << 12, HAS_INFERRED_NAME = 1 << 14 };
    enum { KIND_SHIFT = 17, KINDS = 32, MODULE = 1, ASYNC_MODULE = 2, MEMBERS_INITIALIZER = 24 };

    /* In newer versions the position has a fixed place, and the flags are no Smi. */
    bool has_fixed_position = self->is.scope_first_variable > 3;
    uint32_t flags = (uint32_t)(field(self, info, FLAGS) >> (has_fixed_position ? 0 : 32));
    uint32_t kind = (flags >> KIND_SHIFT) % KINDS;
    struct scope scope = {0};
    if (kind == MODULE || kind == ASYNC_MODULE)
        return scope;
    if (kind >= self->version->static_initializer_kind)
        scope.special_name = "<static_initializer>";
    else if (kind >= MEMBERS_INITIALIZER)
        scope.special_name = "<instance_members_initializer>";

    uint64_t locals = (uint32_t)smi_field(self, info, LOCAL_COUNT);
    uint64_t slot = 1 + self->is.scope_first_variable;
    slot += locals < INLINE_NAMES_LIMIT ? locals : 1; /* their names, or a table of those */
    slot += locals;                                   /* their properties */
    if (flags & HAS_CLASS_VARIABLE)
        slot++;
    if (flags & HAS_NAME) {
        scope.name = field(self, info, slot * WORD);
        slot += 2;
    }
    if (flags & HAS_INFERRED_NAME) {
        scope.inferred_name = field(self, info, slot * WORD);
        slot++;
    }
    scope.position = (uint32_t)smi_field(self, info, has_fixed_position ? POSITION : slot * WORD);
    return scope;
}

/* Returns "" for a Smi or another object that is no string, and NULL if `name` cannot be read. */
static char *read_optional_name(struct v8 *self, uint64_t name)
{
    uint32_t type = type_of(self, name);
    if (name % 2 == 0 || (type >= STRING_TYPES && type != NO_TYPE))
        return g_strdup("");
    return read_string(self, name);
}

/* Returns the Script of a SharedFunctionInfo, or 0. */
static uint64_t script_of(struct v8 *self, uint64_t shared)
{
    uint64_t script = field(self, shared, self->is.shared_script);
    if (type_of(self, script) == self->is.debug_info_type)
        script = field(self, script, DEBUG_INFO_SCRIPT);
    return type_of(self, script) == self->is.script_type ? script : 0;
}

/* Returns the BytecodeArray that the data of a function or of its baseline code leads to, or 0. */
static uint64_t bytecode_in(struct v8 *self, uint64_t data)
{
    if (type_of(self, data) == self->is.code_type)
        data = field(self, data, self->version->code_data);
    if (type_of(self, data) == self->is.interpreter_data_type)
        data = field(self, data, WRAPPED_OBJECT);
    return type_of(self, data) == self->is.bytecode_type ? data : 0;
}

static uint64_t bytecode_of(struct v8 *self, uint64_t shared)
{
    if (type_of(self, shared) != self->is.shared_type)
        return 0;
    return bytecode_in(self, field(self, shared, V8_SHARED_DATA));
}

static const struct runtime_function *engine_function(struct v8 *self, const char *name)
{
    struct runtime_function wanted = {.name = name, .file = ENGINE_FILE, .flags = IMAGE_IS_LIBRARY};
    return runtime_functions_get(self->functions, &wanted);
}

/* Names a SharedFunctionInfo that has been compiled from a script, and gives that script's lines.
 * Returns NULL if it cannot. */
static const struct runtime_function *read_script_function(struct v8 *self, uint64_t shared,
                                                           const struct lines **lines)
{
    *lines = NULL;
    if (type_of(self, shared) != self->is.shared_type)
        return NULL;
    uint64_t info = field(self, shared, self->is.layout.shared_scope),
             script = script_of(self, shared);
    if (script == 0 || type_of(self, info) != self->is.scope_type)
        return NULL;

    struct scope scope = read_scope(self, info);
    g_autofree char *name = scope.special_name != NULL ? g_strdup(scope.special_name)
                                                       : read_optional_name(self, scope.name);
    if (name != NULL && name[0] == '\0') {
        g_free(name);
        name = read_optional_name(self, scope.inferred_name);
    }
    g_autofree char *file = read_script_name(self, script);
    if (name == NULL || file == NULL)
        return NULL;
    *lines = find_lines(self, script, file);
    if (*lines == NULL)
        return NULL;

    struct runtime_function wanted = {
        .name = name[0] != '\0' ? name : "(anonymous)",
        .file = file,
        .first_line = line_at(*lines, scope.position),
        .flags = g_str_has_prefix(file, "node:") || strstr(file, "/node_modules/") != NULL
                     ? IMAGE_IS_LIBRARY
                     : 0,
    };
    return runtime_functions_get(self->functions, &wanted);
}

static void remember_bytecode(struct v8 *self, uint64_t bytecode, uint64_t shared)
{
    if (bytecode == 0)
        return;
    struct bytecode_owner *owner = g_new(struct bytecode_owner, 1);
    *owner = (struct bytecode_owner){.bytecode = bytecode, .shared = shared};
    g_hash_table_add(self->bytecode_owners, owner);
}

/* Reads a SharedFunctionInfo into the cache. Returns NULL if it is none, or cannot be named. */
static const struct function *read_function(struct v8 *self, uint64_t shared)
{
    if (type_of(self, shared) != self->is.shared_type)
        return NULL;

    runtime_memory_renew(self->memory); /* its strings may be young, and move often */
    uint64_t name_or_scope = field(self, shared, self->is.layout.shared_scope);
    struct function function = {
        .shared = shared,
        .fingerprint = (uint32_t)name_or_scope,
        .bytecode = bytecode_of(self, shared),
        .is_builtin = script_of(self, shared) == 0,
    };
    if (function.is_builtin) {
        g_autofree char *name = read_optional_name(self, name_or_scope);
        if (name == NULL || function.bytecode != 0)
            return NULL;
        function.named = name[0] != '\0' ? engine_function(self, name) : NULL;
    } else {
        function.named = read_script_function(self, shared, &function.lines);
        if (function.named == NULL)
            return NULL;
    }

    remember_bytecode(self, function.bytecode, shared);
    struct function *kept = g_hash_table_lookup(self->known_functions, &shared);
    if (kept == NULL) {
        kept = g_memdup2(&function, sizeof function);
        g_hash_table_add(self->known_functions, kept);
    }
    *kept = function;
    return kept;
}

/* Returns the function at `shared`, which is read again unless it is known with that fingerprint;
 * or NULL. */
static const struct function *find_function(struct v8 *self, uint64_t shared, uint32_t fingerprint)
{
    const struct function *known = g_hash_table_lookup(self->known_functions, &shared);
    return known != NULL && known->fingerprint == fingerprint ? known : read_function(self, shared);
}

static const struct function *current_function(struct v8 *self, uint64_t shared)
{
    return find_function(self, shared, (uint32_t)field(self, shared, self->is.layout.shared_scope));
}

/* Returns the function of a note, or NULL if another has taken its address since. A function gets
 * another fingerprint when its scope is moved, and is then known by its bytecode. */
static const struct function *noted_function(struct v8 *self, const struct runtime_note *note)
{
    const struct function *function = find_function(self, note->object, note->position);
    bool is_same = function != NULL && (function->fingerprint == note->position ||
                                        (note->detail != 0 && function->bytecode == note->detail));
    return is_same ? function : NULL;
}

/* Returns NULL unless `shared` has been compiled from a script. */
static const struct function *script_function(struct v8 *self, uint64_t shared)
{
    const struct function *function =
        type_of(self, shared) == self->is.shared_type ? current_function(self, shared) : NULL;
    return function != NULL && !function->is_builtin ? function : NULL;
}

/* Bytecode does not point to its function, so all functions have to be searched for it. */

/* If `heap` is a Heap, returns the Isolate that it is a part of; otherwise 0. */
static uint64_t isolate_around(struct v8 *self, uint64_t heap)
{
    enum { WORDS_SEARCHED = 16, DISTANCE_MIN = 16 << 10, DISTANCE_MAX = 256 << 10 };
    uint64_t words[WORDS_SEARCHED];
    if (heap % WORD != 0 || !runtime_memory_read_stable(self->memory, heap, words, sizeof words))
        return 0;
    for (int i = 0; i < WORDS_SEARCHED; i++) {
        if (words[i] % WORD == 0 && heap - words[i] >= DISTANCE_MIN &&
            heap - words[i] < DISTANCE_MAX)
            return words[i];
    }
    return 0;
}

/* Returns where the roots at the start of an Isolate have its weak list of scripts, or 0. */
static uint64_t find_script_root(struct v8 *self, uint64_t isolate)
{
    enum { ROOTS_SEARCHED = 1536, ELEMENTS_SEARCHED = 8 };
    if (isolate == 0)
        return 0;
    if (self->script_root - isolate < (uint64_t)ROOTS_SEARCHED * WORD)
        return self->script_root;

    for (uint64_t root = isolate + (uint64_t)ROOTS_SEARCHED * WORD; (root -= WORD) > isolate;) {
        uint64_t list = runtime_memory_word(self->memory, root);
        if (type_of(self, list) != self->is.list_type)
            continue;
        for (int32_t i = 0; i < MIN(smi_field(self, list, LIST_LENGTH), ELEMENTS_SEARCHED); i++) {
            if (type_of(self, list_element(self, list, i)) == self->is.script_type) {
                self->script_root = root;
                return root;
            }
        }
    }
    return 0;
}

/* Returns the weak list of all scripts in the heap of `object`, or 0. The header of each page
 * points to its Heap, or to a description of the page that does. */
static uint64_t find_scripts(struct v8 *self, uint64_t object)
{
    enum { HEADER_WORDS = 3, DESCRIPTION_WORDS = 12 };
    uint64_t page = object - object % V8_PAGE_SIZE;
    bool is_direct = self->version->major < 12;
    uint64_t holder = is_direct ? page : runtime_memory_word(self->memory, page + WORD);

    for (uint64_t i = 0; i < (is_direct ? HEADER_WORDS : DESCRIPTION_WORDS); i++) {
        uint64_t heap = runtime_memory_word(self->memory, holder + i * WORD);
        uint64_t root = find_script_root(self, isolate_around(self, heap));
        if (root != 0)
            return runtime_memory_word(self->memory, root);
    }
    return 0;
}

/* Remembers the owner of each bytecode of each script, from the newest to the one that has
 * `wanted`. Searches are spaced out, so that in the long run they take a few percent of the time.
 */
static void search_for_owner(struct v8 *self, uint64_t wanted)
{
    enum { VISITS_MAX = 1 << 18, VISITS_MIN = 100, NS_PER_VISIT = 5000, BURST_NS = 500000000 };
    uint64_t now_ns = runtime_memory_time_ns(self->memory), visits = VISITS_MIN;
    if (now_ns + BURST_NS < self->searches_paid_ns)
        return;

    uint64_t scripts = find_scripts(self, wanted);
    int32_t left = scripts != 0 ? smi_field(self, scripts, LIST_LENGTH) : 0;
    for (bool is_found = false; !is_found && left > 0 && visits < VISITS_MAX; visits++) {
        uint64_t script = list_element(self, scripts, --left);
        if (type_of(self, script) != self->is.script_type)
            continue;
        uint64_t functions = field(self, script, SCRIPT_FUNCTIONS);
        int32_t count = smi_field(self, functions, ARRAY_LENGTH);
        for (int32_t i = 0; i < count && visits < VISITS_MAX; i++, visits++) {
            uint64_t shared = strengthen(element(self, functions, (uint64_t)i));
            uint64_t bytecode = bytecode_of(self, shared);
            remember_bytecode(self, bytecode, shared);
            is_found |= bytecode == wanted;
        }
    }
    self->searches_paid_ns = MAX(self->searches_paid_ns, now_ns) + visits * NS_PER_VISIT;
}

static const struct function *remembered_owner(struct v8 *self, uint64_t bytecode)
{
    const struct bytecode_owner *owner = g_hash_table_lookup(self->bytecode_owners, &bytecode);
    if (owner == NULL)
        return NULL;
    uint64_t shared = owner->shared;
    const struct function *known = g_hash_table_lookup(self->known_functions, &shared);
    if (known != NULL && known->bytecode != bytecode)
        known = NULL;

    /* It was there at the sample, so it has moved since, or the process is gone. */
    if (type_of(self, bytecode) != self->is.bytecode_type)
        return known;

    return bytecode_of(self, shared) == bytecode ? current_function(self, shared) : NULL;
}

/* Returns the function whose bytecode this is, or NULL. `likely` is a guess at it, or NULL. */
static const struct function *owner_of(struct v8 *self, uint64_t bytecode,
                                       const struct function *likely)
{
    if (bytecode == 0)
        return NULL;
    if (likely != NULL && likely->bytecode == bytecode)
        return likely;
    if (likely != NULL && bytecode_of(self, likely->shared) == bytecode)
        return read_function(self, likely->shared);

    const struct function *owner = remembered_owner(self, bytecode);
    if (owner != NULL || type_of(self, bytecode) != self->is.bytecode_type)
        return owner;
    search_for_owner(self, bytecode);
    return remembered_owner(self, bytecode);
}

/* Generated code */

static void code_free(void *data)
{
    struct code *code = data;
    g_clear_pointer(&code->positions, g_array_unref);
    g_clear_pointer(&code->inlinings, g_array_unref);
    g_clear_pointer(&code->calls, g_array_unref);
    g_free(code);
}

/* Pieces of code that overlap count as equal. */
static int compare_codes(const void *a, const void *b, void *unused G_GNUC_UNUSED)
{
    const struct code_header *left = a, *right = b;
    if (left->start + left->size <= right->start)
        return -1;
    return right->start + right->size <= left->start ? 1 : 0;
}

/* Reads the header of the code whose instructions begin at `start`. */
static bool read_code_header(struct v8 *self, uint64_t start, struct code_header *header)
{
    enum { KINDS = 16, SIZE_LIMIT = 64 << 20 };
    const struct version *version = self->version;
    uint64_t code = start - self->is.instructions + 1;
    if (type_of(self, code) != self->is.stream_type)
        return false;
    if (version->stream_code != 0)
        code = field(self, code, version->stream_code);
    if (type_of(self, code) != self->is.code_type)
        return false;

    *header = (struct code_header){
        .start = start,
        .size = runtime_memory_uint(self->memory, code - 1 + self->is.code_size, 4),
        .kind = runtime_memory_uint(self->memory, code - 1 + self->is.code_flags, 4) % KINDS,
        .data = field(self, code, version->code_data),
        .positions = field(self, code, version->code_positions),
    };
    return header->size > 0 && header->size <= SIZE_LIMIT;
}

/* Searches backwards from `address` for the header of its code. WebAssembly has none, so a block
 * where that failed is not searched again for a while. But if the frame `is_javascript`, the search
 * fails only where code has just been freed, and other code may be there a moment later. */
static bool find_code_header(struct v8 *self, uint64_t address, bool is_javascript,
                             struct code_header *header)
{
    enum { DISTANCE_MAX = 1 << 20 };
    uint64_t words[BLOCK_SIZE / WORD], last_block = address - address % BLOCK_SIZE;
    if (!is_javascript && g_hash_table_contains(self->codeless_blocks, &last_block))
        return false;

    for (uint64_t block = last_block; last_block - block < DISTANCE_MAX; block -= BLOCK_SIZE) {
        if (!runtime_memory_read(self->memory, block, words, sizeof words))
            break;
        for (size_t i = G_N_ELEMENTS(words); i-- > 0;) {
            uint64_t start = block + i * WORD + self->is.instructions;
            if (start <= address && type_in_map(self, words[i]) == self->is.stream_type &&
                read_code_header(self, start, header))
                return address - start < header->size;
        }
    }
    if (!is_javascript)
        g_hash_table_add(self->codeless_blocks, g_memdup2(&last_block, sizeof last_block));
    return false;
}

static int64_t from_zigzag(uint64_t value)
{
    return (int64_t)(value >> 1 ^ (0 - value % 2));
}

/* Decodes a SourcePosition. `lines` has those of the code's function, and of each inlined one. */
static bool decode_place(uint64_t position, const GPtrArray *lines, struct place *place)
{
    enum { IS_EXTERNAL = 1, OFFSET_SHIFT = 1, OFFSET_BITS = 30, INLINING_BITS = 16 };
    uint32_t offset = (uint32_t)(position >> OFFSET_SHIFT) % (1U << OFFSET_BITS);
    uint32_t inlining =
        (uint32_t)(position >> (OFFSET_SHIFT + OFFSET_BITS)) % (1U << INLINING_BITS);
    if (position & IS_EXTERNAL || inlining >= lines->len)
        return false;

    /* The offset is stored plus 1, and 0 stands for none. */
    *place = (struct place){
        .line = offset > 0 ? line_at(lines->pdata[inlining], offset - 1) : 0,
        .inlining = inlining,
    };
    return true;
}

/* Reads which functions were inlined, and where. Appends the lines of each to `lines`. */
static bool read_inlinings(struct v8 *self, struct code *code, GPtrArray *lines)
{
    enum { ENTRY_SIZE = 16, INLININGS_MAX = 4096 };
    uint64_t data = code->header.data, literals = element(self, data, self->is.literals_index);
    g_autoptr(GBytes) table = read_byte_array(self, element(self, data, self->is.inlinings_index));
    if (table == NULL || g_bytes_get_size(table) > (size_t)INLININGS_MAX * ENTRY_SIZE)
        return false;

    for (size_t offset = 0; offset + ENTRY_SIZE <= g_bytes_get_size(table); offset += ENTRY_SIZE) {
        struct {
            uint64_t position;
            int32_t literal; /* negative for the code's own function */
        } entry;
        memcpy(&entry, (const char *)g_bytes_get_data(table, NULL) + offset, sizeof entry);

        /* A caller comes before what was inlined into it, so a chain of calls always ends. */
        struct inlining inlining = {.function = code->function};
        const struct lines *own_lines = lines->pdata[0];
        if (entry.literal >= 0) {
            const struct function *function =
                script_function(self, strengthen(element(self, literals, (uint64_t)entry.literal)));
            if (function == NULL)
                return false;
            inlining.function = function->named;
            own_lines = function->lines;
        }
        if (!decode_place(entry.position, lines, &inlining.call))
            return false;
        g_array_append_val(code->inlinings, inlining);
        g_ptr_array_add(lines, (void *)own_lines);
    }
    return true;
}

/* Each entry of the table is two differences from the last: in the code, and in the source. */
static bool read_positions(struct v8 *self, struct code *code, const GPtrArray *lines)
{
    g_autoptr(GBytes) table = read_byte_array(self, code->header.positions);
    if (table == NULL)
        return false;

    struct cursor cursor = cursor_over_bytes(table);
    uint64_t code_offset = 0, source_position = 0;
    while (cursor_left(&cursor) > 0) {
        uint64_t step = cursor_uleb(&cursor);
        code_offset += step >> (self->version->has_position_flags ? 2 : 1);
        source_position += (uint64_t)from_zigzag(cursor_uleb(&cursor));

        struct position position = {.code_offset = (uint32_t)code_offset};
        if (cursor.failed || code_offset > code->header.size ||
            !decode_place(source_position, lines, &position.place))
            return false;
        g_array_append_val(code->positions, position);
    }
    return true;
}

/* Reads the calls from the table of safepoints, which follows the instructions. */
static bool read_calls(struct v8 *self, struct code *code)
{
    enum { SAFEPOINTS_MAX = 1 << 16, MAGLEV_HEADER_SIZE = 16 };
    bool is_maglev = code->header.kind == self->is.baseline_kind + 1;
    uint64_t table = code->header.start + code->header.size;
    struct {
        uint32_t count, format;
    } header;
    if (!runtime_memory_read(self->memory, table + self->version->safepoint_header, &header,
                             sizeof header) ||
        header.count > SAFEPOINTS_MAX)
        return false;

    bool has_calls = header.format & 1;
    unsigned registers_size = header.format >> 1 & 7, offset_size = header.format >> 4 & 7;
    unsigned index_size = header.format >> 7 & 7;
    if (!has_calls)
        return true;

    uint64_t entry =
        table + (is_maglev ? MAGLEV_HEADER_SIZE : self->version->safepoint_header + sizeof header);
    for (uint32_t i = 0; i < header.count; i++) {
        /* The index and the exit are stored plus 1, and 0 stands for none. */
        struct call call = {
            .return_offset = (uint32_t)runtime_memory_uint(self->memory, entry, offset_size),
            .index = (uint32_t)runtime_memory_uint(self->memory, entry + offset_size, index_size),
            .exit_offset = (uint32_t)runtime_memory_uint(
                self->memory, entry + offset_size + index_size, offset_size),
        };
        if (call.return_offset > code->header.size || call.exit_offset > code->header.size)
            return false;
        if (call.index != 0 && call.exit_offset != 0) {
            call.index--;
            call.exit_offset--;
            g_array_append_val(code->calls, call);
        }
        entry += 2 * offset_size + index_size + registers_size + (is_maglev ? 1 : 0);
    }
    return true;
}

/* The operations of a translation, in V8 13.6. Each is a byte, followed by integers. */
enum {
    TRANSLATION_LAST_SCRIPT_FRAME = 1,
    TRANSLATION_LAST_JAVASCRIPT_FRAME = 3,
    TRANSLATION_BEGIN = 14,
    TRANSLATION_BEGIN_WITH_FEEDBACK = 15,
    TRANSLATION_REPEAT = 44,       /* takes some operations from an earlier translation */
    TRANSLATION_SHORT_REPEAT = 45, /* likewise, with their count added to this */
};

struct operation {
    uint8_t code;
    uint64_t operands[6];
};

static struct operation read_operation(struct cursor *cursor)
{
    static const uint8_t operand_counts[TRANSLATION_SHORT_REPEAT] = {
        6, 4, 3, 3, 2, 1, 3, 4, 3, 3, 3, 1, 0, 0, 3, 3, 1, 1, 1, 0, 1, 1, 1,
        1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 0, 1, 1, 1, 1, 1, 2, 1};
    const uint8_t *code = cursor_bytes(cursor, 1);
    if (code == NULL)
        return (struct operation){.code = 0};
    struct operation operation = {.code = *code};
    if (operation.code >= TRANSLATION_SHORT_REPEAT)
        return (struct operation){.code = TRANSLATION_REPEAT,
                                  .operands = {operation.code - TRANSLATION_SHORT_REPEAT}};
    for (unsigned i = 0; i < operand_counts[operation.code]; i++)
        operation.operands[i] = cursor_uleb(cursor);
    return operation;
}

/* A translation lists the interpreter's frames that would replace an optimised one, outermost
 * first. This adds an inlining for each but the first, and sets `place` to the innermost. Each
 * operation uses up one of `budget`. A signed operand is stored doubled. */
static bool read_translation(struct v8 *self, struct code *code, struct cursor own,
                             struct place *place, unsigned *budget)
{
    uint64_t literals = element(self, code->header.data, self->is.literals_index);
    struct cursor earlier = own;
    struct operation begin = read_operation(&own);
    if (begin.code != TRANSLATION_BEGIN && begin.code != TRANSLATION_BEGIN_WITH_FEEDBACK)
        return false;
    cursor_seek(&earlier, cursor_offset(&earlier) - begin.operands[0]);
    read_operation(&earlier);

    uint64_t frame_count = begin.operands[2] / 2, repeats = 0;
    *place = (struct place){.line = 0, .inlining = 0};
    for (uint64_t frame = 0; frame < frame_count && frame_count > 1; --*budget) {
        struct operation operation = read_operation(&earlier);
        if (repeats == 0) {
            struct operation next = read_operation(&own);
            if (next.code == TRANSLATION_REPEAT)
                repeats = next.operands[0];
            else
                operation = next;
        }
        if (*budget == 0 || own.failed || (repeats > 0 && earlier.failed))
            return false;
        repeats -= repeats > 0;

        if (operation.code <= TRANSLATION_LAST_SCRIPT_FRAME && frame > 0) {
            const struct function *function = script_function(
                self, strengthen(element(self, literals, operation.operands[1] / 2)));
            if (function == NULL)
                return false;
            struct inlining inlining = {.function = function->named, .call = *place};
            g_array_append_val(code->inlinings, inlining);
            place->inlining = code->inlinings->len;
        }
        frame += operation.code <= TRANSLATION_LAST_JAVASCRIPT_FRAME;
    }
    return true;
}

/* For code that has no positions, makes one for each call. What is inlined elsewhere is unknown. */
static bool read_translations(struct v8 *self, struct code *code)
{
    enum { TRANSLATIONS = 0, FIRST_ENTRY = 12, ENTRY_SIZE = 3, ENTRY_TRANSLATION = 1 };
    g_autoptr(GBytes) all = read_byte_array(self, element(self, code->header.data, TRANSLATIONS));
    if (all == NULL)
        return false;

    unsigned budget = 1 << 18;
    ARRAY_FOR_EACH (struct call, call, code->calls) {
        uint64_t index = FIRST_ENTRY + (uint64_t)call->index * ENTRY_SIZE + ENTRY_TRANSLATION;
        struct cursor cursor = cursor_over_bytes(all);
        cursor_seek(&cursor, element(self, code->header.data, index) >> 32);
        struct position positions[] = {{.code_offset = call->return_offset - 1},
                                       {.code_offset = call->return_offset}};
        if (!read_translation(self, code, cursor, &positions[0].place, &budget))
            return false;
        g_array_append_vals(code->positions, positions, G_N_ELEMENTS(positions));
    }
    return true;
}

/* Reads what the deoptimisation data of optimised code says of its source. If only a part of that
 * can be read, the code is left with no function. */
static void read_optimized(struct v8 *self, struct code *code)
{
    runtime_memory_renew(self->memory);
    uint64_t shared = element(self, code->header.data, self->is.shared_index);
    if (type_of(self, shared) != self->is.shared_type)
        shared = field(self, shared, WRAPPED_OBJECT);
    const struct function *function = script_function(self, shared);
    if (function == NULL)
        return;

    code->function = function->named;
    g_autoptr(GPtrArray) lines = g_ptr_array_new();
    g_ptr_array_add(lines, (void *)function->lines);
    code->positions = g_array_new(FALSE, FALSE, sizeof(struct position));
    code->inlinings = g_array_new(FALSE, FALSE, sizeof(struct inlining));
    code->calls = g_array_new(FALSE, FALSE, sizeof(struct call));
    bool is_read = read_calls(self, code);
    if (self->version->needs_translations &&
        smi_field(self, code->header.positions, ARRAY_LENGTH) == 0)
        is_read = is_read && read_translations(self, code);
    else
        is_read = is_read && read_inlinings(self, code, lines) && read_positions(self, code, lines);
    if (!is_read)
        code->function = NULL;
}

static size_t code_size_in_cache(const struct code *code)
{
    if (code->positions == NULL)
        return sizeof *code;
    return sizeof *code + code->positions->len * sizeof(struct position) +
           code->inlinings->len * sizeof(struct inlining) + code->calls->len * sizeof(struct call);
}

static bool runs_a_function(const struct v8 *self, const struct code *code)
{
    return code->header.kind >= self->is.baseline_kind;
}

/* Returns the code at `address`, which lasts until the next call; or NULL. `likely` is the function
 * that its frame seems to run, or NULL. */
static const struct code *find_code(struct v8 *self, uint64_t address, bool is_javascript,
                                    const struct function *likely)
{
    struct code_header header = {.start = address, .size = 1};
    struct code *known = g_tree_lookup(self->codes, &header);
    if (known != NULL && known->function == NULL && runs_a_function(self, known))
        known = NULL;
    if (known != NULL && read_code_header(self, known->header.start, &header) &&
        memcmp(&header, &known->header, sizeof header) == 0)
        return known;

    /* If nothing has taken its place, the known code has gone only since the sample. */
    if (!find_code_header(self, address, is_javascript, &header))
        return known;

    /* The cache is emptied only between samples, and one sample may have any number of pieces. */
    if (self->code_bytes > 2 * (size_t)CODE_BYTES_MAX)
        return NULL;

    struct code *code = g_new0(struct code, 1);
    code->header = header;
    if (header.kind > self->is.baseline_kind) {
        read_optimized(self, code);
    } else if (header.kind == self->is.baseline_kind) {
        const struct function *owner = owner_of(self, bytecode_in(self, header.data), likely);
        code->function = owner != NULL ? owner->named : NULL;
    }

    /* Discarded code may lose its data, or give way to other code just after the sample. */
    bool has_lost_data = known != NULL && code->function == NULL &&
                         known->header.start == header.start && known->header.size == header.size;
    bool was_replaced = known != NULL && likely != NULL && likely->named == known->function &&
                        likely->named != NULL && likely->named != code->function;
    if (has_lost_data || was_replaced) {
        code_free(code);
        return known;
    }

    while (g_tree_remove(self->codes, &header))
        continue;
    g_tree_insert(self->codes, &code->header, code);
    self->code_bytes += code_size_in_cache(code);
    return code;
}

/* Returns the call that returns to `offset`, or has its exit there; or NULL. */
static const struct call *find_call(const struct code *code, uint32_t offset)
{
    for (guint i = 0; code->calls != NULL && i < code->calls->len; i++) {
        const struct call *call = &g_array_index(code->calls, struct call, i);
        if (call->return_offset == offset || call->exit_offset == offset)
            return call;
    }
    return NULL;
}

/* Returns what optimised code is doing at a native frame. */
static struct place place_in(const struct code *code, const struct runtime_native *native)
{
    uint32_t offset = (uint32_t)(native->runtime_address - code->header.start);
    if (native->is_return) {
        const struct call *call = find_call(code, offset);
        offset = (call != NULL ? call->return_offset : offset) - 1;
    }

    guint low = 0, high = code->positions->len;
    while (low < high) {
        guint middle = low + (high - low) / 2;
        if (g_array_index(code->positions, struct position, middle).code_offset <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == 0)
        return (struct place){.line = 0, .inlining = 0};
    return g_array_index(code->positions, struct position, low - 1).place;
}

/* Builtins */

enum { BUILTIN_NAME_ENTRY_SIZE = 24, BUILTIN_NAME_MAX = 128 };

static bool read_builtin_name(struct v8 *self, uint64_t table, uint32_t id, GString *name)
{
    uint64_t text =
        runtime_memory_word(self->memory, table + (uint64_t)id * BUILTIN_NAME_ENTRY_SIZE);
    return runtime_memory_string(self->memory, text, BUILTIN_NAME_MAX, name) && name->len > 0;
}

static uint64_t read_page_mark(struct v8 *self, uint64_t page)
{
    __u64 words[4];
    return runtime_memory_read_stable(self->memory, page, words, sizeof words) ? v8_page_mark(words)
                                                                               : 0;
}

/* Returns the builtin at `address`, which may be in a copy of them; or NULL. Reading the start of a
 * copy's page also makes that resident, for the driver. */
static struct builtin *find_builtin(struct v8 *self, uint64_t address)
{
    const struct v8_layout *layout = &self->is.layout;
    uint64_t offset = address - layout->builtins_start;
    if (offset >= layout->builtins_size) {
        uint64_t mark = read_page_mark(self, address - address % V8_PAGE_SIZE);
        offset = mark != 0 ? v8_offset_in_copy(layout, address, mark) : UINT64_MAX;
    }
    if (offset >= layout->builtins_size)
        return NULL;

    guint low = 1, high = self->builtins->len;
    while (low < high) {
        guint middle = low + (high - low) / 2;
        if (g_array_index(self->builtins, struct builtin, middle).offset <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return &g_array_index(self->builtins, struct builtin, low - 1);
}

/* Names a builtin as the symbols do, in a file that has not been stripped of them. */
static const struct runtime_function *builtin_stub(struct v8 *self, struct builtin *builtin)
{
    if (builtin->stub == NULL) {
        g_autoptr(GString) name = g_string_new(NULL);
        if (!read_builtin_name(self, self->builtin_names, builtin->id, name))
            return NULL;
        g_string_prepend(name, "Builtins_");
        builtin->stub = engine_function(self, name->str);
    }
    return builtin->stub;
}

/* Naming */

/* A native frame that is being named. */
struct naming {
    const struct runtime_native *native;
    uint32_t index;
    const struct runtime_note *note; /* or NULL */
    const struct function *noted;    /* the function in the note, or NULL */
    bool has_callee;                 /* a function has been found further in */
    GArray *frames;
};

static void add_frame(const struct naming *at, const struct runtime_function *function,
                      uint32_t line, enum session_execution execution)
{
    struct runtime_frame frame = {
        .function = function,
        .line = line == 0 && function != NULL ? function->first_line : line,
        .execution = execution,
        .native = at->index,
    };
    g_array_append_val(at->frames, frame);
}

static void add_stub(struct v8 *self, const struct naming *at, const char *name)
{
    add_frame(at, engine_function(self, name), 0, EXECUTION_STUB);
}

static bool has_flag(const struct naming *at, unsigned flag)
{
    return at->note != NULL && (at->note->kind & flag) != 0;
}

/* Whether the frame's bytecode is that of the function in its note. */
static bool has_own_bytecode(const struct naming *at)
{
    return at->noted != NULL && at->noted->bytecode != 0 && at->noted->bytecode == at->note->detail;
}

/* Returns the function in the frame's note if that can be trusted, and otherwise NULL. The closures
 * of builtins that have names are old, and seldom move. */
static const struct function *sure_function(const struct naming *at)
{
    bool is_sure = !has_flag(at, V8_IS_LATE) || has_own_bytecode(at) ||
                   (at->noted != NULL && at->noted->is_builtin);
    return is_sure ? at->noted : NULL;
}

/* Adds the function, if any, whose frame is in use while a builtin runs. Only in the interpreter is
 * the frame known to have bytecode: an optimised one may have anything in that place. */
static void add_builtin_function(struct v8 *self, const struct naming *at, bool is_interpreter,
                                 enum session_execution execution)
{
    if (!has_flag(at, V8_HAS_FUNCTION))
        return;

    const struct function *function = sure_function(at);
    if (is_interpreter && (function == NULL || function->is_builtin))
        function = owner_of(self, at->note->detail, at->noted);
    if (function != NULL && function->named != NULL)
        add_frame(at, function->named, 0, execution);
    else if (function == NULL && is_interpreter && at->index > 0)
        add_frame(at, NULL, 0, execution);
}

static void add_compiled(const struct naming *at, const struct code *code)
{
    struct place place = {.line = 0, .inlining = 0};
    if (code->positions != NULL)
        place = place_in(code, at->native);
    while (place.inlining != 0) {
        const struct inlining *inlining =
            &g_array_index(code->inlinings, struct inlining, place.inlining - 1);
        add_frame(at, inlining->function, place.line, EXECUTION_INLINED);
        place = inlining->call;
    }
    add_frame(at, code->function, place.line, EXECUTION_COMPILED);
}

/* Adds the functions that compiled JavaScript runs. `code` may be NULL, or have no function. */
static void add_javascript(const struct naming *at, const struct code *code)
{
    const struct function *sure = sure_function(at);
    const struct runtime_function *of_code = code != NULL ? code->function : NULL;
    const struct runtime_function *of_frame = sure != NULL ? sure->named : NULL;
    bool agree = at->noted != NULL && at->noted->named == of_code;
    bool is_certain = !has_flag(at, V8_IS_LATE) || has_own_bytecode(at);

    if (of_code != NULL && !agree && has_flag(at, V8_MAY_BE_CALLERS)) {
        add_compiled(at, code);
        if (has_flag(at, V8_HAS_FUNCTION) && (sure == NULL || of_frame != NULL))
            add_frame(at, of_frame, 0, EXECUTION_COMPILED);
    } else if (of_code != NULL && (agree || of_frame == NULL || !is_certain)) {
        add_compiled(at, code);
    } else {
        /* The code is gone. If it was optimised, its callee may be that of an inlined function. */
        if (of_frame != NULL && at->has_callee && !has_own_bytecode(at))
            add_frame(at, NULL, 0, EXECUTION_INLINED);
        add_frame(at, of_frame, 0, EXECUTION_COMPILED);
    }
}

/* Whether a return address makes no sense in the code that is there now, which is then newer. */
static bool is_stray_return(struct v8 *self, const struct runtime_native *native,
                            const struct code *code)
{
    const struct unwind_arch *arch = unwind_arch_native();
    uint8_t before[UNWIND_CALL_BYTES];
    uint32_t offset = (uint32_t)(native->runtime_address - code->header.start);
    return native->is_return && arch != NULL && find_call(code, offset) == NULL &&
           runtime_memory_read(self->memory, native->runtime_address - sizeof before, before,
                               sizeof before) &&
           !arch->ends_with_call(before);
}

/* Checking that the code of a frame is still there takes two reads, and a stack has many frames. So
 * a return address is taken to mean what it did some seconds ago, if its frame still has the same
 * function. To be wrong, that function must have been compiled again, into the same place, with a
 * call that ends at the very same address and is of another line. */
static bool add_known_return(const struct v8 *self, const struct naming *at)
{
    if (!at->native->is_return || at->noted == NULL)
        return false;
    const struct known_return *known =
        g_hash_table_lookup(self->known_returns, &at->native->runtime_address);
    if (known == NULL || known->frames[known->count - 1].function != at->noted->named ||
        runtime_memory_time_ns(self->memory) > known->read_ns + RETURN_TRUST_NS)
        return false;
    for (const struct runtime_frame *frame = known->frames; frame < known->frames + known->count;
         frame++)
        add_frame(at, frame->function, frame->line, frame->execution);
    return true;
}

/* Keeps the frames from index `first`, which are those of the return address at hand. */
static void remember_return(struct v8 *self, const struct naming *at, guint first)
{
    guint count = at->frames->len - first;
    size_t size = sizeof(struct known_return) + count * sizeof(struct runtime_frame);
    struct known_return *known = g_malloc(size);
    *known = (struct known_return){
        .runtime_address = at->native->runtime_address,
        .read_ns = runtime_memory_time_ns(self->memory),
        .count = count,
    };
    memcpy(known->frames, &g_array_index(at->frames, struct runtime_frame, first),
           count * sizeof(struct runtime_frame));
    g_hash_table_add(self->known_returns, known);
    self->return_bytes += size;
}

static void name_native(struct v8 *self, const struct naming *at)
{
    if (add_known_return(self, at))
        return;

    uint64_t address = at->native->runtime_address - at->native->is_return;
    struct builtin *builtin = find_builtin(self, address);
    if (builtin != NULL) {
        add_builtin_function(self, at, builtin->id == self->interpreter_id, EXECUTION_INTERPRETED);
        const struct runtime_function *stub = builtin_stub(self, builtin);
        if (stub != NULL)
            add_frame(at, stub, 0, EXECUTION_STUB);
        return;
    }

    bool is_wasm = has_flag(at, V8_IS_WASM), is_javascript = has_flag(at, V8_HAS_FUNCTION);
    const struct code *code =
        is_wasm && at->index > 0 ? NULL : find_code(self, address, is_javascript, at->noted);
    if (code == NULL && is_javascript && at->index > 0) {
        add_javascript(at, NULL);
    } else if (code == NULL) {
        add_stub(self, at, is_wasm ? "(wasm)" : "(generated code)");
    } else if (runs_a_function(self, code)) {
        bool is_confirmed = at->noted != NULL && at->noted->named == code->function;
        guint first = at->frames->len;
        add_javascript(at, !is_confirmed && is_stray_return(self, at->native, code) ? NULL : code);
        if (is_confirmed && code->function != NULL && at->native->is_return)
            remember_return(self, at, first);
    } else if (code->header.kind == self->version->regexp_kind) {
        add_stub(self, at, "(regexp)");
    } else if (code->header.kind == self->version->regexp_kind - 1) {
        /* With --interpreted-frames-native-stack, each function has a copy of the interpreter. */
        guint count = at->frames->len;
        add_builtin_function(self, at, true, EXECUTION_COMPILED);
        if (at->frames->len == count)
            add_stub(self, at, "Builtins_InterpreterEntryTrampoline");
    } else {
        add_stub(self, at, "(wasm wrapper)");
    }
}

/* This is done between samples, so that nothing is freed while it is in use. */
static void limit_caches(struct v8 *self)
{
    enum { CODELESS_NS = 1000000000 };
    if (g_hash_table_size(self->known_functions) > FUNCTIONS_MAX ||
        self->line_bytes > LINE_BYTES_MAX)
        g_hash_table_remove_all(self->known_functions);
    if (g_hash_table_size(self->bytecode_owners) > BYTECODES_MAX)
        g_hash_table_remove_all(self->bytecode_owners);
    if (self->line_bytes > LINE_BYTES_MAX) {
        g_hash_table_remove_all(self->script_lines);
        self->line_bytes = 0;
    }
    if (self->code_bytes > CODE_BYTES_MAX) {
        g_tree_remove_all(self->codes);
        self->code_bytes = 0;
    }
    if (self->return_bytes > RETURN_BYTES_MAX) {
        g_hash_table_remove_all(self->known_returns);
        self->return_bytes = 0;
    }
    uint64_t now_ns = runtime_memory_time_ns(self->memory);
    if (now_ns > self->codeless_since_ns + CODELESS_NS ||
        g_hash_table_size(self->codeless_blocks) > CODELESS_BLOCKS_MAX) {
        g_hash_table_remove_all(self->codeless_blocks);
        self->codeless_since_ns = now_ns;
    }
}

static bool v8_name(void *state, runtime_memory *memory, const struct runtime_sample *sample,
                    GArray *frames)
{
    struct v8 *self = state;
    self->memory = memory;
    limit_caches(self);

    size_t next_note = 0;
    bool has_callee = false;
    for (uint32_t i = 0; i < sample->native_count && frames->len <= SESSION_DEPTH_MAX; i++) {
        struct naming at = {
            .native = &sample->natives[i], .index = i, .has_callee = has_callee, .frames = frames};
        while (next_note < sample->note_count && sample->notes[next_note].frame <= i) {
            if (sample->notes[next_note].frame == i)
                at.note = &sample->notes[next_note];
            next_note++;
        }
        if (!at.native->is_owned)
            continue;
        if (has_flag(&at, V8_HAS_FUNCTION))
            at.noted = noted_function(self, at.note);
        guint first = frames->len;
        name_native(self, &at);
        has_callee |=
            frames->len > first &&
            g_array_index(frames, struct runtime_frame, first).execution != EXECUTION_STUB;
    }
    return true;
}

/* Attaching */

static void v8_free(void *state)
{
    struct v8 *self = state;
    g_array_unref(self->builtins);
    g_hash_table_unref(self->known_functions);
    g_hash_table_unref(self->bytecode_owners);
    g_hash_table_unref(self->script_lines);
    g_tree_unref(self->codes);
    g_hash_table_unref(self->codeless_blocks);
    g_hash_table_unref(self->known_returns);
    g_free(self);
}

static size_t v8_cache_size(const void *state)
{
    enum { ENTRY_OVERHEAD = 32 };
    const struct v8 *self = state;
    return g_hash_table_size(self->known_functions) * (sizeof(struct function) + ENTRY_OVERHEAD) +
           g_hash_table_size(self->bytecode_owners) *
               (sizeof(struct bytecode_owner) + ENTRY_OVERHEAD) +
           self->line_bytes + self->code_bytes + self->return_bytes;
}

typedef struct v8 v8;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(v8, v8_free)

/* Returns where the constant of this name is, whatever the suffix for its type; or 0. */
static uint64_t find_constant(const struct runtime_target *target, const char *name)
{
    g_autofree char *whole = g_strconcat("v8dbg_", name, NULL);
    size_t length = strlen(whole);
    const GArray *symbols = target->exports->symbols;
    for (guint i = 0; i < symbols->len; i++) {
        const struct runtime_export *symbol = &g_array_index(symbols, struct runtime_export, i);
        if (strncmp(symbol->name, whole, length) == 0 &&
            (symbol->name[length] == '\0' || g_str_has_prefix(symbol->name + length, "__")))
            return symbol->elf_address + target->bias;
    }
    return 0;
}

static bool read_constants(struct v8 *self, const struct runtime_target *target, GError **error)
{
    enum { VALUE_MAX = 4096, SCOPE_OFFSET_MAX = V8_SHARED_PREFIX_SIZE - WORD };
    for (size_t i = 0; i < G_N_ELEMENTS(wanted_constants); i++) {
        const struct constant *wanted = &wanted_constants[i];
        uint64_t address = find_constant(target, wanted->names[0]);
        if (address == 0 && wanted->names[1] != NULL)
            address = find_constant(target, wanted->names[1]);
        uint32_t value = address != 0 ? (uint32_t)runtime_memory_uint(self->memory, address, 4)
                                      : wanted->otherwise;
        if (value == 0 || value > VALUE_MAX)
            return fail(error, ERROR_UNSUPPORTED, "its V8 has no usable v8dbg_%s",
                        wanted->names[0]);
        G_STRUCT_MEMBER(uint32_t, &self->is, wanted->field) = value;
    }
    if (self->is.tagged_size != WORD)
        return fail(error, ERROR_UNSUPPORTED, "V8 with compressed pointers is not supported");
    if (self->is.layout.shared_scope > SCOPE_OFFSET_MAX || self->is.layout.shared_scope % WORD != 0)
        return fail(error, ERROR_UNSUPPORTED, "its V8 has an unknown layout of functions");
    return true;
}

static int compare_builtins(const void *a, const void *b)
{
    const struct builtin *left = a, *right = b;
    return (left->offset > right->offset) - (left->offset < right->offset);
}

/* Reads the table at the start of the builtins' data, if `data` is that. Returns the size of their
 * code, to within the alignment; or 0. */
static uint64_t read_builtin_table(struct v8 *self, uint64_t data)
{
    enum { HASHES_SIZE = 24, ALIGNMENT = 32, COUNT_MIN = 1000, COUNT_MAX = 8192 };
    enum { CODE_SIZE_MAX = 16 << 20, BUILTIN_SIZE_MAX = 1 << 20, PADDING_MAX = 128 };
    g_array_set_size(self->builtins, 0);

    /* Nothing tells how many there are, so this goes on while the entries make sense. */
    for (uint32_t id = 0; id < COUNT_MAX; id++) {
        uint64_t entry = runtime_memory_word(
            self->memory, data + HASHES_SIZE + (uint64_t)id * self->version->builtin_entry_size);
        struct builtin builtin = {
            .offset = (uint32_t)entry, .size = (uint32_t)(entry >> 32), .id = id};
        if (builtin.offset % ALIGNMENT != 0 || builtin.offset > CODE_SIZE_MAX ||
            builtin.size == 0 || builtin.size > BUILTIN_SIZE_MAX)
            break;
        g_array_append_val(self->builtins, builtin);
    }
    if (self->builtins->len < COUNT_MIN)
        return 0;

    /* The true ones lie end to end. A stable sort puts any others behind them. */
    g_array_sort(self->builtins, compare_builtins);
    uint64_t end = 0;
    guint count = 0;
    for (guint i = 0; i < self->builtins->len; i++) {
        struct builtin builtin = g_array_index(self->builtins, struct builtin, i);
        if (builtin.offset >= end && builtin.offset - end <= PADDING_MAX) {
            g_array_index(self->builtins, struct builtin, count++) = builtin;
            end = (uint64_t)builtin.offset + builtin.size;
        }
    }
    g_array_set_size(self->builtins, count);
    return count >= COUNT_MIN ? end : 0;
}

/* Whether `address` may be in the read-only parts of the file that has a variable at `variable`. */
static bool precedes_in_file(uint64_t address, uint64_t variable)
{
    enum { FILE_SIZE_MAX = 512 << 20, ADDRESS_MIN = 4 << 20 };
    return address >= ADDRESS_MIN && address < variable && variable - address < FILE_SIZE_MAX;
}

/* Finds the code of the builtins, whose symbols are not exported. When V8 starts, it puts the
 * addresses and sizes of that code and of its data in neighbouring variables. They are sought from
 * `variable` on, which is one of V8's initialised ones. Returns the address of the data, or 0. */
static uint64_t find_builtins(struct v8 *self, uint64_t variable)
{
    enum { SEARCH_SIZE = 1 << 20, REACH = 4, PADDING_MAX = 64, ALIGNMENT = 32, TRIES_MAX = 256 };
    enum { SIZE_MIN = 1 << 19, SIZE_LIMIT = V8_BUILTIN_PAGES * V8_PAGE_SIZE };
    uint64_t first = variable - variable % BLOCK_SIZE;
    g_autofree uint64_t *words = g_malloc(SEARCH_SIZE);
    size_t size = 0;
    while (size < SEARCH_SIZE &&
           runtime_memory_read_now(self->memory, first + size, words + size / WORD, BLOCK_SIZE))
        size += BLOCK_SIZE;

    unsigned tries = 0;
    for (size_t i = REACH; i + REACH < size / WORD; i++) {
        uint32_t code_size = (uint32_t)words[i];
        if (code_size < SIZE_MIN || code_size > SIZE_LIMIT || code_size % ALIGNMENT != 0 ||
            words[i] >> 32 > SIZE_LIMIT)
            continue;

        /* The code comes before its data in the file. */
        uint64_t code = UINT64_MAX, data = 0;
        for (size_t k = i - REACH; k <= i + REACH; k++) {
            if (precedes_in_file(words[k], variable)) {
                code = MIN(code, words[k]);
                data = MAX(data, words[k]);
            }
        }
        if (code >= data || data - code < code_size || code % ALIGNMENT != 0 ||
            tries++ >= TRIES_MAX)
            continue;
        uint64_t end = read_builtin_table(self, data);
        if (end != 0 && code_size - end <= PADDING_MAX) {
            self->is.layout.builtins_start = code;
            self->is.layout.builtins_size = code_size;
            return data;
        }
    }
    return 0;
}

/* Searches back from `end` for the table of the builtins' names, each of which is followed by its
 * kind and an empty word. Returns 0 if it is not found. */
static uint64_t find_builtin_names(struct v8 *self, uint64_t end, uint64_t variable)
{
    enum { SEARCH_SIZE = 4 << 20, ENTRY_WORDS = BUILTIN_NAME_ENTRY_SIZE / WORD, KINDS = 16 };
    g_autoptr(GString) name = g_string_new(NULL);
    uint64_t words[BLOCK_SIZE / WORD + 2 * ENTRY_WORDS], last = end - end % BLOCK_SIZE;
    for (uint64_t block = last - BLOCK_SIZE; last - block < SEARCH_SIZE; block -= BLOCK_SIZE) {
        if (!runtime_memory_read_now(self->memory, block, words, sizeof words))
            continue;
        for (size_t i = 0; i < BLOCK_SIZE / WORD; i++) {
            const uint64_t *entry = &words[i], *next = entry + ENTRY_WORDS;
            if (precedes_in_file(entry[0], variable) && entry[1] > 0 && entry[1] < KINDS &&
                entry[2] == 0 && next[1] == entry[1] && next[2] == 0 &&
                read_builtin_name(self, block + i * WORD, 0, name) &&
                strcmp(name->str, "DeoptimizationEntry_Eager") == 0)
                return block + i * WORD;
        }
    }
    return 0;
}

static const struct builtin *find_interpreter(struct v8 *self)
{
    g_autoptr(GString) name = g_string_new(NULL);
    for (guint i = 0; self->builtin_names != 0 && i < self->builtins->len; i++) {
        const struct builtin *builtin = &g_array_index(self->builtins, struct builtin, i);
        if (read_builtin_name(self, self->builtin_names, builtin->id, name) &&
            strcmp(name->str, "InterpreterEntryTrampoline") == 0)
            return builtin;
    }
    return NULL;
}

static struct v8 *v8_new(const struct runtime_target *target, runtime_memory *memory)
{
    struct v8 *self = g_new(struct v8, 1);
    *self = (struct v8){
        .functions = target->functions,
        .memory = memory,
        .builtins = g_array_new(FALSE, FALSE, sizeof(struct builtin)),
        .known_functions = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL),
        .bytecode_owners = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL),
        .script_lines = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, lines_free),
        .codes = g_tree_new_full(compare_codes, NULL, NULL, code_free),
        .codeless_blocks = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL),
        .known_returns = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL),
    };
    return self;
}

static void *v8_attach(const struct runtime_target *target, runtime_memory *memory, void *layout,
                       GError **error)
{
    uint64_t variable = runtime_target_address(target, VERSION_SYMBOL("major"));
    uint64_t minor_variable = runtime_target_address(target, VERSION_SYMBOL("minor"));
    if (variable == 0 || minor_variable == 0) {
        fail(error, ERROR_UNSUPPORTED, "its V8 does not export its version");
        return NULL;
    }
    uint32_t major = (uint32_t)runtime_memory_uint(memory, variable, 4);
    uint32_t minor = (uint32_t)runtime_memory_uint(memory, minor_variable, 4);
    if (major == 0)
        return NULL;

    g_autoptr(v8) self = v8_new(target, memory);
    for (size_t i = 0; i < G_N_ELEMENTS(versions); i++) {
        if (versions[i].major == major && versions[i].minor == minor)
            self->version = &versions[i];
    }
    if (self->version == NULL) {
        fail(error, ERROR_UNSUPPORTED, "V8 %u.%u is not supported", major, minor);
        return NULL;
    }
    if (!read_constants(self, target, error))
        return NULL;
    uint64_t builtins_data = find_builtins(self, variable);
    if (builtins_data == 0)
        return NULL;

    /* The names are before the variables if they need relocation, and else among the constants. */
    self->builtin_names = find_builtin_names(self, variable, variable);
    if (self->builtin_names == 0)
        self->builtin_names = find_builtin_names(self, builtins_data, variable);
    const struct builtin *interpreter = find_interpreter(self);
    if (interpreter == NULL) {
        fail(error, ERROR_UNSUPPORTED, "the names of its V8's builtins were not found");
        return NULL;
    }
    self->interpreter_id = interpreter->id;

    struct v8_layout *found = &self->is.layout;
    found->interpreter_offset = interpreter->offset;
    found->interpreter_size = interpreter->size;
    for (uint64_t i = 0; i * V8_PAGE_SIZE < found->builtins_size; i++)
        found->page_marks[i] = read_page_mark(self, found->builtins_start + i * V8_PAGE_SIZE);
    *(struct v8_layout *)layout = *found;
    return g_steal_pointer(&self);
}

static bool owns(const void *layout, uint64_t address, bool is_in_file)
{
    return v8_owns(layout, address, is_in_file);
}

static enum walker_step step(struct walker *walker, const void *layout)
{
    return v8_step(walker, layout);
}

static const struct runtime_reader reader = {
    .telltale_symbol = "v8dbg_SmiTag",
    .symbol_prefixes = (const char *const[]){"v8dbg_", "_ZN2v88internal7Version6m", NULL},
    .unknown_file = ENGINE_FILE,
    .attach = v8_attach,
    .free = v8_free,
    .cache_size = v8_cache_size,
    .supported = "use Node 18, 20, 22, 24, 25 or 26",
    .owns = owns,
    .step = step,
    .name = v8_name,
};

const struct runtime runtime_v8 = {
    .id = RUNTIME_V8,
    .language = "JavaScript",
    .reader = &reader,
    .files = {"node", "nodejs", "libnode.so*"},
    .has_built_in_code = true,
    .advice = "to name JavaScript functions, run node with --perf-basic-prof (or --perf-prof, for "
              "lines too)",
};
