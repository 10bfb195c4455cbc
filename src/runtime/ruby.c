/* Ruby 3.1 to 3.4. Its frames are on the heap, where bpf/ruby.h notes them. This file learns the
 * layout from Ruby's code, names the frames as Ruby's own backtraces do, and places them. */
#include "runtime/bpf/ruby.h"

#include "base/array.h"
#include "base/cursor.h"
#include "base/error.h"
#include "base/text.h"
#include "runtime/accessor.h"
#include "runtime/known_code.h"
#include "runtime/native_function.h"
#include "runtime/notes.h"
#include "runtime/runs.h"
#include "runtime/walker.h"

enum { MINOR_OLDEST = 1, MINOR_NEWEST = 4 };

#define UNKNOWN_FILE "[ruby]"

enum { ID_TABLES_MAX = 8 };

struct ruby {
    struct ruby_layout layout;
    unsigned minor;
    bool is_first_line_tagged;
    uint64_t class_name, class_attached; /* offsets, if it has owners */

    /* Addresses of variables, one of which points to the table of the names of IDs. */
    uint64_t id_tables[ID_TABLES_MAX];

    /* Each run has a call of vm_exec(). That calls the interpreter's loop, or YJIT's code. */
    struct native_function run, loop;

    runtime_functions *functions;
    known_codes *codes; /* by a hash of the fingerprint or the ID, and the owner */
};

_Static_assert(sizeof(struct ruby_layout) <= RUNTIME_LAYOUT_SIZE, "the layout must fit");

/* Attaching. */

static bool read_version(struct ruby *self, const struct runtime_target *target,
                         runtime_memory *memory, GError **error)
{
    uint64_t version = runtime_target_address(target, "ruby_api_version");
    uint64_t patch_level = runtime_target_address(target, "ruby_patchlevel");
    unsigned major = (unsigned)runtime_memory_uint(memory, version, 4);
    self->minor = (unsigned)runtime_memory_uint(memory, version + 4, 4);
    if (major != 3 || self->minor < MINOR_OLDEST || self->minor > MINOR_NEWEST)
        return fail(error, ERROR_UNSUPPORTED, "Ruby %u.%u is not supported", major, self->minor);
    if ((int32_t)runtime_memory_uint(memory, patch_level, 4) < 0)
        return fail(error, ERROR_UNSUPPORTED, "previews of Ruby 3.%u are not supported",
                    self->minor);

    /* No exported function is simple enough to show these. */
    self->layout.frame_size = self->minor < 3 ? 64 : 56;
    self->layout.has_length_in_flags = self->minor < 2;
    self->layout.has_owners = self->minor >= 4;
    return true;
}

/* Returns the offset of the first member of that width that a function gets from the body of an
 * instruction sequence, or 0. */
static uint32_t learn_body_member(const struct runtime_target *target, runtime_memory *memory,
                                  const char *name, unsigned width)
{
    struct accessor accessor = accessor_of(target, memory, name);
    const struct access *member =
        accessor_find_through(&accessor, RUBY_SEQUENCE_BODY, width, RUBY_OBJECT_SIZE);
    bool fits = member != NULL && member->offset % 8 == 0 &&
                member->offset <= RUBY_BODY_READ_SIZE - 2 * sizeof(uint64_t);
    return fits ? (uint32_t)member->offset : 0;
}

static bool learn_body(struct ruby *self, const struct runtime_target *target,
                       runtime_memory *memory)
{
    uint32_t label = learn_body_member(target, memory, "rb_iseq_label", 8);
    uint32_t tagged_line = learn_body_member(target, memory, "rb_iseq_first_lineno", 8);
    uint32_t line = tagged_line ?: learn_body_member(target, memory, "rb_iseq_first_lineno", 4);
    uint32_t line_count = learn_body_member(target, memory, "rb_iseq_line_no", 4);
    self->is_first_line_tagged = tagged_line != 0;
    self->layout.body_label = label;
    self->layout.body_lines = line_count - RUBY_COUNT_AFTER_LINES;
    return label != 0 && line == label + RUBY_FIRST_LINE_AFTER_LABEL && line_count > line;
}

