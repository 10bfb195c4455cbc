/* The driver's programs: one finishes samples in the kernel, one names the kernel's code, and one
 * looks at waiting threads. */
#include "drops.h"
#include "extension.h"
#include "output.h"
#include "walk.h"
#include "watch.h"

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
    if (s == NULL || arena == NULL)
        return TAKE_THE_COPY;
    if (arena->reports_drops)
        report_drops(context, s);
    if (task->mm == NULL || (task->flags & (PF_EXITING | PF_KTHREAD)) != 0)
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
