#include "record/watcher.h"

#include "base/array.h"
#include "base/cursor.h"
#include "base/file.h"
#include "record/driver_report.h"
#include "unwind/arch.h"

#include <linux/perf_event.h>
#include <unistd.h>

/* Passes take at most this share of a CPU. */
enum { REST_PER_PASS = 10 };

enum { WINDOW_SIZE = 1024, READ_SIZE = 64 << 10 };

struct account {
    uint32_t pid, tid;
    struct driver_sighting last;
    uint64_t seen_ns, pass;
    uint64_t settled_ns, settled_busy_ns; /* when it was last seen blocked */
    int64_t credit_ns[SESSION_STATES];    /* waited, and not yet charged */
    uint64_t owed_ns;                     /* charged to its present wait, and not yet passed on */
};

struct watcher {
    const driver *source;
    bool watches_all;
    uint64_t period_ns;
    struct record_clock clock;
    task_event_handler handle;
    void *context;

    GHashTable *watches;  /* pid -> descriptor */
    GHashTable *accounts; /* tid -> account */
    uint64_t pass, passed_ns, due_ns;
    uint64_t seen_ns; /* of `sightings`, until they are accounted for */
    GByteArray *sightings;
};

static void close_watch(void *fd)
{
    close(GPOINTER_TO_INT(fd));
}

static void watch(watcher *self, uint32_t pid)
{
    int fd = g_hash_table_contains(self->watches, GUINT_TO_POINTER(pid))
                 ? -1
                 : driver_watch(self->source, pid);
    if (fd >= 0)
        g_hash_table_insert(self->watches, GUINT_TO_POINTER(pid), GINT_TO_POINTER(fd));
}

watcher *watcher_new(const driver *source, bool watches_all, uint64_t period_ns,
                     struct record_clock clock, task_event_handler handle, void *context)
{
    watcher *self = g_new(watcher, 1);
    *self = (watcher){source,
                      watches_all,
                      period_ns,
                      clock,
                      handle,
                      context,
                      g_hash_table_new_full(NULL, NULL, NULL, close_watch),
                      g_hash_table_new_full(NULL, NULL, NULL, g_free),
                      .sightings = g_byte_array_new()};
    if (watches_all)
        watch(self, 0);
    return self;
}

void watcher_free(watcher *self)
{
    if (self == NULL)
        return;
    g_hash_table_unref(self->watches);
    g_hash_table_unref(self->accounts);
    g_byte_array_unref(self->sightings);
    g_free(self);
}

static enum session_state state_of(const struct driver_sighting *sighting)
{
    G_STATIC_ASSERT((int)DRIVER_RUNNABLE == STATE_RUNNABLE && (int)DRIVER_BLOCKED == STATE_BLOCKED);
    return (enum session_state)sighting->state;
}

static void pay(watcher *self, struct account *account)
{
    struct task_event event = {TASK_WAITED, account->pid, account->tid, account->seen_ns,
                               .wait = {state_of(&account->last), account->owed_ns}};
    account->owed_ns = 0;
    if (event.wait.duration_ns > 0)
        self->handle(self->context, &event);
}

void watcher_observe(watcher *self, const struct task_event *event)
{
    bool is_new = event->type == TASK_EXEC || event->type == TASK_FOUND || event->type == TASK_FORK;
    if (is_new && !self->watches_all && event->pid != 0)
        watch(self, event->pid);

    /* The time belongs to the thread as it was. An exec ends all, and may give one another ID. */
    struct account *account = NULL;
    if (event->type == TASK_RENAME || event->type == TASK_EXIT)
        account = g_hash_table_lookup(self->accounts, GUINT_TO_POINTER(event->tid));
    if (account != NULL)
        pay(self, account);

    GHashTableIter accounts;
    g_hash_table_iter_init(&accounts, self->accounts);
    while (event->type == TASK_EXEC && g_hash_table_iter_next(&accounts, NULL, (void **)&account)) {
        if (account->pid == event->pid)
            pay(self, account);
    }
}

