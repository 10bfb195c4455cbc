#include "record/offcpu_sampler.h"

#include "base/array.h"
#include "base/cursor.h"
#include "base/excess.h"
#include "base/file.h"
#include "driver/report.h"
#include "record/offcpu_accounts.h"
#include "record/pace.h"
#include "unwind/arch.h"

#include <linux/perf_event.h>
#include <unistd.h>

enum { WINDOW_SIZE = 1024, READ_SIZE = 64 << 10 };

/* A thread is looked at by itself once it has run this often with no pass between that found it
 * idle, and until it has not run for QUIET_NS. That costs as much as THREADS_PER_BUSY threads do in
 * a pass. */
enum { BUSY_RUNS = 4, BUSY_THREADS_MAX = 128, THREADS_PER_BUSY = 16 };
#define QUIET_NS (2 * NS_PER_SECOND)

/* A pass leaves out a thread that is exiting, and may stop short if one exits under it. So only
 * after this long is a thread taken to be gone without a record of its exit. */
#define MISSING_NS (5 * NS_PER_SECOND)

struct watch {
    int fd;
    uint64_t
        needed_ns; /* when its process was heard of, or its one thread last found to have run */
};

struct offcpu_sampler {
    struct offcpu_sampler_options options;
    GHashTable *processes;    /* pid -> watch */
    GHashTable *busy_threads; /* tid -> watch */
    offcpu_accounts *accounts;
    struct scheduler_clock scheduler_clock;
    uint64_t start_ns;

    struct pace passes, busy_looks;
    GByteArray *sightings; /* that are yet to be accounted for */
    bool has_pass;         /* they are a whole pass */
    unsigned thread_count; /* in the last pass */
};

static void free_watch(void *data)
{
    struct watch *watch = data;
    close(watch->fd);
    g_free(watch);
}

/* `tid` is 0 for all the threads of the process. */
static void add_watch(offcpu_sampler *self, uint32_t pid, uint32_t tid, uint64_t time_ns)
{
    GHashTable *watches = tid != 0 ? self->busy_threads : self->processes;
    void *key = GUINT_TO_POINTER(tid ?: pid);
    if (g_hash_table_contains(watches, key))
        return;
    struct watch watch = {.fd = driver_watch(self->options.source, pid, tid), .needed_ns = time_ns};
    if (watch.fd >= 0)
        g_hash_table_insert(watches, key, g_memdup2(&watch, sizeof watch));
}

offcpu_sampler *offcpu_sampler_new(const struct offcpu_sampler_options *options)
{
    offcpu_sampler *self = g_new(offcpu_sampler, 1);
    *self = (offcpu_sampler){
        .options = *options,
        .processes = g_hash_table_new_full(NULL, NULL, NULL, free_watch),
        .busy_threads = g_hash_table_new_full(NULL, NULL, NULL, free_watch),
        .accounts = offcpu_accounts_new(options->period_ns, options->handle, options->context),
        .passes.interval_ns = options->period_ns,
        .busy_looks.interval_ns = options->period_ns,
        .sightings = g_byte_array_new(),
    };
    driver_watch_exits(options->source);
    if (options->watches_all)
        add_watch(self, 0, 0, 0);
    return self;
}

void offcpu_sampler_free(offcpu_sampler *self)
{
    if (self == NULL)
        return;
    g_hash_table_unref(self->processes);
    g_hash_table_unref(self->busy_threads);
    offcpu_accounts_free(self->accounts);
    g_byte_array_unref(self->sightings);
    g_free(self);
}

void offcpu_sampler_start(offcpu_sampler *self, uint64_t now_ns)
{
    self->start_ns = now_ns;
}

void offcpu_sampler_observe(offcpu_sampler *self, const struct task_event *event)
{
    bool is_new = event->type == TASK_EXEC || event->type == TASK_FOUND || event->type == TASK_FORK;
    if (is_new && !self->options.watches_all && event->pid != 0)
        add_watch(self, event->pid, 0, event->time_ns);

    struct driver_sighting last;
    if (event->type == TASK_EXIT && self->scheduler_clock.is_known &&
        driver_find_exit(self->options.source, event->tid, &last)) {
        struct offcpu_look look = offcpu_look_of(&last, self->scheduler_clock);
        offcpu_accounts_observe(self->accounts, event, &look);
    } else {
        offcpu_accounts_observe(self->accounts, event, NULL);
    }
}