/* Returns the offset of the first pointer that a function gets from what follows a class, or 0. */
static uint64_t learn_class_member(const struct runtime_target *target, runtime_memory *memory,
                                   const char *name)
{
    struct accessor accessor = accessor_of(target, memory, name);
    const struct access *member = accessor_find(&accessor, FROM_ARGUMENT, 8, RUBY_OBJECT_SIZE);
    return member != NULL ? member->offset : 0;
}

static bool learn_classes(struct ruby *self, const struct runtime_target *target,
                          runtime_memory *memory)
{
    if (!self->layout.has_owners)
        return true;
    self->class_name = learn_class_member(target, memory, "rb_mod_name");
    self->class_attached = learn_class_member(target, memory, "rb_class_attached_object");
    return self->class_name != 0 && self->class_attached != 0;
}

/* Which of the variables that rb_id2str() reads is the table is told by what it holds, when a name
 * is needed. */
static bool learn_id_tables(struct ruby *self, const struct runtime_target *target,
                            runtime_memory *memory)
{
    struct accessor lookup = accessor_of(target, memory, "rb_id2str");
    size_t count = 0;
    for (size_t i = 0; i < lookup.count && count < ID_TABLES_MAX; i++) {
        if (lookup.accesses[i].width == sizeof(uint64_t) && lookup.accesses[i].runtime_address != 0)
            self->id_tables[count++] = lookup.accesses[i].runtime_address;
    }
    return count > 0;
}

static uint64_t size_of(struct code_range range)
{
    return range.end - range.start;
}

static struct code_range largest_callee(const struct runtime_target *target, runtime_memory *memory,
                                        struct code_range caller)
{
    struct code_range largest = {.start = 0, .end = 0};
    g_autoptr(GArray) callees = code_range_callees(target, memory, caller);
    ARRAY_FOR_EACH (struct code_range, callee, callees) {
        if (size_of(*callee) > size_of(largest))
            largest = *callee;
    }
    return largest;
}

/* The loop is never exported, but is by far the largest function that vm_exec() calls. From 3.3
 * vm_exec() is not exported either, and is the callee of rb_iseq_eval() that calls the loop. */
static bool learn_runners(struct ruby *self, const struct runtime_target *target,
                          runtime_memory *memory)
{
    enum { LOOP_SIZE_MIN = 8 << 10 };
    struct code_range run = code_range_of_export(target, "rb_vm_exec");
    struct code_range loop = largest_callee(target, memory, run);
    if (run.start == 0) {
        g_autoptr(GArray) candidates =
            code_range_callees(target, memory, code_range_of_export(target, "rb_iseq_eval"));
        ARRAY_FOR_EACH (struct code_range, candidate, candidates) {
            struct code_range largest = largest_callee(target, memory, *candidate);
            if (size_of(largest) > size_of(loop)) {
                run = *candidate;
                loop = largest;
            }
        }
    }
    self->run = native_function_read(memory, run);
    self->loop = native_function_read(memory, loop);
    return size_of(loop) >= LOOP_SIZE_MIN;
}

static bool learn_layout(struct ruby *self, const struct runtime_target *target,
                         runtime_memory *memory)
{
    struct code_range code = code_range_of_file(target, memory);
    struct accessor of_context = accessor_of(target, memory, "rb_block_given_p");
    self->layout.code_start = code.start;
    self->layout.code_end = code.end;
    return accessor_find_thread_local(&of_context, &self->layout.context) &&
           learn_body(self, target, memory) && learn_classes(self, target, memory) &&
           learn_id_tables(self, target, memory) && learn_runners(self, target, memory);
}

static void *attach(const struct runtime_target *target, runtime_memory *memory, void *layout,
                    GError **error)
{
    g_autofree struct ruby *self = g_new0(struct ruby, 1);
    if (!runtime_target_has_pointer(target, memory, "rb_cBasicObject") ||
        !read_version(self, target, memory, error))
        return NULL;
    if (!learn_layout(self, target, memory)) {
        fail(error, ERROR_UNSUPPORTED, "the code of this build of Ruby 3.%u is not understood",
             self->minor);
        return NULL;
    }
    self->functions = target->functions;
    self->codes = known_codes_new();
    memcpy(layout, &self->layout, sizeof self->layout);
    return g_steal_pointer(&self);
}

static void free_state(void *state)
{
    struct ruby *self = state;
    known_codes_free(self->codes);
    g_free(self);
}