static struct account *account_for(watcher *self, const struct driver_sighting *sighting,
                                   uint64_t now_ns)
{
    struct account *account = g_hash_table_lookup(self->accounts, GUINT_TO_POINTER(sighting->tid));
    if (account != NULL && account->last.start_time == sighting->start_time)
        return account;

    /* However young, it stands for those like it that came and went between passes. */
    uint64_t since_ns = MIN(self->passed_ns, now_ns);
    int64_t gap_ns = (int64_t)(now_ns - since_ns);
    account = g_new(struct account, 1);
    *account = (struct account){sighting->pid,
                                sighting->tid,
                                *sighting,
                                since_ns,
                                .settled_ns = now_ns,
                                sighting->run_ns + sighting->delay_ns,
                                {0, gap_ns, gap_ns},
                                0};
    account->last.state = DRIVER_RUNNING;
    g_hash_table_insert(self->accounts, GUINT_TO_POINTER(sighting->tid), account);
    return account;
}

/* The scheduler's sums are up to date only while a thread is blocked. */
static void charge(struct account *account, const struct driver_sighting *sighting,
                   bool is_same_wait, uint64_t now_ns)
{
    account->credit_ns[STATE_RUNNABLE] += (int64_t)(sighting->delay_ns - account->last.delay_ns);
    if (sighting->state == DRIVER_BLOCKED) {
        uint64_t busy_ns = sighting->run_ns + sighting->delay_ns;
        account->credit_ns[STATE_BLOCKED] +=
            (int64_t)(now_ns - account->settled_ns - (busy_ns - account->settled_busy_ns));
        account->settled_ns = now_ns;
        account->settled_busy_ns = busy_ns;
    }

    int64_t *credit_ns = &account->credit_ns[state_of(sighting)],
            gap_ns = (int64_t)(now_ns - account->seen_ns);
    int64_t charged_ns = sighting->state == DRIVER_RUNNING
                             ? 0
                             : (is_same_wait ? gap_ns : CLAMP(*credit_ns, 0, gap_ns));
    *credit_ns -= charged_ns;
    account->owed_ns += (uint64_t)charged_ns;
    account->last = *sighting;
    account->seen_ns = now_ns;
}

/* From the order of struct pt_regs to that of perf's mask. */
static void order_registers(const uint64_t *saved, uint64_t *ordered)
{
    static const uint8_t x86_slots[] = {10, 5, 11, 12, 13, 14, 4, 19, 16, 9, 8, 7, 6, 3, 2, 1, 0};
    const struct unwind_arch *arch = unwind_arch_native();
    for (int i = 0; i < __builtin_popcountll(arch->perf_register_mask); i++)
        ordered[i] = saved[arch == &unwind_arch_x86_64 ? x86_slots[i] : i];
}

static void pass_stack(watcher *self, const struct driver_sighting *sighting, struct cursor *bytes,
                       uint64_t now_ns)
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
    const uint8_t *stack = cursor_bytes(
        bytes, report != NULL ? report->frame_count * sizeof *chain + sighting->stack_size : 0);
    if (bytes->failed || report == NULL || kernel_frames == NULL)
        return;
    memcpy(chain + 1, kernel_frames, kernel_count * sizeof *chain);

    struct task_event event = {TASK_MISS, sighting->pid, sighting->tid, now_ns,
                               .miss = driver_report_miss(report)};
    struct task_event missed = event;
    event.type = TASK_SAMPLE;
    event.sample = (struct task_sample){.event = 1,
                                        .state = state_of(sighting),
                                        kernel_count > 0 ? MODE_KERNEL : MODE_USER,
                                        .cpu_plus_one = sighting->cpu + 1,
                                        .runtime_address = chain[1],
                                        .cgroup_id = sighting->cgroup_id,
                                        .chain = chain,
                                        1 + kernel_count,
                                        DRIVER_KERNEL_FRAMES};

    bool is_x86 = unwind_arch_native() == &unwind_arch_x86_64;
    size_t below = MIN(saved[is_x86 ? X86_SP : ARM_SP] % WINDOW_SIZE, sighting->stack_size);
    if (report->frame_count > 0) {
        driver_report_frames(report, &event.sample);
    } else {
        order_registers(saved, registers);
        event.sample.registers = registers;
        event.sample.register_mask = unwind_arch_native()->perf_register_mask;
        event.sample.word_size =
            (is_x86 ? (uint16_t)saved[X86_CS] == X86_32_BIT : (saved[ARM_PSTATE] & ARM_32_BIT) != 0)
                ? 4
                : 8;
        event.sample.stack = stack + below;
        event.sample.stack_size = sighting->stack_size - below;
        event.sample.stack_limit = DRIVER_FRAMES * sizeof *chain - below;
    }
    self->handle(self->context, &event);
    if (report->end == DRIVER_MISSED)
        self->handle(self->context, &missed);
}

