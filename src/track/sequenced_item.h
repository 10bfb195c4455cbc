/* What the sequencer passes on. An item owns a reference to, or a copy of, all that it points to,
 * so it can wait in a queue, and be handled out of turn. */
#pragma once

#include "track/sampled_stack.h"

enum item_kind {
    ITEM_SAMPLE,     /* `sample`, of `thread`, at `stack` */
    ITEM_WAKEUP,     /* `wakeup`, by the thread `text`, at `stack` */
    ITEM_ALLOCATION, /* `allocation`, by `thread`, at `stack` */
    ITEM_RELEASE,
    ITEM_HEAP_GAP,    /* `heap_gap`, whose program is `text` */
    ITEM_PROGRAM,     /* the process of `stack` has its application, and any command line `text` */
    ITEM_STACK,       /* `stack` may have samples later, and is to be resolved now */
    ITEM_PROCESS_END, /* no more items will be about `process` */
    ITEM_LOSS,
    ITEM_USAGE,       /* without what only the emitter knows: the samples and the losses */
    ITEM_LEFT_OUT,    /* `gap`, whose text is `text` */
    ITEM_KERNEL_CODE, /* the BPF function `text` is now at `code`; nothing is, if that is NULL */
    ITEM_MISS,        /* the driver could not finish a stack of `process` */
};

struct sequenced_item {
    enum item_kind kind;
    bool brings_stack; /* no earlier item has had this stack, so it is yet to be resolved */
    struct sampled_stack *stack;
    struct process_snapshot *process;
    struct thread_snapshot *thread;
    char *text;
    union {
        struct session_sample sample;         /* without the numbers of its thread and its stack */
        struct session_wakeup wakeup;         /* without its stack's number, and its waker's name */
        struct session_allocation allocation; /* like a sample */
        struct session_release release;
        struct session_heap_gap heap_gap;
        struct session_loss loss;
        struct session_usage usage;
        struct session_gap gap;
        struct {
            uint64_t runtime_address, size;
        } code;
        struct {
            struct task_miss report;
            uint64_t time_ns;
        } miss;
    };
};

/* Takes a struct sequenced_item. */
static inline void sequenced_item_clear(void *data)
{
    struct sequenced_item *item = data;
    sampled_stack_unref(item->stack);
    process_snapshot_unref(item->process);
    thread_snapshot_unref(item->thread);
    g_free(item->text);
}
