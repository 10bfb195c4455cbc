#include "track/jit_names.h"

#include "base/error.h"
#include "base/file.h"
#include "base/timespan.h"
#include "jit/log.h"

#include <fcntl.h>

/* They bound the descriptors that one process, or one line of forks, can make us hold. */
enum { SOURCES_MAX = 8, ANCESTORS_MAX = 8 };

/* A larger function is named, but its code is not kept. */
enum { KEPT_CODE_MAX = 1 << 20 };

/* What a scribe has been given of a load. */
enum { GIVEN_NAME, GIVEN_BYTES };

struct jit_source {
    jit_log *log;
    bool is_map;
    uint64_t inode;
    struct code_image *image;
};

struct jit_names {
    unsigned holders, ancestors;
    jit_names *parent;
    uint64_t fork_ns;
    GPtrArray *sources;             /* dumps first, since they know more than a map */
    struct task_jit_file directory; /* where a map may yet appear, unless its `fd` is -1 */
    char *problem;
};

static void free_source(void *data)
{
    struct jit_source *source = data;
    jit_log_free(source->log);
    code_image_free(source->image);
    g_free(source);
}

jit_names *jit_names_new(jit_names *parent, uint64_t fork_ns)
{
    jit_names *names = g_new(jit_names, 1);
    *names = (jit_names){1, .fork_ns = fork_ns, g_ptr_array_new_with_free_func(free_source),
                         .directory.fd = -1};
    if (parent != NULL && parent->ancestors < ANCESTORS_MAX) {
        names->parent = jit_names_ref(parent);
        names->ancestors = parent->ancestors + 1;
    }
    return names;
}

jit_names *jit_names_ref(jit_names *names)
{
    if (names != NULL)
        names->holders++;
    return names;
}

void jit_names_unref(jit_names *names)
{
    for (jit_names *parent; names != NULL && --names->holders == 0; names = parent) {
        parent = names->parent;
        g_ptr_array_unref(names->sources);
        file_close(&names->directory.fd);
        g_free(names->problem);
        g_free(names);
    }
}

static void set_problem(jit_names *names, const char *text)
{
    g_free(names->problem);
    names->problem = g_strdup(text);
}

static void add_source(jit_names *names, int fd, enum jit_log_kind kind, const char *path)
{
    struct stat status = {0};
    bool is_wanted = fstat(fd, &status) == 0 && names->sources->len < SOURCES_MAX;
    for (unsigned i = 0; i < names->sources->len; i++) {
        const struct jit_source *other = names->sources->pdata[i];
        is_wanted &= other->inode != status.st_ino || !g_str_equal(other->image->path, path);
    }
    if (!is_wanted) {
        file_close(&fd);
        return;
    }

    struct jit_source source = {jit_log_new(fd, kind, path), kind == JIT_MAP, status.st_ino,
                                code_image_new(IMAGE_JIT, path)};
    source.image->tag = g_random_int();
    g_ptr_array_insert(names->sources, source.is_map ? -1 : 0, g_memdup2(&source, sizeof source));
}

/* Anyone may put anything in /tmp, and a map outlives the process that wrote it. */
static const char *objection_to(const struct stat *status, const struct task_jit_file *directory)
{
    if (!S_ISREG(status->st_mode))
        return "it is not a regular file";
    if (status->st_uid != directory->owner)
        return "its owner is not the user that the process runs as";
    if (timespec_to_ns(status->st_mtim) < directory->started_unix_ns)
        return "it is older than the process";
    return NULL;
}

