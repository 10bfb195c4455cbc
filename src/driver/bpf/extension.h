/* Sends the part of a stack that the kernel's own copy will lack.
 *
 * When the walk lacks a rule, the collector unwinds the kernel's copy instead. That copy ends after
 * 62 KiB at most, and at the first page that is not resident. So the driver sends the resident
 * pages between there and the top of the stack, in pieces, just before the kernel writes its
 * sample. record/stack_extension.h joins them to the copy. */
#pragma once

#include "output.h"
#include "walk.h"

/* Returns how far above `sp` the top of its stack is, or 0 if that is unknown or beyond `limit`.
 *
 * The kernel knows where the main thread's stack began. C libraries put any other thread's control
 * block, to which the thread pointer leads, at the top of its stack. Nothing marks the top of a
 * coroutine's stack or a signal stack. If one of those lies just below either address, more is sent
 * than is needed, which the unwinder never reads. */
static __always_inline __u64 stack_depth(struct task_struct *task, __u64 sp, __u64 limit)
{
    __u64 below_start = task->mm->start_stack - sp;
    __u64 below_thread_pointer = THREAD_POINTER(task) - sp;
    __u64 depth = below_start < below_thread_pointer ? below_start : below_thread_pointer;
    return depth <= limit ? depth : 0;
}

/* Returns how many bytes of the stack a copy and its extension can hold now, or 0 if there is to be
 * no extension. An extension never fills the ring beyond half: a cut stack is better than a lost
 * sample, and a piece that did not fit would be counted as one. */
static __always_inline __u64 extension_depth(struct sample_context *context,
                                             const struct scratch *s, struct task_struct *task,
                                             const struct driver_arena *arena)
{
    __u64 depth = stack_depth(task, s->at.first_sp, arena->extension_limit);
    struct ring_state ring;
    if (depth == 0 || !read_ring_state(context, &ring))
        return 0;
    return ring.head - ring.tail + depth <= ring.size / 2 ? depth : 0;
}

struct extension {
    struct sample_context *context;
    struct scratch *scratch;
};

static __always_inline void send_piece(struct sample_context *context, struct scratch *s)
{
    __u64 size = s->piece.size;
    if (size == 0)
        return;
    OPAQUE(size);
    if (size <= DRIVER_PIECE_SIZE)
        send(context, s, DRIVER_SAMPLES, DRIVER_RECORD_PIECE, sizeof s->piece + size);
    s->piece.size = 0;
}

/* Adds one page to the piece. The piece is sent when it is full, or when the page is missing. */
static long extend_by_page(__u32 index, struct extension *extension)
{
    struct scratch *s = extension->scratch;
    __u64 page = (s->piece.stack_pointer & ~(__u64)(PAGE_SIZE - 1)) + (__u64)index * PAGE_SIZE;

    /* The kernel copies this page itself if it is resident. If not, the kernel's copy ends here. */
    if (page < s->copy_end) {
        if (bpf_probe_read_user(s->piece.bytes, 1, (void *)page) != 0)
            s->copy_end = 0;
        return 0;
    }

    __u64 size = s->piece.size;
    OPAQUE(size);
    if (size > DRIVER_PIECE_SIZE - PAGE_SIZE)
        return 1;
    if (size == 0)
        s->piece.address = page;

    bool is_resident = bpf_probe_read_user(s->piece.bytes + size, PAGE_SIZE, (void *)page) == 0;
    if (is_resident)
        s->piece.size = size + PAGE_SIZE;
    if (!is_resident || s->piece.size == DRIVER_PIECE_SIZE)
        send_piece(extension->context, s);
    return 0;
}

/* Sends what a copy of `copy_size` bytes lacks of the `depth` bytes above the stack pointer. This
 * overwrites the scratch's report. */
static __always_inline void send_extension(struct sample_context *context, struct scratch *s,
                                           __u64 depth, __u64 copy_size)
{
    __u64 sp = s->at.first_sp;
    s->copy_end = depth <= copy_size ? sp + depth : (sp + copy_size) & ~(__u64)(PAGE_SIZE - 1);
    s->piece.stack_pointer = sp;
    s->piece.size = 0;

    struct extension extension = {.context = context, .scratch = s};
    __u64 page_count = (sp % PAGE_SIZE + depth + PAGE_SIZE - 1) / PAGE_SIZE;
    bpf_loop((__u32)page_count, extend_by_page, &extension, 0);
    send_piece(context, s);
}
