#include "track/task_event.h"

struct file_claim task_event_claim(const struct task_event *event)
{
    const struct task_mapping *mapping = &event->mapping;
    return (struct file_claim){
        .path = file_claim_path(event->text),
        .build_id = build_id_from_bytes(mapping->build_id, mapping->build_id_size),
        .device = mapping->device,
        .inode = mapping->inode,
        .mapped_unix_ns = mapping->mapped_unix_ns,
        .tid = event->tid,
        .start = mapping->runtime_address,
        .end = mapping->runtime_address + mapping->size,
        .file_offset = mapping->file_offset,
        .origin = mapping->origin,
        .time_ns = event->time_ns,
    };
}

uint64_t task_sample_sp(const struct task_sample *sample, const struct unwind_arch *arch)
{
    const uint64_t *value = sample->registers;
    if (value == NULL)
        return 0;
    for (uint64_t rest = sample->register_mask; rest != 0; rest &= rest - 1, value++) {
        unsigned column;
        if (unwind_arch_perf_column(arch, (unsigned)__builtin_ctzll(rest), &column) &&
            column == arch->sp_column)
            return *value;
    }
    return 0;
}

struct unwind_registers task_sample_registers(const struct task_sample *sample,
                                              const struct unwind_arch *arch)
{
    struct unwind_registers registers = {0};
    const uint64_t *value = sample->registers;
    for (uint64_t rest = sample->register_mask; rest != 0; rest &= rest - 1, value++) {
        unsigned column;
        if (unwind_arch_perf_column(arch, (unsigned)__builtin_ctzll(rest), &column))
            registers_set(&registers, column, arch->word_size == 4 ? (uint32_t)*value : *value);
    }
    return registers;
}

bool task_sample_is_deferred(const struct task_sample *sample)
{
    const uint64_t marker = (uint64_t)-640; /* PERF_CONTEXT_USER_DEFERRED, from Linux 6.19 */
    return sample->chain_length >= 2 && sample->chain[sample->chain_length - 2] == marker;
}

/* Copies `size` bytes to `*end`, and moves that past them. */
static const void *copy_part(uint8_t **end, const void *part, size_t size)
{
    if (part == NULL)
        return NULL;
    const void *copy = memcpy(*end, part, size);
    *end += size;
    return copy;
}

/* The parts that need less alignment go last. */
struct task_sample *task_sample_copy(const struct task_sample *sample, size_t *size)
{
    size_t chain_size = sample->chain_length * sizeof *sample->chain;
    size_t registers_size =
        (size_t)__builtin_popcountll(sample->register_mask) * sizeof *sample->registers;
    size_t branches_size = sample->branches.count * sizeof *sample->branches.list;
    size_t walk_size = sample->walked.count * sizeof *sample->walked.addresses;
    size_t notes_size = sample->notes.count * sizeof *sample->notes.list;
    const uint32_t *pointers = sample->walked.stack_pointers;
    size_t pointers_size = pointers != NULL ? sample->walked.count * sizeof *pointers : 0;
    *size = sizeof *sample + chain_size + registers_size + branches_size + walk_size + notes_size +
            pointers_size + sample->stack_size;

    struct task_sample *copy = g_malloc(*size);
    uint8_t *end = (uint8_t *)(copy + 1);
    *copy = *sample;
    copy->chain = copy_part(&end, sample->chain, chain_size);
    copy->registers = copy_part(&end, sample->registers, registers_size);
    copy->branches.list = copy_part(&end, sample->branches.list, branches_size);
    copy->walked.addresses = copy_part(&end, sample->walked.addresses, walk_size);
    copy->notes.list = copy_part(&end, sample->notes.list, notes_size);
    copy->walked.stack_pointers = copy_part(&end, pointers, pointers_size);
    copy->stack = copy_part(&end, sample->stack, sample->stack_size);
    copy->payload = NULL;
    copy->readings = (struct task_readings){0};
    copy->counts = NULL;
    copy->count_count = 0;
    return copy;
}
