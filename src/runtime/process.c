#include "runtime/process.h"

#include "base/array.h"
#include "base/error.h"
#include "base/file.h"
#include "base/refcount.h"
#include "base/timespan.h"
#include "runtime/access.h"

#include <errno.h>
#include <fcntl.h>

/* A runtime that is starting is looked at again after a sixteenth of the time that it has taken. */
enum { RETRY_SHARE = 16 };

/* All known threads are forgotten once there are this many, and each is checked again after this
 * long. */
enum { THREADS_MAX = 1 << 14 };
#define THREAD_TRUST_NS NS_PER_SECOND

enum phase { PHASE_SEARCHING, PHASE_STARTING, PHASE_ATTACHED, PHASE_REFUSED };

struct known_thread {
    uint32_t inner_tid; /* in the process's own pid namespace */
    struct thread_storage storage;
    uint64_t checked_ns;
    uint64_t hint; /* see walk_state */
};

/* It is allocated apart from its process, since most processes have no runtime. */
struct found_runtime {
    struct runtime_target target;
    struct runtime_attachment attachment;
    int memory_fd;
    bool has_own_pids; /* it is in another pid namespace */
    uint64_t first_try_ns, next_try_ns;
    void *state; /* the reader's */
    const struct runtime_function *unknown, *gap;

    enum runtime_lack refusal;
    struct runtime_excuse excuse;

    GMutex threads_lock; /* a capture holds up a thread of the process, so it waits for no naming */
    GHashTable *threads; /* tid -> known_thread */
};

struct runtime_process {
    refcount references;
    uint32_t pid;

    /* These three are read without the lock. Once a phase has been entered, the members of `found`
     * that were set for it never change. */
    enum phase phase;
    uint32_t searched_count;
    bool was_searched; /* some search covered all the files that it had */
    bool has_ended;

    GMutex lock;
    struct found_runtime *found;
    struct runtime_allowance allowance;
};

runtime_process *runtime_process_new(uint32_t pid, runtime_quota *quota)
{
    runtime_process *self = g_new(runtime_process, 1);
    *self =
        (runtime_process){.references = 1, .pid = pid, .allowance = runtime_allowance_open(quota)};
    return self;
}

runtime_process *runtime_process_ref(runtime_process *self)
{
    if (self != NULL)
        refcount_take(&self->references);
    return self;
}

void runtime_excuse_clear(struct runtime_excuse *excuse)
{
    g_clear_pointer(&excuse->cause, g_free);
    g_clear_pointer(&excuse->remedy, g_free);
}

static void free_found(struct found_runtime *found)
{
    if (found->state != NULL)
        found->attachment.runtime->reader->free(found->state);
    runtime_functions_free(found->target.functions);
    runtime_exports_free((struct runtime_exports *)found->target.exports);
    g_free((char *)found->target.path);
    file_close(&found->memory_fd);
    runtime_excuse_clear(&found->excuse);
    g_hash_table_unref(found->threads);
    g_mutex_clear(&found->threads_lock);
    g_free(found);
}

void runtime_process_unref(runtime_process *self)
{
    if (self == NULL || !refcount_drop(&self->references))
        return;
    g_clear_pointer(&self->found, free_found);
    runtime_allowance_close(&self->allowance);
    g_mutex_clear(&self->lock);
    g_free(self);
}

static enum phase phase_of(const runtime_process *self)
{
    return __atomic_load_n(&self->phase, __ATOMIC_ACQUIRE);
}

static void enter_phase(runtime_process *self, enum phase phase)
{
    __atomic_store_n(&self->phase, phase, __ATOMIC_RELEASE);
}

void runtime_process_end(runtime_process *self)
{
    if (self != NULL)
        __atomic_store_n(&self->has_ended, true, __ATOMIC_RELAXED);
}

bool runtime_process_has_ended(const runtime_process *self)
{
    return __atomic_load_n(&self->has_ended, __ATOMIC_RELAXED);
}

