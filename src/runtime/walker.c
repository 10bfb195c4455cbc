#include "runtime/walker.h"

#include "runtime/bpf/reading.h"

bool walker_read(struct walker *walker, __u64 address, void *buffer, __u32 size)
{
    const struct walker_host *host = walker->host;
    return runtime_memory_read(host->memory, address, buffer, size);
}

bool walker_read_stable(struct walker *walker, __u64 address, void *buffer, __u32 size)
{
    const struct walker_host *host = walker->host;
    return runtime_memory_read_stable(host->memory, address, buffer, size);
}

bool walker_read_stack(struct walker *walker, __u64 address, __u64 *word)
{
    const struct walker_host *host = walker->host;
    if (address % sizeof *word != 0)
        return false;
    if (host->stack == NULL)
        return walker_read(walker, address, word, sizeof *word);

    uint64_t value;
    if (!memory_read(host->stack, address, sizeof value, &value))
        return false;
    *word = value;
    return true;
}

bool walker_register(struct walker *walker, unsigned number, __u64 *value)
{
    const struct walker_host *host = walker->host;
    uint64_t sampled;
    if (host->registers == NULL || walker->at->frame != 0 ||
        !registers_get(host->registers, number, &sampled))
        return false;
    *value = sampled;
    return true;
}

struct runtime_note *walker_add_note(struct walker *walker)
{
    struct walker_host *host = walker->host;
    if (host->note_count == RUNTIME_NOTES_MAX)
        return NULL;
    struct runtime_note *note = &host->notes[host->note_count++];
    *note = (struct runtime_note){.frame = (__u16)walker->at->frame};
    return note;
}

bool walker_add_text(struct walker *walker, __u64 address, __u64 size)
{
    struct walker_host *host = walker->host;
    size_t count = host->note_count;
    if (count >= RUNTIME_NOTES_WITH_TEXT_MAX || size > RUNTIME_NOTED_TEXT_MAX)
        return false;

    /* Captures are compared, so the text's last note must have nothing left from an earlier one. */
    size_t last = count + RUNTIME_NOTES_FOR_BYTES((size_t)size);
    host->notes[last] = (struct runtime_note){0};
    if (!walker_read(walker, address, &host->notes[count + 1], (__u32)size))
        return false;
    host->notes[count] = (struct runtime_note){.kind = RUNTIME_NOTE_TEXT, .position = (__u32)size};
    host->note_count = last + 1;
    return true;
}

/* Returns whether the key is new in that period, and remembers it. */
static bool meet_key(const struct walker_host *host, uint64_t key, uint32_t period)
{
    uint64_t hash = hash_mix(runtime_memory_source_id(host->memory), key);
    uint32_t *seen = &host->seen->tags[hash % G_N_ELEMENTS(host->seen->tags)];
    uint32_t tag = (uint32_t)(hash >> 32) + period;
    bool is_new = *seen != tag;
    *seen = tag;
    return is_new;
}

bool walker_is_new(struct walker *walker, __u64 key)
{
    const struct walker_host *host = walker->host;
    uint32_t period = RUNTIME_TEXT_PERIOD(runtime_memory_time_ns(host->memory));
    return host->seen == NULL || meet_key(host, key, period + host->seen->discard_count);
}

void walker_hurry_if_new(struct walker *walker, __u64 key)
{
    struct walker_host *host = walker->host;
    host->should_hurry |= host->seen == NULL || meet_key(host, key, 0);
}

__u64 walker_strip_signature(struct walker *walker, __u64 return_address)
{
    const struct walker_host *host = walker->host;
    return host->request != NULL ? unwind_strip_signature(host->request, return_address)
                                 : return_address;
}

void walker_host_begin(struct walker_host *host, runtime_memory *memory)
{
    host->memory = memory;
    host->registers = NULL;
    host->seen = NULL;
    host->should_hurry = false;
    host->request = NULL;
    host->stack = NULL;
    host->note_count = 0;
    memset(&host->state, 0, offsetof(struct walk_state, buffer));
}

struct walker walker_host_open(struct walker_host *host, runtime_memory *memory)
{
    walker_host_begin(host, memory);
    return (struct walker){.at = &host->state, .host = host};
}

/* Returns 0 if it is unknown. */
static uint64_t value_of(const struct unwind_registers *registers, unsigned column)
{
    uint64_t value;
    return registers_get(registers, column, &value) ? value : 0;
}

enum unwind_crossing walker_host_step(struct walker_host *host, const struct runtime_reader *reader,
                                      const void *layout, const struct unwind_request *request,
                                      struct unwind_crossed *crossed)
{
    if (host->note_count > RUNTIME_NOTES_MAX - RUNTIME_NOTES_PER_STEP)
        return UNWIND_CROSSING_TOO_DEEP;

    const struct unwind_arch *arch = request->arch;
    struct unwind_registers *registers = crossed->registers;
    struct walk_state *at = &host->state;
    host->registers = &request->registers;
    host->request = request;
    host->stack = crossed->memory;
    at->pc = crossed->frame->runtime_address;
    at->sp = registers->values[arch->sp_column];
    at->fp = value_of(registers, arch->fp_column);
    at->is_exact = !crossed->frame->is_return;
    at->link = at->is_exact && arch->link_column != 0 ? value_of(registers, arch->link_column) : 0;
    at->frame = crossed->index;
    at->first_sp = request->registers.values[arch->sp_column];

    struct walker walker = {.at = at, .host = host};
    enum walker_step step = reader->step(&walker, layout);
    if (step == WALKER_FROZEN)
        return UNWIND_CROSSING_FROZEN;
    if (step != WALKER_STEPPED)
        return step == WALKER_UNSURE ? UNWIND_CROSSING_UNSURE : UNWIND_CROSSING_LOST;

    /* Generated code keeps the other registers where it likes. */
    registers->known = 0;
    registers_set(registers, arch->pc_column, at->pc);
    registers_set(registers, arch->sp_column, at->sp);
    registers_set(registers, arch->fp_column, at->fp);
    crossed->is_caller_exact = at->is_exact != 0;
    return UNWIND_CROSSING_DONE;
}

bool walker_host_capture(struct walker_host *host, const struct runtime_reader *reader,
                         const void *layout)
{
    struct walker walker = {.at = &host->state, .host = host};
    enum walker_turn turn = WALKER_GO_ON;
    for (unsigned i = 0; i < WALKER_TURNS_MAX && turn == WALKER_GO_ON; i++)
        turn = reader->capture(&walker, layout);
    return turn == WALKER_COMPLETE;
}