static void seek_map(jit_names *names)
{
    struct task_jit_file *directory = &names->directory;
    g_autofree char *name = g_strdup_printf("perf-%u.map", directory->inner_pid);
    struct stat status;
    auto_fd handle = openat(directory->fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (handle < 0 || fstat(handle, &status) != 0)
        return;

    g_autofree char *path = g_strconcat("/tmp/", name, NULL);
    g_autofree char *way = file_path_of(handle);
    const char *objection = objection_to(&status, directory);
    int fd = objection == NULL ? file_open_regular(way, &status, NULL) : -1;
    g_autofree char *problem =
        fd >= 0 ? NULL
                : g_strdup_printf(
                      "%s was skipped: %s; remove it, so that the runtime can write its own", path,
                      objection ?: "it cannot be read");
    set_problem(names, problem);
    if (fd >= 0) {
        add_source(names, fd, JIT_MAP, path);
        file_close(&directory->fd);
    }
}

void jit_names_add(jit_names *names, const struct task_event *event)
{
    if (event->jit.fd < 0) {
        set_problem(names, event->text);
    } else if (event->type == TASK_JIT_DUMP) {
        add_source(names, event->jit.fd, JIT_DUMP, event->text);
    } else {
        file_close(&names->directory.fd);
        names->directory = event->jit;
        seek_map(names);
    }
}

static uint64_t poll_own(jit_names *names, bool is_final)
{
    uint64_t version = 0;
    if (names->directory.fd >= 0)
        seek_map(names);

    for (unsigned i = 0; i < names->sources->len; i++) {
        const struct jit_source *source = names->sources->pdata[i];
        g_autoptr(GError) error = NULL;
        if (!(is_final ? jit_log_finish : jit_log_poll)(source->log, &error))
            set_problem(names, error->message);
        version += jit_log_count(source->log) +
                   (source->is_map ? 0 : jit_log_complete_ns(source->log) / 2);
    }
    return version;
}

uint64_t jit_names_poll(jit_names *names, bool is_final)
{
    uint64_t version = poll_own(names, is_final);
    while ((names = names->parent) != NULL)
        version += poll_own(names, false);
    return version;
}

bool jit_names_exist(const jit_names *names)
{
    while (names != NULL && names->sources->len == 0)
        names = names->parent;
    return names != NULL;
}

bool jit_names_are_timed(const jit_names *names)
{
    return names->sources->len > 0 && !((struct jit_source *)names->sources->pdata[0])->is_map;
}

uint64_t jit_names_complete_ns(const jit_names *names)
{
    uint64_t complete_ns = jit_names_are_timed(names) && names->parent == NULL ? UINT64_MAX : 0;
    for (unsigned i = 0; i < names->sources->len; i++)
        complete_ns = MIN(
            complete_ns, jit_log_complete_ns(((struct jit_source *)names->sources->pdata[i])->log));
    return complete_ns;
}

const char *jit_names_problem(const jit_names *names)
{
    return names->problem;
}

struct jit_piece jit_names_find(const jit_names *names, uint64_t runtime_address, uint64_t time_ns)
{
    for (; names != NULL; time_ns = names->fork_ns, names = names->parent) {
        for (unsigned i = 0; i < names->sources->len; i++) {
            struct jit_source *source = names->sources->pdata[i];
            uint32_t load = jit_log_find(source->log, runtime_address, time_ns);
            if (load != 0)
                return (struct jit_piece){source, load};
        }
    }
    return (struct jit_piece){0};
}

uint64_t jit_piece_loaded_ns(struct jit_piece piece)
{
    return jit_log_load(piece.source->log, piece.load).loaded_ns;
}

static void write_name_and_lines(const struct jit_code *code, scribe *book, uint32_t image,
                                 uint64_t start)
{
    scribe_put(
        book,
        &(struct session_record){SESSION_SYMBOL,
                                 .symbol = {image, start, MIN(code->size, UINT32_MAX), code->name}},
        strlen(code->name));
    for (size_t i = 0, depth = 0; i < code->line_count; i++) {
        const struct jit_line *row = &code->lines[i];
        depth = i > 0 && row[-1].offset == row->offset ? depth + 1 : 0;
        struct session_line line = {image,           start + row->offset, depth,
                                    row->place.line, row->place.file,     row->place.inlined};
        scribe_put(book, &(struct session_record){SESSION_LINE, .line = line},
                   strlen(line.file ?: "") + strlen(line.inlined ?: ""));
    }
}

static void write_bytes(const struct jit_code *code, scribe *book, uint32_t image, uint64_t start)
{
    for (uint64_t at = 0; code->bytes != NULL && at < code->size; at += SESSION_TEXT_MAX) {
        struct session_code part = {image,
                                    start + at,
                                    code->runtime_address + at,
                                    {code->bytes + at, MIN(code->size - at, SESSION_TEXT_MAX)}};
        scribe_put(book, &(struct session_record){SESSION_CODE, .code = part}, part.bytes.size);
    }
}

bool jit_piece_place(struct jit_piece piece, scribe *book, struct code_frame *frame)
{
    struct jit_source *source = piece.source;
    struct jit_load load = jit_log_load(source->log, piece.load);
    uint64_t start = (uint64_t)piece.load << 32, offset = frame->file_offset - load.runtime_address;
    if (offset >= UINT32_MAX)
        return false;

    bool wants_name = scribe_is_first(book, source->image, start + GIVEN_NAME);
    bool wants_bytes = !frame->is_return && load.size <= KEPT_CODE_MAX &&
                       scribe_is_first(book, source->image, start + GIVEN_BYTES);
    unsigned parts = (wants_name ? JIT_LINES : 0) | (wants_bytes ? JIT_BYTES : 0);
    const struct jit_code *code = parts != 0 ? jit_log_fetch(source->log, piece.load, parts) : NULL;
    if (code == NULL && wants_name)
        return false;
    if (wants_name)
        write_name_and_lines(code, book, scribe_image(book, source->image), start);
    if (code != NULL && wants_bytes)
        write_bytes(code, book, scribe_image(book, source->image), start);

    frame->image = source->image;
    frame->file_offset = start + offset;
    return true;
}

const struct jit_code *jit_piece_code(struct jit_piece piece)
{
    const struct jit_code *code = piece.source != NULL && !piece.source->is_map
                                      ? jit_log_fetch(piece.source->log, piece.load, JIT_BYTES)
                                      : NULL;
    return code != NULL && code->bytes != NULL ? code : NULL;
}

struct rule_search {
    uint64_t offset;
    struct rule *rule;
    bool is_found;
};

/* An expression would point into the dump's bytes, which do not last. */
static void consider_rule(void *context, uint32_t offset, const struct rule *rule)
{
    struct rule_search *search = context;
    if (offset > search->offset)
        return;
    search->is_found = rule != NULL && rule->cfa.expression == NULL;
    for (unsigned i = 0; search->is_found && i < rule->count; i++)
        search->is_found = rule->recipes[i].expression == NULL;
    if (search->is_found)
        memcpy(search->rule, rule, rule_size(rule));
}

bool jit_piece_rule(struct jit_piece piece, const struct unwind_arch *arch,
                    uint64_t runtime_address, struct rule *rule)
{
    const struct jit_code *code =
        piece.source->is_map ? NULL : jit_log_fetch(piece.source->log, piece.load, JIT_EH_FRAME);
    g_autoptr(cfi_index) index = code != NULL ? cfi_index_new(&code->eh_frame, CFI_EH_FRAME) : NULL;
    struct cfi_function function;
    if (!cfi_index_lookup(index, runtime_address, &function))
        return false;

    struct rule_search search = {runtime_address - function.start, rule, false};
    rule_compile(arch, &function, RULE_ALL_COLUMNS, consider_rule, &search);
    return search.is_found;
}