static size_t cache_size(const void *state)
{
    const struct ruby *self = state;
    return known_codes_size(self->codes);
}

/* Objects. */

struct naming {
    struct ruby *self;
    runtime_memory *memory;
    struct walker *walker; /* for reading */
};

/* Returns NULL if the object is no string. */
static char *read_string(const struct naming *naming, uint64_t string)
{
    struct walker_text text = ruby_find_text(naming->walker, &naming->self->layout, string);
    GString *copy = text.address != 0 ? notes_read_text(naming->memory, text) : NULL;
    return copy != NULL ? g_string_free(copy, FALSE) : NULL;
}

/* Returns 0 if the object is no array, or is too short. */
static uint64_t read_element(const struct naming *naming, uint64_t array, uint64_t index)
{
    enum { LENGTH_SHIFT = 15, POINTER = 32 };
    uint64_t flags = ruby_read_object(naming->walker, array);
    const __u64 *object = naming->walker->at->words;
    uint64_t length = object[RUBY_OBJECT_LENGTH / 8], elements = object[POINTER / 8];
    if (flags & RUBY_ARRAY_IS_INSIDE) {
        length = flags >> LENGTH_SHIFT & (naming->self->minor < 2 ? 3 : 127);
        elements = array + RUBY_OBJECT_CONTENTS;
    }
    bool has_it = (flags & RUBY_TYPE_MASK) == RUBY_ARRAY && index < length;
    return has_it ? runtime_memory_word(naming->memory, elements + index * sizeof elements) : 0;
}

/* The table is an array of arrays, which have a string and a symbol for each serial number. */
static char *look_up_id(const struct naming *naming, uint64_t table_variable, uint64_t id)
{
    enum { SERIALS_PER_ARRAY = 512, OPERATORS_MAX = 512, SCOPE_BITS = 4 };
    uint64_t serial = id < OPERATORS_MAX ? id : id >> SCOPE_BITS;
    uint64_t table = runtime_memory_word(naming->memory, table_variable);
    uint64_t array = read_element(naming, table, serial / SERIALS_PER_ARRAY);
    return read_string(naming, read_element(naming, array, serial % SERIALS_PER_ARRAY * 2));
}

/* The ID of an operator of one character is that character. */
static char *read_name_of_id(const struct naming *naming, uint64_t id)
{
    for (size_t i = 0; i < ID_TABLES_MAX && naming->self->id_tables[i] != 0; i++) {
        g_autofree char *plus = look_up_id(naming, naming->self->id_tables[i], '+');
        if (g_strcmp0(plus, "+") == 0)
            return look_up_id(naming, naming->self->id_tables[i], id);
    }
    return NULL;
}

static bool is_class_or_module(uint64_t flags)
{
    return (flags & RUBY_TYPE_MASK) == RUBY_CLASS || (flags & RUBY_TYPE_MASK) == RUBY_MODULE;
}

/* Returns what goes before the name of one of an owner's methods: "Owner#", or "Owner." for a
 * singleton's. That is nothing if it has no lasting name, and NULL if it is gone. */
static char *read_prefix(const struct naming *naming, uint64_t owner)
{
    if (owner == 0)
        return g_strdup("");
    uint64_t flags = ruby_read_object(naming->walker, owner);
    if (!is_class_or_module(flags))
        return NULL;
    bool is_singleton = (flags & RUBY_TYPE_MASK) == RUBY_CLASS && (flags & RUBY_IS_SINGLETON);
    if (is_singleton)
        owner = runtime_memory_word(naming->memory, owner + naming->self->class_attached);
    if (!is_class_or_module(ruby_read_object(naming->walker, owner)))
        return g_strdup("");

    g_autofree char *name =
        read_string(naming, runtime_memory_word(naming->memory, owner + naming->self->class_name));
    bool is_lasting = name != NULL && *name != '\0' && *name != '#';
    return is_lasting ? g_strconcat(name, is_singleton ? "." : "#", NULL) : g_strdup("");
}

/* Lines. A body has an entry for each instruction whose line or events differ from those of the one
 * before. An index gives the *rank* of each word of bytecode: how many entries start at or before
 * it. The first words' ranks are listed, and the rest are in blocks, with a bit for each start. */

