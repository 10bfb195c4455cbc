/* Perl 5.32 and later. Its frames are on the heap, where bpf/perl.h notes them. This file learns
 * the layout from Perl's code and tables, names the frames, and places them. */
#include "runtime/bpf/perl.h"

#include "base/array.h"
#include "base/error.h"
#include "base/text.h"
#include "runtime/accessor.h"
#include "runtime/known_code.h"
#include "runtime/native_function.h"
#include "runtime/notes.h"
#include "runtime/runs.h"
#include "runtime/walker.h"

enum { VERSION_OLDEST = 32 };

#define UNKNOWN_FILE "[perl]"
#define LOOP_SYMBOL "Perl_runops_standard"

/* The native functions that tell where frames go. */
enum { STANDARD_LOOP, DEBUG_LOOP, PARSER, PROGRAM_RUNNER, LANDMARKS };
static const char *const landmark_names[LANDMARKS] = {LOOP_SYMBOL, "Perl_runops_debug",
                                                      "perl_parse", "perl_run"};

struct perl {
    struct perl_layout layout;
    unsigned scope_op; /* that type */
    struct native_function landmarks[LANDMARKS];

    /* Of code_range. An eval in a sub that C has called needs a place for exceptions to return to,
     * so one of these functions starts a second loop, which takes over the run of the first. */
    GArray *catchers;

    runtime_functions *functions;
    known_codes *codes; /* by a frame's key, and by that with its op; each has one row */
};

_Static_assert(sizeof(struct perl_layout) <= RUNTIME_LAYOUT_SIZE, "the layout must fit");

/* Attaching. */

/* Returns the offset of the first pointer that a function gets from the interpreter, or 0. */
static uint64_t learn_member(const struct runtime_target *target, runtime_memory *memory,
                             const char *name)
{
    struct accessor accessor = accessor_of(target, memory, name);
    const struct access *member = accessor_find(&accessor, FROM_ARGUMENT, sizeof(__u64), 0);
    return member != NULL ? member->offset : 0;
}

/* Perl_set_context() gives a thread its interpreter: from 5.36 in a thread-local variable, and
 * before only under a key. */
static bool learn_interpreter(const struct runtime_target *target, runtime_memory *memory,
                              struct thread_local_variable *variable)
{
    struct accessor setter = accessor_of(target, memory, "Perl_set_context");
    if (runtime_target_address(target, "PL_current_context") != 0)
        return accessor_find_thread_local(&setter, variable);

    *variable = (struct thread_local_variable){.kind = THREAD_LOCAL_KEY};
    for (size_t i = 0; i < setter.count && variable->offset == 0; i++) {
        if (setter.accesses[i].width == sizeof(uint32_t))
            variable->offset = setter.accesses[i].runtime_address;
    }
    return variable->offset != 0;
}

static bool learn_variables(const struct runtime_target *target, runtime_memory *memory,
                            struct perl_layout *layout)
{
    layout->is_threaded = runtime_target_address(target, "PL_thr_key") != 0;
    if (layout->is_threaded) {
        layout->op = learn_member(target, memory, LOOP_SYMBOL);
        layout->statement = learn_member(target, memory, "Perl_ckwarn");
        layout->stack = learn_member(target, memory, "Perl_block_gimme");
    } else {
        layout->op = runtime_target_address(target, "PL_op");
        layout->statement = runtime_target_address(target, "PL_curcop");
        layout->stack = runtime_target_address(target, "PL_curstackinfo");
    }
    return layout->op != 0 && layout->statement != 0 && layout->stack != 0 &&
           (!layout->is_threaded || learn_interpreter(target, memory, &layout->interpreter));
}

/* Perl_block_gimme() gets the second byte of the innermost sub's context. */
static bool learn_context_size(const struct runtime_target *target, runtime_memory *memory,
                               struct perl_layout *layout)
{
    enum { SIZE_LIMIT = 256 };
    struct accessor getter = accessor_of(target, memory, "Perl_block_gimme");
    for (size_t i = 0; i < getter.count; i++) {
        const struct access *byte = &getter.accesses[i];
        if (byte->width != 1 || byte->offset % 8 != 1 || byte->offset < PERL_CONTEXT_READ_SIZE ||
            byte->offset >= SIZE_LIMIT || byte->origin < 0)
            continue;
        const struct access *contexts = &getter.accesses[byte->origin];
        const struct access *top = accessor_find(&getter, contexts->origin, 4, PERL_STACK_TOP_SUB);
        layout->context_size = (__u32)byte->offset - 1;
        return contexts->offset == PERL_STACK_CONTEXTS && top != NULL &&
               top->offset == PERL_STACK_TOP_SUB;
    }
    return false;
}

