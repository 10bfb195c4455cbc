/* The driver's walk: unwind/walk.c for the kinds of rule that nearly all frames have.
 *
 * It runs inside the interrupt, so a frame must cost nanoseconds. The stack is read a window at a
 * time, and each CPU remembers the rules that it has looked up. All state lives in a map, where the
 * verifier does not follow it, and the searches have no branches for it to explore. */
#pragma once

#include "kernel.h"

#include "../driver_abi.h"

#define WINDOW_SIZE 1024
#define MEMO_SIZE 1024
#define RED_ZONE 128

/* Keeps the compiler from arguing away a bound that the verifier needs to see. */
#define OPAQUE(value) __asm__ volatile("" : "+r"(value))

struct memo {
    __u64 address;
    __u32 serial, rule;
};

struct scratch {
    __u64 registers[DRIVER_REGISTERS];
    __u64 pc, sp, fp, link, is_exact;
    struct driver_process process;
    __u64 window_address;
    __u64 window[WINDOW_SIZE / 8];
    struct memo memos[MEMO_SIZE];

    __u64 copy_end; /* the kernel's copy covers the pages that start below this address */

    /* What is sent: `record_kind`, and directly after it a report or a piece. */
    __u32 unused, record_kind;
    union {
        struct driver_report report;
        struct driver_stack_piece piece;
        __u8 room[sizeof(struct driver_report) + DRIVER_FRAMES * 8];
    };
};

_Static_assert(sizeof(struct driver_stack_piece) + DRIVER_PIECE_SIZE <=
                   sizeof((struct scratch *)0)->room,
               "a piece must fit where a report does");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, 1);
    __uint(key_size, 4);
    __uint(value_size, sizeof(struct driver_arena));
} arenas SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, DRIVER_PROCESSES);
    __uint(key_size, sizeof(struct driver_key));
    __uint(value_size, sizeof(struct driver_process));
} processes SEC(".maps");

/* One for each CPU, and a last for the iterator. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(key_size, 4);
    __uint(value_size, sizeof(struct scratch));
} scratches SEC(".maps");

const volatile struct driver_settings settings;

struct walk {
    struct scratch *scratch;
    struct driver_arena *arena;
    struct task_struct *task;
};

static __always_inline struct driver_arena *find_arena(void)
{
    return bpf_map_lookup_elem(&arenas, &(__u32){0});
}

static __always_inline __u32 word_at(const struct driver_arena *arena, __u64 index)
{
    OPAQUE(index);
    return arena->words[index & (DRIVER_WORDS - 1)];
}

static __always_inline const struct driver_mapping *mapping_at(const struct driver_arena *arena,
                                                               __u64 index)
{
    OPAQUE(index);
    return &arena->mappings[index & (DRIVER_MAPPINGS - 1)];
}

/* One step of a binary search: `step` if the element that far on exists and is at most the key. */
static __always_inline __u64 search_step(__u64 step, __s64 elements_left, __s64 key_minus_element)
{
    __s64 is_over = elements_left | key_minus_element;
    OPAQUE(is_over);
    is_over >>= 63;
    OPAQUE(is_over);
    return step & ~(__u64)is_over;
}