enum { LISTED_RANKS = 54, RANKS_PER_WORD = 9, RANK_BITS = 7 };
enum { RANKS_PER_BLOCK = 512, BLOCK_HEADER_WORDS = 2, BLOCK_WORDS = 10 };

static size_t words_of_index(uint32_t size)
{
    if (size <= LISTED_RANKS)
        return (size + RANKS_PER_WORD - 1) / RANKS_PER_WORD;
    size_t block_count = (size - LISTED_RANKS + RANKS_PER_BLOCK - 1) / RANKS_PER_BLOCK;
    return LISTED_RANKS / RANKS_PER_WORD + block_count * BLOCK_WORDS;
}

static uint32_t rank_at(const uint64_t *index, uint32_t position, uint32_t previous_rank)
{
    if (position < LISTED_RANKS)
        return index[position / RANKS_PER_WORD] >> position % RANKS_PER_WORD * RANK_BITS &
               ((1 << RANK_BITS) - 1);
    size_t rest = position - LISTED_RANKS, bit = rest % RANKS_PER_BLOCK;
    const uint64_t *block =
        &index[LISTED_RANKS / RANKS_PER_WORD + rest / RANKS_PER_BLOCK * BLOCK_WORDS];
    return previous_rank + (block[BLOCK_HEADER_WORDS + bit / 64] >> bit % 64 & 1);
}

/* Returns the rows for a body, or none if its table cannot be confirmed. */
static GArray *read_lines(const struct naming *naming, const __u64 *body)
{
    struct line_entry {
        int32_t line, node, events;
    };
    uint64_t at = naming->self->layout.body_lines;
    uint32_t size = record_int(body, RUBY_BODY_SIZE_IN_WORDS);
    uint32_t count = record_int(body, at + RUBY_COUNT_AFTER_LINES);
    GArray *rows = ARRAY_NEW(struct line_row);
    if (count == 0 || count > size || size > LINE_ROWS_MAX)
        return rows;

    size_t index_size = words_of_index(size) * sizeof(uint64_t);
    g_autofree struct line_entry *entries = g_new(struct line_entry, count);
    g_autofree uint64_t *index = g_malloc(index_size);
    if (!runtime_memory_read(naming->memory, record_word(body, at), entries,
                             count * sizeof *entries) ||
        (count > 1 &&
         !runtime_memory_read(naming->memory, record_word(body, at + RUBY_INDEX_AFTER_LINES), index,
                              index_size)))
        return rows;

    uint32_t rank = 0;
    for (uint32_t position = 0; position < size && rank <= count; position++) {
        rank = count > 1 ? rank_at(index, position, rank) : 1;
        line_rows_add(rows, position, rank > 0 && rank <= count ? entries[rank - 1].line : 0);
    }
    return rank == count ? rows : g_array_set_size(rows, 0);
}

/* Functions. */

static const char *const package_folders[] = {"/gems/", "/site_ruby/", "/vendor_ruby/", NULL};

static uint32_t flags_of(const char *path)
{
    static const char *const standard[] = {"/lib/ruby/", "/lib64/ruby/", "/share/ruby/",
                                           "-gnu/ruby/", "<internal:",   NULL};
    if (text_has_any(path, package_folders))
        return IMAGE_IS_LIBRARY | IMAGE_IS_PACKAGE;
    if (text_has_any(path, standard))
        return IMAGE_IS_LIBRARY;
    return g_str_has_prefix(path, "(eval") ? IMAGE_IS_EVALUATED : 0;
}

/* Returns the body of the sequence that a member of `body` points to, or 0. */
static uint64_t read_related_body(const struct naming *naming, uint64_t body, uint64_t after_lines)
{
    uint64_t member = body + naming->self->layout.body_lines + after_lines;
    uint64_t sequence = runtime_memory_word(naming->memory, member);
    return sequence != 0 ? runtime_memory_word(naming->memory, sequence + RUBY_SEQUENCE_BODY) : 0;
}

static char *read_label_at(const struct naming *naming, uint64_t body, uint64_t before_label)
{
    uint64_t member = body + naming->self->layout.body_label - before_label;
    return read_string(naming, runtime_memory_word(naming->memory, member));
}

/* From 3.4, a backtrace gives evaluated code the label of the code around it, and a method's name
 * its owner. A block's label ends with that name, as in "block (2 levels) in each". */
