#include "heap/blind_spots.h"

#include "base/procfs_stat.h"
#include "base/text.h"
#include "base/timespan.h"
#include "heap/program.h"
#include "runtime/runtime.h"

/* A program that gets to run loads the library within this time. */
#define LOADING_NS (2 * NS_PER_SECOND)

enum { GAPS_MAX = 64, FILES_MAX = 4096 };

struct file_reading {
    struct load_job job;
    char *path;
    struct heap_program program;
};

/* A process, from its fork or exec to its next exec or its exit. */
struct run {
    uint32_t pid;
    char name[PROCFS_COMM_MAX + 1];
    uint64_t start_ns;
    struct file_reading *file; /* NULL until the program is mapped */
    bool is_fork, is_expected, has_loaded, is_detached, has_ended;
    bool is_judged;
};

struct heap_blind_spots {
    loader *owner;
    task_event_handler handle;
    void *context;
    GHashTable *running;  /* pid -> run */
    GPtrArray *ended;     /* of run, until they are judged */
    GHashTable *files;    /* path -> file_reading */
    GHashTable *reported; /* a set of texts, one for each gap that was passed on */
};

static void free_run(void *data)
{
    struct run *run = data;
    load_job_unref(run->file);
    g_free(run);
}

heap_blind_spots *heap_blind_spots_new(loader *owner, task_event_handler handle, void *context)
{
    heap_blind_spots *self = g_new(heap_blind_spots, 1);
    *self = (heap_blind_spots){
        .owner = owner,
        .handle = handle,
        .context = context,
        .running = g_hash_table_new_full(NULL, NULL, NULL, free_run),
        .ended = g_ptr_array_new_with_free_func(free_run),
        .files = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, load_job_unref),
        .reported = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
    };
    return self;
}

void heap_blind_spots_free(heap_blind_spots *self)
{
    if (self == NULL)
        return;
    g_hash_table_unref(self->running);
    g_ptr_array_unref(self->ended);
    g_hash_table_unref(self->files);
    g_hash_table_unref(self->reported);
    g_free(self);
}

static void report_gap(heap_blind_spots *self, enum session_heap_gap_kind kind,
                       const struct run *run)
{
    if (g_hash_table_size(self->reported) >= GAPS_MAX ||
        !g_hash_table_add(self->reported, g_strdup_printf("%u %s", kind, run->name)))
        return;
    struct task_event event = {.type = TASK_HEAP_GAP,
                               .heap_gap = {.kind = kind, .program = run->name}};
    self->handle(self->context, &event);
}

/* Files. */

static void read_file(void *job)
{
    struct file_reading *reading = job;
    reading->program = heap_program_read(reading->path);
}

static void clear_reading(void *job)
{
    g_free(((struct file_reading *)job)->path);
}

static void set_file(heap_blind_spots *self, struct run *run, const char *path)
{
    if (g_hash_table_size(self->files) >= FILES_MAX)
        g_hash_table_remove_all(self->files);
    struct file_reading *reading = g_hash_table_lookup(self->files, path);
    if (reading == NULL) {
        reading = load_job_new(sizeof *reading, read_file, clear_reading);
        reading->path = g_strdup(path);
        load_job_start(self->owner, &reading->job);
        g_hash_table_insert(self->files, reading->path, reading);
    }
    refcount_take(&reading->job.references);
    run->file = reading;
}

/* Processes. */

static struct run *run_of(const heap_blind_spots *self, uint32_t pid)
{
    return g_hash_table_lookup(self->running, GUINT_TO_POINTER(pid));
}

static void end_run(heap_blind_spots *self, uint32_t pid)
{
    struct run *run = run_of(self, pid);
    if (run == NULL)
        return;

    /* A child of vfork() does not connect before its exec, and that is no gap. */
    if (run->is_fork) {
        g_hash_table_remove(self->running, GUINT_TO_POINTER(pid));
        return;
    }
    run->has_ended = true;
    g_hash_table_steal(self->running, GUINT_TO_POINTER(pid));
    g_ptr_array_add(self->ended, run);
}

static struct run *begin_run(heap_blind_spots *self, uint32_t pid, const char *name,
                             uint64_t time_ns)
{
    struct run *former = run_of(self, pid);
    if (former != NULL && former->is_expected)
        former->has_loaded = true;
    end_run(self, pid);

    struct run *run = g_new0(struct run, 1);
    g_strlcpy(run->name, name, sizeof run->name);
    run->pid = pid;
    run->start_ns = time_ns;
    g_hash_table_insert(self->running, GUINT_TO_POINTER(pid), run);
    return run;
}

void heap_blind_spots_expect(heap_blind_spots *self, uint32_t pid, const char *path,
                             uint64_t time_ns)
{
    struct run *run = begin_run(self, pid, text_base_name(path), time_ns);
    run->is_expected = true;
    set_file(self, run, path);
}

/* An exec maps the program before anything else that has a path. CPython takes its memory from
 * malloc() and mmap(), and gives it back. */