/* Returns the type of the op that has this name, or 0. */
static uint16_t find_op(const struct runtime_target *target, runtime_memory *memory,
                        const char *name)
{
    struct code_range table = code_range_of_export(target, "PL_op_name");
    uint64_t count = MIN((table.end - table.start) / sizeof(uint64_t), PERL_OP_TYPE_MASK);
    g_autoptr(GString) text = g_string_new(NULL);
    for (uint64_t type = 0; type < count; type++) {
        uint64_t address = runtime_memory_word(memory, table.start + type * sizeof address);
        if (runtime_memory_string(memory, address, strlen(name), text) &&
            g_str_equal(text->str, name))
            return (uint16_t)type;
    }
    return 0;
}

/* Returns the address of the function that runs an eval of a block, or 0. */
static uint64_t find_eval_function(const struct runtime_target *target, runtime_memory *memory)
{
    uint64_t table = runtime_target_address(target, "PL_ppaddr");
    uint64_t type = find_op(target, memory, "entertry");
    return type != 0 ? runtime_memory_word(memory, table + type * sizeof table) : 0;
}

static bool learn_layout(const struct runtime_target *target, runtime_memory *memory,
                         unsigned version, struct perl_layout *layout)
{
    layout->has_hash_names_in_body = version >= 36;
    layout->statement_ops[0] = find_op(target, memory, "nextstate");
    layout->statement_ops[1] = find_op(target, memory, "dbstate");
    return layout->statement_ops[0] != 0 && layout->statement_ops[1] != 0 &&
           learn_variables(target, memory, layout) && learn_context_size(target, memory, layout);
}

static void *attach(const struct runtime_target *target, runtime_memory *memory, void *layout,
                    GError **error)
{
    /* The table of ops cannot be read until the file has been loaded and relocated. */
    uint64_t eval_function = find_eval_function(target, memory);
    if (eval_function == 0)
        return NULL;

    uint64_t version_address = runtime_target_address(target, "PL_version");
    unsigned version = (unsigned)runtime_memory_uint(memory, version_address, 1);
    if (version < VERSION_OLDEST) {
        fail(error, ERROR_UNSUPPORTED, "Perl before 5.%u is not supported", VERSION_OLDEST);
        return NULL;
    }
    if (!learn_layout(target, memory, version, layout)) {
        if (runtime_target_has_pointer(target, memory, "PL_curinterp"))
            fail(error, ERROR_UNSUPPORTED, "the code of this build of Perl 5.%u is not understood",
                 version);
        return NULL;
    }

    struct perl *self = g_new(struct perl, 1);
    *self = (struct perl){
        .layout = *(struct perl_layout *)layout,
        .scope_op = find_op(target, memory, "scope"),
        .catchers =
            code_range_callees(target, memory, code_range_around(target, memory, eval_function)),
        .functions = target->functions,
        .codes = known_codes_new(),
    };
    for (size_t i = 0; i < LANDMARKS; i++)
        self->landmarks[i] =
            native_function_read(memory, code_range_of_export(target, landmark_names[i]));
    return self;
}

static void free_state(void *state)
{
    struct perl *self = state;
    g_array_unref(self->catchers);
    known_codes_free(self->codes);
    g_free(self);
}

static size_t cache_size(const void *state)
{
    const struct perl *self = state;
    return known_codes_size(self->codes);
}

/* Functions. */

struct naming {
    struct perl *self;
    runtime_memory *memory;
    struct note_cursor notes;
    const struct runtime_note *code, *frame; /* the last of each */
};

typedef struct {
    char *texts[PERL_TEXTS];
    uint32_t line, first_line;
} description;

