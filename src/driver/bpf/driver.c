/* The driver's programs: one finishes samples in the kernel, one names the kernel's code, and one
 * looks at waiting threads. */
#include "extension.h"
#include "output.h"
#include "walk.h"

char licence[] SEC("license") = "GPL";

enum { DROP_THE_COPY, TAKE_THE_COPY };
enum { NO_ROOM = -28 };

/* Whether the collector has said that it wants no samples of the process in the report. */
static __always_inline bool is_ignored(const struct scratch *s, const struct driver_arena *arena)
{
    const struct driver_process *process = bpf_map_lookup_elem(&processes, &s->report.key);
    return process != NULL && process->epoch == DRIVER_NO_EPOCH &&
           process->ignored_in == arena->filter_revision;
}

SEC("perf_event")
int opsis_sample(struct sample_context *context)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct scratch *s = bpf_map_lookup_elem(&scratches, &(__u32){bpf_get_smp_processor_id()});
    const struct driver_arena *arena = find_arena();
    if (s == NULL || arena == NULL || task->mm == NULL ||
        (task->flags & (PF_EXITING | PF_KTHREAD)) != 0)
        return TAKE_THE_COPY;

    walk_stack(s, task, false);
    if (s->report.end == DRIVER_MISSED) {
        if (is_ignored(s, arena))
            return DROP_THE_COPY;
        send(context, s, DRIVER_SIDE_BAND, DRIVER_RECORD_REPORT, sizeof s->report);
        __u64 depth = extension_depth(context, s, task, arena);
        if (depth != 0 && !is_best(s, depth)) {
            send_extension(context, s, depth, arena->copy_size);
            return TAKE_THE_COPY;
        }
    }
    if (!is_best(s, arena->copy_size))
        return TAKE_THE_COPY;

    struct perf_event *event = opened_event(context);
    s->report.source_id = BPF_CORE_READ(event, id);
    s->report.weight = settings.is_twinned ? 0 : context->period;

    /* A full ring has counted the sample as lost. */
    long result = send(context, s, DRIVER_SAMPLES, DRIVER_RECORD_REPORT, report_size(s));
    return (result == 0 || result == NO_ROOM) && !settings.is_twinned ? DROP_THE_COPY
                                                                      : TAKE_THE_COPY;
}

SEC("syscall")
int opsis_name(void)
{
    struct driver_arena *arena = find_arena();
    if (arena == NULL)
        return 0;

    struct driver_symbol *symbol = &arena->symbol;
    if (symbol->address == 0)
        bpf_kallsyms_lookup_name(symbol->text, sizeof symbol->text, 0, &symbol->address);
    else
        bpf_snprintf(symbol->text, sizeof symbol->text, "%pS", &symbol->address,
                     sizeof symbol->address);
    return 0;
}

/* A waiting thread's stack is copied in steps of this size, into the room for a report's frames. */
#define COPY_STEP 1024
#define COPY_SIZE (DRIVER_FRAMES * 8)
#define RETRY_NS 50000000

/* The wait whose stack has been sent. */
struct waiter {
    __u64 start_time, switches;
    __u64 retry_ns; /* when the rules that its stack lacked may have been added */
};

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, DRIVER_WAITERS);
    __uint(key_size, 4);
    __uint(value_size, sizeof(struct waiter));
} waiters SEC(".maps");

/* A task's ID in the PID namespace of the collector, which is the current task. */
static __always_inline __u32 visible_id(struct task_struct *task)
{
    __u64 level = bpf_get_current_task_btf()->thread_pid->level;
    const char *number = (char *)BPF_CORE_READ(task, thread_pid) +
                         bpf_core_field_offset(struct pid, numbers) +
                         level * bpf_core_type_size(struct upid);
    return (__u32)BPF_CORE_READ((struct upid *)number, nr);
}

/* The size of `on_cpu` differs between kernels, so it is read as a bit field. */
static __always_inline bool is_on_cpu(struct task_struct *task)
{
    return BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu) != 0;
}

/* A number that changes whenever the thread has run. An exec changes it too, since by one a thread
 * can take over another's ID and start time. */
static __always_inline __u64 switches_of(struct task_struct *task)
{
    return *(volatile unsigned long *)&task->nvcsw + *(volatile unsigned long *)&task->nivcsw +
           (task->self_exec_id << 48);
}

