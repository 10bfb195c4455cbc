/* HotSpot's walker and its naming, over a made-up JVM that describes itself as the real one does.
 * That real builds are like it is shown by tests/test_java.py. */
#include "unit.h"

#include "made_up_target.h"
#include "runtime/bpf/hotspot.h"
#include "runtime/walker.h"

/* Where things are in the process. */
enum {
    BASE = 0x400000,
    VM_CODE = BASE + 0x10,
    VERSION = BASE + 0x100,
    CALL_STUB_VARIABLE = BASE + 0x108,
    QUEUE = BASE + 0x200,
    CODE_HEAP = BASE + 0x300,
    SEGMENT_MAP = BASE + 0x400,
    FIELD_TABLE = BASE + 0x1000,
    TYPE_TABLE = BASE + 0x2000,
    CONSTANT_TABLE = BASE + 0x2400,
    STACK = BASE + 0x2800,
    CACHE = BASE + 0x3000,
    HEAP = BASE + 0x8000,
    END = BASE + 0xc000,
};

enum {
    SEGMENT_SHIFT = 6,
    BLOCK_HEADER = 16,
    BLOB_SIZE = 0x400 - BLOCK_HEADER,
    NMETHOD_HEADER = 160,
    CODE_OFFSET = 0x100,
    PROLOGUE_SIZE = 16,
    FRAME_SIZE = 48,
    CONST_METHOD_SIZE = 24,
    BYTECODE_SIZE = 100,
    CODELET_SIZE = 64,
    INTERPRETER_SIZE = 7 * CODELET_SIZE,
};

/* The blobs, each as the address of its code. */
enum {
    INTERPRETER = CACHE + BLOCK_HEADER + CODE_OFFSET,
    STUBS = INTERPRETER + 0x400,
    VTABLES = INTERPRETER + 0x800,
    ADAPTERS = INTERPRETER + 0xc00,
    COMPILED = INTERPRETER + 0x1000,
    CALLER = INTERPRETER + 0x1400,

    BYTECODES =
        INTERPRETER + 5 * CODELET_SIZE + 32, /* the part of the interpreter that runs them */
    CALL_STUB_RETURN = STUBS + 0x200,
    RETURN = CALLER + 0x40,
};

static const struct field {
    const char *name, *type;
    unsigned offset;
    unsigned only_version;
} fields[] = {
    {"HeapBlock::Header::_used", "bool", 8, 0},
    {"CodeBlob::_name", "char*", 0, 0},
    {"CodeBlob::_size", "int", 8, 0},
    {"CodeBlob::_header_size", "u2", 12, 0},
    {"CodeBlob::_frame_complete_offset", "u2", 14, 0},
    {"CodeBlob::_frame_size", "int", 16, 0},
    {"nmethod::_compile_id", "int", 20, 0},
    {"nmethod::_orig_pc_offset", "int", 24, 0},
    {"nmethod::_scopes_pcs_offset", "int", 28, 0},
    {"CodeBlob::_code_begin", "char*", 32, 17},
    {"CompiledMethod::_method", "Method*", 40, 17},
    {"CompiledMethod::_deopt_handler_begin", "char*", 48, 17},
    {"CompiledMethod::_deopt_mh_handler_begin", "char*", 56, 17},
    {"CompiledMethod::_scopes_data_begin", "char*", 64, 17},
    {"nmethod::_dependencies_offset", "int", 72, 17},
    {"nmethod::_metadata_offset", "int", 76, 17},
    {"CodeBlob::_code_offset", "int", 80, 25},
    {"nmethod::_method", "Method*", 40, 25},
    {"nmethod::_deopt_handler_offset", "int", 84, 25},
    {"nmethod::_deopt_mh_handler_offset", "int", 88, 25},
    {"nmethod::_scopes_data_offset", "int", 92, 25},
    {"nmethod::_immutable_data", "char*", 96, 25},
    {"nmethod::_immutable_data_size", "int", 104, 25},
    {"CodeBlob::_mutable_data", "char*", 112, 25},
    {"CodeBlob::_mutable_data_size", "int", 120, 25},
    {"CodeBlob::_relocation_size", "int", 124, 25},
    {"PcDesc::_pc_offset", "int", 0, 0},
    {"PcDesc::_scope_decode_offset", "int", 4, 0},
    {"Method::_constMethod", "ConstMethod*", 0, 0},
    {"ConstMethod::_constants", "ConstantPool*", 0, 0},
    {"ConstMethod::_constMethod_size", "int", 8, 0},
    {"ConstMethod::_flags", "u2", 12, 0},
    {"ConstMethod::_code_size", "u2", 14, 0},
    {"ConstMethod::_name_index", "u2", 16, 0},
    {"ConstantPool::_pool_holder", "Klass*", 0, 0},
    {"ConstantPool::_length", "int", 8, 0},
    {"ConstantPool::_source_file_name_index", "u2", 12, 0},
    {"Klass::_name", "Symbol*", 0, 0},
    {"Klass::_class_loader_data", "ClassLoaderData*", 8, 0},
    {"ClassLoaderData::_class_loader", "oop*", 0, 0},
    {"Symbol::_length", "u2", 0, 0},
    {"Symbol::_body[0]", "bool", 2, 0},
    {"GrowableArrayBase::_len", "int", 0, 0},
    {"GrowableArray<int>::_data", "int*", 8, 0},
    {"CodeHeap::_memory", "VirtualSpace", 0, 0},
    {"CodeHeap::_segmap", "VirtualSpace", 16, 0},
    {"CodeHeap::_log2_segment_size", "int", 32, 0},
    {"VirtualSpace::_low_boundary", "char*", 0, 0},
    {"VirtualSpace::_high_boundary", "char*", 8, 0},
    {"StubQueue::_stub_buffer", "char*", 0, 0},
    {"StubQueue::_queue_end", "int", 8, 0},
    {"InterpreterCodelet::_size", "int", 0, 0},
    {"InterpreterCodelet::_description", "char*", 8, 0},
};

typedef struct {
    unsigned version;
    uint8_t bytes[END - BASE];
    uint64_t heap_top, field_table_top;

    uint64_t outer, middle, inner; /* Methods */
    size_t pc_count, scopes_size;  /* of the nmethod at COMPILED */

    struct made_up_target made_up;
    struct runtime_layout layout;
    struct walker_host host;
    GString *text;
} jvm;

