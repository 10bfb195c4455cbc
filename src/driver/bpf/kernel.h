/* The little of the kernel's own types that the driver reads. libbpf finds where each field is in
 * the running kernel. */
#pragma once

#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <stdbool.h>

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct upid {
    int nr;
};

struct pid {
    unsigned level;
    struct upid numbers[1];
};

struct kernfs_node {
    __u64 id;
};

struct cgroup {
    struct kernfs_node *kn;
};

struct css_set {
    struct cgroup *dfl_cgrp;
};

struct sched_entity {
    __u64 sum_exec_runtime, prev_sum_exec_runtime;
};

struct sched_info {
    unsigned long long run_delay, last_arrival, last_queued;
};

struct signal_struct {
    unsigned flags;
};

struct thread_info {
    __u32 cpu;
};

struct mm_struct {
    unsigned long start_stack;
};

#if defined(DRIVER_FOR_x86_64)
struct thread_struct {
    unsigned long fsbase;
};
#define THREAD_POINTER(task) ((task)->thread.fsbase)
#else
struct thread_struct {
    struct {
        unsigned long tp_value;
    } uw;
};
#define THREAD_POINTER(task) ((task)->thread.uw.tp_value)
#endif

struct task_struct {
    struct thread_info thread_info;
    unsigned __state; /* NOLINT(bugprone-reserved-identifier) */
    unsigned flags;
    int on_cpu, exit_state, pid, tgid;
    struct sched_entity se;
    struct sched_info sched_info;
    struct mm_struct *mm;
    struct signal_struct *signal;
    struct task_struct *group_leader, *real_parent;
    struct pid *thread_pid;
    int *clear_child_tid;
    struct css_set *cgroups;
    unsigned long nvcsw, nivcsw;
    __u64 start_time, self_exec_id;
    struct thread_struct thread;
};

struct perf_buffer {
    struct perf_event_mmap_page *user_page;
};

struct perf_event {
    struct perf_event *parent;
    struct perf_buffer *rb;
    __u64 id;
};

struct bpf_perf_event_data_kern {
    struct perf_event *event;
};

struct bpf_iter_meta {
    struct seq_file *seq;
};

struct bpf_iter__task {
    struct bpf_iter_meta *meta;
    struct task_struct *task;
};

#pragma clang attribute pop

#define PF_EXITING 0x4
#define PF_FORKNOEXEC 0x40
#define PF_KTHREAD 0x200000
#define SIGNAL_GROUP_EXIT 0x4

/* Words of struct pt_regs, which is part of the kernel's interface. */
#if defined(DRIVER_FOR_x86_64)
enum {
    REGISTER_FP = 4,
    REGISTER_PC = 16,
    REGISTER_MODE,
    REGISTER_SP = 19,
    REGISTER_COUNT = 21,
    REGISTER_LINK = 0
};

/* Takes a register's DWARF number to its word. */
static __always_inline unsigned register_slot(unsigned number)
{
    const __u8 slots[] = {10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0, 16};
    return slots[number % sizeof slots];
}
#define IS_NATIVE_MODE(mode) (((mode)&0xffff) == 0x33)
#else
enum { REGISTER_FP = 29, REGISTER_LINK, REGISTER_SP, REGISTER_PC, REGISTER_MODE, REGISTER_COUNT };

static __always_inline unsigned register_slot(unsigned number)
{
    return number % REGISTER_COUNT;
}
#define IS_NATIVE_MODE(mode) (((mode)&0x1f) == 0)
#endif

/* A task's ID in the PID namespace that is nested `level` deep. */
static __always_inline __u32 task_id_at(struct task_struct *task, __u64 level)
{
    const char *number = (char *)BPF_CORE_READ(task, thread_pid) +
                         bpf_core_field_offset(struct pid, numbers) +
                         level * bpf_core_type_size(struct upid);
    return (__u32)BPF_CORE_READ((struct upid *)number, nr);
}

/* The context of a program on a perf event. */
struct sample_context {
    __u64 registers[REGISTER_COUNT];
    __u64 period;
};
