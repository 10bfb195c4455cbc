/* HotSpot, the Java virtual machine.
 *
 * It describes its own structures in tables, for debuggers, and every offset here comes from those.
 * Its frames are on the native stack, where bpf/hotspot.h crosses them and notes what each runs. An
 * interpreted frame has a Method and a place in its bytecode. A compiled one is in an *nmethod*,
 * which has a *scope* for each call and safepoint: a Method, a place in its bytecode, and the scope
 * into which that was inlined. */
#include "runtime/runtime.h"

#include "base/cursor.h"
#include "base/error.h"
#include "jit/agent_directory.h"
#include "runtime/bpf/hotspot.h"
#include "unwind/frame_pointer.h"
#include "unwind/x86_decode.h"

enum {
    WORD_SIZE = 8,
    TABLE_ENTRIES_MAX = 8192,
    TABLE_TEXT_MAX = 256,
    INLINING_MAX = 256,
    COMPRESSED_SIZE_MAX = 5,
    CACHE_SIZE_MAX = 8 << 20,
    CACHE_ENTRY_OVERHEAD = 48,
};

#define STUB_FILE "[hotspot]"

/* The fields that naming reads. Those that only some versions have are marked. */
struct fields {
    struct hotspot_field const_method;
    struct hotspot_field pool, const_method_words, flags, code_size, name_index;
    struct hotspot_field holder, pool_length;
    struct hotspot_field source_index_in_pool;  /* from 17 */
    struct hotspot_field source_index_in_class; /* 11 */
    struct hotspot_field class_name, loader_data, loader;
    struct hotspot_field symbol_length, symbol_text;
    struct hotspot_field pc_offset, scope_offset;

    /* Of an nmethod. Up to 21 its tables are in the blob, and in 25 they are in two allocations. */
    struct hotspot_field pcs, scopes;
    struct hotspot_field pcs_end, metadata;                                          /* up to 21 */
    struct hotspot_field immutable_data, immutable_size, mutable_data, mutable_size; /* 25 */
    struct hotspot_field relocation_size;                                            /* 25 */
};

/* A stub whose address the JVM keeps in a variable. */
struct named_stub {
    uint64_t variable;
    char *name;
};

struct jvm {
    runtime_functions *functions;
    struct hotspot_layout layout;
    struct fields fields;
    uint64_t const_method_size, pool_size, pc_entry_size;
    uint64_t has_lines_flag;
    unsigned lowest_byte; /* of those in a compressed integer */
    GArray *named_stubs;

    GHashTable *methods; /* of struct method */
    GHashTable *places;  /* of struct place */
    size_t cache_size;
};

static uint64_t read_field(runtime_memory *memory, uint64_t object, struct hotspot_field field)
{
    return runtime_memory_uint(memory, object + field.offset, field.size);
}

/* The JVM's tables */

struct tables {
    const struct runtime_target *target;
    runtime_memory *memory;
    GHashTable *numbers;     /* "Type::field" to its offset or address; "Type" to its size; and the
                                name of a constant to its value */
    GHashTable *field_types; /* "Type::field" to the name of its type */
    const char *missing;     /* the first name that was needed and not found */
};

/* Returns the exported variable gHotSpotVM<table><suffix>. */
static uint64_t read_export(const struct tables *tables, const char *table, const char *suffix)
{
    g_autofree char *name = g_strconcat("gHotSpotVM", table, suffix, NULL);
    uint64_t address = runtime_target_address(tables->target, name);
    return address != 0 ? runtime_memory_word(tables->memory, address) : 0;
}

static bool read_table_text(const struct tables *tables, uint64_t pointer, GString *text)
{
    uint64_t address = runtime_memory_word(tables->memory, pointer);
    return address != 0 && runtime_memory_string(tables->memory, address, TABLE_TEXT_MAX, text);
}

static void add_number(struct tables *tables, const char *name, uint64_t value)
{
    g_hash_table_insert(tables->numbers, g_strdup(name), g_memdup2(&value, sizeof value));
}

/* Each table ends at an entry that has no name. */
static void read_field_table(struct tables *tables)
{
    uint64_t entry = read_export(tables, "Struct", "s");
    uint64_t stride = read_export(tables, "Struct", "EntryArrayStride");
    uint64_t owner_at = read_export(tables, "Struct", "EntryTypeNameOffset");
    uint64_t field_at = read_export(tables, "Struct", "EntryFieldNameOffset");
    uint64_t type_at = read_export(tables, "Struct", "EntryTypeStringOffset");
    uint64_t is_static_at = read_export(tables, "Struct", "EntryIsStaticOffset");
    uint64_t offset_at = read_export(tables, "Struct", "EntryOffsetOffset");
    uint64_t address_at = read_export(tables, "Struct", "EntryAddressOffset");
    g_autoptr(GString) name = g_string_new(NULL);
    g_autoptr(GString) text = g_string_new(NULL);

    for (size_t i = 0; stride != 0 && i < TABLE_ENTRIES_MAX; i++, entry += stride) {
        if (!read_table_text(tables, entry + owner_at, name) ||
            !read_table_text(tables, entry + field_at, text))
            return;
        g_string_append_printf(name, "::%s", text->str);

        bool is_static = runtime_memory_uint(tables->memory, entry + is_static_at, 4) != 0;
        uint64_t place = entry + (is_static ? address_at : offset_at);
        add_number(tables, name->str, runtime_memory_word(tables->memory, place));
        if (read_table_text(tables, entry + type_at, text))
            g_hash_table_insert(tables->field_types, g_strdup(name->str), g_strdup(text->str));
    }
}

static void read_number_table(struct tables *tables, const char *table, const char *name_column,
                              const char *value_column)
{
    uint64_t entry = read_export(tables, table, "s");
    uint64_t stride = read_export(tables, table, "EntryArrayStride");
    uint64_t name_at = read_export(tables, table, name_column);
    uint64_t value_at = read_export(tables, table, value_column);
    g_autoptr(GString) name = g_string_new(NULL);

    for (size_t i = 0; stride != 0 && i < TABLE_ENTRIES_MAX; i++, entry += stride) {
        if (!read_table_text(tables, entry + name_at, name))
            return;
        add_number(tables, name->str, runtime_memory_uint(tables->memory, entry + value_at, 4));
    }
}

static bool has(const struct tables *tables, const char *name)
{
    return g_hash_table_contains(tables->numbers, name);
}

/* Returns the name that this JVM uses, of two. */
static const char *either(const struct tables *tables, const char *name, const char *other_name)
{
    return has(tables, name) ? name : other_name;
}

static void note_missing(struct tables *tables, const char *name)
{
    if (tables->missing == NULL)
        tables->missing = name;
}

static uint64_t number(struct tables *tables, const char *name)
{
    const uint64_t *value = g_hash_table_lookup(tables->numbers, name);
    if (value == NULL)
        note_missing(tables, name);
    return value != NULL ? *value : 0;
}

/* Returns the size of a field that is an integer or a pointer. */
static unsigned size_of_field(struct tables *tables, const char *name)
{
    const char *type = g_hash_table_lookup(tables->field_types, name);
    uint64_t size = 0;
    if (type != NULL && g_str_has_suffix(type, "*"))
        size = WORD_SIZE;
    else if (type != NULL && has(tables, type))
        size = number(tables, type);

    if (size == 1 || size == 2 || size == 4 || size == 8)
        return (unsigned)size;
    note_missing(tables, name);
    return 1;
}

static struct hotspot_field field(struct tables *tables, const char *name)
{
    uint64_t offset = number(tables, name);
    if (offset > UINT16_MAX)
        note_missing(tables, name);
    return (struct hotspot_field){.offset = (uint16_t)offset,
                                  .size = (uint16_t)size_of_field(tables, name)};
}