static char *read_qualified_label(const struct naming *naming, uint64_t body, uint64_t owner)
{
    enum { EVALUATED = 6, DEPTH_MAX = 16, PARENT_AFTER_LINES = 48, METHOD_AFTER_LINES = 56 };
    for (int i = 0; i < DEPTH_MAX && runtime_memory_uint(naming->memory, body, 4) == EVALUATED; i++)
        body = read_related_body(naming, body, PARENT_AFTER_LINES) ?: body;

    g_autofree char *label = read_label_at(naming, body, 0);
    g_autofree char *ending = read_label_at(naming, body, RUBY_METHOD_LABEL_BEFORE_LABEL);
    g_autofree char *method =
        read_label_at(naming, read_related_body(naming, body, METHOD_AFTER_LINES), 0);
    g_autofree char *prefix = read_prefix(naming, owner);
    if (label == NULL || ending == NULL || method == NULL || prefix == NULL)
        return NULL;
    if (!g_str_has_suffix(label, ending))
        return g_steal_pointer(&label);
    label[strlen(label) - strlen(ending)] = '\0';
    return g_strconcat(label, prefix, method, NULL);
}

/* Where the path is relative, as that of the program may be, the real one is more use. */
static char *read_path(const struct naming *naming, uint64_t path_or_pair)
{
    g_autofree char *path = read_string(naming, ruby_find_path(naming->walker, path_or_pair));
    g_autofree char *real = read_string(naming, read_element(naming, path_or_pair, 1));
    bool takes_real = path != NULL && *path != '/' && real != NULL && *real == '/';
    return takes_real ? g_steal_pointer(&real) : g_steal_pointer(&path);
}

/* `body` is the record of that at `address`. */
static const struct runtime_function *read_function(const struct naming *naming, uint64_t address,
                                                    const __u64 *body, uint64_t owner)
{
    const struct ruby *self = naming->self;
    uint64_t at = self->layout.body_label;
    g_autofree char *file = read_path(naming, record_word(body, at - RUBY_PATH_BEFORE_LABEL));
    g_autofree char *name = self->layout.has_owners ? read_qualified_label(naming, address, owner)
                                                    : read_label_at(naming, address, 0);
    if (file == NULL || name == NULL || *name == '\0')
        return NULL;

    int32_t line = (int32_t)record_int(body, at + RUBY_FIRST_LINE_AFTER_LABEL);
    struct runtime_function wanted = {
        .name = name,
        .file = *file != '\0' ? file : UNKNOWN_FILE,
        .first_line = (uint32_t)MAX(line, 0) >> self->is_first_line_tagged,
        .flags = flags_of(file),
    };
    return runtime_functions_get(self->functions, &wanted);
}

/* Returns the code of a note, whose function is NULL if it is gone. */
static struct known_code find_bytecode(const struct naming *naming, const struct runtime_note *note,
                                       uint64_t owner)
{
    struct ruby *self = naming->self;
    uint64_t key = hash_mix(note->detail, owner);
    struct known_code known = known_codes_find(self->codes, key);
    if (known.function != NULL ||
        !walker_read_record(naming->walker, note->object, RUBY_BODY_READ_SIZE) ||
        ruby_fingerprint(naming->walker, &self->layout, note->object) != note->detail)
        return known;

    const __u64 *body = naming->walker->at->buffer;
    known.function = read_function(naming, note->object, body, owner);
    if (known.function == NULL)
        return known;
    g_autoptr(GArray) rows = read_lines(naming, body);
    known.rows = (const void *)rows->data;
    known.row_count = rows->len;
    return known_codes_add(self->codes, key, known);
}

static const struct runtime_function *find_c_function(const struct naming *naming,
                                                      const struct runtime_note *note)
{
    struct ruby *self = naming->self;
    uint64_t key = hash_mix(hash_mix(0, note->detail), note->object);
    struct known_code known = known_codes_find(self->codes, key);
    if (known.function != NULL)
        return known.function;

    g_autofree char *method = read_name_of_id(naming, note->detail);
    g_autofree char *prefix = read_prefix(naming, note->object);
    if (method == NULL || *method == '\0' || prefix == NULL)
        return NULL;
    g_autofree char *name = g_strconcat(prefix, method, NULL);
    struct runtime_function wanted = {
        .name = name, .file = UNKNOWN_FILE, .flags = IMAGE_IS_LIBRARY};
    known.function = runtime_functions_get(self->functions, &wanted);
    return known.function != NULL ? known_codes_add(self->codes, key, known).function : NULL;
}