static void take_sightings(watcher *self, uint64_t now_ns)
{
    struct cursor bytes = cursor_over_native(self->sightings->data, self->sightings->len);
    for (const struct driver_sighting *sighting;
         cursor_left(&bytes) > 0 &&
         (sighting = (const void *)cursor_bytes(&bytes, sizeof *sighting)) != NULL;) {
        struct account *account = account_for(self, sighting, now_ns);
        bool is_same_wait =
            sighting->switches == account->last.switches && sighting->state == account->last.state;
        if (!is_same_wait)
            pay(self, account);
        if (sighting->has_stack)
            pass_stack(self, sighting, &bytes, now_ns);
        charge(account, sighting, is_same_wait, now_ns);
        account->pass = self->pass;
    }
}

static void look(watcher *self, int watch_fd)
{
    auto_fd fd = driver_look(watch_fd);
    for (ssize_t size = 1; fd >= 0 && size > 0;) {
        unsigned used = self->sightings->len;
        size = read(fd, g_byte_array_set_size(self->sightings, used + READ_SIZE)->data + used,
                    READ_SIZE);
        g_byte_array_set_size(self->sightings, used + (unsigned)MAX(size, 0));
    }
}

static gboolean look_or_drop(void *pid, void *fd, void *context)
{
    watcher *self = context;
    unsigned before = self->sightings->len;
    look(self, GPOINTER_TO_INT(fd));
    return pid != NULL && self->sightings->len == before;
}

static gboolean close_if_gone(G_GNUC_UNUSED void *tid, void *data, void *context)
{
    watcher *self = context;
    struct account *account = data;
    if (account->pass != self->pass)
        pay(self, account);
    return account->pass != self->pass;
}

void watcher_look(watcher *self)
{
    uint64_t now_ns = record_clock_now(self->clock);
    if (now_ns < self->due_ns)
        return;

    uint64_t cpu_ns = clock_now_ns(CLOCK_THREAD_CPUTIME_ID);
    g_byte_array_set_size(self->sightings, 0);
    g_hash_table_foreach_remove(self->watches, look_or_drop, self);
    self->seen_ns = record_clock_now(self->clock);
    self->passed_ns = self->passed_ns ?: now_ns;
    self->due_ns = now_ns + MAX(self->period_ns,
                                (clock_now_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns) * REST_PER_PASS);
}

uint64_t watcher_account(watcher *self)
{
    if (self->seen_ns != 0) {
        self->pass++;
        take_sightings(self, self->seen_ns);
        g_hash_table_foreach_remove(self->accounts, close_if_gone, self);
        self->passed_ns = self->seen_ns;
        self->seen_ns = 0;
    }
    return self->due_ns;
}

void watcher_flush(watcher *self)
{
    GHashTableIter accounts;
    g_hash_table_iter_init(&accounts, self->accounts);
    for (void *account; g_hash_table_iter_next(&accounts, NULL, &account);)
        pay(self, account);
}