/* Finding the runtime. */

uint32_t runtime_process_searched_count(const runtime_process *self)
{
    return __atomic_load_n(&self->searched_count, __ATOMIC_RELAXED);
}

bool runtime_process_needs_search(const runtime_process *self, uint32_t file_count)
{
    return phase_of(self) == PHASE_SEARCHING && runtime_process_searched_count(self) < file_count;
}

void runtime_process_found_none(runtime_process *self, uint32_t searched_count, uint32_t file_count)
{
    __atomic_store_n(&self->searched_count, searched_count, __ATOMIC_RELAXED);
    if (searched_count == file_count)
        __atomic_store_n(&self->was_searched, true, __ATOMIC_RELAXED);
}

static struct found_runtime *new_found(const struct runtime_exports *exports, uint64_t bias,
                                       const char *path, uint64_t program_start_ns)
{
    struct found_runtime *found = g_new(struct found_runtime, 1);
    *found = (struct found_runtime){
        .target = {.exports = runtime_exports_ref(exports),
                   .bias = bias,
                   .path = g_strdup(path),
                   .functions = runtime_functions_new(program_start_ns)},
        .attachment = {.runtime = exports->runtime, .layout.id = exports->runtime->id},
        .memory_fd = -1,
        .threads = g_hash_table_new_full(NULL, NULL, NULL, g_free),
    };
    found->attachment.target = &found->target;

    struct runtime_function stand_in = {.name = "[unknown]",
                                        .file = exports->runtime->reader->unknown_file,
                                        .flags = IMAGE_IS_LIBRARY};
    found->unknown = runtime_functions_get(found->target.functions, &stand_in);
    stand_in.name = "[missing frames]";
    found->gap = runtime_functions_get(found->target.functions, &stand_in);
    return found;
}

static bool read_process(void *context, uint64_t address, void *buffer, size_t size)
{
    const struct found_runtime *found = context;
    return file_read_at(found->memory_fd, buffer, size, address);
}

/* With the lock. */
static void refuse(runtime_process *self, enum runtime_lack lack, struct runtime_excuse excuse)
{
    self->found->refusal = lack;
    self->found->excuse = excuse;
    file_close(&self->found->memory_fd);
    enter_phase(self, PHASE_REFUSED);
}

/* With the lock. */
static void open_memory(runtime_process *self)
{
    struct found_runtime *found = self->found;
    errno = ESRCH;
    if (!runtime_process_has_ended(self))
        found->memory_fd = access_open_memory(self->pid);
    if (found->memory_fd < 0) {
        refuse(self, LACKS_ACCESS, access_explain(self->pid, errno));
        return;
    }
    found->has_own_pids = access_inner_tid(self->pid, self->pid) != 0;
    found->attachment.source = (struct memory_source){
        .read = read_process,
        .context = found,
        .id = (uint64_t)g_random_int() << 32 | g_random_int() | 1,
    };
    enter_phase(self, PHASE_STARTING);
}

void runtime_process_found(runtime_process *self, const struct runtime_exports *exports,
                           uint64_t bias, const char *path)
{
    g_mutex_lock(&self->lock);
    if (self->found == NULL) {
        self->found = new_found(exports, bias, path, access_program_start(self->pid));
        open_memory(self);
    }
    g_mutex_unlock(&self->lock);
}

void runtime_process_found_in(runtime_process *self, const struct runtime_exports *exports,
                              uint64_t bias, const char *path, struct memory_source source)
{
    self->found = new_found(exports, bias, path, 0);
    self->found->attachment.source = source;
    enter_phase(self, PHASE_STARTING);
}

const struct runtime *runtime_process_runtime(const runtime_process *self)
{
    return phase_of(self) != PHASE_SEARCHING ? self->found->attachment.runtime : NULL;
}

/* Attaching. */