static void jvm_free(jvm *self)
{
    made_up_close(&self->made_up);
    g_string_free(self->text, TRUE);
    g_free(self);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(jvm, jvm_free)

/* Makes the reads that follow see the process as it is now, which is ten seconds later. */
static void refresh(jvm *self)
{
    made_up_refresh(&self->made_up, UINT64_C(10000000000));
}

static void put_bytes(jvm *self, uint64_t address, const void *bytes, size_t size)
{
    made_up_write(&self->made_up, address, bytes, size);
}

static void put_word(jvm *self, uint64_t address, uint64_t word)
{
    put_bytes(self, address, &word, sizeof word);
}

/* Puts bytes that are given in hexadecimal, such that a | among them comes at `address`. */
static void put_code(jvm *self, uint64_t address, const char *text)
{
    g_auto(GStrv) words = g_strsplit(text, " ", -1);
    for (size_t i = 0; words[i] != NULL; i++) {
        if (g_str_equal(words[i], "|"))
            address -= i;
    }
    for (size_t i = 0; words[i] != NULL; i++) {
        if (!g_str_equal(words[i], "|"))
            self->bytes[address++ - BASE] = (uint8_t)strtoul(words[i], NULL, 16);
    }
}

/* Sets a field, whichever version has it. */
static void set(jvm *self, uint64_t object, const char *name, uint64_t value)
{
    const struct field *field = fields;
    while (!g_str_equal(field->name, name))
        g_assert_true(++field < fields + G_N_ELEMENTS(fields));
    size_t size = g_str_equal(field->type, "bool")  ? 1
                  : g_str_equal(field->type, "u2")  ? 2
                  : g_str_equal(field->type, "int") ? 4
                                                    : 8;
    put_bytes(self, object + field->offset, &value, size);
}

static uint64_t allocate(jvm *self, size_t size)
{
    uint64_t address = self->heap_top;
    self->heap_top += (size + 7) / 8 * 8;
    return address;
}

static uint64_t new_word(jvm *self, uint64_t value)
{
    uint64_t address = allocate(self, 8);
    put_word(self, address, value);
    return address;
}

static uint64_t new_string(jvm *self, const char *text)
{
    uint64_t address = allocate(self, strlen(text) + 1);
    put_bytes(self, address, text, strlen(text));
    return address;
}

static void export(jvm *self, const char *name, uint64_t value)
{
    g_autofree char *whole = g_strconcat("gHotSpotVM", name, NULL);
    struct runtime_export symbol = {.name = whole, .elf_address = new_word(self, value), .size = 8};
    runtime_exports_add(self->made_up.exports, symbol);
}

/* `place` is an offset, or the address of a static field. */
static void describe_field(jvm *self, const char *name, const char *type, uint64_t place)
{
    const char *colons = g_strrstr(name, "::");
    g_autofree char *owner = g_strndup(name, (size_t)(colons - name));
    uint64_t entry[] = {new_string(self, owner), new_string(self, colons + 2),
                        new_string(self, type), place >= BASE, place};
    put_bytes(self, self->field_table_top, entry, sizeof entry);
    self->field_table_top += sizeof entry;
}

static void write_tables(jvm *self, const char *left_out)
{
    static const struct {
        const char *name;
        uint64_t value;
    } exports[] =
        {
            {"Structs", FIELD_TABLE},
            {"StructEntryArrayStride", 40},
            {"StructEntryTypeNameOffset", 0},
            {"StructEntryFieldNameOffset", 8},
            {"StructEntryTypeStringOffset", 16},
            {"StructEntryIsStaticOffset", 24},
            {"StructEntryOffsetOffset", 32},
            {"StructEntryAddressOffset", 32},
            {"Types", TYPE_TABLE},
            {"TypeEntryArrayStride", 16},
            {"TypeEntryTypeNameOffset", 0},
            {"TypeEntrySizeOffset", 8},
            {"IntConstants", CONSTANT_TABLE},
            {"IntConstantEntryArrayStride", 16},
            {"IntConstantEntryNameOffset", 0},
            {"IntConstantEntryValueOffset", 8},
        },
      types[] = {
          {"bool", 1},
          {"u2", 2},
          {"int", 4},
          {"HeapBlock", BLOCK_HEADER},
          {"nmethod", NMETHOD_HEADER},
          {"ConstMethod", CONST_METHOD_SIZE},
          {"ConstantPool", 16},
          {"PcDesc", 8},
      };
    for (size_t i = 0; i < G_N_ELEMENTS(exports); i++)
        export(self, exports[i].name, exports[i].value);
    for (size_t i = 0; i < G_N_ELEMENTS(types); i++) {
        put_word(self, TYPE_TABLE + 16 * i, new_string(self, types[i].name));
        put_word(self, TYPE_TABLE + 16 * i + 8, types[i].value);
    }
    put_word(self, CONSTANT_TABLE, new_string(self, "ConstMethod::_has_linenumber_table"));
    put_word(self, CONSTANT_TABLE + 8, 1);

    self->field_table_top = FIELD_TABLE;
    for (const struct field *field = fields; field < fields + G_N_ELEMENTS(fields); field++) {
        if ((field->only_version == 0 || field->only_version == self->version) &&
            g_strcmp0(field->name, left_out) != 0)
            describe_field(self, field->name, field->type, field->offset);
    }

    uint64_t heaps = allocate(self, 16);
    set(self, heaps, "GrowableArrayBase::_len", 1);
    set(self, heaps, "GrowableArray<int>::_data", new_word(self, CODE_HEAP));
    describe_field(self, "CodeCache::_heaps", "array*", new_word(self, heaps));
    describe_field(self, "CodeCache::_low_bound", "char*", new_word(self, CACHE));
    describe_field(self, "CodeCache::_high_bound", "char*", new_word(self, HEAP));
    describe_field(self, "AbstractInterpreter::_code", "StubQueue*", new_word(self, QUEUE));
    describe_field(self, "StubRoutines::_call_stub_return_address", "char*", CALL_STUB_VARIABLE);
    describe_field(self, "StubRoutines::_dsin", "char*", new_word(self, STUBS));
    describe_field(self, "Abstract_VM_Version::_vm_major_version", "int", VERSION);
    put_word(self, VERSION, self->version);
    put_word(self, CALL_STUB_VARIABLE, CALL_STUB_RETURN);
}

static uint64_t new_symbol(jvm *self, const char *text)
{
    uint64_t symbol = allocate(self, 2 + strlen(text));
    set(self, symbol, "Symbol::_length", strlen(text));
    put_bytes(self, symbol + 2, text, strlen(text));
    return symbol;
}

/* Puts a compressed integer, and returns the address after it. */
static uint64_t put_compressed(jvm *self, uint64_t address, uint32_t value)
{
    unsigned lowest = self->version >= 21 ? 1 : 0, low_count = 192 - lowest;
    for (; value >= low_count; value = (value - low_count) / 64)
        self->bytes[address++ - BASE] = (uint8_t)(192 + (value - low_count) % 64);
    self->bytes[address - BASE] = (uint8_t)(lowest + value);
    return address + 1;
}

/* Its bytecode is on `line` up to index 10, on the next line up to 50, and then on the one before.
 * With a `line` of 0 it has no lines and no source. */
static uint64_t new_method(jvm *self, const char *class_name, const char *name, uint32_t line)
{
    uint64_t class = allocate(self, 16), pool = allocate(self, 40);
    set(self, class, "Klass::_name", new_symbol(self, class_name));
    set(self, class, "Klass::_class_loader_data", new_word(self, HEAP));
    set(self, pool, "ConstantPool::_pool_holder", class);
    set(self, pool, "ConstantPool::_length", 3);
    set(self, pool, "ConstantPool::_source_file_name_index", line != 0 ? 2 : 0);
    put_word(self, pool + 24, new_symbol(self, name));
    put_word(self, pool + 32, new_symbol(self, "Source.java"));

    enum { SIZE = 144 };
    uint64_t method = allocate(self, 8), body = allocate(self, SIZE);
    set(self, method, "Method::_constMethod", body);
    set(self, body, "ConstMethod::_constants", pool);
    set(self, body, "ConstMethod::_constMethod_size", SIZE / 8);
    set(self, body, "ConstMethod::_flags", line != 0);
    set(self, body, "ConstMethod::_code_size", BYTECODE_SIZE);
    set(self, body, "ConstMethod::_name_index", 1);

    uint64_t table = body + CONST_METHOD_SIZE + BYTECODE_SIZE;
    put_code(self, table, "ff");
    table = put_compressed(self, put_compressed(self, table + 1, 0), 2 * line);
    put_code(self, table, "51 ff");
    put_compressed(self, put_compressed(self, table + 2, 2 * 40), 2 * 2 - 1);
    return method;
}

static uint64_t bytecode_of(uint64_t method)
{
    return method + 8 + CONST_METHOD_SIZE;
}

static uint64_t add_blob(jvm *self, uint64_t code, const char *name)
{
    uint64_t blob = code - CODE_OFFSET, block = blob - BLOCK_HEADER;
    for (unsigned i = 0; i < (BLOB_SIZE + BLOCK_HEADER) >> SEGMENT_SHIFT; i++) {
        uint8_t hop = (uint8_t)MIN(i, 3);
        put_bytes(self, SEGMENT_MAP + ((block - CACHE) >> SEGMENT_SHIFT) + i, &hop, 1);
    }
    set(self, block, "HeapBlock::Header::_used", true);
    set(self, blob, "CodeBlob::_name", new_string(self, name));
    set(self, blob, "CodeBlob::_size", BLOB_SIZE);
    set(self, blob, "CodeBlob::_code_begin", code);
    set(self, blob, "CodeBlob::_code_offset", CODE_OFFSET);
    set(self, blob, "CodeBlob::_frame_complete_offset", UINT16_MAX);
    return blob;
}

/* Where an nmethod has its tables, from the start of its code. */
enum { DEOPT_HANDLER = 0xf0, METADATA = 0x100, SCOPES = 0x120, PCS = 0x200, PCS_END = 0x240 };

static uint64_t scopes_of(const jvm *self, uint64_t code)
{
    return code + (self->version == 25 ? PCS_END : SCOPES);
}

static void add_nmethod(jvm *self, uint64_t code, uint64_t method)
{
    uint64_t blob = add_blob(self, code, "nmethod");
    set(self, blob, "CodeBlob::_header_size", NMETHOD_HEADER);
    set(self, blob, "CodeBlob::_frame_complete_offset", PROLOGUE_SIZE);
    set(self, blob, "CodeBlob::_frame_size", FRAME_SIZE / 8);
    set(self, blob, "nmethod::_method", method);
    set(self, blob, "nmethod::_compile_id", 1);
    set(self, blob, "nmethod::_orig_pc_offset", 8);
    set(self, blob, "CompiledMethod::_deopt_handler_begin", code + DEOPT_HANDLER);
    set(self, blob, "nmethod::_deopt_handler_offset", CODE_OFFSET + DEOPT_HANDLER);

    set(self, blob, "nmethod::_scopes_pcs_offset", self->version == 25 ? 0 : CODE_OFFSET + PCS);
    set(self, blob, "nmethod::_dependencies_offset", CODE_OFFSET + PCS_END);
    set(self, blob, "nmethod::_metadata_offset", CODE_OFFSET + METADATA);
    set(self, blob, "CompiledMethod::_scopes_data_begin", code + SCOPES);
    set(self, blob, "nmethod::_immutable_data", code + PCS);
    set(self, blob, "nmethod::_immutable_data_size", BLOB_SIZE - CODE_OFFSET - PCS);
    set(self, blob, "nmethod::_scopes_data_offset", PCS_END - PCS);
    set(self, blob, "CodeBlob::_mutable_data", code + METADATA - 8);
    set(self, blob, "CodeBlob::_mutable_data_size", 32);
    set(self, blob, "CodeBlob::_relocation_size", 8);

    uint64_t metadata[] = {self->outer, self->middle, self->inner};
    put_bytes(self, code + METADATA, metadata, sizeof metadata);
    memset(&self->bytes[code - BASE], 0x90, METADATA);
    for (uint64_t entry = code + PCS; entry < code + PCS_END; entry += 8)
        set(self, entry, "PcDesc::_pc_offset", BLOB_SIZE);
}

/* Describes the next place in the nmethod at COMPILED, by the bytecode indexes of `outer`, then of
 * `middle` and `inner` as far as those are inlined there. */
static void add_place(jvm *self, unsigned offset, bool is_safepoint, const char *indexes)
{
    g_auto(GStrv) words = g_strsplit(indexes, " ", -1);
    uint64_t scopes = scopes_of(self, COMPILED), scope = 0;
    for (uint32_t depth = 0; words[depth] != NULL; depth++) {
        uint64_t at = put_compressed(self, scopes + self->scopes_size + 1, (uint32_t)scope);
        at = put_compressed(self, at, depth + 1);
        at = put_compressed(self, at, (uint32_t)strtoul(words[depth], NULL, 10) + 1);
        at = put_compressed(self, at, is_safepoint ? 1000 : 0);
        scope = self->scopes_size + 1;
        self->scopes_size = at - scopes - 1;
    }
    uint64_t entry = COMPILED + PCS + 8 * self->pc_count++;
    set(self, entry, "PcDesc::_pc_offset", offset);
    set(self, entry, "PcDesc::_scope_decode_offset", scope);
}

static void write_interpreter(jvm *self)
{
    static const char *const descriptions[] = {
        "entry (kind = zerolocals)",
        "entry (kind = zerolocals_synchronized)",
        "entry (kind = native)",
        "entry (kind = native_synchronized)",
        "entry (kind = java_lang_math_sin)",
        "iadd",
        "deoptimization entry points",
    };
    add_blob(self, INTERPRETER, "Interpreter");
    set(self, QUEUE, "StubQueue::_stub_buffer", INTERPRETER);
    set(self, QUEUE, "StubQueue::_queue_end", INTERPRETER_SIZE);
    for (size_t i = 0; i < G_N_ELEMENTS(descriptions); i++) {
        uint64_t codelet = INTERPRETER + i * CODELET_SIZE;
        set(self, codelet, "InterpreterCodelet::_size", CODELET_SIZE);
        set(self, codelet, "InterpreterCodelet::_description", new_string(self, descriptions[i]));
        if (i < HOTSPOT_METHOD_ENTRIES)
            put_code(self, codelet + 20,
                     WALKER_IS_ARM64 ? "fd 43 01 91" : "58 4c 8d 74 cc f8 50 55 48 8b ec 41 55");
    }
}

static jvm *new_unattached(unsigned version, const char *left_out)
{
    jvm *self = g_new0(jvm, 1);
    self->version = version;
    self->heap_top = HEAP;
    self->made_up = made_up_open(&runtime_hotspot, "/libjvm.so", self->bytes, BASE, END);
    self->text = g_string_new(NULL);
    write_tables(self, left_out);

    set(self, CODE_HEAP, "VirtualSpace::_low_boundary", CACHE);
    set(self, CODE_HEAP, "VirtualSpace::_high_boundary", HEAP);
    set(self, CODE_HEAP + 16, "VirtualSpace::_low_boundary", SEGMENT_MAP);
    set(self, CODE_HEAP, "CodeHeap::_log2_segment_size", SEGMENT_SHIFT);
    memset(&self->bytes[SEGMENT_MAP - BASE], 0xff, (HEAP - CACHE) >> SEGMENT_SHIFT);

    self->outer = new_method(self, "a/A", "outer", 100);
    self->middle = new_method(self, "a/A$B", "middle", 200);
    self->inner = new_method(self, "java/C", "inner", 30000);
    write_interpreter(self);
    add_blob(self, STUBS, "StubRoutines (2)");
    add_blob(self, VTABLES, "vtable chunks");
    add_blob(self, ADAPTERS, "I2C/C2I adapters");
    add_nmethod(self, COMPILED, self->outer);
    add_nmethod(self, CALLER, self->middle);
    return self;
}

static bool attach(jvm *self, GError **error)
{
    refresh(self);
    memset(&self->layout, 0, sizeof self->layout);
    return made_up_attach(&self->made_up, self->layout.words, error);
}

static jvm *new_jvm(unsigned version)
{
    jvm *self = new_unattached(version, NULL);
    g_assert_true(attach(self, NULL));
    return self;
}

/* Returns the frames for one native frame, innermost first, until the next call. */
static const char *name(jvm *self, uint64_t address, const struct runtime_note *note)
{
    static const char *const marks[] = {[EXECUTION_INTERPRETED] = "interpreted ",
                                        [EXECUTION_COMPILED] = "",
                                        [EXECUTION_INLINED] = "inlined ",
                                        [EXECUTION_STUB] = "stub "};
    struct runtime_native native = {
        .runtime_address = address, .is_return = true, .is_owned = true};
    struct runtime_note only_note = note != NULL ? *note : (struct runtime_note){.kind = 0};
    only_note.frame = 0;
    struct runtime_sample sample = {
        .natives = &native, .native_count = 1, .notes = &only_note, .note_count = note != NULL};
    g_autoptr(GArray) frames = ARRAY_NEW(struct runtime_frame);
    refresh(self);
    g_assert_true(
        runtime_hotspot.reader->name(self->made_up.state, self->made_up.memory, &sample, frames));

    g_string_truncate(self->text, 0);
    ARRAY_FOR_EACH (struct runtime_frame, frame, frames) {
        g_string_append_printf(self->text, "%s%s%s", self->text->len > 0 ? " < " : "",
                               marks[frame->execution],
                               frame->function != NULL ? frame->function->name : "?");
        if (frame->line != 0)
            g_string_append_printf(self->text, ":%u", frame->line);
    }
    return self->text->str;
}

static const char *name_interpreted(jvm *self, uint64_t method, uint64_t index, int32_t advance)
{
    struct runtime_note note = {.kind = HOTSPOT_NOTE_INTERPRETED,
                                .object = method,
                                .detail = bytecode_of(method) + index,
                                .position = (uint32_t)advance};
    return name(self, BYTECODES, &note);
}

static void test_attaching_waits_for_the_interpreter(void)
{
    g_autoptr(jvm) self = new_unattached(17, NULL);
    g_autoptr(GError) error = NULL;
    put_word(self, CALL_STUB_VARIABLE, 0);
    g_assert_false(attach(self, &error));
    put_word(self, CALL_STUB_VARIABLE, CALL_STUB_RETURN);
    set(self, QUEUE, "StubQueue::_queue_end", INTERPRETER_SIZE - CODELET_SIZE);
    g_assert_false(attach(self, &error));
    g_assert_no_error(error);
    set(self, QUEUE, "StubQueue::_queue_end", INTERPRETER_SIZE);
    g_assert_true(attach(self, &error));
}

static const struct refusal {
    const char *path, *left_out;
    uint64_t address, value; /* of a word to change; or 0 */
    const char *message;
} refusals[] = {
    {"/hotspot/refusal/version", NULL, VERSION, 26, "JDK 26 is not supported"},
    {"/hotspot/refusal/field", "CodeBlob::_frame_size", 0, 0,
     "this JVM does not describe its CodeBlob::_frame_size"},
    {"/hotspot/refusal/interpreter", NULL, INTERPRETER + 20, 0,
     "this JVM's interpreter is not understood"},
    {"/hotspot/refusal/segments", NULL, CODE_HEAP + 32, 70,
     "this JVM's code cache is not understood"},
};

static void test_refusal(const void *data)
{
    const struct refusal *row = data;
    g_autoptr(jvm) self = new_unattached(17, row->left_out);
    g_autoptr(GError) error = NULL;
    if (row->address != 0)
        put_word(self, row->address, row->value);
    g_assert_false(attach(self, &error));
    g_assert_cmpstr(error->message, ==, row->message);
}

static void test_interpreted_lines(const void *version)
{
    g_autoptr(jvm) self = new_jvm(GPOINTER_TO_UINT(version));
    g_assert_cmpstr(name_interpreted(self, self->outer, 9, 0), ==, "interpreted a.A.outer:100");
    g_assert_cmpstr(name_interpreted(self, self->outer, 10, 0), ==, "interpreted a.A.outer:101");
    g_assert_cmpstr(name_interpreted(self, self->inner, 50, 0), ==,
                    "interpreted java.C.inner:29999");

    /* The register is believed only if it points into the method, and the frame's slot must. */
    g_assert_cmpstr(name_interpreted(self, self->outer, 60, -55), ==, "interpreted a.A.outer:100");
    g_assert_cmpstr(name_interpreted(self, self->outer, 60, 55), ==, "interpreted a.A.outer:99");
    g_assert_cmpstr(name_interpreted(self, self->outer, BYTECODE_SIZE, 0), ==, "interpreted ?");
}

static const struct naming {
    const char *path, *class_name, *name, *file;
    uint32_t line;
    bool is_library;
} namings[] = {
    {"/hotspot/name/nested", "com/foo/Bar$1", "com.foo.Bar$1.f", "com/foo/Source.java", 7, false},
    {"/hotspot/name/no-package", "Bar", "Bar.f", "Source.java", 7, false},
    {"/hotspot/name/no-source", "a/Bar", "a.Bar.f", "a/Bar.class", 0, false},
    {"/hotspot/name/jdk", "com/sun/X", "com.sun.X.f", "com/sun/Source.java", 7, true},
    {"/hotspot/name/like-jdk", "javafoo/X", "javafoo.X.f", "javafoo/Source.java", 7, false},
    {"/hotspot/name/lambda-11", "A$$Lambda$12", "A$$Lambda.f", "A$$Lambda.class", 0, true},
    {"/hotspot/name/lambda-17", "A$$Lambda$1+0x7f00", "A$$Lambda.f", "A$$Lambda.class", 0, true},
    {"/hotspot/name/hidden", "a/Bar+0x7f00", "a.Bar.f", "a/Source.java", 7, false},
};

static void test_naming(const void *data)
{
    const struct naming *row = data;
    g_autoptr(jvm) self = new_jvm(17);
    struct runtime_note note = {.kind = HOTSPOT_NOTE_INTERPRETED,
                                .object = new_method(self, row->class_name, "f", row->line)};
    struct runtime_native native = {.runtime_address = BYTECODES, .is_owned = true};
    struct runtime_sample sample = {
        .natives = &native, .native_count = 1, .notes = &note, .note_count = 1};
    g_autoptr(GArray) frames = ARRAY_NEW(struct runtime_frame);
    refresh(self);
    runtime_hotspot.reader->name(self->made_up.state, self->made_up.memory, &sample, frames);

    const struct runtime_function *function =
        g_array_index(frames, struct runtime_frame, 0).function;
    g_assert_cmpstr(function->name, ==, row->name);
    g_assert_cmpstr(function->file, ==, row->file);
    g_assert_cmpuint(function->first_line, ==, row->line);
    g_assert_cmpint(function->flags, ==, row->is_library ? IMAGE_IS_LIBRARY : 0);
}

static void test_scopes(const void *version)
{
    g_autoptr(jvm) self = new_jvm(GPOINTER_TO_UINT(version));
    add_place(self, 0x20, true, "10 0 0");
    add_place(self, 0x30, true, "10 50 10");
    add_place(self, 0x40, true, "50 10");
    add_place(self, 0x50, false, "0 0");
    g_assert_cmpstr(name(self, COMPILED + 4, NULL), ==, "a.A.outer:100");
    g_assert_cmpstr(name(self, COMPILED + 0x20, NULL), ==,
                    "inlined java.C.inner:30000 < inlined a.A$B.middle:200 < a.A.outer:101");

    /* Between safepoints, only the calls that are open at both are sure. */
    g_assert_cmpstr(name(self, COMPILED + 0x18, NULL), ==, "a.A.outer:101");
    g_assert_cmpstr(name(self, COMPILED + 0x28, NULL), ==,
                    "inlined a.A$B.middle:199 < a.A.outer:101");
    g_assert_cmpstr(name(self, COMPILED + 0x38, NULL), ==, "a.A.outer:99");

    /* A place that is no safepoint describes all the code before it. */
    g_assert_cmpstr(name(self, COMPILED + 0x48, NULL), ==,
                    "inlined a.A$B.middle:200 < a.A.outer:100");
    g_assert_cmpstr(name(self, COMPILED + 0x58, NULL), ==, "a.A.outer");
}

static void test_code_between_safepoints(void)
{
    g_autoptr(jvm) self = new_jvm(17);
    add_place(self, 0x30, true, "0 10");
    add_place(self, 0x80, true, "10 50");

    /* A loop from 0x20 to 0x40, with a poll at 0x30; and a return at 0x50. */
    if (WALKER_IS_ARM64) {
        for (uint64_t offset = 0; offset < DEOPT_HANDLER; offset += 4)
            put_code(self, COMPILED + offset, "1f 20 03 d5");
    }
    put_code(self, COMPILED + 0x30, WALKER_IS_ARM64 ? "5f 01 40 b9" : "41 85 02");
    put_code(self, COMPILED + 0x40, WALKER_IS_ARM64 ? "0b ff ff 54" : "7c de");
    put_code(self, COMPILED + 0x50, WALKER_IS_ARM64 ? "c0 03 5f d6" : "c3");

    const char *in_loop = "inlined a.A$B.middle:201 < a.A.outer:100";
    g_assert_cmpstr(name(self, COMPILED + 0x1c, NULL), ==, "a.A.outer:100");
    g_assert_cmpstr(name(self, COMPILED + 0x20, NULL), ==, in_loop);
    g_assert_cmpstr(name(self, COMPILED + 0x40, NULL), ==, in_loop);
    g_assert_cmpstr(name(self, COMPILED + 0x48, NULL), ==, "a.A.outer");
}

static struct runtime_note compiled_note(const jvm *self, uint64_t compile_id, unsigned offset)
{
    return (struct runtime_note){.kind = HOTSPOT_NOTE_COMPILED,
                                 .object = self->outer,
                                 .detail = compile_id << 32 | (COMPILED - CODE_OFFSET - CACHE),
                                 .position = CODE_OFFSET + offset};
}

static void test_addresses_are_reused(void)
{
    g_autoptr(jvm) self = new_jvm(17);
    const char *known = "inlined a.A$B.middle:200 < a.A.outer:101";
    add_place(self, 0x20, true, "10 0");
    add_place(self, 0x30, true, "10 10");
    struct runtime_note seen = compiled_note(self, 1, 0x20), unseen = compiled_note(self, 1, 0x30);
    g_assert_cmpstr(name(self, COMPILED + 0x20, &seen), ==, known);

    set(self, COMPILED - CODE_OFFSET, "nmethod::_compile_id", 2);
    g_assert_cmpstr(name(self, COMPILED + 0x20, &seen), ==, known);
    g_assert_cmpstr(name(self, COMPILED + 0x30, &unseen), ==, "inlined ? < a.A.outer");

    uint64_t other = new_method(self, "z/Z", "other", 5);
    put_word(self, self->middle, other + 8);
    struct runtime_note entering = {.kind = HOTSPOT_NOTE_INTERPRETED, .object = self->middle};
    g_assert_cmpstr(name(self, BYTECODES, &entering), ==, "interpreted z.Z.other:5");

    self->made_up.is_gone = true;
    g_assert_cmpstr(name(self, COMPILED + 0x20, &seen), ==, known);
    g_assert_cmpstr(name_interpreted(self, self->outer, 10, 0), ==, "interpreted a.A.outer:101");
    g_assert_cmpstr(name_interpreted(self, self->inner, 10, 0), ==, "interpreted ?");
}

static void test_stubs_are_named(void)
{
    g_autoptr(jvm) self = new_jvm(17);
    g_assert_cmpstr(name(self, BYTECODES, NULL), ==, "stub Interpreter");
    g_assert_cmpstr(name(self, CALL_STUB_RETURN, NULL), ==, "stub call_stub");
    g_assert_cmpstr(name(self, STUBS, NULL), ==, "stub StubRoutines");
    g_assert_cmpstr(name(self, VTABLES + 0x280, NULL), ==, "stub vtable chunks");
    g_assert_cmpstr(name(self, CALLER + 0x400, NULL), ==, "stub ?");
}

enum {
    FP = STACK + 0x100, /* of an older frame, or of the interpreter's own */
    SAVED_FP = 0x5a5a0,
    SENDER_SP = STACK + 0x180,
    IN_REGISTER = -1,
};

/* A frame whose stack pointer is STACK. Every other word of its stack is a stale return address. */
static const struct crossing {
    const char *name;
    uint64_t pc;
    const char *code;
    int return_at; /* where RETURN is on the stack; or IN_REGISTER, which is rax */
    int fp_at;     /* likewise for the caller's frame pointer */
    uint64_t caller_sp;
    const char *frames;
} crossings[] = {
    {"body", COMPILED + 0x40, "| 48 8b 06", 40, 32, STACK + 48, "a.A.outer"},
    {"probe", COMPILED, "| 89 84 24 00 c0 fe ff 55", 0, IN_REGISTER, STACK + 8, "a.A.outer:100"},
    {"push", COMPILED + 7, "| 55 48 83 ec 20", 0, IN_REGISTER, STACK + 8, NULL},
    {"sub", COMPILED + 8, "55 | 48 83 ec 20", 8, 0, STACK + 16, NULL},
    {"keep-fp", COMPILED + 8, "55 | 48 8b ec 48 83 ec 20", 8, 0, STACK + 16, NULL},
    {"sub-first", COMPILED, "| 48 81 ec 28 00 00 00", 0, IN_REGISTER, STACK + 8, NULL},
    {"save-fp", COMPILED + 7, "| 48 89 6c 24 20", 40, IN_REGISTER, STACK + 48, NULL},
    {"barrier", COMPILED + 8, "| 0f 1f 40 00 41 81 7f 24", 40, 32, STACK + 48, NULL},
    {"replacement", COMPILED + 0x40, "55 | 48 83 ec 20", 8, 0, STACK + 16, NULL},
    {"add", COMPILED + 0x40, "| 48 83 c4 20 5d", 40, 32, STACK + 48, NULL},
    {"pop", COMPILED + 0x40, "48 83 c4 20 | 5d", 8, 0, STACK + 16, NULL},
    {"poll", COMPILED + 0x40, "5d | 49 3b a7 40 03 00 00", 0, IN_REGISTER, STACK + 8, NULL},
    {"poll-jump", COMPILED + 0x40, "| 0f 87 01 00 00 00 c3", 0, IN_REGISTER, STACK + 8, NULL},
    {"poll-11", COMPILED + 0x40, "| 41 85 02 c3", 0, IN_REGISTER, STACK + 8, NULL},
    {"loop-poll", COMPILED + 0x40, "| 41 85 02 eb", 40, 32, STACK + 48, NULL},
    {"ret", COMPILED + 0x40, "| c3", 0, IN_REGISTER, STACK + 8, NULL},
    {"rethrow", COMPILED + 0x40, "48 83 c4 20 5d | e9", 0, IN_REGISTER, STACK + 8, NULL},
    {"pushes", COMPILED + 0x40, "| 5e 41 5a 83 fe 00", 56, 48, STACK + 64, NULL},
    {"saves", COMPILED + 0x40, "| 48 8b d8 4c 8b 4c 24 10 c5 fb 10 04 24 48 83 c4 20 e9", 72, 64,
     STACK + 80, NULL},
    {"vtable", VTABLES, "| 8b 46 08", 0, IN_REGISTER, STACK + 8, "stub vtable chunks"},
    {"adapter", ADAPTERS, "| 58 4c 8b ec", 0, IN_REGISTER, STACK + 8, NULL},
    {"adapter-popped", ADAPTERS, "58 | 4c 8b ec", IN_REGISTER, IN_REGISTER, STACK, NULL},
    {"adapter-room", ADAPTERS, "| 48 83 ec 20", IN_REGISTER, IN_REGISTER, SENDER_SP, NULL},
    {"adapter-copy", ADAPTERS, "| 48 89 74 24 08", 0, IN_REGISTER, SENDER_SP, NULL},
    {"stub-entry", STUBS, "| 55 48 8b ec", 0, IN_REGISTER, STACK + 8, NULL},
    {"stub-frame", STUBS + 8, "| 48 8b 06", 0x108, 0x100, FP + 16, "stub dsin"},
    {"entry", INTERPRETER + 20, "", 0, IN_REGISTER, SENDER_SP, "interpreted java.C.inner:30000"},
    {"entry-popped", INTERPRETER + 26, "", IN_REGISTER, IN_REGISTER, SENDER_SP, NULL},
    {"entry-pushed", INTERPRETER + 27, "", 0, IN_REGISTER, SENDER_SP, NULL},
    {"entry-linked", INTERPRETER + 31, "", 8, 0, SENDER_SP, NULL},
    {"interpreted", BYTECODES, "", 0x108, 0x100, SENDER_SP, "interpreted a.A.outer:101"},
};

/* Crosses the frame at `pc`, as the walk's `index`th. */
static enum unwind_crossing cross(jvm *self, uint64_t pc, size_t index,
                                  struct unwind_request *request)
{
    struct unwind_memory stack = unwind_request_memory(request);
    struct unwind_frame frame = {.runtime_address = pc, .is_return = index > 0};
    struct unwind_registers registers = request->registers;
    struct unwind_crossed crossed = {
        .frame = &frame, .index = index, .memory = &stack, .registers = &registers};
    refresh(self);
    walker_host_begin(&self->host, self->made_up.memory);
    ((struct hotspot_walk *)self->host.state.variables)->java_caller = index;
    return walker_host_step(&self->host, runtime_hotspot.reader, self->layout.words, request,
                            &crossed);
}

static struct unwind_request prepare_stack(jvm *self)
{
    for (uint64_t at = STACK; at < CACHE; at += 8)
        put_word(self, at, CALLER + 0x80);
    put_word(self, FP - HOTSPOT_SENDER_SP_SLOT, SENDER_SP);
    put_word(self, FP - HOTSPOT_LAST_SP_SLOT, 0);
    put_word(self, FP - HOTSPOT_METHOD_SLOT, self->outer);
    put_word(self, FP - HOTSPOT_BYTECODE_SLOT, bytecode_of(self->outer) + 10);
    put_code(self, RETURN - 5, "e8");
    put_bytes(self, RETURN - 4, &(int32_t){STUBS - RETURN}, 4);

    struct unwind_request request = {.arch = &unwind_arch_x86_64,
                                     .stack = &self->bytes[STACK - BASE],
                                     .stack_size = CACHE - STACK};
    registers_set(&request.registers, request.arch->sp_column, STACK);
    registers_set(&request.registers, request.arch->fp_column, FP);
    registers_set(&request.registers, HOTSPOT_RAX, 0);
    registers_set(&request.registers, HOTSPOT_RBX, self->inner);
    registers_set(&request.registers, HOTSPOT_R13, SENDER_SP);
    return request;
}

static void test_crossing(const void *data)
{
    const struct crossing *row = data;
    g_autoptr(jvm) self = new_jvm(25);
    struct unwind_request request = prepare_stack(self);
    put_code(self, row->pc, row->code);
    if (row->return_at == IN_REGISTER)
        registers_set(&request.registers, HOTSPOT_RAX, RETURN);
    else
        put_word(self, STACK + (unsigned)row->return_at, RETURN);
    if (row->fp_at != IN_REGISTER)
        put_word(self, STACK + (unsigned)row->fp_at, SAVED_FP);

    g_assert_cmpint(cross(self, row->pc, 0, &request), ==, UNWIND_CROSSING_DONE);
    g_assert_cmphex(self->host.state.pc, ==, RETURN);
    g_assert_cmphex(self->host.state.sp, ==, row->caller_sp);
    g_assert_cmphex(self->host.state.fp, ==, row->fp_at == IN_REGISTER ? FP : SAVED_FP);
    if (row->frames != NULL)
        g_assert_cmpstr(name(self, row->pc, self->host.notes), ==, row->frames);
}

static void test_the_interpreter_has_left_its_frame(void)
{
    g_autoptr(jvm) self = new_jvm(17);
    struct unwind_request request = prepare_stack(self);

    /* The frame pointer is that of a frame whose callee is compiled. */
    put_word(self, FP - HOTSPOT_LAST_SP_SLOT, STACK + FRAME_SIZE);
    g_assert_cmpint(cross(self, BYTECODES, 0, &request), ==, UNWIND_CROSSING_LOST);

    registers_set(&request.registers, HOTSPOT_R13, RETURN);
    registers_set(&request.registers, HOTSPOT_RBX, STACK + 16);
    g_assert_cmpint(cross(self, BYTECODES, 0, &request), ==, UNWIND_CROSSING_DONE);
    g_assert_cmphex(self->host.state.pc, ==, RETURN);
    g_assert_cmphex(self->host.state.sp, ==, STACK + 16);
    g_assert_cmpstr(name(self, BYTECODES, self->host.notes), ==, "stub Interpreter");
}

static void test_an_intrinsic_has_no_frame(void)
{
    g_autoptr(jvm) self = new_jvm(17);
    struct unwind_request request = prepare_stack(self);
    uint64_t pc = INTERPRETER + 4 * CODELET_SIZE + 32;
    put_code(self, pc, "48 83 c4 08");
    put_word(self, STACK + 8, RETURN);
    registers_set(&request.registers, HOTSPOT_R13, STACK + 32);
    g_assert_cmpint(cross(self, pc, 0, &request), ==, UNWIND_CROSSING_DONE);
    g_assert_cmphex(self->host.state.pc, ==, RETURN);
    g_assert_cmphex(self->host.state.sp, ==, STACK + 32);

    /* An interpreted caller is charged with it. */
    put_word(self, FP - HOTSPOT_LAST_SP_SLOT, STACK + 16);
    g_assert_cmpint(cross(self, pc, 0, &request), ==, UNWIND_CROSSING_DONE);
    g_assert_cmpstr(name(self, pc, self->host.notes), ==, "interpreted a.A.outer:101");
}

static void test_a_stub_has_another_use_for_its_frame_pointer(void)
{
    static const unsigned depths[] = {160, 680};
    for (size_t i = 0; i < G_N_ELEMENTS(depths); i++) {
        g_autoptr(jvm) self = new_jvm(17);
        struct unwind_request request = prepare_stack(self);
        registers_set(&request.registers, request.arch->fp_column, HEAP);
        memset(&self->bytes[STACK - BASE], 0, depths[i]);
        put_word(self, STACK + depths[i] - 8, SAVED_FP);
        put_word(self, STACK + depths[i], RETURN);
        put_code(self, STUBS, "55 48 8b ec");
        g_assert_cmpint(cross(self, STUBS + 0x40, 0, &request), ==, UNWIND_CROSSING_DONE);
        g_assert_cmphex(self->host.state.sp, ==, STACK + depths[i] + 8);
        g_assert_cmphex(self->host.state.fp, ==, SAVED_FP);

        /* That deep, a return address counts only if its call is of this blob. */
        put_bytes(self, RETURN - 4, &(int32_t){COMPILED - RETURN}, 4);
        g_assert_cmpint(cross(self, STUBS + 0x40, 0, &request), ==, UNWIND_CROSSING_UNSURE);
    }
}

static void test_returns_that_follow_no_call(const void *version)
{
    g_autoptr(jvm) self = new_jvm(GPOINTER_TO_UINT(version));
    struct unwind_request request = prepare_stack(self);
    add_place(self, 0x20, true, "10 0");
    put_word(self, STACK + 8, COMPILED + 0x20);
    g_assert_cmpint(cross(self, COMPILED + DEOPT_HANDLER, 1, &request), ==, UNWIND_CROSSING_DONE);
    g_assert_cmpstr(name(self, COMPILED + DEOPT_HANDLER, self->host.notes), ==,
                    "inlined a.A$B.middle:200 < a.A.outer:101");

    g_assert_cmpint(cross(self, STUBS, 1, &request), ==, UNWIND_CROSSING_FROZEN);

    put_word(self, FP + 8, VM_CODE);
    g_assert_cmpint(cross(self, CALL_STUB_RETURN, 1, &request), ==, UNWIND_CROSSING_DONE);
    g_assert_cmphex(self->host.state.pc, ==, VM_CODE);

    /* Nothing else returns to native code. */
    g_assert_cmpint(cross(self, BYTECODES, 1, &request), ==, UNWIND_CROSSING_LOST);
}

/* The sanitizers judge this, and it must end. */
static void test_damaged_memory(const void *version)
{
    g_autoptr(GRand) chance = g_rand_new_with_seed(SEED);
    unsigned attached = 0;
    for (unsigned round = 0; round < 400; round++) {
        g_autoptr(jvm) self = new_unattached(GPOINTER_TO_UINT(version), NULL);
        struct unwind_request request = prepare_stack(self);
        add_place(self, 0x20, true, "10 0 0");
        add_place(self, 0x60, true, "10 50 10");
        mutate(chance, self->bytes, sizeof self->bytes, 12);
        g_autoptr(GError) error = NULL;
        if (!attach(self, &error))
            continue;

        attached++;
        for (unsigned turn = 0; turn < 40; turn++) {
            uint64_t pc = crossings[below(chance, G_N_ELEMENTS(crossings))].pc + below(chance, 64);
            mutate(chance, &self->bytes[STACK - BASE], self->heap_top - STACK, 60);
            cross(self, pc, below(chance, 2), &request);
            name(self, pc, below(chance, 4) == 0 ? NULL : self->host.notes);
        }
    }
    g_assert_cmpuint(attached, >, 100);
}

static void add_for_versions(const char *name, GTestDataFunc test)
{
    for (unsigned version = 17; version <= 25; version += 8) {
        g_autofree char *path = g_strdup_printf("/hotspot/%s/%u", name, version);
        g_test_add_data_func(path, GUINT_TO_POINTER(version), test);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/hotspot/attaching-waits", test_attaching_waits_for_the_interpreter);
    for (size_t i = 0; i < G_N_ELEMENTS(refusals); i++)
        g_test_add_data_func(refusals[i].path, &refusals[i], test_refusal);
    for (size_t i = 0; i < G_N_ELEMENTS(namings); i++)
        g_test_add_data_func(namings[i].path, &namings[i], test_naming);
    add_for_versions("interpreted-lines", test_interpreted_lines);
    add_for_versions("scopes", test_scopes);
    g_test_add_func("/hotspot/between-safepoints", test_code_between_safepoints);
    g_test_add_func("/hotspot/reuse", test_addresses_are_reused);
    g_test_add_func("/hotspot/stubs", test_stubs_are_named);
    add_for_versions("damage", test_damaged_memory);

    /* The frames are those of x86-64. */
    if (!WALKER_IS_ARM64) {
        for (size_t i = 0; i < G_N_ELEMENTS(crossings); i++) {
            g_autofree char *path = g_strconcat("/hotspot/crossing/", crossings[i].name, NULL);
            g_test_add_data_func(path, &crossings[i], test_crossing);
        }
        g_test_add_func("/hotspot/interpreter-has-left", test_the_interpreter_has_left_its_frame);
        g_test_add_func("/hotspot/intrinsic", test_an_intrinsic_has_no_frame);
        g_test_add_func("/hotspot/stub-without-fp",
                        test_a_stub_has_another_use_for_its_frame_pointer);
        add_for_versions("returns", test_returns_that_follow_no_call);
    }
    return g_test_run();
}