static void description_clear(description *self)
{
    for (size_t i = 0; i < PERL_TEXTS; i++)
        g_clear_pointer(&self->texts[i], g_free);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(description, description_clear)

/* Takes over `bytes`, which may be NULL, and returns the frame's text of that index; or NULL. Perl
 * keeps a name in Latin-1 if it can. Without threads, a path is the name of a glob, after "_<". */
static char *decode_text(const struct perl *self, size_t index, GString *bytes)
{
    enum { IS_UTF8 = 1, FILE_PREFIX_SIZE = 2, KEY_SUFFIX_SIZE = 2 };
    g_autoptr(GString) text = bytes;
    if (text == NULL || (text->len > 0 && memchr(text->str, '\0', text->len) == NULL))
        return NULL;
    if (index == PERL_FILE && self->layout.is_threaded)
        return g_strdup(text->str);
    if (index == PERL_FILE)
        return g_str_has_prefix(text->str, "_<") ? g_strdup(text->str + FILE_PREFIX_SIZE) : NULL;
    if (text->len < KEY_SUFFIX_SIZE || text->str[text->len - 1] & IS_UTF8)
        return g_strdup(text->str);
    return g_convert(text->str, -1, "UTF-8", "ISO-8859-1", NULL, NULL, NULL);
}

static bool is_complete(const description *found)
{
    return found->texts[PERL_FILE] != NULL && found->texts[PERL_PACKAGE] != NULL &&
           found->texts[PERL_NAME] != NULL;
}

static bool take_description(struct naming *naming, description *noted)
{
    const struct runtime_note *note = notes_take_if(&naming->notes, PERL_NOTE_TEXTS);
    if (note == NULL)
        return false;
    noted->line = note->position;
    noted->first_line = (uint32_t)note->detail;
    for (size_t i = 0; i < PERL_TEXTS; i++)
        noted->texts[i] = decode_text(naming->self, i, notes_take_text(&naming->notes));
    return is_complete(noted);
}

/* Reads the frame's statement, and returns whether it is still the one that was noted. */
static bool read_statement(const struct naming *naming, struct walker *walker)
{
    return perl_read_statement(walker, &naming->self->layout, naming->frame->object) &&
           perl_last_frame(walker)->serial == naming->frame->position;
}

/* Fails unless the frame's statement and sub are still there. */
static bool read_description(const struct naming *naming, description *read)
{
    const struct perl_layout *layout = &naming->self->layout;
    struct walker_host host;
    struct walker walker = walker_host_open(&host, naming->memory);
    struct perl_frame *frame = perl_last_frame(&walker);
    *frame = (struct perl_frame){.code_key = naming->code->detail};
    if (naming->code->object != 0)
        perl_read_sub(&walker, naming->code->object);
    if (frame->code_key != naming->code->detail || !read_statement(naming, &walker))
        return false;

    description_clear(read);
    perl_find_texts(&walker, layout);
    for (size_t i = 0; i < PERL_TEXTS; i++) {
        if (i == PERL_FILE && layout->is_threaded) {
            g_autoptr(GString) path = g_string_new(NULL);
            if (runtime_memory_string(naming->memory, frame->file, RUNTIME_TEXT_MAX, path))
                read->texts[i] = g_strdup(path->str);
        } else {
            read->texts[i] =
                decode_text(naming->self, i, notes_read_text(naming->memory, frame->texts[i]));
        }
    }
    read->line = (uint32_t)frame->line;
    read->first_line = perl_read_first_line(&walker, layout);
    return is_complete(read);
}

static const char *const package_folders[] = {
    "/site_perl/",   "/vendor_perl/", "/lib/perl5/",        "/lib64/perl5/",
    "/share/perl5/", "-gnu/perl5/",   "/local/share/perl/", NULL,
};

static uint32_t flags_of(const char *path)
{
    static const char *const core[] = {"/perl/5.", "/perl-base/", "/core_perl/", "/lib/5.", NULL};
    if (text_has_any(path, package_folders))
        return IMAGE_IS_LIBRARY | IMAGE_IS_PACKAGE;
    if (text_has_any(path, core))
        return IMAGE_IS_LIBRARY;
    return g_str_has_prefix(path, "(eval ") ? IMAGE_IS_EVALUATED : 0;
}

/* Returns NULL for a sub that has no name, as it may have none while its package is deleted. */
static char *name_of(uint64_t code_key, const description *of)
{
    const char *package = of->texts[PERL_PACKAGE], *name = of->texts[PERL_NAME];
    switch (code_key) {
    case PERL_PROGRAM:
        return g_strdup("(main)");
    case PERL_STRING:
        return g_strdup("(eval)");
    case PERL_REQUIRED_FILE:
        return g_strdup("(require)");
    default:
        return *name != '\0' ? g_strconcat(package, *package != '\0' ? "::" : "", name, NULL)
                             : NULL;
    }
}

static const struct runtime_function *get_function(const struct naming *naming,
                                                   const description *of)
{
    g_autofree char *name = name_of(naming->code->detail, of);
    const char *file = of->texts[PERL_FILE];
    struct runtime_function wanted = {
        .name = name,
        .file = *file != '\0' ? file : UNKNOWN_FILE,
        .first_line = of->first_line,
        .flags = flags_of(file),
    };
    return name != NULL ? runtime_functions_get(naming->self->functions, &wanted) : NULL;
}

/* Lines. The current statement is the last that was begun, which is not always the one that the
 * running op is in. Where a block needs no scope of its own, as in `if (...) { f() }`, the op of
 * its statement is never run, so the current one stays the `if`. And a loop's condition is run
 * after the last statement of its body. So the op's statement is looked for in the tree of ops. */

struct op_search {
    const struct naming *naming;
    unsigned ops_left;
};

static uint64_t sibling_of(runtime_memory *memory, uint64_t op)
{
    enum { HAS_SIBLING = 1 << 14 };
    bool has_sibling = runtime_memory_uint(memory, op + PERL_OP_TYPE, 2) & HAS_SIBLING;
    return has_sibling ? runtime_memory_word(memory, op + PERL_OP_SIBLING) : 0;
}

static unsigned type_of(runtime_memory *memory, uint64_t op)
{
    return runtime_memory_uint(memory, op + PERL_OP_TYPE, 2) & PERL_OP_TYPE_MASK;
}

/* Whether it is a statement's op that the compiler has taken out of the order of running. */
static bool is_unrun_statement(const struct naming *naming, uint64_t op)
{
    enum { NULL_OP = 0 };
    return type_of(naming->memory, op) == NULL_OP &&
           runtime_memory_word(naming->memory, op + PERL_OP_FORMER_TYPE) ==
               naming->self->layout.statement_ops[0];
}

static bool is_statement(const struct naming *naming, uint64_t op)
{
    unsigned type = type_of(naming->memory, op);
    const __u16 *statement_ops = naming->self->layout.statement_ops;
    return type == statement_ops[0] || type == statement_ops[1] || is_unrun_statement(naming, op);
}

static bool is_op_of_frame(const struct naming *naming, uint64_t op)
{
    if (naming->frame->kind == PERL_NOTE_INNERMOST_FRAME)
        return op == naming->frame->detail;
    return runtime_memory_word(naming->memory, op + PERL_OP_NEXT) == naming->frame->detail &&
           type_of(naming->memory, op) != naming->self->scope_op;
}

/* If the frame's op is in the tree of `op`, returns the last statement that is not run on the way
 * there, or else `statement`. Otherwise returns 0. */
/* NOLINTNEXTLINE(misc-no-recursion): `ops_left` bounds it */
static uint64_t search_ops(struct op_search *search, uint64_t op, uint64_t statement)
{
    enum { HAS_CHILDREN = 4 };
    const struct naming *naming = search->naming;
    runtime_memory *memory = naming->memory;
    if (is_op_of_frame(naming, op))
        return statement;
    if (!(runtime_memory_uint(memory, op + PERL_OP_FLAGS, 1) & HAS_CHILDREN))
        return 0;

    uint64_t found = 0;
    for (uint64_t child = runtime_memory_word(memory, op + PERL_OP_FIRST_CHILD);
         child != 0 && found == 0 && search->ops_left > 0; child = sibling_of(memory, child)) {
        search->ops_left--;
        if (is_unrun_statement(naming, child))
            statement = child;
        found = search_ops(search, child, statement);
    }
    return found;
}

/* An op's last sibling points to their parent. Returns 0 for a root, or once the search is over. */
static uint64_t parent_of(struct op_search *search, uint64_t op)
{
    runtime_memory *memory = search->naming->memory;
    for (; search->ops_left > 0; search->ops_left--) {
        uint64_t sibling = sibling_of(memory, op);
        if (sibling == 0) {
            search->ops_left--;
            return runtime_memory_word(memory, op + PERL_OP_SIBLING);
        }
        op = sibling;
    }
    return 0;
}

/* Returns the last statement among the children of `parent` that come before `op`, or 0. */
static uint64_t statement_before(struct op_search *search, uint64_t parent, uint64_t op)
{
    runtime_memory *memory = search->naming->memory;
    uint64_t found = 0;
    for (uint64_t child = runtime_memory_word(memory, parent + PERL_OP_FIRST_CHILD);
         child != 0 && child != op && search->ops_left > 0; child = sibling_of(memory, child)) {
        search->ops_left--;
        found = is_statement(search->naming, child) ? child : found;
    }
    return search->ops_left > 0 ? found : 0;
}

static bool is_inside(struct op_search *search, uint64_t op, uint64_t tree)
{
    while (op != 0 && op != tree)
        op = parent_of(search, op);
    return op == tree;
}

/* If the frame's op is in a statement that has the current one inside it, as that of a loop has its
 * body, returns that. Otherwise returns 0. */
static uint64_t search_outwards(struct op_search *search)
{
    const struct runtime_note *frame = search->naming->frame;
    for (uint64_t op = frame->detail, parent; (parent = parent_of(search, op)) != 0; op = parent) {
        uint64_t statement = statement_before(search, parent, op);
        if (statement != 0)
            return is_inside(search, frame->object, op) ? statement : 0;
    }
    return 0;
}

/* Returns the line of the frame's op, or 0 if its statement is gone. */
static uint32_t read_line_of_op(const struct naming *naming)
{
    enum { TREE_OPS_MAX = 1024, OUTWARD_OPS_MAX = 8192 };
    struct walker_host host;
    struct walker walker = walker_host_open(&host, naming->memory);
    if (!read_statement(naming, &walker))
        return 0;
    uint64_t statement = naming->frame->object, tree = sibling_of(naming->memory, statement);
    struct op_search inwards = {.naming = naming, .ops_left = TREE_OPS_MAX};
    struct op_search outwards = {.naming = naming, .ops_left = OUTWARD_OPS_MAX};
    uint64_t inner = tree != 0 ? search_ops(&inwards, tree, statement) : 0;
    statement = inner ?: search_outwards(&outwards) ?: statement;
    return (uint32_t)runtime_memory_uint(naming->memory, statement + PERL_STATEMENT_LINE, 4);
}

/* Frames. */

struct place {
    const struct runtime_function *function; /* or NULL */
    uint32_t line;
};

static struct place recall(const struct perl *self, uint64_t key)
{
    struct known_code known = known_codes_find(self->codes, key);
    return (struct place){.function = known.function, .line = known_code_line(known, 0)};
}

static void remember(const struct perl *self, uint64_t key, struct place place)
{
    struct line_row row = {.offset = 0, .line = place.line};
    struct known_code code = {.function = place.function, .rows = &row, .row_count = 1};
    if (place.function != NULL)
        known_codes_add(self->codes, key, code);
}

static struct place describe_statement(struct naming *naming)
{
    g_auto(description) found = {.line = 0};
    if (!take_description(naming, &found) && !read_description(naming, &found))
        return (struct place){.function = NULL};
    return (struct place){.function = get_function(naming, &found), .line = found.line};
}

static struct place find_place(struct naming *naming)
{
    const struct runtime_note *frame = naming->frame;
    if (frame->kind == PERL_NOTE_COMPILING_FRAME)
        return describe_statement(naming);

    uint64_t key = perl_frame_key(naming->code->detail, frame->object, frame->position);
    struct place place = recall(naming->self, key);
    if (place.function == NULL) {
        place = describe_statement(naming);
        remember(naming->self, key, place);
    }
    if (frame->kind == PERL_NOTE_FRAME_WITHOUT_LINE)
        return (struct place){.function = place.function, .line = 0};
    if (place.function == NULL || frame->detail == 0)
        return place;

    uint64_t key_of_op = hash_mix(hash_mix(key, frame->kind), frame->detail);
    struct place of_op = recall(naming->self, key_of_op);
    if (of_op.function != NULL)
        return of_op;
    place.line = read_line_of_op(naming) ?: place.line;
    remember(naming->self, key_of_op, place);
    return place;
}

static bool is_in(const struct perl *self, unsigned landmark, const struct runtime_native *native)
{
    return native_function_has(&self->landmarks[landmark], native);
}

static bool is_catcher(const struct perl *self, const struct runtime_native *native)
{
    ARRAY_FOR_EACH (struct code_range, catcher, self->catchers) {
        if (code_range_has(*catcher, native->runtime_address - native->is_return))
            return true;
    }
    return false;
}

static bool may_run_frames(const void *state, const struct runtime_sample *sample, size_t index)
{
    for (unsigned landmark = 0; landmark < LANDMARKS; landmark++) {
        if (is_in(state, landmark, &sample->natives[index]))
            return true;
    }
    return false;
}

/* The parser counts as the runner of a program that it is compiling, and perl_run() as that of one
 * whose loop an exception has left. Returns whether the thread may be running the program: a
 * further thread is not, nor is one that runs END blocks, nor a server that only calls subs. */
static bool add_runners(const struct perl *self, const struct runtime_sample *sample,
                        frame_runs *runs)
{
    bool runs_program = !sample->is_whole, is_taken_over = false;
    for (size_t i = 0; i < sample->native_count; i++) {
        const struct runtime_native *native = &sample->natives[i];
        runs_program |= is_in(self, PARSER, native) || is_in(self, PROGRAM_RUNNER, native);
        bool has_called_loop = is_in(self, PROGRAM_RUNNER, native) && runs->runners->len > 0;
        if (!may_run_frames(self, sample, i) || has_called_loop)
            continue;
        if (!is_taken_over)
            runs_add_runner(runs, i);
        is_taken_over = i + 1 < sample->native_count && is_catcher(self, native + 1);
    }
    return runs_program;
}

static bool name(void *state, runtime_memory *memory, const struct runtime_sample *sample,
                 GArray *frames)
{
    struct naming naming = {.self = state, .memory = memory, .notes = notes_of(sample)};
    g_auto(frame_runs) runs = runs_begin(frames);
    bool runs_program = add_runners(state, sample, &runs);

    const struct runtime_note *note;
    while ((note = notes_take(&naming.notes)) != NULL) {
        if (note->kind == PERL_NOTE_CODE && note->detail == PERL_PROGRAM && !runs_program)
            break;
        if (note->kind == PERL_NOTE_CODE) {
            naming.code = note;
        } else if (note->kind == PERL_NOTE_END_OF_RUN) {
            runs_end_run(&runs);
        } else if (note->kind != PERL_NOTE_TEXTS && naming.code != NULL) {
            naming.frame = note;
            struct place place = find_place(&naming);
            runs_add_frame(&runs, place.function, place.line);
        }
    }
    return runs_place(&runs, sample);
}

static enum walker_turn capture(struct walker *walker, const void *layout)
{
    return perl_capture(walker, layout);
}

static const char *const symbol_prefixes[] = {
    "PL_cur",     "PL_op",        "PL_ppaddr",        "PL_thr_key",       "PL_version",  "perl_run",
    "perl_parse", "Perl_runops_", "Perl_set_context", "Perl_block_gimme", "Perl_ckwarn", NULL,
};

static const struct runtime_reader reader = {
    .telltale_symbol = LOOP_SYMBOL,
    .symbol_prefixes = symbol_prefixes,
    .unknown_file = UNKNOWN_FILE,
    .attach = attach,
    .free = free_state,
    .cache_size = cache_size,
    .supported = "use a standard build of Perl 5.32 or later",
    .capture = capture,
    .has_thread_locals = true,
    .may_run_frames = may_run_frames,
    .name = name,
};

const struct runtime runtime_perl = {
    .id = RUNTIME_PERL,
    .language = "Perl",
    .reader = &reader,
    .package_folders = package_folders,
    .files = {"perl", "perl5*", "libperl*"},
};