static uint64_t value_of(struct tables *tables, uint64_t object, const char *name)
{
    return read_field(tables->memory, object, field(tables, name));
}

/* A JVM that is starting sets these one by one, so none may come from an earlier read. */
static uint64_t static_value(struct tables *tables, const char *name)
{
    uint8_t bytes[WORD_SIZE];
    unsigned size = size_of_field(tables, name);
    if (!runtime_memory_read_now(tables->memory, number(tables, name), bytes, size))
        return 0;
    struct cursor cursor = cursor_over_native(bytes, size);
    return cursor_uint(&cursor, size);
}

/* Attaching */

/* Returns a field of a blob, as the walker counts it. */
static struct hotspot_field blob_field(struct tables *tables, const char *name)
{
    struct hotspot_field found = field(tables, name);
    uint64_t offset = found.offset + number(tables, "HeapBlock");
    if (offset > HOTSPOT_HEADER_SIZE - WORD_SIZE) {
        note_missing(tables, name);
        offset = 0;
    }
    found.offset = (uint16_t)offset;
    return found;
}

static void describe_blobs(struct tables *tables, struct hotspot_layout *layout)
{
    layout->block_header_size = (uint32_t)number(tables, "HeapBlock");
    layout->nmethod_header_size = (uint32_t)number(tables, "nmethod");
    layout->is_used = field(tables, "HeapBlock::Header::_used");
    if (layout->is_used.offset >= MIN(layout->block_header_size, HOTSPOT_HEADER_SIZE - WORD_SIZE))
        note_missing(tables, "HeapBlock::Header::_used");

    layout->name = blob_field(tables, "CodeBlob::_name");
    layout->size = blob_field(tables, "CodeBlob::_size");
    layout->header_size = blob_field(tables, "CodeBlob::_header_size");
    layout->frame_complete = blob_field(tables, "CodeBlob::_frame_complete_offset");
    layout->frame_words = blob_field(tables, "CodeBlob::_frame_size");
    layout->compile_id = blob_field(tables, "nmethod::_compile_id");
    layout->original_pc = blob_field(tables, "nmethod::_orig_pc_offset");

    if (has(tables, "CompiledMethod::_method")) {
        layout->code = blob_field(tables, "CodeBlob::_code_begin");
        layout->method = blob_field(tables, "CompiledMethod::_method");
        layout->deopt_handler = blob_field(tables, "CompiledMethod::_deopt_handler_begin");
        layout->deopt_mh_handler = blob_field(tables, "CompiledMethod::_deopt_mh_handler_begin");
    } else {
        layout->code = blob_field(tables, "CodeBlob::_code_offset");
        layout->method = blob_field(tables, "nmethod::_method");
        layout->deopt_handler = blob_field(tables, "nmethod::_deopt_handler_offset");
        layout->deopt_mh_handler = blob_field(tables, "nmethod::_deopt_mh_handler_offset");
    }
}

static void describe_methods(struct tables *tables, struct jvm *jvm)
{
    struct fields *fields = &jvm->fields;
    fields->const_method = field(tables, "Method::_constMethod");
    fields->pool = field(tables, "ConstMethod::_constants");
    fields->const_method_words = field(tables, "ConstMethod::_constMethod_size");
    fields->flags =
        field(tables, either(tables, "ConstMethod::_flags", "ConstMethod::_flags._flags"));
    fields->code_size = field(tables, "ConstMethod::_code_size");
    fields->name_index = field(tables, "ConstMethod::_name_index");
    jvm->const_method_size = number(tables, "ConstMethod");
    jvm->has_lines_flag = number(tables, either(tables, "ConstMethod::_has_linenumber_table",
                                                "ConstMethodFlags::_misc_has_linenumber_table"));

    fields->holder = field(tables, "ConstantPool::_pool_holder");
    fields->pool_length = field(tables, "ConstantPool::_length");
    jvm->pool_size = number(tables, "ConstantPool");
    if (has(tables, "InstanceKlass::_source_file_name_index"))
        fields->source_index_in_class = field(tables, "InstanceKlass::_source_file_name_index");
    else
        fields->source_index_in_pool = field(tables, "ConstantPool::_source_file_name_index");

    fields->class_name = field(tables, "Klass::_name");
    fields->loader_data = field(tables, "Klass::_class_loader_data");
    fields->loader = field(tables, "ClassLoaderData::_class_loader");
    fields->symbol_length = field(tables, "Symbol::_length");
    fields->symbol_text = field(tables, "Symbol::_body[0]");
}

static void describe_scopes(struct tables *tables, struct jvm *jvm)
{
    struct fields *fields = &jvm->fields;
    fields->pc_offset = field(tables, "PcDesc::_pc_offset");
    fields->scope_offset = field(tables, "PcDesc::_scope_decode_offset");
    jvm->pc_entry_size = number(tables, "PcDesc");
    if (jvm->pc_entry_size == 0)
        note_missing(tables, "PcDesc");

    fields->pcs = field(tables, "nmethod::_scopes_pcs_offset");
    if (has(tables, "nmethod::_immutable_data")) {
        fields->scopes = field(tables, "nmethod::_scopes_data_offset");
        fields->immutable_data = field(tables, "nmethod::_immutable_data");
        fields->immutable_size = field(tables, "nmethod::_immutable_data_size");
        fields->mutable_data = field(tables, "CodeBlob::_mutable_data");
        fields->mutable_size = field(tables, "CodeBlob::_mutable_data_size");
        fields->relocation_size = field(tables, "CodeBlob::_relocation_size");
    } else {
        fields->scopes = field(tables, "CompiledMethod::_scopes_data_begin");
        fields->pcs_end = field(tables, "nmethod::_dependencies_offset");
        fields->metadata = field(tables, "nmethod::_metadata_offset");
    }
}

static void clear_named_stub(void *stub)
{
    g_free(((struct named_stub *)stub)->name);
}

/* The tables of JDK 25 have none of these. */
static void list_named_stubs(const struct tables *tables, struct jvm *jvm)
{
    static const char prefix[] = "StubRoutines::_";
    GHashTableIter iterator;
    void *name, *variable;
    g_hash_table_iter_init(&iterator, tables->numbers);
    while (g_hash_table_iter_next(&iterator, &name, &variable)) {
        if (!g_str_has_prefix(name, prefix) || strlen(name) == strlen(prefix))
            continue;
        struct named_stub stub = {.variable = *(const uint64_t *)variable,
                                  .name = g_utf8_make_valid((char *)name + strlen(prefix), -1)};
        g_array_append_val(jvm->named_stubs, stub);
    }
}

static bool find_heaps(struct tables *tables, struct hotspot_layout *layout, GError **error)
{
    enum { SEGMENT_SHIFT_MIN = 6, SEGMENT_SHIFT_MAX = 16 };
    uint64_t array = static_value(tables, "CodeCache::_heaps");
    uint64_t heaps = value_of(tables, array, "GrowableArray<int>::_data");
    uint64_t count = value_of(
        tables, array, either(tables, "GrowableArrayBase::_len", "GenericGrowableArray::_len"));
    layout->cache_start = static_value(tables, "CodeCache::_low_bound");
    layout->cache_size = static_value(tables, "CodeCache::_high_bound") - layout->cache_start;
    if (count == 0 || count > HOTSPOT_HEAPS || layout->cache_size > UINT32_MAX)
        return fail(error, ERROR_UNSUPPORTED, "this JVM's code cache is not understood");

    for (uint64_t i = 0; i < count; i++) {
        uint64_t heap = runtime_memory_word(tables->memory, heaps + i * WORD_SIZE);
        uint64_t space = heap + number(tables, "CodeHeap::_memory");
        uint64_t map_space = heap + number(tables, "CodeHeap::_segmap");
        uint64_t start = value_of(tables, space, "VirtualSpace::_low_boundary");
        layout->heaps[i] = (struct hotspot_heap){
            .start = start,
            .size = value_of(tables, space, "VirtualSpace::_high_boundary") - start,
            .segment_map = value_of(tables, map_space, "VirtualSpace::_low_boundary"),
        };
        layout->segment_shift = (uint32_t)value_of(tables, heap, "CodeHeap::_log2_segment_size");
    }
    if (layout->segment_shift < SEGMENT_SHIFT_MIN || layout->segment_shift > SEGMENT_SHIFT_MAX)
        return fail(error, ERROR_UNSUPPORTED, "this JVM's code cache is not understood");
    return true;
}

