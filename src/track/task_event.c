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
        unsigned bit = (unsigned)__builtin_ctzll(rest);
        unsigned column =
            arch->perf_register_columns != NULL ? arch->perf_register_columns[bit] : bit;
        if (column == arch->sp_column)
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
        int bit = __builtin_ctzll(rest);
        if ((arch->perf_register_mask >> bit & 1) != 0)
            registers_set(&registers,
                          arch->perf_register_columns != NULL ? arch->perf_register_columns[bit]
                                                              : (unsigned)bit,
                          arch->word_size == 4 ? (uint32_t)*value : *value);
    }
    return registers;
}

bool task_sample_is_deferred(const struct task_sample *sample)
{
    const uint64_t marker = (uint64_t)-640; /* PERF_CONTEXT_USER_DEFERRED, from Linux 6.19 */
    return sample->chain_length >= 2 && sample->chain[sample->chain_length - 2] == marker;
}