static bool is_gone(runtime_memory *memory, const struct runtime_target *target)
{
    uint8_t byte;
    const char *telltale = target->exports->runtime->reader->telltale_symbol;
    return !runtime_memory_read_now(memory, runtime_target_address(target, telltale), &byte, 1) &&
           errno == ENODATA;
}

/* With the lock. */
static void try_to_attach(runtime_process *self, runtime_memory *memory, uint64_t now_ns)
{
    struct found_runtime *found = self->found;
    struct runtime_attachment *attachment = &found->attachment;
    const struct runtime_reader *reader = attachment->runtime->reader;
    found->first_try_ns = found->first_try_ns ?: now_ns;
    found->next_try_ns = now_ns + (now_ns - found->first_try_ns) / RETRY_SHARE;

    g_autoptr(GError) error = NULL;
    memset(attachment->layout.words, 0, sizeof attachment->layout.words);
    runtime_memory_begin(memory, attachment->source, now_ns);
    found->state = reader->attach(&found->target, memory, attachment->layout.words, &error);
    if (found->state != NULL)
        enter_phase(self, PHASE_ATTACHED);
    else if (is_gone(memory, &found->target))
        refuse(self, LACKS_ACCESS, access_explain(self->pid, ESRCH));
    else if (error != NULL)
        refuse(self, LACKS_SUPPORT,
               (struct runtime_excuse){.cause = g_strdup(error->message),
                                       .remedy = g_strdup(reader->supported)});
}

bool runtime_process_attach(runtime_process *self, runtime_memory *memory, uint64_t time_ns)
{
    if (phase_of(self) != PHASE_STARTING)
        return false;
    g_mutex_lock(&self->lock);
    bool is_due = phase_of(self) == PHASE_STARTING && time_ns >= self->found->next_try_ns;
    if (is_due)
        try_to_attach(self, memory, MAX(time_ns, clock_now_ns(CLOCK_MONOTONIC)));
    bool has_attached = is_due && phase_of(self) == PHASE_ATTACHED;
    g_mutex_unlock(&self->lock);
    return has_attached;
}

bool runtime_process_is_pending(const runtime_process *self)
{
    if (phase_of(self) == PHASE_SEARCHING)
        return !__atomic_load_n(&self->was_searched, __ATOMIC_RELAXED);
    return phase_of(self) == PHASE_STARTING;
}

const struct runtime_attachment *runtime_process_attachment(const runtime_process *self)
{
    return self != NULL && phase_of(self) == PHASE_ATTACHED ? &self->found->attachment : NULL;
}

enum runtime_lack runtime_process_refusal(const runtime_process *self)
{
    return phase_of(self) == PHASE_REFUSED ? self->found->refusal : LACKS_NOTHING;
}

struct runtime_excuse runtime_process_explain(const runtime_process *self, enum runtime_lack lack)
{
    static const struct {
        const char *cause, *remedy;
    } usual[RUNTIME_LACKS] = {
        [LACKS_START] = {"the runtime was still starting, or this build of it is not understood",
                         "record for longer; if that does not help, use a standard build"},
        [LACKS_CALLERS] = {"they are read only with stacks",
                           "record with -g, or give the daemon --callgraph=1"},
        [LACKS_AGENT] = {"--heap reads only Python's",
                         "look at the native frames, or use the language's own heap profiler"},
        [LACKS_CAPTURE] = {"the thread had moved on before they could be read, as it has in a "
                           "process's first milliseconds",
                           "record for longer, and as root, whose driver reads them at the sample"},
        [LACKS_FIT] = {"the runtime's stack was being changed, was too deep or was not resident",
                       "those samples have their native frames; see them with --frames native"},
        [LACKS_NAME] = {"a function was freed or moved before its name could be read",
                        "look at the callers of [unknown]; recording as root loses fewest names"},
        [LACKS_ALLOWANCE] = {"naming them took more time or memory than a process may have",
                             "lower the rate with -F, record fewer processes, or record for less "
                             "long"},
    };
    const struct found_runtime *found = self->found;
    const char *language = found->attachment.runtime->language;
    if (lack == LACKS_TIMING)
        return (struct runtime_excuse){
            .cause = g_strdup_printf("%s frames were read after the thread had run on, so lines "
                                     "that make system calls have too much of that time",
                                     language),
            .remedy = g_strdup("record as root, or with a lower rate on a less busy machine"),
        };