/* From the order of struct pt_regs to that of perf's mask. */
static void order_registers(const uint64_t *saved, uint64_t *ordered)
{
    static const uint8_t x86_slots[] = {10, 5, 11, 12, 13, 14, 4, 19, 16, 9, 8, 7, 6, 3, 2, 1, 0};
    const struct unwind_arch *arch = unwind_arch_native();
    for (int i = 0; i < __builtin_popcountll(arch->perf_register_mask); i++)
        ordered[i] = saved[arch == &unwind_arch_x86_64 ? x86_slots[i] : i];
}

static void pass_stack(offcpu_sampler *self, const struct driver_sighting *sighting,
                       struct cursor *bytes)
{
    enum {
        X86_CS = 17,
        X86_SP = 19,
        X86_32_BIT = 0x23,
        ARM_SP = 31,
        ARM_PSTATE = 33,
        ARM_32_BIT = 0x10
    };
    uint64_t chain[1 + DRIVER_KERNEL_FRAMES] = {(uint64_t)PERF_CONTEXT_KERNEL},
                       registers[DRIVER_REGISTERS];
    size_t kernel_count = MIN(sighting->kernel_frame_count, DRIVER_KERNEL_FRAMES);
    const void *kernel_frames = cursor_bytes(bytes, kernel_count * sizeof *chain);
    const uint64_t *saved = (const void *)cursor_bytes(bytes, sizeof registers);
    const struct driver_report *report = (const void *)cursor_bytes(bytes, sizeof *report);
    cursor_bytes(bytes, report != NULL ? driver_report_size(report) - sizeof *report : 0);
    const uint8_t *stack = cursor_bytes(bytes, sighting->stack_size);
    if (bytes->failed || report == NULL || kernel_frames == NULL)
        return;
    memcpy(chain + 1, kernel_frames, kernel_count * sizeof *chain);

    struct task_event missed = {
        .type = TASK_MISS,
        .pid = sighting->pid,
        .tid = sighting->tid,
        .time_ns = sighting->time_ns,
        .miss = driver_report_miss(report),
    };
    struct task_event event = missed;
    event.type = TASK_SAMPLE;
    event.sample = (struct task_sample){
        .event = 1,
        .state = (enum session_state)sighting->state,
        .mode = kernel_count > 0 ? MODE_KERNEL : MODE_USER,
        .cpu_plus_one = sighting->cpu + 1,
        .runtime_address = chain[1],
        .cgroup_id = sighting->cgroup_id,
        .chain = chain,
        .chain_length = 1 + kernel_count,
        .chain_limit = DRIVER_KERNEL_FRAMES,
    };

    bool is_x86 = unwind_arch_native() == &unwind_arch_x86_64;
    size_t below = MIN(saved[is_x86 ? X86_SP : ARM_SP] % WINDOW_SIZE, sighting->stack_size);
    if (report->frame_count > 0) {
        driver_report_frames(report, &event.sample);
    } else {
        size_t notes_size = driver_report_size(report) - sizeof *report;
        order_registers(saved, registers);
        event.sample.notes = driver_report_notes(report);
        event.sample.registers = registers;
        event.sample.register_mask = unwind_arch_native()->perf_register_mask;
        event.sample.word_size =
            (is_x86 ? (uint16_t)saved[X86_CS] == X86_32_BIT : (saved[ARM_PSTATE] & ARM_32_BIT) != 0)
                ? 4
                : 8;
        event.sample.stack = stack + below;
        event.sample.stack_size = sighting->stack_size - below;
        event.sample.stack_limit =
            (DRIVER_WATCH_ROOM - notes_size) / WINDOW_SIZE * WINDOW_SIZE - below;
    }
    self->options.handle(self->options.context, &event);
    if (report->end == DRIVER_MISSED)
        self->options.handle(self->options.context, &missed);
}

static void note_activity(offcpu_sampler *self, const struct offcpu_look *look, uint64_t runs)
{
    if (runs == 0)
        return;
    struct watch *watch = g_hash_table_lookup(self->busy_threads, GUINT_TO_POINTER(look->tid));
    unsigned busy_max = MIN(self->thread_count / THREADS_PER_BUSY, BUSY_THREADS_MAX);
    if (watch != NULL)
        watch->needed_ns = look->time_ns;
    else if (runs >= BUSY_RUNS && g_hash_table_size(self->busy_threads) < busy_max)
        add_watch(self, look->pid, look->tid, look->time_ns);
}

