/* V8's walker and its naming, over a made-up process. That the offsets are those of real builds is
 * shown by tests/test_node.py. */
#include "unit.h"

#include "base/array.h"
#include "made_up_target.h"
#include "runtime/bpf/v8.h"
#include "runtime/walker.h"

/* Where things are in the process. */
enum {
    BASE = 0x400000,
    BUILTINS = BASE,
    BUILTIN_SIZE = 512,
    BUILTIN_COUNT = 1024,
    BUILTIN_TABLE = BASE + 0x80000,
    BUILTIN_NAMES = BASE + 0x84000,
    TEXTS = BASE + 0x8b000,
    VARIABLES = BASE + 0x90000,
    CONSTANTS = VARIABLES + 0x100,
    BUILTIN_VARIABLES = VARIABLES + 0x1000,
    STACK = BASE + 0xa0000,
    STACK_END = STACK + 0x1000,
    ISOLATE = BASE + 0xb0000,
    ISOLATE_HEAP = ISOLATE + 0x8000,
    PAGE_DESCRIPTION = ISOLATE + 0x9000,
    HEAP = BASE + 0xc0000,
    COPY = BASE + 0x100000, /* of the first page of the builtins */
    END = BASE + 0x140000,
    NATIVE_CALLER = 0x1000,
};

enum { INTERPRETER = BUILTINS + BUILTIN_SIZE, HANDLER = BUILTINS + 2 * BUILTIN_SIZE };
enum { ONE_BYTE = 8, TWO_BYTE = 0, CONCATENATED = 9, EXTERNAL = 10, SLICED = 11, THIN = 13 };
enum { ODDBALL = 131, SCRIPT, SHARED, SCOPE, BYTECODE, CODE, STREAM, LIST, OTHER };
enum { BASELINE = 10, MAGLEV, TURBOFAN, STUB_FRAME = 18, CODE_SIZE = 256 };

static const struct {
    const char *name;
    uint32_t value;
} constants[] = {
    {"TaggedSize", 8},
    {"class_JSFunction__shared__SharedFunctionInfo", 32},
    {"class_SharedFunctionInfo__name_or_scope_info__Tagged_Object_", 24},
    {"class_SharedFunctionInfo__script__Tagged_HeapObject_", 40},
    {"scopeinfo_idx_first_vars", 5},
    {"class_Code__flags__uint32_t", 52},
    {"class_Code__instruction_size__int", 56},
    {"class_InstructionStream__instruction_start__uintptr_t", 32},
    {"CodeKindBaseline", BASELINE},
    {"DeoptimizationDataLiteralArrayIndex", 3},
    {"DeoptimizationDataWrappedSharedFunctionInfoIndex", 7},
    {"DeoptimizationDataInliningPositionsIndex", 8},
    {"type_BytecodeArray__BYTECODE_ARRAY_TYPE", BYTECODE},
    {"type_Code__CODE_TYPE", CODE},
    {"type_DebugInfo__DEBUG_INFO_TYPE", 200},
    {"type_InterpreterData__INTERPRETER_DATA_TYPE", 201},
    {"type_WeakArrayList__WEAK_ARRAY_LIST_TYPE", LIST},
    {"type_Oddball__ODDBALL_TYPE", ODDBALL},
    {"type_ScopeInfo__SCOPE_INFO_TYPE", SCOPE},
    {"type_Script__SCRIPT_TYPE", SCRIPT},
    {"type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE", SHARED},
    {"type_InstructionStream__INSTRUCTION_STREAM_TYPE", STREAM},
    {"frametype_EntryFrame", 1},
    {"frametype_ConstructEntryFrame", 2},
    {"frametype_WasmFrame", 4},
    {"frametype_InternalFrame", 23},
    {"frametype_ConstructFrame", 24},
    {"frametype_BuiltinExitFrame", 27},
};

typedef struct {
    uint8_t bytes[END - BASE];
    uint64_t heap_top;
    bool is_sampled_often;
    uint64_t script; /* whose line N starts at position 10 * (N - 1) */
    uint64_t functions;
    unsigned function_count;

    struct made_up_target made_up;
    struct runtime_layout layout;

    uint64_t sp, fp; /* of the stack that is being made */
    struct walker_host host;
    GString *text;

    /* If not 0, these SharedFunctionInfos make the walk the driver's, and just after it the first
     * is overwritten by the second. */
    uint64_t freed, successor;
} process;