    if (lack == LACKS_START && phase_of(self) == PHASE_ATTACHED)
        return (struct runtime_excuse){
            .cause =
                g_strdup_printf("%s frames are missing: the runtime was still starting", language),
            .remedy = g_strdup("record for longer"),
        };

    bool is_refusal = lack == LACKS_ACCESS || lack == LACKS_SUPPORT;
    return (struct runtime_excuse){
        .cause = g_strdup_printf("%s frames are missing: %s", language,
                                 is_refusal ? found->excuse.cause : usual[lack].cause),
        .remedy = g_strdup(is_refusal ? found->excuse.remedy : usual[lack].remedy),
    };
}

/* Capturing and naming. */

static struct known_thread recall_thread(runtime_process *self, runtime_memory *memory,
                                         uint32_t tid)
{
    struct found_runtime *found = self->found;
    g_mutex_lock(&found->threads_lock);
    const struct known_thread *kept = g_hash_table_lookup(found->threads, GUINT_TO_POINTER(tid));
    struct known_thread thread = kept != NULL ? *kept : (struct known_thread){0};
    g_mutex_unlock(&found->threads_lock);

    uint64_t time_ns = runtime_memory_time_ns(memory);
    bool is_stale = thread.inner_tid == 0 || time_ns > thread.checked_ns + THREAD_TRUST_NS;
    if (is_stale) {
        thread.inner_tid = found->has_own_pids ? access_inner_tid(self->pid, tid) : tid;
        thread.checked_ns = time_ns;
    }
    bool needs_storage =
        found->attachment.runtime->reader->has_thread_locals && found->memory_fd >= 0;
    if (needs_storage && (is_stale || thread.storage.thread_pointer == 0))
        thread.storage = access_thread_storage(memory, tid);
    return thread;
}

static void remember_thread(struct found_runtime *found, uint32_t tid,
                            const struct known_thread *thread)
{
    g_mutex_lock(&found->threads_lock);
    if (g_hash_table_size(found->threads) >= THREADS_MAX)
        g_hash_table_remove_all(found->threads);
    g_hash_table_insert(found->threads, GUINT_TO_POINTER(tid), g_memdup2(thread, sizeof *thread));
    g_mutex_unlock(&found->threads_lock);
}

bool runtime_process_capture(runtime_process *self, struct walker_host *host, uint32_t tid,
                             uint64_t sp)
{
    const struct runtime_attachment *attachment = &self->found->attachment;
    struct known_thread thread = recall_thread(self, host->memory, tid);
    if (thread.inner_tid == 0)
        return false;

    host->state.tid = thread.inner_tid;
    host->state.thread_pointer = host->state.thread_pointer ?: thread.storage.thread_pointer;
    host->state.tid_address = host->state.tid_address ?: thread.storage.tid_address;
    host->state.sp = sp;
    host->state.first_sp = sp;
    host->state.thread_hint = thread.hint;
    bool is_complete =
        walker_host_capture(host, attachment->runtime->reader, attachment->layout.words);
    thread.hint = host->state.thread_hint;
    remember_thread(self->found, tid, &thread);
    return is_complete;
}

/* The innermost frame may have moved on within its function, so one note may differ in its
 * position. */
static bool have_same_frames(const struct runtime_note *a, const struct runtime_note *b,
                             size_t count)
{
    size_t moved_count = 0;
    for (size_t i = 0; i < count; i++) {
        if (a[i].kind != b[i].kind || a[i].object != b[i].object)
            return false;
        moved_count += memcmp(&a[i], &b[i], sizeof *a) != 0;
    }
    return moved_count <= 1;
}