/* Returns where `code` has the bytes of `pattern`, or else `size`. */
static uint32_t find_bytes(const uint8_t *code, uint32_t size, const char *pattern)
{
    const uint8_t *found = memmem(code, size, pattern, strlen(pattern));
    return found != NULL ? (uint32_t)(found - code) : size;
}

/* Finds the steps by which a frame is built, in the `code` that is at `entry->start`. */
static bool find_entry_steps(const uint8_t *code, uint32_t size, struct hotspot_method_entry *entry)
{
    if (WALKER_IS_ARM64) {
        struct cursor cursor = cursor_over(code, size);
        while (!cursor.failed && (cursor_u32(&cursor) & 0xffc003ff) != 0x910003fd)
            continue; /* up to add x29, sp, #OFFSET; the next stores the caller's stack pointer */
        entry->last = entry->start + (uint32_t)cursor_offset(&cursor);
        return !cursor.failed;
    }

    /* pop %rax; lea -8(%rsp,%rcx,8), %r14. Later push %rax; push %rbp; mov %rsp, %rbp; push %r13 */
    uint32_t pop = find_bytes(code, size, "\x58\x4c\x8d\x74\xcc\xf8");
    uint32_t push = find_bytes(code, size, "\x50\x55\x48\x8b\xec\x41\x55");
    entry->pop_return = entry->start + pop;
    entry->push_return = entry->start + push;
    entry->last = entry->push_return + 5;
    return pop < push && push < size;
}

/* The interpreter is a queue of *codelets*, each with a size and a description. Returns false with
 * no error if it is not complete yet. */
static bool find_interpreter(struct tables *tables, struct hotspot_layout *layout, GError **error)
{
    enum { CODELETS_MAX = 1024, ENTRY_SIZE_MAX = 1024 };
    static const char *const kinds[HOTSPOT_METHOD_ENTRIES] = {
        "(kind = zerolocals)",
        "(kind = zerolocals_synchronized)",
        "(kind = native)",
        "(kind = native_synchronized)",
    };
    uint64_t queue = static_value(tables, "AbstractInterpreter::_code");
    layout->interpreter_start = value_of(tables, queue, "StubQueue::_stub_buffer");
    layout->interpreter_size = value_of(tables, queue, "StubQueue::_queue_end");
    struct hotspot_field size_field = field(tables, "InterpreterCodelet::_size");
    struct hotspot_field description_field = field(tables, "InterpreterCodelet::_description");

    g_autoptr(GString) description = g_string_new(NULL);
    unsigned understood = 0;
    uint64_t offset = 0;
    for (size_t i = 0; queue != 0 && i < CODELETS_MAX && offset < layout->interpreter_size; i++) {
        uint64_t codelet = layout->interpreter_start + offset;
        uint64_t size = read_field(tables->memory, codelet, size_field);
        if (!read_table_text(tables, codelet + description_field.offset, description))
            return false;

        if (strstr(description->str, "(kind = ") != NULL) {
            if (layout->all_entries_end == 0)
                layout->all_entries_start = (uint32_t)offset;
            layout->all_entries_end = (uint32_t)(offset + size);
        }
        for (size_t kind = 0; kind < G_N_ELEMENTS(kinds); kind++) {
            if (!g_str_has_suffix(description->str, kinds[kind]))
                continue;
            uint8_t code[ENTRY_SIZE_MAX];
            uint32_t code_size = (uint32_t)MIN(size, sizeof code);
            layout->entries[kind].start = (uint32_t)offset;
            layout->entries[kind].end = (uint32_t)(offset + size);
            if (runtime_memory_read(tables->memory, codelet, code, code_size) &&
                find_entry_steps(code, code_size, &layout->entries[kind]))
                understood |= 1U << kind;
        }
        offset += size;
    }

    /* This is the last to be generated. */
    if (strcmp(description->str, "deoptimization entry points") != 0)
        return false;
    return understood == (1U << HOTSPOT_METHOD_ENTRIES) - 1 ||
           fail(error, ERROR_UNSUPPORTED, "this JVM's interpreter is not understood");
}

static bool check_tables(const struct tables *tables, GError **error)
{
    return tables->missing == NULL ||
           fail(error, ERROR_UNSUPPORTED, "this JVM does not describe its %s", tables->missing);
}

/* Returns false with no error if the JVM has not started yet. */
static bool describe(struct tables *tables, struct jvm *jvm, GError **error)
{
    /* The tables are filled in as the library is loaded, and that of the constants comes last.
     * Before it is wholly mapped they may seem to hold anything, so no fault counts until there is
     * a stub. */
    if (read_export(tables, "IntConstant", "EntryArrayStride") == 0)
        return false;
    read_field_table(tables);
    read_number_table(tables, "Type", "EntryTypeNameOffset", "EntrySizeOffset");
    read_number_table(tables, "IntConstant", "EntryNameOffset", "EntryValueOffset");

    struct hotspot_layout *layout = &jvm->layout;
    layout->call_stub_return = static_value(tables, "StubRoutines::_call_stub_return_address");
    if (layout->call_stub_return == 0)
        return false;
    unsigned version = (unsigned)static_value(tables, "Abstract_VM_Version::_vm_major_version");

    /* Up to JDK 8, which has one heap of code, HotSpot had version numbers of its own. */
    if (!has(tables, "CodeCache::_heaps"))
        return fail(error, ERROR_UNSUPPORTED, "JDK 8 and older are not supported");
    if (version != 11 && version != 17 && version != 21 && version != 25)
        return fail(error, ERROR_UNSUPPORTED, "JDK %u is not supported", version);
    jvm->lowest_byte = version >= 21 ? 1 : 0;
    layout->is_sender_sp_in_x19 = version >= 21;

    describe_blobs(tables, layout);
    describe_methods(tables, jvm);
    describe_scopes(tables, jvm);
    list_named_stubs(tables, jvm);
    if (!check_tables(tables, error))
        return false;

    g_autoptr(GError) cause = NULL;
    bool is_found = find_interpreter(tables, layout, &cause) && find_heaps(tables, layout, &cause);
    if (!check_tables(tables, error))
        return false;
    if (cause != NULL)
        g_propagate_error(error, g_steal_pointer(&cause));
    return is_found;
}

/* Methods */

struct line_start {
    uint32_t bytecode_index, line;
};

/* What tells a Method from another that takes its address after its class has been unloaded. */
struct method_identity {
    uint64_t const_method, pool, holder, name, class_name, code_size;
};

struct method {
    uint64_t address; /* the key */
    struct method_identity identity;
    uint64_t first_seen_ns, trusted_until_ns;
    const struct runtime_function *function;
    size_t line_count;
    struct line_start lines[];
};

