#include "record/offcpu_sampler.h"

#include "base/array.h"
#include "base/cursor.h"
#include "base/file.h"
#include "driver/report.h"
#include "record/offcpu_accounts.h"
#include "unwind/arch.h"

#include <linux/perf_event.h>
#include <unistd.h>

/* Passes take at most this share of a CPU. */
enum { REST_PER_PASS = 10 };

enum { WINDOW_SIZE = 1024, READ_SIZE = 64 << 10 };

struct offcpu_sampler {
    const driver *source;
    bool watches_all;
    uint64_t period_ns;
    struct record_clock clock;
    task_event_handler handle;
    void *context;

    GHashTable *watches; /* pid -> descriptor */
    offcpu_accounts *accounts;
    uint64_t due_ns;
    uint64_t began_ns, seen_ns; /* of `sightings`; `seen_ns` is 0 once they are accounted for */
    GByteArray *sightings;
};

static void close_watch(void *fd)
{
    close(GPOINTER_TO_INT(fd));
}

static void watch(offcpu_sampler *self, uint32_t pid)
{
    int fd = g_hash_table_contains(self->watches, GUINT_TO_POINTER(pid))
                 ? -1
                 : driver_watch(self->source, pid);
    if (fd >= 0)
        g_hash_table_insert(self->watches, GUINT_TO_POINTER(pid), GINT_TO_POINTER(fd));
}

offcpu_sampler *offcpu_sampler_new(const driver *source, bool watches_all, uint64_t period_ns,
                                   struct record_clock clock, task_event_handler handle,
                                   void *context)
{
    offcpu_sampler *self = g_new(offcpu_sampler, 1);
    *self = (offcpu_sampler){
        .source = source,
        .watches_all = watches_all,
        .period_ns = period_ns,
        .clock = clock,
        .handle = handle,
        .context = context,
        .watches = g_hash_table_new_full(NULL, NULL, NULL, close_watch),
        .accounts = offcpu_accounts_new(handle, context),
        .sightings = g_byte_array_new(),
    };
    if (watches_all)
        watch(self, 0);
    return self;
}

void offcpu_sampler_free(offcpu_sampler *self)
{
    if (self == NULL)
        return;
    g_hash_table_unref(self->watches);
    offcpu_accounts_free(self->accounts);
    g_byte_array_unref(self->sightings);
    g_free(self);
}

void offcpu_sampler_observe(offcpu_sampler *self, const struct task_event *event)
{
    bool is_new = event->type == TASK_EXEC || event->type == TASK_FOUND || event->type == TASK_FORK;
    if (is_new && !self->watches_all && event->pid != 0)
        watch(self, event->pid);
    offcpu_accounts_observe(self->accounts, event);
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
                       struct cursor *bytes, uint64_t now_ns)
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

    struct task_event missed = {
        .type = TASK_MISS,
        .pid = sighting->pid,
        .tid = sighting->tid,
        .time_ns = now_ns,
        .miss = driver_report_miss(report),
    };
    struct task_event event = missed;
    event.type = TASK_SAMPLE;
    event.sample = (struct task_sample){
        .event = 1,
        .state = offcpu_state_of(sighting),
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

static void take_sightings(offcpu_sampler *self, uint64_t now_ns)
{
    struct cursor bytes = cursor_over_native(self->sightings->data, self->sightings->len);
    for (const struct driver_sighting *sighting;
         cursor_left(&bytes) > 0 &&
         (sighting = (const void *)cursor_bytes(&bytes, sizeof *sighting)) != NULL;) {
        offcpu_accounts_close_wait(self->accounts, sighting);
        if (sighting->has_stack)
            pass_stack(self, sighting, &bytes, now_ns);
        offcpu_accounts_charge(self->accounts, sighting);
    }
}

static void look(offcpu_sampler *self, int watch_fd)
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
    offcpu_sampler *self = context;
    unsigned before = self->sightings->len;
    look(self, GPOINTER_TO_INT(fd));
    return pid != NULL && self->sightings->len == before;
}

void offcpu_sampler_look(offcpu_sampler *self)
{
    uint64_t now_ns = record_clock_now(self->clock);
    if (now_ns < self->due_ns)
        return;

    uint64_t cpu_ns = clock_now_ns(CLOCK_THREAD_CPUTIME_ID);
    g_byte_array_set_size(self->sightings, 0);
    g_hash_table_foreach_remove(self->watches, look_or_drop, self);
    self->seen_ns = record_clock_now(self->clock);
    self->began_ns = now_ns;
    uint64_t rest_ns =
        MAX(self->period_ns, (clock_now_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns) * REST_PER_PASS);

    /* Passes at even intervals would fall into step with a thread that naps. */
    self->due_ns = now_ns + (uint64_t)((double)rest_ns * g_random_double_range(0.5, 1.5));
}

uint64_t offcpu_sampler_account(offcpu_sampler *self)
{
    if (self->seen_ns != 0) {
        offcpu_accounts_begin_pass(self->accounts, self->began_ns, self->seen_ns);
        take_sightings(self, self->seen_ns);
        offcpu_accounts_end_pass(self->accounts);
        self->seen_ns = 0;
    }
    return self->due_ns;
}

void offcpu_sampler_flush(offcpu_sampler *self)
{
    offcpu_accounts_flush(self->accounts);
}