bool runtime_process_capture_twice(runtime_process *self, struct walker_host *host, uint32_t tid,
                                   uint64_t sp, bool *is_complete)
{
    const struct unwind_registers *registers = host->registers;
    runtime_memory_renew(host->memory);
    bool was_complete = runtime_process_capture(self, host, tid, sp);
    size_t count = host->note_count;
    g_autofree struct runtime_note *first = g_memdup2(host->notes, count * sizeof *first);

    walker_host_begin(host, host->memory);
    host->registers = registers;
    runtime_memory_renew(host->memory);
    *is_complete = runtime_process_capture(self, host, tid, sp);
    return *is_complete == was_complete && host->note_count == count &&
           have_same_frames(first, host->notes, count);
}

size_t runtime_stack_unchanged_size(runtime_memory *memory, uint64_t sp, const uint8_t *copy,
                                    size_t size)
{
    enum { PART_SIZE = 4096 };
    uint8_t live[PART_SIZE];
    size_t done = 0;
    while (done < size) {
        size_t part = MIN(size - done, PART_SIZE - (size_t)((sp + done) % PART_SIZE));
        if (!runtime_memory_read_now(memory, sp + done, live, part))
            return done;
        if (memcmp(live, copy + done, part) != 0) {
            size_t same = 0;
            while (live[same] == copy[done + same])
                same++;
            return done + same;
        }
        done += part;
    }
    return size;
}

bool runtime_process_has_runner(const runtime_process *self, const struct runtime_sample *sample)
{
    const struct runtime_reader *reader = self->found->attachment.runtime->reader;
    if (reader->may_run_frames == NULL)
        return true;
    for (size_t i = 0; i < sample->native_count; i++) {
        if (reader->may_run_frames(self->found->state, sample, i))
            return true;
    }
    return false;
}

/* With the lock. Returns LACKS_NOTHING if `frames` are to be used. */
static enum runtime_lack name_within_allowance(runtime_process *self, runtime_memory *memory,
                                               const struct runtime_sample *sample, GArray *frames)
{
    const struct found_runtime *found = self->found;
    const struct runtime_reader *reader = found->attachment.runtime->reader;
    uint64_t time_ns = runtime_memory_time_ns(memory);
    if (!runtime_allowance_permits(&self->allowance, time_ns))
        return LACKS_ALLOWANCE;

    bool fits = reader->name(found->state, memory, sample, frames);
    size_t size = runtime_functions_size(found->target.functions) +
                  (reader->cache_size != NULL ? reader->cache_size(found->state) : 0);
    uint64_t work_ns = runtime_memory_work_ns(memory);
    runtime_allowance_charge(&self->allowance, time_ns, MIN(work_ns, RUNTIME_WORK_MAX_NS), size);
    if (work_ns > RUNTIME_WORK_MAX_NS)
        return LACKS_ALLOWANCE;
    return fits ? LACKS_NOTHING : LACKS_FIT;
}

enum runtime_lack runtime_process_name(runtime_process *self, runtime_memory *memory,
                                       const struct runtime_sample *sample, GArray *frames)
{
    const struct found_runtime *found = self->found;
    g_array_set_size(frames, 0);
    g_mutex_lock(&self->lock);
    enum runtime_lack lack = name_within_allowance(self, memory, sample, frames);
    bool is_full = runtime_functions_is_full(found->target.functions);
    g_mutex_unlock(&self->lock);
    if (lack != LACKS_NOTHING)
        g_array_set_size(frames, 0);

    ARRAY_FOR_EACH (struct runtime_frame, frame, frames) {
        if (frame->function == NULL) {
            frame->function = found->unknown;
            frame->line = 0;
            lack = is_full ? LACKS_ALLOWANCE : LACKS_NAME;
        }
    }
    return lack;
}

const struct runtime_function *runtime_process_gap(const runtime_process *self)
{
    return self->found->gap;
}