/* Makes room for a new entry of `size` bytes, which may free every method and place. */
static void reserve_cache(struct jvm *jvm, size_t size)
{
    if (jvm->cache_size > CACHE_SIZE_MAX) {
        g_hash_table_remove_all(jvm->methods);
        g_hash_table_remove_all(jvm->places);
        jvm->cache_size = 0;
    }
    jvm->cache_size += size + CACHE_ENTRY_OVERHEAD;
}

/* Reads an integer of one to five bytes. Each is worth 64 times the one before, and a low one is
 * the last. */
static uint32_t read_compressed(const struct jvm *jvm, struct cursor *cursor)
{
    enum { LOWEST_CONTINUED = 192 };
    uint32_t sum = 0;
    for (unsigned i = 0; i < COMPRESSED_SIZE_MAX; i++) {
        uint8_t byte = cursor_u8(cursor);
        if (byte < jvm->lowest_byte)
            cursor_fail(cursor);
        sum += (uint32_t)(byte - jvm->lowest_byte) << 6 * i;
        if (byte < LOWEST_CONTINUED)
            break;
    }
    return sum;
}

/* Returns the two's complement of a compressed integer whose lowest bit is its sign. */
static uint32_t read_compressed_signed(const struct jvm *jvm, struct cursor *cursor)
{
    uint32_t value = read_compressed(jvm, cursor);
    return (value & 1) != 0 ? ~(value >> 1) : value >> 1;
}

/* The table follows the bytecode. Each entry is a step in the bytecode and a step in the source,
 * either packed in one byte, or as two integers after an escape. A zero ends it. */
static bool read_lines(const struct jvm *jvm, runtime_memory *memory,
                       const struct method_identity *identity, GArray *lines)
{
    enum { ESCAPE = 0xff, TABLE_SIZE_MAX = 1 << 17 };
    const struct fields *fields = &jvm->fields;
    if ((read_field(memory, identity->const_method, fields->flags) & jvm->has_lines_flag) == 0)
        return true;

    uint64_t start = jvm->const_method_size + identity->code_size;
    uint64_t end =
        WORD_SIZE * read_field(memory, identity->const_method, fields->const_method_words);
    if (end <= start)
        return false;
    size_t size = (size_t)MIN(end - start, TABLE_SIZE_MAX);
    g_autofree uint8_t *table = g_malloc(size);
    if (!runtime_memory_read(memory, identity->const_method + start, table, size))
        return false;

    struct cursor cursor = cursor_over(table, size);
    struct line_start entry = {.bytecode_index = 0, .line = 0};
    for (uint8_t byte = cursor_u8(&cursor); byte != 0; byte = cursor_u8(&cursor)) {
        entry.bytecode_index += byte == ESCAPE ? read_compressed_signed(jvm, &cursor) : byte >> 3;
        entry.line += byte == ESCAPE ? read_compressed_signed(jvm, &cursor) : byte & 7U;
        g_array_append_val(lines, entry);
    }
    return !cursor.failed;
}

/* The entries need not be in order. */
static uint32_t line_at(const struct line_start *lines, size_t count, uint64_t bytecode_index)
{
    const struct line_start *best = NULL;
    for (size_t i = 0; i < count; i++) {
        if (lines[i].bytecode_index == bytecode_index)
            return lines[i].line;
        if (lines[i].bytecode_index < bytecode_index &&
            (best == NULL || lines[i].bytecode_index >= best->bytecode_index))
            best = &lines[i];
    }
    return best != NULL ? best->line : 0;
}

/* Returns the address of a Symbol in a constant pool, or 0. */
static uint64_t pool_symbol(const struct jvm *jvm, runtime_memory *memory, uint64_t pool,
                            uint64_t index)
{
    if (index == 0 || index >= read_field(memory, pool, jvm->fields.pool_length))
        return 0;
    return runtime_memory_word(memory, pool + jvm->pool_size + index * WORD_SIZE);
}

/* Returns a new string, or NULL. */
static char *read_symbol(const struct jvm *jvm, runtime_memory *memory, uint64_t symbol)
{
    char text[RUNTIME_TEXT_MAX / 2];
    uint64_t length = symbol != 0 ? read_field(memory, symbol, jvm->fields.symbol_length) : 0;
    if (length == 0 || length >= sizeof text ||
        !runtime_memory_read(memory, symbol + jvm->fields.symbol_text.offset, text,
                             (size_t)length) ||
        memchr(text, '\0', (size_t)length) != NULL)
        return NULL;
    return g_utf8_make_valid(text, (gssize)length);
}

static bool read_identity(const struct jvm *jvm, runtime_memory *memory, uint64_t address,
                          struct method_identity *identity)
{
    const struct fields *fields = &jvm->fields;
    uint64_t const_method = read_field(memory, address, fields->const_method);
    uint64_t pool = read_field(memory, const_method, fields->pool);
    uint64_t holder = read_field(memory, pool, fields->holder);
    uint64_t name_index = read_field(memory, const_method, fields->name_index);
    *identity = (struct method_identity){
        .const_method = const_method,
        .pool = pool,
        .holder = holder,
        .name = pool_symbol(jvm, memory, pool, name_index),
        .class_name = read_field(memory, holder, fields->class_name),
        .code_size = read_field(memory, const_method, fields->code_size),
    };
    return identity->name != 0 && identity->class_name != 0;
}

/* Cuts off what differs between runs: the address of a hidden class, and the serial number of a
 * lambda's. Returns whether there was either. */
static bool strip_class_name(char *name)
{
    char *address = g_strrstr(name, "+0x");
    if (address != NULL && address != name)
        *address = '\0';
    char *lambda = g_strrstr(name, "$$Lambda$");
    if (lambda != NULL)
        lambda[strlen("$$Lambda")] = '\0';
    return address != NULL || lambda != NULL;
}

/* The bootstrap loader, which has no object, loads only part of the JDK. Nothing in a class says
 * whether its jar is the application or a dependency. */
static bool is_of_jdk(const struct jvm *jvm, runtime_memory *memory, uint64_t holder,
                      const char *class_name)
{
    static const char *const packages[] = {"java/", "javax/", "jdk/", "sun/", "com/sun/"};
    for (size_t i = 0; i < G_N_ELEMENTS(packages); i++) {
        if (g_str_has_prefix(class_name, packages[i]))
            return true;
    }
    uint64_t loader_data = read_field(memory, holder, jvm->fields.loader_data);
    uint64_t loader;
    return runtime_memory_read(memory, loader_data + jvm->fields.loader.offset, &loader,
                               sizeof loader) &&
           loader == 0;
}

/* Returns the path of a class's source below the root of its packages. A class that does not name
 * its source is known by its own file. */
static char *source_path(const struct jvm *jvm, runtime_memory *memory,
                         const struct method_identity *identity, const char *class_name)
{
    const struct fields *fields = &jvm->fields;
    uint64_t index = fields->source_index_in_pool.size != 0
                         ? read_field(memory, identity->pool, fields->source_index_in_pool)
                         : read_field(memory, identity->holder, fields->source_index_in_class);
    g_autofree char *source =
        read_symbol(jvm, memory, pool_symbol(jvm, memory, identity->pool, index));
    if (source == NULL || strchr(source, '.') == NULL)
        return g_strconcat(class_name, ".class", NULL);

    const char *slash = strrchr(class_name, '/');
    int package_length = slash != NULL ? (int)(slash + 1 - class_name) : 0;
    return g_strdup_printf("%.*s%s", package_length, class_name, source);
}