/* Not static, so that it is verified once, and apart from its callers. */
__attribute__((noinline)) int find_rule(__u64 first_mapping, __u64 mapping_count, __u64 address)
{
    const struct driver_arena *arena = find_arena();
    if (arena == NULL || mapping_count == 0)
        return DRIVER_UNTAUGHT;

    __u64 at = 0;
    for (__u64 step = DRIVER_PROCESS_MAPPINGS / 2; step > 0; step /= 2)
        at += search_step(step, (__s64)(mapping_count - 1 - at - step),
                          (__s64)(address - mapping_at(arena, first_mapping + at + step)->start));
    const struct driver_mapping *mapping = mapping_at(arena, first_mapping + at);
    if (address - mapping->start >= mapping->end - mapping->start)
        return DRIVER_UNTAUGHT;

    __u64 offset = address - mapping->start + mapping->file_offset;
    if (offset >> DRIVER_BLOCK_BITS >= mapping->block_count)
        return DRIVER_TOO_HARD;
    __u64 block = word_at(arena, mapping->directory + (offset >> DRIVER_BLOCK_BITS));
    if (block == 0)
        return DRIVER_UNTAUGHT;

    __u64 count = word_at(arena, block), key = (__u32)(offset << 16) | 0xffff;
    at = 0;
    for (__u64 step = DRIVER_BLOCK_ROWS / 2; step > 0; step /= 2)
        at += search_step(step, (__s64)(count - 1 - at - step),
                          (__s64)(key - word_at(arena, block + 1 + at + step)));
    return (int)(word_at(arena, block + 1 + at) & 0xffff);
}

static __always_inline __u32 rule_number(struct scratch *scratch, __u64 address)
{
    struct memo *memo = &scratch->memos[(address ^ address >> 10) % MEMO_SIZE];
    if (memo->address == address && memo->serial == scratch->process.serial)
        return memo->rule;

    __u32 rule =
        (__u32)find_rule(scratch->process.first_mapping, scratch->process.mapping_count, address);
    if (rule != DRIVER_UNTAUGHT)
        *memo = (struct memo){address, scratch->process.serial, rule};
    return rule;
}

/* `task` is NULL for the one that was interrupted. A window never straddles a page. */
static __always_inline bool read_word(struct scratch *scratch, struct task_struct *task,
                                      bool is_other, __u64 address, __u64 *value)
{
    __u64 start = address & ~(__u64)(WINDOW_SIZE - 1);
    if (start != scratch->window_address) {
        if (is_other ? bpf_copy_from_user_task(scratch->window, WINDOW_SIZE, (void *)start, task, 0)
                     : bpf_probe_read_user(scratch->window, WINDOW_SIZE, (void *)start))
            return false;
        scratch->window_address = start;
    }
    OPAQUE(address);
    *value = scratch->window[address % WINDOW_SIZE / 8];
    return address % 8 == 0;
}

static __always_inline long end_walk(struct scratch *scratch, enum driver_end end)
{
    scratch->report.end = end;
    return 1;
}

static __always_inline long step(__u32 index, struct walk *walk, bool is_other)
{
#define READ(address, value) read_word(s, walk->task, is_other, address, value)
    struct scratch *s = walk->scratch;
    __u64 address = s->pc - !s->is_exact, slot = index;
    __u64 number = rule_number(s, address);
    OPAQUE(number);
    struct driver_rule rule = walk->arena->rules[number % DRIVER_RULES];
    bool is_signal = number >= DRIVER_FIRST_RULE && rule.kind == DRIVER_SIGNAL;

    OPAQUE(slot);
    if (slot >= DRIVER_FRAMES)
        return end_walk(s, DRIVER_TOO_DEEP);
    s->report.frames[slot] =
        s->pc |
        (s->is_exact || is_signal || (rule.kind == DRIVER_OUTERMOST && rule.cfa != 0) ? DRIVER_EXACT
                                                                                      : 0);
    s->report.frame_count = index + 1;
    s->report.missed_address = address;
    if (number < DRIVER_FIRST_RULE)
        return end_walk(s, number == DRIVER_UNTAUGHT ? DRIVER_MISSED : DRIVER_GAVE_UP);
    if (rule.kind == DRIVER_OUTERMOST)
        return end_walk(s, DRIVER_WHOLE);

    __u64 cfa =
        (rule.kind == DRIVER_FROM_SP || rule.kind == DRIVER_INDIRECT || is_signal ? s->sp : s->fp) +
        (__u64)rule.cfa;
    if (rule.kind >= DRIVER_INDIRECT && !READ(cfa, &cfa))
        return end_walk(s, DRIVER_GAVE_UP);
    if (rule.kind == DRIVER_INDIRECT)
        cfa += 8;

    /* In an epilogue, compilers go on naming the slot of a register that is already popped. */
    __u64 base = is_signal ? s->sp : cfa, fp = rule.fp == DRIVER_LOST ? 0 : s->fp, pc = s->link;
    __u64 fp_slot = (rule.kind == DRIVER_REALIGNED ? s->fp : base) + (__u64)rule.fp;
    bool is_fp_saved = rule.fp % 8 == 0 && s->registers[REGISTER_SP] - fp_slot - 1 >= RED_ZONE;
    if ((is_fp_saved && !READ(fp_slot, &fp)) ||
        (rule.link != DRIVER_UNSAVED && !READ(base + (__u64)rule.link, &pc)))
        return end_walk(s, DRIVER_GAVE_UP);

    s->link = 0;
    if (is_signal && REGISTER_LINK != 0 && !READ(fp_slot + 8, &s->link))
        return end_walk(s, DRIVER_GAVE_UP);
    if (pc == 0 || (rule.kind == DRIVER_FROM_SP && cfa < s->sp + !s->is_exact))
        return end_walk(s, DRIVER_GAVE_UP);

    s->pc = pc & settings.address_mask;
    s->sp = cfa;
    s->fp = fp;
    s->is_exact = is_signal;
    return 0;
#undef READ
}

