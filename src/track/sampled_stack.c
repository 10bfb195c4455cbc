#include "track/sampled_stack.h"

/* Copies `size` bytes to `*end`, and moves that past them. */
static const void *copy_part(uint8_t **end, const void *part, size_t size)
{
    if (part == NULL)
        return NULL;
    const void *copy = memcpy(*end, part, size);
    *end += size;
    return copy;
}

/* The bytes of the stack go last, since only they need no alignment. */
struct task_sample *task_sample_copy(const struct task_sample *sample, size_t *size)
{
    size_t chain_size = sample->chain_length * sizeof *sample->chain;
    size_t registers_size =
        (size_t)__builtin_popcountll(sample->register_mask) * sizeof *sample->registers;
    size_t walk_size = sample->walked.count * sizeof *sample->walked.addresses;
    *size = sizeof *sample + chain_size + registers_size + walk_size + sample->stack_size;

    struct task_sample *copy = g_malloc(*size);
    uint8_t *end = (uint8_t *)(copy + 1);
    *copy = *sample;
    copy->chain = copy_part(&end, sample->chain, chain_size);
    copy->registers = copy_part(&end, sample->registers, registers_size);
    copy->walked.addresses = copy_part(&end, sample->walked.addresses, walk_size);
    copy->stack = copy_part(&end, sample->stack, sample->stack_size);
    copy->payload = NULL;
    return copy;
}

struct sampled_stack *sampled_stack_new(struct process_snapshot *process,
                                        const struct task_sample *sample, uint64_t time_ns)
{
    struct sampled_stack *stack = g_new(struct sampled_stack, 1);
    *stack = (struct sampled_stack){
        .references = 1, .process = process_snapshot_ref(process), .time_ns = time_ns};
    if (sample != NULL)
        stack->sample = task_sample_copy(sample, &stack->sample_size);
    return stack;
}

void sampled_stack_unref(struct sampled_stack *stack)
{
    if (stack == NULL || !refcount_drop(&stack->references))
        return;
    process_snapshot_unref(stack->process);
    g_free(stack->sample);
    g_free(stack->frames);
    g_free(stack);
}

void sampled_stack_complete(struct sampled_stack *stack, enum session_stack_root root,
                            const struct code_frame *frames, size_t count)
{
    g_clear_pointer(&stack->sample, g_free);
    stack->sample_size = 0;
    stack->root = root;
    stack->frames = g_memdup2(frames, count * sizeof *frames);
    stack->count = count;
    __atomic_store_n(&stack->is_resolved, true, __ATOMIC_RELEASE);
}

size_t sampled_stack_memory(const struct sampled_stack *stack)
{
    return sizeof *stack + stack->sample_size + stack->count * sizeof *stack->frames;
}