static void process_free(process *self)
{
    made_up_close(&self->made_up);
    g_string_free(self->text, TRUE);
    g_free(self);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(process, process_free)

/* Makes the reads that follow see the process as it is now, with nothing cached. */
static void refresh(process *self)
{
    made_up_refresh(&self->made_up, self->is_sampled_often ? 10000000 : 2000000000);
}

static void put_bytes(process *self, uint64_t address, const void *bytes, size_t size)
{
    made_up_write(&self->made_up, address, bytes, size);
}

static void put(process *self, uint64_t address, uint64_t word)
{
    put_bytes(self, address, &word, sizeof word);
}

static void set(process *self, uint64_t object, unsigned offset, uint64_t word)
{
    put(self, object - 1 + offset, word);
}

static uint64_t get(const process *self, uint64_t object, unsigned offset)
{
    uint64_t word;
    memcpy(&word, &self->bytes[object - 1 + offset - BASE], sizeof word);
    return word;
}

static uint64_t smi(uint64_t number)
{
    return number << 32;
}

/* Each object has a map of its own, just before it. */
static uint64_t new_object(process *self, unsigned type, size_t size)
{
    uint64_t map = self->heap_top + 1, object = map + 32;
    self->heap_top += 32 + (size + 31) / 32 * 32;
    set(self, map, 12, type);
    set(self, object, 0, map);
    return object;
}

static uint64_t new_string(process *self, unsigned type, const void *contents, size_t size,
                           size_t length)
{
    uint64_t string = new_object(self, type, 16 + size);
    set(self, string, 8, smi(length));
    put_bytes(self, string - 1 + 16, contents, size);
    return string;
}

static uint64_t new_text(process *self, const char *text)
{
    return new_string(self, ONE_BYTE, text, strlen(text), strlen(text));
}

static uint64_t new_indirect(process *self, unsigned type, uint64_t first, uint64_t second,
                             size_t length)
{
    return new_string(self, type, (uint64_t[]){first, second}, 16, length);
}

static uint64_t new_bytes(process *self, const void *bytes, size_t size)
{
    return new_string(self, OTHER, bytes, size, size);
}

static uint64_t new_array(process *self, size_t length)
{
    uint64_t array = new_object(self, OTHER, 16 + 8 * length);
    set(self, array, 8, smi(length));
    return array;
}

static uint64_t new_script(process *self, uint64_t name, uint64_t source)
{
    uint64_t script = new_object(self, SCRIPT, 128);
    set(self, script, 8, source);
    set(self, script, 16, name);
    set(self, script, 64, smi(script));
    set(self, script, 112, new_object(self, ODDBALL, 8));
    return script;
}

/* Returns a SharedFunctionInfo. Its scope has `locals` captured variables. */
static uint64_t new_shared(process *self, uint64_t name, uint64_t inferred_name, unsigned position,
                           unsigned locals)
{
    unsigned name_offset = 48 + 8 * (locals + (locals < 75 ? locals : 1));
    uint64_t scope = new_object(self, SCOPE, name_offset + 24);
    set(self, scope, 8, 3 << 12 | 1 << 14);
    set(self, scope, 24, smi(locals));
    set(self, scope, 32, smi(position));
    if (locals > 0)
        set(self, scope, 48, new_text(self, "captured"));
    set(self, scope, name_offset, name);
    set(self, scope, name_offset + 16, inferred_name);

    uint64_t shared = new_object(self, SHARED, 64);
    set(self, shared, 8, new_object(self, BYTECODE, 16));
    set(self, shared, 24, scope);
    set(self, shared, 40, self->script);
    set(self, self->functions, 16 + 8 * self->function_count++, shared | 2);
    return shared;
}

static uint64_t new_function(process *self, const char *name, unsigned line)
{
    return new_shared(self, new_text(self, name), 0, 10 * (line - 1), 0);
}

static uint64_t new_closure(process *self, uint64_t shared)
{
    uint64_t closure = new_object(self, OTHER, 64);
    set(self, closure, 32, shared);
    return closure;
}

/* Returns the address of its instructions. */
static uint64_t new_code(process *self, unsigned kind, uint64_t data, uint64_t positions)
{
    uint64_t code = new_object(self, CODE, 64), stream = new_object(self, STREAM, 2 * CODE_SIZE);
    set(self, code, 8, data);
    set(self, code, 16, positions);
    set(self, code, 48, smi(kind));
    set(self, code, 56, CODE_SIZE);
    set(self, stream, 8, code);
    return stream - 1 + 32;
}

static uint64_t new_baseline(process *self, uint64_t shared)
{
    return new_code(self, BASELINE, get(self, shared, 8), 0);
}

static void add_export(process *self, const char *name, uint64_t address, uint32_t value)
{
    put_bytes(self, address, &value, sizeof value);
    runtime_exports_add(self->made_up.exports,
                        (struct runtime_export){.name = name, .elf_address = address, .size = 4});
}

static void add_builtins(process *self)
{
    static const char *const names[] = {"DeoptimizationEntry_Eager", "InterpreterEntryTrampoline",
                                        "LdarHandler", "Other"};
    for (uint64_t i = 0; i < G_N_ELEMENTS(names); i++)
        put_bytes(self, TEXTS + 64 * i, names[i], strlen(names[i]));
    for (uint64_t i = 0; i < BUILTIN_COUNT; i++) {
        put(self, BUILTIN_TABLE + 24 + 12 * i, i * BUILTIN_SIZE | smi(BUILTIN_SIZE - 1));
        put(self, BUILTIN_NAMES + 24 * i, TEXTS + 64 * MIN(i, 3));
        put(self, BUILTIN_NAMES + 24 * i + 8, 6);
    }
    put(self, BUILTINS, 0x1234);
    put(self, BUILTINS + V8_PAGE_SIZE, 0x5678);
    put(self, COPY, 0x1234);
}

static void start_engine(process *self)
{
    const uint64_t variables[] = {0x4000, BUILTIN_TABLE, (uint64_t)BUILTIN_COUNT * BUILTIN_SIZE,
                                  BUILTINS};
    put_bytes(self, BUILTIN_VARIABLES, variables, sizeof variables);
}

static void add_heap(process *self)
{
    put(self, HEAP + 8, PAGE_DESCRIPTION);
    put(self, PAGE_DESCRIPTION + 40, ISOLATE_HEAP);
    put(self, ISOLATE_HEAP + 24, ISOLATE);

    g_autoptr(GString) source = g_string_new(NULL);
    for (int i = 0; i < 100; i++)
        g_string_append(source, "123456789\n");
    self->script = new_script(self, new_text(self, "/a.js"), new_text(self, source->str));
    self->functions = new_array(self, 16);
    set(self, self->script, 88, self->functions);

    uint64_t scripts = new_object(self, LIST, 32);
    set(self, scripts, 16, smi(1));
    set(self, scripts, 24, self->script | 2);
    put(self, ISOLATE + 0x2000, scripts);
}

static process *process_new(unsigned major, unsigned minor)
{
    process *self = g_new0(process, 1);
    self->heap_top = HEAP + 64;
    self->sp = STACK_END;
    self->text = g_string_new(NULL);
    self->made_up = made_up_open(&runtime_v8, "node", self->bytes, BASE, END);

    add_export(self, "_ZN2v88internal7Version6major_E", VARIABLES, major);
    add_export(self, "_ZN2v88internal7Version6minor_E", VARIABLES + 4, minor);
    for (size_t i = 0; i < G_N_ELEMENTS(constants); i++) {
        g_autofree char *name = g_strconcat("v8dbg_", constants[i].name, NULL);
        add_export(self, name, CONSTANTS + 4 * i, constants[i].value);
    }
    add_builtins(self);
    add_heap(self);
    return self;
}

static bool attach(process *self, GError **error)
{
    refresh(self);
    return made_up_attach(&self->made_up, self->layout.words, error);
}

static process *process_attached(unsigned major, unsigned minor)
{
    process *self = process_new(major, minor);
    start_engine(self);
    g_assert_true(attach(self, NULL));
    return self;
}

static void push(process *self, uint64_t word)
{
    self->sp -= 8;
    put(self, self->sp, word);
}

/* Pushes a return address, and puts a call before that if it is in the process. */
static void push_return(process *self, uint64_t address)
{
    if (address != NATIVE_CALLER)
        put_bytes(self, address - 2, "\xff\xd0", 2);
    push(self, address);
}

static void push_typed_frame(process *self, uint64_t return_address, uint64_t marker)
{
    push_return(self, return_address);
    push(self, self->fp);
    self->fp = self->sp;
    push(self, marker);
}

/* Returns the frame's closure. */
static uint64_t push_frame(process *self, uint64_t return_address, uint64_t shared)
{
    uint64_t closure = new_closure(self, shared);
    push_typed_frame(self, return_address, new_object(self, OTHER, 8));
    push(self, closure);
    push(self, 1);
    push(self, get(self, shared, 8));
    return closure;
}

static void copy_object(process *self, uint64_t to, uint64_t from)
{
    for (unsigned offset = 0; offset < 64; offset += 8)
        set(self, to, offset, get(self, from, offset));
}

/* Walks the stack from `pc`, and describes it from the innermost frame on. A function has its line,
 * and then a * if it is compiled or a + if it is inlined. */
static const char *describe(process *self, uint64_t pc)
{
    const struct runtime_reader *reader = runtime_v8.reader;
    struct runtime_native natives[16];
    struct runtime_sample sample = {.natives = natives, .notes = self->host.notes};
    struct walk_state *at = &self->host.state;
    struct walker walker = {.at = at, .host = &self->host};
    refresh(self);
    walker_host_begin(&self->host, self->made_up.memory);
    *at = (struct walk_state){.pc = pc, .sp = self->sp, .fp = self->fp, .is_exact = true};
    for (; at->pc != NATIVE_CALLER && at->frame < G_N_ELEMENTS(natives); at->frame++) {
        natives[sample.native_count++] = (struct runtime_native){
            .runtime_address = at->pc, .is_return = !at->is_exact, .is_owned = true};
        if (reader->step(&walker, self->layout.words) != WALKER_STEPPED)
            break;
    }
    sample.note_count = self->host.note_count;
    if (self->freed != 0) {
        for (size_t i = 0; i < sample.note_count; i++)
            self->host.notes[i].kind &= (__u16)~V8_IS_LATE;
        copy_object(self, self->freed, self->successor);
        refresh(self);
    }

    g_autoptr(GArray) frames = ARRAY_NEW(struct runtime_frame);
    g_assert_true(reader->name(self->made_up.state, self->made_up.memory, &sample, frames));
    g_string_truncate(self->text, 0);
    ARRAY_FOR_EACH (struct runtime_frame, frame, frames) {
        const char *name = frame->function != NULL ? frame->function->name : "?";
        g_assert_true(g_utf8_validate(name, -1, NULL));
        g_string_append_printf(self->text, "%s%s", self->text->len > 0 ? " " : "", name);
        if (frame->line != 0)
            g_string_append_printf(self->text, ":%u", frame->line);
        if (frame->execution == EXECUTION_COMPILED || frame->execution == EXECUTION_INLINED)
            g_string_append_c(self->text, frame->execution == EXECUTION_COMPILED ? '*' : '+');
    }
    g_string_replace(self->text, "Builtins_", "", 0);
    g_string_replace(self->text, "InterpreterEntryTrampoline", "Interpreter", 0);
    return self->text->str;
}

/* Describes a stack that has just this function, in the interpreter. */
static const char *describe_function(process *self, uint64_t shared)
{
    self->sp = STACK_END;
    push_frame(self, NATIVE_CALLER, shared);
    describe(self, INTERPRETER + 100);
    g_string_replace(self->text, " Interpreter", "", 0);
    return self->text->str;
}

static void test_attaching(void)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(process) starting = process_new(13, 6);
    g_assert_false(attach(starting, &error));
    g_assert_no_error(error);
    start_engine(starting);
    g_assert_true(attach(starting, &error));
    g_assert_true(runtime_v8.reader->owns(starting->layout.words, HANDLER, true));
    g_assert_false(runtime_v8.reader->owns(starting->layout.words, BUILTIN_TABLE, true));

    g_autoptr(process) unknown = process_new(12, 9);
    g_assert_false(attach(unknown, &error));
    g_assert_cmpstr(error->message, ==, "V8 12.9 is not supported");
    g_clear_error(&error);

    g_autoptr(process) compressed = process_new(13, 6);
    put_bytes(compressed, CONSTANTS, "\4", 1);
    g_assert_false(attach(compressed, &error));
    g_assert_nonnull(strstr(error->message, "compressed pointers"));
}