static long step_here(__u32 index, struct walk *walk)
{
    return step(index, walk, false);
}

static long step_elsewhere(__u32 index, struct walk *walk)
{
    return step(index, walk, true);
}

/* Fills in the scratch's registers, and its report but for the event. */
static __always_inline void walk_stack(struct scratch *s, struct task_struct *task, bool is_other)
{
    struct walk walk = {s, find_arena(), task};
    s->report = (struct driver_report){
        {task->group_leader->start_time, (__u32)task->tgid, (__u32)task->self_exec_id},
        .end = DRIVER_GAVE_UP};
    if (walk.arena == NULL || bpf_probe_read_kernel(s->registers, REGISTER_COUNT * 8,
                                                    (void *)bpf_task_pt_regs(task)) != 0)
        return;
    s->pc = s->registers[REGISTER_PC];
    s->sp = s->registers[REGISTER_SP];
    if (!IS_NATIVE_MODE(s->registers[REGISTER_MODE]))
        return;

    const volatile __u64 *epoch = &walk.arena->epoch;
    const struct driver_process *process = bpf_map_lookup_elem(&processes, &s->report.key);
    if (process != NULL)
        s->process = *process;

    /* An entry that was replaced while it was being copied is no longer the one that is found. */
    if (process == NULL || s->process.epoch != *epoch ||
        process != bpf_map_lookup_elem(&processes, &s->report.key)) {
        s->report.missed_address = s->pc;
        s->report.end = DRIVER_MISSED;
        return;
    }

    s->fp = s->registers[REGISTER_FP];
    s->link = REGISTER_LINK != 0 ? s->registers[REGISTER_LINK] : 0;
    s->is_exact = true;
    s->window_address = 1;
    s->report.taught_ns = s->process.taught_ns;
    bpf_loop(DRIVER_FRAMES + 1, is_other ? step_elsewhere : step_here, &walk, 0);
    if (s->process.epoch != *epoch) {
        s->report.end = DRIVER_GAVE_UP;
        s->report.frame_count = 0;
    }
}

/* Even a walk that was cut short is worth more than a copy that would not reach as far. */
static __always_inline bool is_best(const struct scratch *s, __u64 copy_size)
{
    return s->report.end == DRIVER_WHOLE ||
           (s->report.frame_count > 0 && s->sp - s->registers[REGISTER_SP] >= copy_size);
}

static __always_inline __u64 report_size(const struct scratch *s)
{
    __u64 count = s->report.frame_count;
    OPAQUE(count);
    return sizeof s->report + 8 * (count < DRIVER_FRAMES ? count : DRIVER_FRAMES);
}