/* Copies the stack over the report's frames, from the stack pointer rounded down to a COPY_STEP.
 * Returns the size of the copy. */
static __always_inline __u32 copy_stack(struct scratch *s, struct task_struct *task)
{
    __u64 start = s->first_sp & ~(__u64)(COPY_STEP - 1);
    __u32 size = 0;
    while (size < COPY_SIZE && bpf_copy_from_user_task((__u8 *)s->report.frames + size, COPY_STEP,
                                                       (void *)(start + size), task, 0) == 0)
        size += COPY_STEP;
    return size;
}

static __always_inline void send_stack(struct seq_file *out, struct task_struct *task,
                                       struct driver_sighting *sighting, struct scratch *s)
{
    bpf_probe_read_kernel(s->registers, REGISTER_COUNT * 8, (void *)bpf_task_pt_regs(task));
    walk_stack(s, task, true);
    if (!is_best(s, COPY_SIZE)) {
        s->report.frame_count = 0;
        sighting->stack_size = copy_stack(s, task);
    }
    long size = bpf_get_task_stack(task, s->window, DRIVER_KERNEL_FRAMES * 8, 0);

    /* If it has run meanwhile, what was read may be parts of two stacks. */
    if (is_on_cpu(task) || switches_of(task) != sighting->switches) {
        s->report.end = DRIVER_GAVE_UP;
        s->report.frame_count = sighting->stack_size = 0;
        size = 0;
    }

    __u64 kernel_size = size > 0 ? (__u64)size : 0, rest = sighting->stack_size + report_size(s);
    OPAQUE(kernel_size);
    OPAQUE(rest);
    sighting->has_stack = true;
    sighting->kernel_frame_count = (__u32)(kernel_size / 8);
    sighting->cgroup_id = task->cgroups->dfl_cgrp->kn->id;
    if (kernel_size > DRIVER_KERNEL_FRAMES * 8 || rest > sizeof s->room ||
        bpf_seq_write(out, sighting, sizeof *sighting) != 0 ||
        bpf_seq_write(out, s->window, (__u32)kernel_size) != 0 ||
        bpf_seq_write(out, s->registers, sizeof s->registers) != 0 ||
        bpf_seq_write(out, &s->report, (__u32)rest) != 0)
        return; /* the kernel will call again, with an empty buffer */

    bool may_improve = s->report.end == DRIVER_MISSED &&
                       (s->report.frame_count > 0 || sighting->stack_size == COPY_SIZE);
    struct waiter waiter = {
        .start_time = sighting->start_time,
        .switches = sighting->switches,
        .retry_ns = may_improve ? bpf_ktime_get_ns() + RETRY_NS : ~0ULL,
    };
    bpf_map_update_elem(&waiters, &sighting->tid, &waiter, BPF_ANY);
}

SEC("iter.s/task")
int opsis_watch(struct bpf_iter__task *context)
{
    struct task_struct *task = context->task;
    struct scratch *s = bpf_map_lookup_elem(&scratches, &(__u32){settings.cpu_count});
    if (task == NULL || s == NULL || task->mm == NULL ||
        (task->flags & (PF_EXITING | PF_KTHREAD)) != 0)
        return 0;

    struct driver_sighting sighting = {
        .pid = visible_id(task->group_leader),
        .tid = visible_id(task),
        .start_time = task->start_time,
        .switches = switches_of(task),
        .run_ns = task->se.sum_exec_runtime,
        .delay_ns = task->sched_info.run_delay,
        .cpu = task->thread_info.cpu,
    };
    sighting.state =
        is_on_cpu(task) ? DRIVER_RUNNING : (task->__state == 0 ? DRIVER_RUNNABLE : DRIVER_BLOCKED);

    const struct waiter *known = bpf_map_lookup_elem(&waiters, &sighting.tid);
    if (sighting.state == DRIVER_RUNNING ||
        (known != NULL && known->start_time == sighting.start_time &&
         known->switches == sighting.switches && known->retry_ns > bpf_ktime_get_ns()))
        bpf_seq_write(context->meta->seq, &sighting, sizeof sighting);
    else
        send_stack(context->meta->seq, task, &sighting, s);
    return 0;
}