static void take_look(offcpu_sampler *self, const struct driver_sighting *sighting)
{
    uint64_t since_ns = self->start_ns;
    if (self->options.members != NULL) {
        const struct cgroup_member *member =
            cgroup_members_find(self->options.members, sighting->tid);
        if (member == NULL)
            return;
        since_ns = member->since_ns;
    } else if (!self->options.watches_all) {
        const struct watch *watch =
            g_hash_table_lookup(self->processes, GUINT_TO_POINTER(sighting->pid));
        since_ns = MAX(since_ns, watch != NULL ? watch->needed_ns : 0);
    }
    struct offcpu_look look = offcpu_look_of(sighting, self->scheduler_clock);
    note_activity(self, &look, offcpu_accounts_take(self->accounts, &look, since_ns));
}

static void take_sightings(offcpu_sampler *self)
{
    struct cursor bytes = cursor_over_native(self->sightings->data, self->sightings->len);
    if (self->has_pass)
        offcpu_accounts_begin_pass(self->accounts, self->passes.began_ns);
    unsigned count = 0;
    for (const struct driver_sighting *sighting;
         cursor_left(&bytes) > 0 &&
         (sighting = (const void *)cursor_bytes(&bytes, sizeof *sighting)) != NULL;
         count++) {
        take_look(self, sighting);
        if (sighting->has_stack)
            pass_stack(self, sighting, &bytes);
    }
    if (self->has_pass)
        self->thread_count = count;
    self->has_pass = false;
    g_byte_array_set_size(self->sightings, 0);
}

/* Returns whether it saw any thread. */
static bool look(offcpu_sampler *self, const struct watch *watch)
{
    unsigned before = self->sightings->len;
    auto_fd fd = driver_look(watch->fd);
    for (ssize_t size = 1; fd >= 0 && size > 0;) {
        unsigned used = self->sightings->len;
        size = read(fd, g_byte_array_set_size(self->sightings, used + READ_SIZE)->data + used,
                    READ_SIZE);
        g_byte_array_set_size(self->sightings, used + (unsigned)MAX(size, 0));
    }
    return self->sightings->len > before;
}

static gboolean look_at_process_or_drop(void *pid, void *watch, void *context)
{
    return !look(context, watch) && pid != NULL;
}

static gboolean look_at_thread_or_drop(G_GNUC_UNUSED void *tid, void *data, void *context)
{
    offcpu_sampler *self = context;
    const struct watch *watch = data;
    return watch->needed_ns + QUIET_NS < self->busy_looks.began_ns || !look(self, watch);
}

/* Passes that are quick leave no time for other looks. */
static uint64_t busy_looks_due_ns(const offcpu_sampler *self)
{
    bool are_passes_slow =
        self->passes.due_ns > self->passes.began_ns + 2 * self->options.period_ns;
    return are_passes_slow && g_hash_table_size(self->busy_threads) > 0 ? self->busy_looks.due_ns
                                                                        : UINT64_MAX;
}

void offcpu_sampler_look(offcpu_sampler *self, bool is_forced)
{
    uint64_t now_ns = record_clock_now(self->options.clock);
    if (pace_begin(&self->passes, now_ns, is_forced)) {
        g_hash_table_foreach_remove(self->processes, look_at_process_or_drop, self);
        pace_finish(&self->passes);
        self->has_pass = true;
    } else if (now_ns >= busy_looks_due_ns(self) && pace_begin(&self->busy_looks, now_ns, false)) {
        g_hash_table_foreach_remove(self->busy_threads, look_at_thread_or_drop, self);
        pace_finish(&self->busy_looks);
    }
    if (self->sightings->len >= sizeof(struct driver_sighting))
        scheduler_clock_adjust(&self->scheduler_clock, (const void *)self->sightings->data);
}

uint64_t offcpu_sampler_account(offcpu_sampler *self)
{
    take_sightings(self);
    offcpu_accounts_close_exited(self->accounts);
    return MIN(self->passes.due_ns, busy_looks_due_ns(self));
}

void offcpu_sampler_forget(offcpu_sampler *self, uint32_t tid)
{
    offcpu_accounts_close(self->accounts, tid);
}

void offcpu_sampler_flush(offcpu_sampler *self, bool is_last)
{
    uint64_t missing_ns = excess_of(self->passes.began_ns, MISSING_NS);
    offcpu_accounts_close_older(self->accounts, is_last ? UINT64_MAX : missing_ns);
    offcpu_accounts_flush(self->accounts);
}