static const struct runtime_function *read_function(const struct jvm *jvm, runtime_memory *memory,
                                                    const struct method_identity *identity,
                                                    uint32_t first_line)
{
    g_autofree char *class_name = read_symbol(jvm, memory, identity->class_name);
    g_autofree char *method_name = read_symbol(jvm, memory, identity->name);
    if (class_name == NULL || method_name == NULL)
        return NULL;

    bool is_generated = strip_class_name(class_name) && first_line == 0;
    bool is_library = is_generated || is_of_jdk(jvm, memory, identity->holder, class_name);
    g_autofree char *file = source_path(jvm, memory, identity, class_name);
    g_autofree char *name = g_strconcat(g_strdelimit(class_name, "/", '.'), ".", method_name, NULL);
    struct runtime_function wanted = {.name = name,
                                      .file = file,
                                      .first_line = first_line,
                                      .flags = is_library ? IMAGE_IS_LIBRARY : 0};
    return runtime_functions_get(jvm->functions, &wanted);
}

static struct method *add_method(struct jvm *jvm, runtime_memory *memory, uint64_t address,
                                 const struct method_identity *identity)
{
    g_autoptr(GArray) lines = g_array_new(false, false, sizeof(struct line_start));
    if (!read_lines(jvm, memory, identity, lines))
        return NULL;
    uint32_t first_line = line_at((const void *)lines->data, lines->len, 0);
    const struct runtime_function *function = read_function(jvm, memory, identity, first_line);
    if (function == NULL)
        return NULL;

    size_t size = sizeof(struct method) + lines->len * sizeof(struct line_start);
    struct method *method = g_malloc(size);
    *method = (struct method){
        .address = address,
        .identity = *identity,
        .first_seen_ns = runtime_memory_time_ns(memory),
        .function = function,
        .line_count = lines->len,
    };
    for (size_t i = 0; i < lines->len; i++)
        method->lines[i] = g_array_index(lines, struct line_start, i);
    reserve_cache(jvm, size);
    g_hash_table_add(jvm->methods, method);
    return method;
}

/* Returns the Method at `address`, until the next addition to a cache; or NULL. Classes that are
 * unloaded mostly die young, so the longer a method has been known, the less often it is checked.
 */
static const struct method *find_method(struct jvm *jvm, runtime_memory *memory, uint64_t address)
{
    enum { AGE_DIVISOR = 4, TRUST_MAX_NS = 2000000000 };
    uint64_t now_ns = runtime_memory_time_ns(memory);
    struct method *method = g_hash_table_lookup(jvm->methods, &address);
    struct method_identity identity;
    if ((method != NULL && now_ns < method->trusted_until_ns) ||
        !read_identity(jvm, memory, address, &identity))
        return method;

    if (method == NULL || memcmp(&method->identity, &identity, sizeof identity) != 0)
        return add_method(jvm, memory, address, &identity);
    uint64_t age_ns = now_ns - MIN(now_ns, method->first_seen_ns);
    method->trusted_until_ns = now_ns + MIN(age_ns / AGE_DIVISOR, TRUST_MAX_NS);
    return method;
}

/* Compiled methods and stubs */

/* A place in generated code, and the frames that it stands for. */
struct place {
    struct place_key {
        uint64_t object, detail, position; /* those of its note */
    } key;
    size_t count;
    struct runtime_frame frames[];
};

static guint hash_place(const void *key)
{
    const struct place_key *place = key;
    uint64_t mixed = (place->object ^ place->detail * 31 ^ place->position) * 0x9e3779b97f4a7c15;
    return (guint)(mixed >> 32);
}

static gboolean are_places_equal(const void *key, const void *other_key)
{
    return memcmp(key, other_key, sizeof(struct place_key)) == 0;
}

static void add_frame(GArray *frames, const struct runtime_function *function, uint32_t line,
                      enum session_execution execution)
{
    struct runtime_frame frame = {.function = function, .line = line, .execution = execution};
    g_array_append_val(frames, frame);
}

struct range {
    uint64_t start, size;
};

static struct range range_between(uint64_t start, uint64_t end)
{
    return (struct range){.start = start, .size = end > start ? end - start : 0};
}

struct nmethod {
    uint64_t code, end;
    uint64_t frame_complete; /* the offset in the code at which the prologue ends */
    struct range pcs;        /* offsets in the code, in order, each with the offset of its scope */
    struct range scopes;     /* compressed */
    struct range metadata;   /* the Methods that the scopes refer to */
};

static uint64_t read_blob_field(const struct jvm *jvm, runtime_memory *memory, uint64_t blob,
                                struct hotspot_field field)
{
    return read_field(memory, blob - jvm->layout.block_header_size, field);
}

static struct nmethod read_nmethod(const struct jvm *jvm, runtime_memory *memory, uint64_t blob)
{
    const struct hotspot_layout *layout = &jvm->layout;
    const struct fields *fields = &jvm->fields;
    struct nmethod nmethod = {
        .code = read_blob_field(jvm, memory, blob, layout->code) +
                (layout->code.size == WORD_SIZE ? 0 : blob),
        .end = blob + read_blob_field(jvm, memory, blob, layout->size),
        .frame_complete = read_blob_field(jvm, memory, blob, layout->frame_complete),
    };
    uint64_t pcs = read_field(memory, blob, fields->pcs);
    uint64_t scopes = read_field(memory, blob, fields->scopes);

    if (fields->immutable_data.size == 0) {
        nmethod.pcs = range_between(blob + pcs, blob + read_field(memory, blob, fields->pcs_end));
        nmethod.scopes = range_between(scopes, blob + pcs);
        nmethod.metadata = range_between(blob + read_field(memory, blob, fields->metadata), scopes);
        return nmethod;
    }
    uint64_t data = read_field(memory, blob, fields->immutable_data);
    nmethod.pcs = range_between(data + pcs, data + scopes);
    nmethod.scopes =
        range_between(data + scopes, data + read_field(memory, blob, fields->immutable_size));
    data = read_field(memory, blob, fields->mutable_data);
    nmethod.metadata = range_between(data + read_field(memory, blob, fields->relocation_size),
                                     data + read_field(memory, blob, fields->mutable_size));
    return nmethod;
}

/* The code of an nmethod around an address. */
enum { EXCERPT_SIZE = 4096 };
struct excerpt {
    uint64_t start; /* an offset in the nmethod's code, as are all below */
    size_t size;
    uint8_t bytes[EXCERPT_SIZE];
};

struct instruction {
    uint64_t next, target; /* where control may go; or NOWHERE */
    bool is_call, is_return, is_poll;
};

#define NOWHERE UINT64_MAX

static void read_excerpt(runtime_memory *memory, const struct nmethod *nmethod, uint64_t offset,
                         struct excerpt *excerpt)
{
    excerpt->start = offset - MIN(offset, EXCERPT_SIZE / 2);
    struct range rest = range_between(nmethod->code + excerpt->start, nmethod->end);
    excerpt->size = (size_t)MIN(rest.size, EXCERPT_SIZE);
    if (!runtime_memory_read(memory, rest.start, excerpt->bytes, excerpt->size))
        excerpt->size = 0;
}

static struct instruction decode_x86(struct cursor code, uint64_t offset)
{
    enum { TEST = 0x85, EAX = 0 };
    struct x86_instruction in;
    if (!x86_decode(code, &in))
        return (struct instruction){.next = NOWHERE, .target = NOWHERE};
    enum x86_flow flow = x86_flow_of(&in);
    uint64_t end = offset + in.size;
    return (struct instruction){
        .next = flow == X86_ONWARD || flow == X86_CALL || flow == X86_BRANCH ? end : NOWHERE,
        .target = flow == X86_BRANCH || flow == X86_JUMP ? end + (uint64_t)in.immediate : NOWHERE,
        .is_call = flow == X86_CALL,
        .is_return = flow == X86_RETURN,
        .is_poll = in.opcode == TEST && in.reg == EAX && in.rm == X86_NO_REGISTER,
    };
}

