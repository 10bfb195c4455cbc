#include "profile/preemption.h"

/* Where an interrupt enters the kernel. All that lies inside one of these is the interrupt's. */
static const char *const interrupt_entries[] = {
    /* x86 */
    "asm_sysvec_", "asm_common_interrupt", "asm_spurious_interrupt", "asm_fred_entrypoint_kernel",
    /* arm64 */
    "el0t_64_irq", "el0t_32_irq", "el1h_64_irq", "el0_irq", "el1_irq",
    /* POWER */
    "decrementer_common", "hardware_interrupt_common", "h_virt_irq_common", "doorbell_super_common",
    "h_doorbell_common", NULL};

/* The scheduler, and the ways into and out of the kernel that lead to it. */
static const char *const preemption_paths[] = {
    "__schedule", "preempt_schedule", "__cond_resched", "_cond_resched", "dynamic_cond_resched",
    "finish_task_switch", "__switch_to", "perf_event_task_sched_out", "__perf_event_task_sched_out",
    "irqentry_exit", "raw_irqentry_exit", "dynamic_irqentry_exit", "exit_to_user_mode",
    "__exit_to_user_mode", "syscall_exit_", "ret_from_fork", "schedule_tail",
    /* x86 */
    "asm_exc_", "exc_page_fault", "sysvec_", "entry_SYS", "entry_INT80", "do_syscall_64",
    "do_fast_syscall_32", "__do_fast_syscall_32", "do_SYSENTER_32", "do_int80_",
    "asm_int80_emulation", "asm_fred_entrypoint", "fred_entry_from", "fred_extint",
    /* arm64 */
    "el0_", "el0t_", "do_notify_resume", "work_pending", "arm64_exit_to_user_mode",
    "arm64_preempt_schedule",
    /* POWER */
    "interrupt_exit_", "interrupt_return", "system_call_common", "system_call_vectored", NULL};

static bool has_prefix_in(const char *name, const char *const *prefixes)
{
    while (*prefixes != NULL && !g_str_has_prefix(name, *prefixes))
        prefixes++;
    return *prefixes != NULL;
}

/* Returns NULL unless the innermost frame of `stack` is the kernel's. */
static const char *kernel_function_of(const struct profile *profile, uint32_t stack)
{
    if (stack < SESSION_STACK_ROOTS)
        return NULL;
    const struct profile_frame *frame = profile_stack_frame(profile, stack);
    if (!profile_image_is_kernel(frame->image))
        return NULL;
    const struct symbol *symbol =
        symtab_lookup(frame->image->symbols, frame->file_offset - frame->is_return);
    return symbol != NULL ? symbol->name : "";
}

/* Returns a root if the stack shows nothing but the preemption. */
static uint32_t interrupted_stack(const struct profile *profile, uint32_t stack)
{
    const char *name;
    for (uint32_t at = stack; (name = kernel_function_of(profile, at)) != NULL;) {
        at = profile_stack_parent(profile, at);
        if (has_prefix_in(name, interrupt_entries)) {
            stack = at;
            break;
        }
    }
    while ((name = kernel_function_of(profile, stack)) != NULL &&
           (g_str_equal(name, "schedule") || has_prefix_in(name, preemption_paths)))
        stack = profile_stack_parent(profile, stack);
    return stack;
}

void profile_trim_preemptions(struct profile *profile)
{
    if (!profile_has_states(profile))
        return;

    g_autofree uint32_t *trimmed = g_new0(uint32_t, profile->stacks.nodes->len); /* 0 if unknown */
    ARRAY_FOR_EACH (struct profile_tally, tally, profile->all_tallies) {
        if (profile_context(profile, tally)->state != STATE_RUNNABLE)
            continue;
        if (trimmed[tally->stack] == 0) {
            uint32_t stack = interrupted_stack(profile, tally->stack);
            trimmed[tally->stack] = stack >= SESSION_STACK_ROOTS ? stack : tally->stack;
        }
        tally->stack = trimmed[tally->stack];
    }
}