static void test_names(void)
{
    g_autoptr(process) self = process_attached(13, 6);
    uint64_t empty = new_text(self, ""), word = new_text(self, "prefix\xe9");
    const uint16_t wide[] = {0x3b4, 0xd83d, 0xde00, 0xd800, 0};
    uint64_t circle = new_indirect(self, CONCATENATED, 0, empty, 5);
    set(self, circle, 16, circle);

    const struct {
        uint64_t name, inferred_name;
        unsigned locals;
        const char *expected;
    } rows[] = {
        {word, empty, 0, "prefixé:1"},
        {word, empty, 74, "prefixé:1"},
        {word, empty, 75, "prefixé:1"},
        {empty, empty, 2, "(anonymous):1"},
        {0, new_indirect(self, CONCATENATED, new_text(self, "a."), word, 9), 0, "a.prefixé:1"},
        {new_indirect(self, SLICED, word, smi(3), 3), empty, 0, "fix:1"},
        {new_indirect(self, THIN, word, 0, 7), empty, 0, "prefixé:1"},
        {new_indirect(self, EXTERNAL, 0, TEXTS, 5), empty, 0, "Deopt:1"},
        {new_string(self, TWO_BYTE, wide, sizeof wide, 5), empty, 0, "δ😀??:1"},
        {new_indirect(self, SLICED, word, smi(5), 3), empty, 0, "Interpreter"},
        {circle, empty, 0, "Interpreter"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        uint64_t shared = new_shared(self, rows[i].name, rows[i].inferred_name, 0, rows[i].locals);
        g_assert_cmpstr(describe_function(self, shared), ==, rows[i].expected);
    }
}

static void test_lines(void)
{
    g_autoptr(process) self = process_attached(13, 6);
    const uint16_t source[] = {'a', '\r', '\n', 'b', '\r', 'c', 0x2028, 'd', '\n', '\n', 'e'};
    const unsigned lines[] = {6, 6, 6, 7, 7, 8, 8, 9, 9, 10, 11};
    self->script =
        new_script(self, new_text(self, "b.js"),
                   new_string(self, TWO_BYTE, source, sizeof source, G_N_ELEMENTS(source)));
    set(self, self->script, 24, smi(5));
    for (unsigned i = 0; i < G_N_ELEMENTS(lines); i++) {
        g_autofree char *expected = g_strdup_printf("f:%u", lines[i]);
        uint64_t shared = new_shared(self, new_text(self, "f"), 0, i, 0);
        g_assert_cmpstr(describe_function(self, shared), ==, expected);
    }
}

/* By the time that it is read, the place of a closure may have another, or anything else. */
static void test_moved_closures(void)
{
    g_autoptr(process) self = process_attached(13, 6);
    uint64_t outer = new_function(self, "outer", 1), inner = new_function(self, "inner", 2);
    uint64_t other = new_function(self, "other", 3), code = new_baseline(self, inner);
    set(self, push_frame(self, NATIVE_CALLER, outer), 32, other);
    set(self, push_frame(self, INTERPRETER + 50, inner), 32, smi(7));
    g_assert_cmpstr(describe(self, code + 100), ==, "inner:2* outer:1 Interpreter");

    /* Bytecode that no function has is left without a name. */
    put(self, STACK_END - 48, new_object(self, BYTECODE, 16));
    g_assert_cmpstr(describe(self, code + 100), ==, "inner:2* ? Interpreter");
}

static void test_reused_code(void)
{
    g_autoptr(process) self = process_attached(13, 6);
    uint64_t first = new_function(self, "first", 1), second = new_function(self, "second", 2);
    uint64_t code = new_baseline(self, first);
    g_assert_cmpstr(describe(self, code + 100), ==, "first:1*");
    set(self, get(self, code - 31, 8), 8, get(self, second, 8));
    g_assert_cmpstr(describe(self, code + 100), ==, "second:2*");
    self->made_up.is_gone = true;
    g_assert_cmpstr(describe(self, code + 100), ==, "second:2*");
}

static void test_reused_function(void)
{
    g_autoptr(process) self = process_attached(13, 6);
    self->freed = new_function(self, "freed", 1);
    self->successor = new_function(self, "successor", 2);
    push_frame(self, NATIVE_CALLER, self->freed);
    push_typed_frame(self, INTERPRETER + 50, 2 * (uint64_t)STUB_FRAME);
    g_assert_cmpstr(describe(self, HANDLER + 100), ==, "LdarHandler ? Interpreter");
}

/* New code has taken the place of the frame's, and has no call there. */
static void test_stray_return(void)
{
    g_autoptr(process) self = process_attached(13, 6);
    uint64_t code = new_baseline(self, new_function(self, "newer", 1));
    push_frame(self, NATIVE_CALLER, new_object(self, OTHER, 16));
    push_typed_frame(self, code + 100, 2 * (uint64_t)STUB_FRAME);
    g_assert_cmpstr(describe(self, HANDLER + 100), ==, "LdarHandler newer:1*");
    put(self, code + 92, 0);
    g_assert_cmpstr(describe(self, HANDLER + 100), ==, "LdarHandler ?*");
}

static void test_frameless_builtins(void)
{
    g_autoptr(process) self = process_attached(13, 6);
    push_frame(self, NATIVE_CALLER, new_function(self, "f", 4));
    push_return(self, INTERPRETER + 50);
    g_assert_cmpstr(describe(self, HANDLER + 100), ==, "LdarHandler f:4 Interpreter");
    g_assert_cmpstr(describe(self, COPY + HANDLER - BUILTINS + 100), ==,
                    "LdarHandler f:4 Interpreter");

    /* While a handler has its return address in a register, it stands for the interpreter. */
    self->sp += 8;
    g_assert_cmpstr(describe(self, HANDLER + 100), ==, "f:4 LdarHandler");

    /* In a frame of its own, an old return address means nothing. */
    push_typed_frame(self, INTERPRETER + 50, 2 * (uint64_t)STUB_FRAME);
    push_return(self, BUILTINS + 9 * BUILTIN_SIZE + 50);
    g_assert_cmpstr(describe(self, HANDLER + 100), ==, "LdarHandler f:4 Interpreter");
}

static void test_prologue_and_epilogue(void)
{
    g_autoptr(process) self = process_attached(13, 6);
    uint64_t caller = new_function(self, "caller", 1), callee = new_function(self, "callee", 2);
    uint64_t caller_code = new_baseline(self, caller), code = new_baseline(self, callee);
    put_bytes(self, code + 20, "\x55\x48\x89\xe5", 4);
    put_bytes(self, code + 200, "\x48\x8b\xe5\x5d\x48\x83\xf9\x01\x7f\x03\xc2\x08", 12);
    const char *expected = "callee:2* caller:1*";

    push_frame(self, NATIVE_CALLER, caller);
    uint64_t caller_fp = self->fp;
    push_return(self, caller_code + 100);
    uint64_t entry_sp = self->sp;
    g_assert_cmpstr(describe(self, code), ==, expected);
    g_assert_cmpstr(describe(self, code + 20), ==, expected);
    push(self, self->fp);
    g_assert_cmpstr(describe(self, code + 21), ==, expected);
    self->fp = self->sp;
    g_assert_cmpstr(describe(self, code + 24), ==, expected);

    self->sp = entry_sp + 8;
    self->fp = caller_fp;
    push_frame(self, caller_code + 100, callee);
    push_return(self, caller_code + 50); /* left over from an earlier call */
    g_assert_cmpstr(describe(self, code + 100), ==, expected);

    self->sp = entry_sp;
    self->fp = caller_fp;
    g_assert_cmpstr(describe(self, code + 204), ==, expected);
    g_assert_cmpstr(describe(self, code + 210), ==, expected);
    self->sp += 8; /* the return address is in a register while arguments are dropped */
    g_assert_cmpstr(describe(self, code + 213), ==, expected);
}

static uint64_t source_position(unsigned line, unsigned inlining)
{
    return (10 * (uint64_t)(line - 1) + 1) << 1 | (uint64_t)inlining << 31;
}

static void append_uleb(GByteArray *bytes, uint64_t value)
{
    do {
        uint8_t byte = (uint8_t)(value % 128 | (value >= 128 ? 128 : 0));
        g_byte_array_append(bytes, &byte, 1);
        value /= 128;
    } while (value != 0);
}

/* Returns the deoptimisation data of `outer`, with `middle` and `inner` for literals. */
static uint64_t new_optimized_data(process *self)
{
    uint64_t data = new_array(self, 18), literals = new_array(self, 2);
    uint64_t wrapper = new_object(self, OTHER, 16);
    set(self, wrapper, 8, new_function(self, "outer", 1));
    set(self, literals, 16, new_function(self, "middle", 10) | 2);
    set(self, literals, 24, new_function(self, "inner", 20) | 2);
    set(self, data, 16 + 8 * 3, literals);
    set(self, data, 16 + 8 * 7, wrapper);
    return data;
}

/* Makes code that has `middle` inlined from offset 40, and `inner` in that from 80 to 120. Its call
 * that returns to 120 has an exit at 250. */
static uint64_t new_turbofan_code(process *self, bool has_flags)
{
    const uint64_t inlinings[] = {source_position(2, 0), 0, source_position(11, 1), 1};
    const uint64_t positions[] = {source_position(12, 1), source_position(21, 2),
                                  source_position(3, 0)};
    g_autoptr(GByteArray) table = g_byte_array_new();
    for (size_t i = 0; i < G_N_ELEMENTS(positions); i++) {
        uint64_t previous = i > 0 ? positions[i - 1] : 0;
        append_uleb(table, has_flags ? 40 << 2 | 3 : 40 << 1 | 1);
        append_uleb(table, positions[i] > previous ? 2 * (positions[i] - previous)
                                                   : 2 * (previous - positions[i]) - 1);
    }
    uint64_t data = new_optimized_data(self);
    set(self, data, 16 + 8 * 8, new_bytes(self, inlinings, sizeof inlinings));
    uint64_t code = new_code(self, TURBOFAN, data, new_bytes(self, table->data, table->len));
    const uint8_t safepoints[] = {0, 0, 0, 0, 1, 0, 0, 0, 0x91, 0, 0, 0, 120, 1, 251};
    put_bytes(self, code + CODE_SIZE, safepoints, sizeof safepoints);
    return code;
}

/* Describes a stack in which a builtin is to return to `address`. */
static const char *describe_call(process *self, uint64_t address)
{
    self->sp = STACK_END;
    push_frame(self, NATIVE_CALLER, new_object(self, OTHER, 16));
    push_typed_frame(self, address, 2 * (uint64_t)STUB_FRAME);
    return describe(self, HANDLER + 100) + strlen("LdarHandler ");
}

static void test_inlining(void)
{
    for (int has_flags = 0; has_flags <= 1; has_flags++) {
        g_autoptr(process) self = process_attached(has_flags ? 14 : 13, 6);
        uint64_t code = new_turbofan_code(self, has_flags);
        g_assert_cmpstr(describe(self, code + 39), ==, "outer:1*");
        g_assert_cmpstr(describe(self, code + 40), ==, "middle:12+ outer:2*");
        g_assert_cmpstr(describe(self, code + 120), ==, "outer:3*");
        g_assert_cmpstr(describe_call(self, code + 120), ==, "inner:21+ middle:11+ outer:2*");
        g_assert_cmpstr(describe_call(self, code + 250), ==, "inner:21+ middle:11+ outer:2*");
    }
}

/* The frames of a return address are kept only while its function is the same, and not for long. */
static void test_known_returns(void)
{
    g_autoptr(process) self = process_attached(13, 6);
    uint64_t code = new_turbofan_code(self, false), header = get(self, code - 31, 8);
    uint64_t outer = get(self, get(self, get(self, header, 8), 16 + 8 * 7), 8);
    uint64_t closure = push_frame(self, NATIVE_CALLER, outer);
    push_typed_frame(self, code + 120, 2 * (uint64_t)STUB_FRAME);
    const char *inlined = "LdarHandler inner:21+ middle:11+ outer:2*";
    g_assert_cmpstr(describe(self, HANDLER + 100), ==, inlined);

    copy_object(self, header, get(self, new_baseline(self, outer) - 31, 8));
    g_assert_cmpstr(describe(self, HANDLER + 100), ==, inlined);
    self->made_up.time_ns += 10000000000;
    g_assert_cmpstr(describe(self, HANDLER + 100), ==, "LdarHandler outer:1*");

    uint64_t other = new_function(self, "other", 30);
    copy_object(self, header, get(self, new_baseline(self, other) - 31, 8));
    set(self, closure, 32, other);
    g_assert_cmpstr(describe(self, HANDLER + 100), ==, "LdarHandler other:30*");
}

/* A search for code that has just been freed must not hide the code that takes its place. */
static void test_code_after_a_gap(void)
{
    g_autoptr(process) self = process_attached(13, 6);
    uint64_t code = new_turbofan_code(self, false), header = get(self, code - 31, 8);
    uint64_t outer = get(self, get(self, get(self, header, 8), 16 + 8 * 7), 8);
    push_frame(self, NATIVE_CALLER, outer);
    push_typed_frame(self, code + 120, 2 * (uint64_t)STUB_FRAME);

    uint64_t map = get(self, code - 31, 0);
    set(self, code - 31, 0, 0);
    g_assert_cmpstr(describe(self, HANDLER + 100), ==, "LdarHandler outer:1*");
    set(self, code - 31, 0, map);
    self->is_sampled_often = true;
    g_assert_cmpstr(describe(self, HANDLER + 100), ==, "LdarHandler inner:21+ middle:11+ outer:2*");
}

/* Makes code with no positions. It has calls from `middle`, and from `inner` in that. */
static uint64_t new_maglev_code(process *self)
{
    /* clang-format off */
    const uint8_t translations[] = {
        14, 0, 4, 4,   1, 0, 9, 0, 0,   37,   1, 0, 0, 0, 0,   37,
        14, 16, 8, 8,  45 + 1,   39, 7,   44, 2,   2, 0, 9, 0,   0, 0, 2, 0, 0, 0, 0,
    };
    const uint8_t safepoints[] = {
        0, 0, 0, 0,   2, 0, 0, 0,   0x91, 0, 0, 0,   0, 0, 0, 0,
        50, 1, 241, 0,   90, 2, 251, 0,
    };
    /* clang-format on */
    uint64_t data = new_optimized_data(self);
    set(self, data, 16, new_bytes(self, translations, sizeof translations));
    set(self, data, 16 + 8 * 16, smi(16));
    uint64_t code = new_code(self, MAGLEV, data, new_bytes(self, "", 0));
    put_bytes(self, code + CODE_SIZE, safepoints, sizeof safepoints);
    return code;
}

static void test_translations(void)
{
    g_autoptr(process) self = process_attached(13, 6);
    uint64_t code = new_maglev_code(self);
    g_assert_cmpstr(describe(self, code + 70), ==, "outer:1*");
    g_assert_cmpstr(describe_call(self, code + 50), ==, "middle:10+ outer:1*");
    g_assert_cmpstr(describe_call(self, code + 90), ==, "inner:20+ middle:10+ outer:1*");
}

/* Whatever is in the heap, naming ends, and gives valid text. */
static void test_damage(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 150; round++) {
        g_autoptr(process) self = process_attached(13, 6);
        uint64_t shared = new_function(self, "f", 1);
        const uint64_t codes[] = {new_turbofan_code(self, false), new_maglev_code(self),
                                  new_baseline(self, shared)};
        int words = (int)(self->heap_top - HEAP) / 8;
        for (int i = 0; i < 30; i++) {
            uint64_t object = HEAP + 32 * (uint64_t)g_rand_int_range(random, 0, words / 4) + 1;
            const uint64_t values[] = {object, smi(g_rand_int(random)), UINT64_MAX, 0};
            put(self, HEAP + 8 * (uint64_t)g_rand_int_range(random, 0, words), values[i % 4]);
        }
        describe_function(self, shared);
        for (size_t i = 0; i < G_N_ELEMENTS(codes); i++)
            describe_call(self, codes[i] + 90);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/v8/attaching", test_attaching);
    g_test_add_func("/v8/names", test_names);
    g_test_add_func("/v8/lines", test_lines);
    g_test_add_func("/v8/reused-code", test_reused_code);
    g_test_add_func("/v8/damage", test_damage);
    if (unwind_arch_native() == &unwind_arch_x86_64) {
        g_test_add_func("/v8/moved-closures", test_moved_closures);
        g_test_add_func("/v8/reused-function", test_reused_function);
        g_test_add_func("/v8/known-returns", test_known_returns);
        g_test_add_func("/v8/code-after-a-gap", test_code_after_a_gap);
        g_test_add_func("/v8/inlining", test_inlining);
        g_test_add_func("/v8/translations", test_translations);
        g_test_add_func("/v8/stray-return", test_stray_return);
        g_test_add_func("/v8/frameless-builtins", test_frameless_builtins);
        g_test_add_func("/v8/prologue-and-epilogue", test_prologue_and_epilogue);
    }
    return g_test_run();
}