static struct instruction decode_arm64(struct cursor code, uint64_t offset)
{
    uint32_t word = cursor_u32(&code);
    struct instruction in = {
        .next = code.failed ? NOWHERE : offset + 4,
        .target = NOWHERE,
        .is_call = word >> 26 == 0x25 || (word & 0xfffffc1f) == 0xd63f0000, /* bl, blr */
        .is_return = word == HOTSPOT_ARM64_RET,
        .is_poll = (word & 0xfffffc1f) == 0xb940001f, /* ldr wzr */
    };
    if (word >> 26 == 0x05) { /* b */
        in.next = NOWHERE;
        in.target = offset + 4 * (uint64_t)((int32_t)(word << 6) >> 6);
    } else if (word >> 24 == 0x54 || (word >> 25 & 0x3f) == 0x1a) { /* b.cond, cbz, cbnz */
        in.target = offset + 4 * (uint64_t)((int32_t)(word << 8) >> 13);
    } else if ((word >> 25 & 0x3f) == 0x1b) { /* tbz, tbnz */
        in.target = offset + 4 * (uint64_t)((int32_t)(word << 13) >> 18);
    } else if (in.is_return || (word & 0xfffffc1f) == 0xd61f0000) { /* br */
        in.next = NOWHERE;
    }
    return in;
}

static struct instruction decode(const struct excerpt *excerpt, uint64_t offset)
{
    struct cursor code = cursor_over(excerpt->bytes, excerpt->size);
    cursor_seek(&code, offset - excerpt->start);
    return WALKER_IS_ARM64 ? decode_arm64(code, offset) : decode_x86(code, offset);
}

/* Whether control can go on from `from` to `to`, by way of no call and no poll for a safepoint. */
static bool leads_to(const struct excerpt *excerpt, uint64_t from, uint64_t to)
{
    bool is_seen[EXCERPT_SIZE] = {false};
    uint16_t pending[EXCERPT_SIZE];
    size_t pending_count = 0;
    for (uint64_t offset = from;; offset = excerpt->start + pending[--pending_count]) {
        struct instruction in = decode(excerpt, offset);
        bool is_barrier = in.is_call || (in.is_poll && offset != from);
        const uint64_t successors[] = {in.next, in.target};
        for (size_t i = 0; !is_barrier && i < G_N_ELEMENTS(successors); i++) {
            uint64_t index = successors[i] - excerpt->start;
            if (successors[i] == to)
                return true;
            if (index < excerpt->size && !is_seen[index]) {
                is_seen[index] = true;
                pending[pending_count++] = (uint16_t)index;
            }
        }
        if (pending_count == 0)
            return false;
    }
}

static bool is_in_loop_of(const struct excerpt *excerpt, uint64_t offset, uint64_t poll)
{
    return decode(excerpt, poll).is_poll && leads_to(excerpt, offset, poll) &&
           leads_to(excerpt, poll, offset);
}

/* Whether the code from `offset` runs straight into a return before it comes to `end`. */
static bool returns_before(const struct excerpt *excerpt, uint64_t offset, uint64_t end)
{
    while (offset < end) {
        struct instruction in = decode(excerpt, offset);
        if (in.is_return)
            return true;
        offset = in.next;
    }
    return false;
}

/* A place in an nmethod's code, and the methods that run there. */
struct scopes {
    uint64_t offset;
    bool is_safepoint; /* or a call; those describe their variables */
    size_t count;      /* 0 if there is no such place */
    struct scope {
        uint64_t method;
        uint32_t bytecode_index;
    } list[INLINING_MAX]; /* innermost first */
};