/* Frames. */

static bool may_run_frames(const void *state, const struct runtime_sample *sample, size_t index)
{
    const struct ruby *self = state;
    const struct runtime_native *native = &sample->natives[index];
    return native->is_owned || native_function_has(&self->loop, native) ||
           native_function_has(&self->run, native);
}

/* A run's runner is the innermost of YJIT's code, the loop and vm_exec() that it has. */
static void add_runners(const struct ruby *self, const struct runtime_sample *sample,
                        frame_runs *runs)
{
    bool is_run_placed = false;
    for (size_t i = 0; i < sample->native_count; i++) {
        bool may_run = may_run_frames(self, sample, i);
        bool ends_run = native_function_has(&self->run, &sample->natives[i]);
        if (may_run && !is_run_placed)
            runs_add_runner(runs, i);
        is_run_placed = (is_run_placed || may_run) && !ends_run;
    }
}

static bool name(void *state, runtime_memory *memory, const struct runtime_sample *sample,
                 GArray *frames)
{
    struct walker_host host;
    struct walker walker = walker_host_open(&host, memory);
    struct naming naming = {.self = state, .memory = memory, .walker = &walker};
    g_auto(frame_runs) runs = runs_begin(frames);
    add_runners(state, sample, &runs);

    /* YJIT's code brings its frame's position up to date only when it calls something. */
    bool is_in_yjit = sample->native_count > 0 && sample->natives[0].is_owned;
    uint64_t owner = 0;
    struct note_cursor notes = notes_of(sample);
    const struct runtime_note *note;
    while ((note = notes_take(&notes)) != NULL) {
        if (note->kind == RUBY_NOTE_END_OF_RUN)
            runs_end_run(&runs);
        if (note->kind == RUBY_NOTE_C_FUNCTION)
            runs_add_frame(&runs, find_c_function(&naming, note), 0);
        if (note->kind != RUBY_NOTE_BYTECODE)
            continue;

        const struct runtime_note *new_owner = notes_take_if(&notes, RUBY_NOTE_OWNER);
        owner = new_owner != NULL ? new_owner->object : owner;
        struct known_code code = find_bytecode(&naming, note, owner);
        bool has_line = note->position != RUBY_NO_POSITION && !(is_in_yjit && frames->len == 0);
        runs_add_frame(&runs, code.function,
                       has_line ? known_code_line(code, MAX(note->position, 1) - 1) : 0);
    }
    return runs_place(&runs, sample);
}

static bool owns(const void *layout, uint64_t address, bool is_in_file)
{
    return ruby_owns(layout, address, is_in_file);
}

static enum walker_step step(struct walker *walker, const void *layout)
{
    return ruby_step(walker, layout);
}

static enum walker_turn capture(struct walker *walker, const void *layout)
{
    return ruby_capture(walker, layout);
}

static const char *const symbol_prefixes[] = {
    "ruby_api_version", "ruby_patchlevel",
    "rb_block_given_p", "rb_iseq_",
    "rb_vm_exec",       "rb_id2str",
    "rb_mod_name",      "rb_class_attached_object",
    "rb_cBasicObject",  NULL,
};

static const struct runtime_reader reader = {
    .telltale_symbol = "rb_iseq_eval",
    .symbol_prefixes = symbol_prefixes,
    .unknown_file = UNKNOWN_FILE,
    .attach = attach,
    .free = free_state,
    .cache_size = cache_size,
    .supported = "use Ruby 3.1 to 3.4",
    .owns = owns,
    .step = step,
    .capture = capture,
    .thread_frame_min = 128 << 10, /* before 3.3, the stack of control frames is inside it */
    .has_thread_locals = true,
    .may_run_frames = may_run_frames,
    .name = name,
};

const struct runtime runtime_ruby = {
    .id = RUNTIME_RUBY,
    .language = "Ruby",
    .reader = &reader,
    .package_folders = package_folders,
    .files = {"ruby", "ruby[0-9]*", "libruby*"},
    .advice = "to name what YJIT has compiled, run ruby 3.3 or later with --yjit-perf",
};