static void observe_mapping(heap_blind_spots *self, struct run *run, const char *name)
{
    g_autofree char *path = file_claim_path(name);
    if (path[0] != '/' || file_claim_is_anonymous(path))
        return;
    if (run->file == NULL)
        set_file(self, run, path);
    const struct runtime *runtime = runtime_detect(path);
    if (runtime != NULL && runtime->id != RUNTIME_CPYTHON)
        report_gap(self, runtime->id == RUNTIME_HOTSPOT ? HEAP_GAP_JVM : HEAP_GAP_RUNTIME, run);
}

/* A child has the library, but may be in a sandbox from which it cannot reach us. */
static void observe_fork(heap_blind_spots *self, const struct task_event *event)
{
    const struct run *parent = run_of(self, event->parent.pid);
    if (event->pid != event->parent.pid && parent != NULL && parent->has_loaded)
        begin_run(self, event->pid, parent->name, event->time_ns)->is_fork = true;
}

void heap_blind_spots_observe(heap_blind_spots *self, const struct task_event *event)
{
    struct run *run = run_of(self, event->pid);
    if (event->type == TASK_EXEC)
        begin_run(self, event->pid, event->text, event->time_ns);
    else if (event->type == TASK_FORK)
        observe_fork(self, event);
    else if (run != NULL && !run->is_fork && (event->type == TASK_MAP || event->type == TASK_FOUND))
        observe_mapping(self, run, event->text);
    else if (run != NULL && event->type == TASK_DETACHED)
        run->is_detached = true;
    else if (event->type == TASK_EXIT && event->pid == event->tid)
        end_run(self, event->pid);
}

void heap_blind_spots_note_loaded(heap_blind_spots *self, uint32_t pid, bool has_own_malloc)
{
    /* The kernel may have reported its exit already. */
    struct run *run = run_of(self, pid);
    for (unsigned i = self->ended->len; run == NULL && i-- > 0;) {
        if (((struct run *)self->ended->pdata[i])->pid == pid)
            run = self->ended->pdata[i];
    }
    if (run == NULL)
        return;
    run->has_loaded = true;
    if (has_own_malloc)
        report_gap(self, HEAP_GAP_OWN_ALLOCATOR, run);
}

/* Judging. */

/* Whether it has done more than wait for a CPU or a disk, or be stopped. */
static bool has_got_to_run(uint32_t pid)
{
    struct procfs_stat stat;
    return (procfs_stat(pid, &stat) && stat.state == 'S') || procfs_cpu_ns(pid) >= LOADING_NS;
}

/* Whether it is known if the program loads the library in this recording. */
static bool is_loading_over(const struct run *run, uint64_t now_ns, bool is_last)
{
    if (run->has_ended || (run->has_loaded && run->file != NULL))
        return true;
    return now_ns >= run->start_ns + LOADING_NS &&
           (is_last || run->has_loaded || has_got_to_run(run->pid));
}

static void judge(heap_blind_spots *self, struct run *run, uint64_t now_ns, bool is_last)
{
    if (run->is_judged)
        return;
    struct heap_program program = {0};
    if (run->file != NULL && is_last)
        load_job_wait(&run->file->job, PATIENCE_FULL);
    if (run->file != NULL && load_job_is_done(&run->file->job))
        program = run->file->program;
    else if (run->file != NULL && !is_last)
        return;

    if (!program.is_static && !is_loading_over(run, now_ns, is_last))
        return;
    run->is_judged = true;

    /* At an exec that changes privilege, the kernel's events end as if the process had exited. */
    bool is_privileged =
        program.is_privileged || run->is_detached || (run->file == NULL && run->has_ended);
    if (program.is_go)
        report_gap(self, HEAP_GAP_GO, run);
    else if (program.is_static)
        report_gap(self, HEAP_GAP_STATIC, run);
    else if (program.has_other_word_size)
        report_gap(self, HEAP_GAP_WORD_SIZE, run);
    else if (!run->has_loaded && program.has_sanitizer)
        report_gap(self, HEAP_GAP_SANITIZER, run);
    else if (!run->has_loaded)
        report_gap(self, is_privileged ? HEAP_GAP_PRIVILEGED : HEAP_GAP_NOT_LOADED, run);
    else if (program.has_allocator)
        report_gap(self, HEAP_GAP_OWN_ALLOCATOR, run);
}

void heap_blind_spots_report(heap_blind_spots *self, uint64_t now_ns, bool is_last)
{
    GHashTableIter running;
    g_hash_table_iter_init(&running, self->running);
    for (void *run; g_hash_table_iter_next(&running, NULL, &run);)
        judge(self, run, now_ns, is_last);

    for (unsigned i = self->ended->len; i-- > 0;) {
        struct run *run = self->ended->pdata[i];
        judge(self, run, now_ns, is_last);
        if (run->is_judged)
            g_ptr_array_remove_index_fast(self->ended, i);
    }
}