/* Returns the index of the first of the nmethod's `pcs` that is at or after `offset`. */
static uint64_t search_pcs(const struct jvm *jvm, runtime_memory *memory,
                           const struct nmethod *nmethod, uint64_t offset)
{
    uint64_t low = 0, high = nmethod->pcs.size / jvm->pc_entry_size;
    while (low < high) {
        uint64_t middle = low + (high - low) / 2;
        uint64_t entry = nmethod->pcs.start + middle * jvm->pc_entry_size;
        if ((int32_t)read_field(memory, entry, jvm->fields.pc_offset) < (int64_t)offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Reads the scopes of one of the nmethod's `pcs`, if there is one of that index. A scope starts
 * with the offset of the one around it, the number of its Method, its bytecode index plus one, and
 * the offset of its variables. An offset of 0 stands for none. */
static bool read_scopes(const struct jvm *jvm, runtime_memory *memory,
                        const struct nmethod *nmethod, uint64_t index, struct scopes *scopes)
{
    scopes->offset = NOWHERE;
    scopes->is_safepoint = false;
    scopes->count = 0;
    if (index >= nmethod->pcs.size / jvm->pc_entry_size)
        return true;
    uint64_t entry = nmethod->pcs.start + index * jvm->pc_entry_size;
    scopes->offset = read_field(memory, entry, jvm->fields.pc_offset);

    for (uint64_t scope = read_field(memory, entry, jvm->fields.scope_offset); scope != 0;) {
        uint8_t bytes[4 * COMPRESSED_SIZE_MAX];
        size_t size = (size_t)MIN(sizeof bytes, nmethod->scopes.size - scope);
        if (scopes->count == INLINING_MAX || scope >= nmethod->scopes.size ||
            !runtime_memory_read(memory, nmethod->scopes.start + scope, bytes, size))
            return false;

        struct cursor cursor = cursor_over(bytes, size);
        scope = read_compressed(jvm, &cursor);
        uint64_t method_index = (uint64_t)read_compressed(jvm, &cursor) - 1;
        uint32_t position = read_compressed(jvm, &cursor);
        if (read_compressed(jvm, &cursor) != 0)
            scopes->is_safepoint = true;
        if (cursor.failed || method_index >= nmethod->metadata.size / WORD_SIZE)
            return false;
        scopes->list[scopes->count++] = (struct scope){
            .method =
                runtime_memory_word(memory, nmethod->metadata.start + method_index * WORD_SIZE),
            .bytecode_index = position > 0 ? position - 1 : 0,
        };
    }
    return true;
}

/* Leaves `scopes` with only the inlined calls that `other` is in too. */
static void keep_shared_scopes(struct scopes *scopes, const struct scopes *other)
{
    size_t shared = 1;
    for (; shared < MIN(scopes->count, other->count); shared++) {
        const struct scope *caller = &scopes->list[scopes->count - shared];
        const struct scope *other_caller = &other->list[other->count - shared];
        if (caller->bytecode_index != other_caller->bytecode_index ||
            caller[-1].method != other_caller[-1].method)
            break;
    }
    memmove(scopes->list, &scopes->list[scopes->count - shared], shared * sizeof(struct scope));
    scopes->count = shared;
}

/* Finds the scopes for an offset in the code, which may be none.
 *
 * If the JVM has been asked for that, by a flag or an agent, each run of instructions has scopes at
 * its end. Otherwise only calls and safepoints have them. Code in a loop then takes those of the
 * loop's safepoint. Other code is in the inlined methods that the places before and after it are
 * both in, and gets the line of the latter. */
static bool find_scopes(const struct jvm *jvm, runtime_memory *memory,
                        const struct nmethod *nmethod, uint64_t offset, struct scopes *scopes)
{
    uint64_t index = search_pcs(jvm, memory, nmethod, offset);
    if (!read_scopes(jvm, memory, nmethod, index, scopes))
        return false;
    if (scopes->offset == offset || (scopes->count > 1 && !scopes->is_safepoint))
        return true;

    struct scopes before;
    if (!read_scopes(jvm, memory, nmethod, index - 1, &before))
        return false;
    struct excerpt excerpt;
    read_excerpt(memory, nmethod, offset, &excerpt);
    if (scopes->count > 0 && is_in_loop_of(&excerpt, offset, scopes->offset))
        return true;
    if (before.count > 0 && before.is_safepoint && is_in_loop_of(&excerpt, offset, before.offset))
        *scopes = before;
    else if (returns_before(&excerpt, offset, scopes->offset))
        scopes->count = 0;
    else if (scopes->count > 0 && (before.count == 0 || before.is_safepoint))
        keep_shared_scopes(scopes, &before);
    return true;
}

/* Fails if the code has been freed, or cannot be read. */
static bool add_compiled(struct jvm *jvm, runtime_memory *memory, const struct runtime_note *note,
                         GArray *frames)
{
    const struct hotspot_layout *layout = &jvm->layout;
    uint64_t blob = layout->cache_start + (uint32_t)note->detail;
    if (read_blob_field(jvm, memory, blob, layout->is_used) == 0 ||
        read_blob_field(jvm, memory, blob, layout->compile_id) != note->detail >> 32)
        return false;

    struct nmethod nmethod = read_nmethod(jvm, memory, blob);
    uint64_t offset = blob + note->position - nmethod.code;
    struct scopes scopes;
    if (offset < nmethod.frame_complete) {
        scopes.list[0] = (struct scope){.method = note->object, .bytecode_index = 0};
        scopes.count = 1;
    } else if (!find_scopes(jvm, memory, &nmethod, offset, &scopes)) {
        return false;
    }

    if (scopes.count == 0) {
        const struct method *method = find_method(jvm, memory, note->object);
        if (method != NULL)
            add_frame(frames, method->function, 0, EXECUTION_COMPILED);
        return method != NULL;
    }
    for (size_t i = 0; i < scopes.count; i++) {
        const struct scope *scope = &scopes.list[i];
        const struct method *method = find_method(jvm, memory, scope->method);
        if (method == NULL || scope->bytecode_index > method->identity.code_size)
            return false;
        add_frame(frames, method->function,
                  line_at(method->lines, method->line_count, scope->bytecode_index),
                  i + 1 < scopes.count ? EXECUTION_INLINED : EXECUTION_COMPILED);
    }
    return scopes.list[scopes.count - 1].method == note->object;
}

static void add_stub_named(const struct jvm *jvm, const char *name, GArray *frames)
{
    struct runtime_function wanted = {.name = name, .file = STUB_FILE, .flags = IMAGE_IS_LIBRARY};
    add_frame(frames, runtime_functions_get(jvm->functions, &wanted), 0, EXECUTION_STUB);
}

/* Returns the name of the stub that starts at `address`, or NULL. Of several, the shortest is the
 * most general. */
static const char *find_named_stub(const struct jvm *jvm, runtime_memory *memory, uint64_t address)
{
    const char *best = NULL;
    for (size_t i = 0; address != 0 && i < jvm->named_stubs->len; i++) {
        const struct named_stub *stub = &g_array_index(jvm->named_stubs, struct named_stub, i);
        if (runtime_memory_word(memory, stub->variable) == address &&
            (best == NULL || strlen(stub->name) < strlen(best)))
            best = stub->name;
    }
    return best;
}

static bool add_stub(const struct jvm *jvm, runtime_memory *memory, const struct runtime_note *note,
                     GArray *frames)
{
    const char *name = find_named_stub(jvm, memory, note->detail);
    g_autoptr(GString) text = g_string_new(name);
    if (name == NULL && !runtime_memory_string(memory, note->object, TABLE_TEXT_MAX, text))
        return false;
    if (text->len == 0 || !g_utf8_validate(text->str, -1, NULL))
        return false;

    /* These are spread over several blobs, in a way that differs between versions. */
    add_stub_named(jvm, g_str_has_prefix(text->str, "StubRoutines") ? "StubRoutines" : text->str,
                   frames);
    return true;
}

/* Adds the frames of a compiled method or a stub. */
static void add_place(struct jvm *jvm, runtime_memory *memory, const struct runtime_note *note,
                      bool is_return, GArray *frames)
{
    struct place_key key = {
        .object = note->object, .detail = note->detail, .position = note->position};
    const struct place *known = g_hash_table_lookup(jvm->places, &key);
    if (known != NULL) {
        g_array_append_vals(frames, known->frames, (guint)known->count);
        return;
    }

    guint first = frames->len;
    bool is_stub = note->kind == HOTSPOT_NOTE_STUB;
    if (is_stub ? add_stub(jvm, memory, note, frames) : add_compiled(jvm, memory, note, frames)) {
        size_t count = frames->len - first;
        size_t size = sizeof(struct place) + count * sizeof(struct runtime_frame);
        struct place *place = g_malloc(size);
        *place = (struct place){.key = key, .count = count};
        memcpy(place->frames, &g_array_index(frames, struct runtime_frame, first),
               count * sizeof(struct runtime_frame));
        reserve_cache(jvm, size);
        g_hash_table_add(jvm->places, place);
        return;
    }

    /* The method may be known, but not which inlined methods lie between it and its callee. */
    g_array_set_size(frames, first);
    const struct method *method = is_stub ? NULL : find_method(jvm, memory, note->object);
    if (method != NULL && is_return)
        add_frame(frames, NULL, 0, EXECUTION_INLINED);
    add_frame(frames, method != NULL ? method->function : NULL, 0,
              is_stub ? EXECUTION_STUB : EXECUTION_COMPILED);
}

/* Naming */

static void add_interpreted(struct jvm *jvm, runtime_memory *memory,
                            const struct runtime_note *note, GArray *frames)
{
    const struct method *method = find_method(jvm, memory, note->object);
    if (method == NULL) {
        add_frame(frames, NULL, 0, EXECUTION_INTERPRETED);
        return;
    }

    /* The frame of a native method has no use for its bytecode pointer. */
    uint64_t code_size = method->identity.code_size;
    if (note->detail == 0 || code_size == 0) {
        add_frame(frames, method->function, method->function->first_line, EXECUTION_INTERPRETED);
        return;
    }

    uint64_t saved = note->detail - (method->identity.const_method + jvm->const_method_size);
    uint64_t newer = saved + (uint64_t)(int32_t)note->position;
    uint32_t line = line_at(method->lines, method->line_count, newer < code_size ? newer : saved);
    if (saved < code_size)
        add_frame(frames, method->function, line, EXECUTION_INTERPRETED);
    else
        add_frame(frames, NULL, 0, EXECUTION_INTERPRETED);
}

/* Returns the start of the blob that holds `address`, as hotspot_find_blob() would; or 0. */
static uint64_t find_blob(const struct jvm *jvm, runtime_memory *memory, uint64_t address)
{
    const struct hotspot_layout *layout = &jvm->layout;
    const struct hotspot_heap *heap = layout->heaps;
    while (address - heap->start >= heap->size) {
        if (++heap == layout->heaps + HOTSPOT_HEAPS)
            return 0;
    }

    uint64_t segment = (address - heap->start) >> layout->segment_shift;
    uint8_t hop = HOTSPOT_FREE_SEGMENT;
    for (size_t i = 0; hop != 0 && i < HOTSPOT_SEGMENT_HOPS; i++, segment -= hop) {
        if (!runtime_memory_read(memory, heap->segment_map + segment, &hop, 1) ||
            hop == HOTSPOT_FREE_SEGMENT)
            return 0;
    }
    uint64_t blob = heap->start + (segment << layout->segment_shift) + layout->block_header_size;
    bool is_found = hop == 0 && read_blob_field(jvm, memory, blob, layout->is_used) != 0 &&
                    address - blob < read_blob_field(jvm, memory, blob, layout->size);
    return is_found ? blob : 0;
}

/* Returns as much of a frame's note as its address shows. */
static struct runtime_note note_for_address(const struct jvm *jvm, runtime_memory *memory,
                                            uint64_t address)
{
    const struct hotspot_layout *layout = &jvm->layout;
    if (hotspot_is_interpreter(layout, address))
        return (struct runtime_note){.kind = HOTSPOT_NOTE_INTERPRETER};
    if (address == layout->call_stub_return)
        return (struct runtime_note){.kind = HOTSPOT_NOTE_CALL_STUB};

    uint64_t blob = find_blob(jvm, memory, address);
    if (blob == 0)
        return (struct runtime_note){.kind = HOTSPOT_NOTE_UNKNOWN};
    if (read_blob_field(jvm, memory, blob, layout->header_size) != layout->nmethod_header_size)
        return (struct runtime_note){.kind = HOTSPOT_NOTE_STUB,
                                     .object = read_blob_field(jvm, memory, blob, layout->name)};
    return (struct runtime_note){
        .kind = HOTSPOT_NOTE_COMPILED,
        .object = read_blob_field(jvm, memory, blob, layout->method),
        .detail = read_blob_field(jvm, memory, blob, layout->compile_id) << 32 |
                  (uint32_t)(blob - layout->cache_start),
        .position = (uint32_t)(address - blob),
    };
}

static void add_noted(struct jvm *jvm, runtime_memory *memory, const struct runtime_note *note,
                      bool is_return, GArray *frames)
{
    switch (note->kind) {
    case HOTSPOT_NOTE_INTERPRETED:
        add_interpreted(jvm, memory, note, frames);
        break;
    case HOTSPOT_NOTE_COMPILED:
    case HOTSPOT_NOTE_STUB:
        add_place(jvm, memory, note, is_return, frames);
        break;
    case HOTSPOT_NOTE_INTERPRETER:
        add_stub_named(jvm, "Interpreter", frames);
        break;
    case HOTSPOT_NOTE_CALL_STUB:
        add_stub_named(jvm, "call_stub", frames);
        break;
    case HOTSPOT_NOTE_RETURN_BARRIER:
        add_stub_named(jvm, "[frozen frames of a virtual thread]", frames);
        break;
    default:
        add_frame(frames, NULL, 0, EXECUTION_STUB);
        break;
    }
}

static bool name_frames(void *state, runtime_memory *memory, const struct runtime_sample *sample,
                        GArray *frames)
{
    struct jvm *jvm = state;
    size_t next_note = 0;
    for (uint32_t i = 0; i < sample->native_count && frames->len <= SESSION_DEPTH_MAX; i++) {
        const struct runtime_native *native = &sample->natives[i];
        if (!native->is_owned)
            continue;

        while (next_note < sample->note_count && sample->notes[next_note].frame < i)
            next_note++;
        bool is_noted = next_note < sample->note_count && sample->notes[next_note].frame == i;
        struct runtime_note note = is_noted
                                       ? sample->notes[next_note]
                                       : note_for_address(jvm, memory, native->runtime_address);

        guint first = frames->len;
        add_noted(jvm, memory, &note, native->is_return, frames);
        for (guint added = first; added < frames->len; added++)
            g_array_index(frames, struct runtime_frame, added).native = i;
    }
    return true;
}

/* The reader */

static void free_jvm(void *state)
{
    struct jvm *jvm = state;
    g_array_unref(jvm->named_stubs);
    g_hash_table_unref(jvm->methods);
    g_hash_table_unref(jvm->places);
    g_free(jvm);
}

static size_t cache_size(const void *state)
{
    return ((const struct jvm *)state)->cache_size;
}

static void *attach(const struct runtime_target *target, runtime_memory *memory, void *layout,
                    GError **error)
{
    struct jvm *jvm = g_new0(struct jvm, 1);
    jvm->functions = target->functions;
    jvm->named_stubs = g_array_new(false, false, sizeof(struct named_stub));
    g_array_set_clear_func(jvm->named_stubs, clear_named_stub);
    jvm->methods = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    jvm->places = g_hash_table_new_full(hash_place, are_places_equal, g_free, NULL);

    struct tables tables = {
        .target = target,
        .memory = memory,
        .numbers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        .field_types = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
    };
    bool is_described = describe(&tables, jvm, error);
    g_hash_table_unref(tables.numbers);
    g_hash_table_unref(tables.field_types);
    if (!is_described) {
        free_jvm(jvm);
        return NULL;
    }
    memcpy(layout, &jvm->layout, sizeof jvm->layout);
    return jvm;
}

static bool owns(const void *layout, uint64_t address, bool is_in_file)
{
    return hotspot_owns(layout, address, is_in_file);
}

static enum walker_step step(struct walker *walker, const void *layout)
{
    return hotspot_step(walker, layout);
}

static const struct runtime_reader reader = {
    .telltale_symbol = "gHotSpotVMStructs",
    .symbol_prefixes = (const char *const[]){"gHotSpotVM", NULL},
    .unknown_file = "[java]",
    .attach = attach,
    .free = free_jvm,
    .cache_size = cache_size,
    .supported = "use JDK 11, 17, 21 or 25",
    .owns = owns,
    .step = step,
    .name = name_frames,
};

/* Frames of a JVM that is not read */

/* On the way into compiled code, a return address is moved down the stack, and leaves a copy.
 * Returns the address just above that copy, or `sp` if there is none. */
static uint64_t skip_moved_return_address(const struct unwind_frame *frame,
                                          struct unwind_memory *memory, uint64_t sp, uint64_t fp)
{
    for (uint64_t at = sp; at < fp; at += WORD_SIZE) {
        uint64_t word;
        if (memory_read(memory, at, WORD_SIZE, &word) && word == frame->runtime_address)
            return at + WORD_SIZE;
    }
    return sp;
}

/* Compiled methods may keep no frame pointer, even those that make calls. If the frame were some
 * caller's, the way back to that caller would lie below it. */
static bool owns_frame(const struct unwind_request *request, const struct unwind_frame *frame,
                       struct unwind_memory *memory, uint64_t sp, uint64_t fp)
{
    return fp - sp <= SEARCHED_FRAME_MAX &&
           !unwind_holds_return_address(request, memory,
                                        skip_moved_return_address(frame, memory, sp, fp), fp);
}

/* The interpreter extends its caller's frame, and keeps the true end of that just below its own
 * frame pointer. */
static uint64_t caller_sp(const struct unwind_arch *arch, struct unwind_memory *memory,
                          uint64_t callee_fp, uint64_t sp)
{
    enum { EXTENSION_MAX = 4096 };
    uint64_t saved;
    bool is_extended = arch == &unwind_arch_x86_64 &&
                       memory_read(memory, callee_fp - WORD_SIZE, WORD_SIZE, &saved) &&
                       saved - sp <= EXTENSION_MAX;
    return is_extended ? saved : sp;
}

const struct runtime runtime_hotspot = {
    .id = RUNTIME_HOTSPOT,
    .language = "Java",
    .reader = &reader,
    .files = {"libjvm.so"},
    .frames = &(const struct unwind_runtime){.owns_frame = owns_frame, .caller_sp = caller_sp},
    .advice = "for the names and stacks of Java methods, run java with -XX:+PreserveFramePointer "
              "and -agentpath:" OPSIS_AGENT_DIR
              "/libjvmti_oprofile.so (or -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit)",
    .stack_advice = "for the callers of Java methods, add -XX:+PreserveFramePointer if it is not "
                    "there; even then, some of the interpreter's frames cannot be crossed",
};
