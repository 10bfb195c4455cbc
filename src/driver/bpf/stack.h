/* How the driver reads a thread's stack: through a window, which it fills up to a page at a time.
 */
#pragma once

#include "scratch.h"

/* With `is_other`, the memory is that of `task`; otherwise it is that of the thread that was
 * interrupted. */
static __always_inline bool read_user(struct task_struct *task, bool is_other, __u64 address,
                                      void *buffer, __u32 size)
{
    return (is_other ? bpf_copy_from_user_task(buffer, size, (void *)address, task, 0)
                     : bpf_probe_read_user(buffer, size, (void *)address)) == 0;
}

/* Reads an aligned word of the stack, if the window holds it. */
static __always_inline bool read_window(const struct scratch *s, __u64 address, __u64 *value)
{
    __u64 offset = address - s->window_address;
    __u64 index = offset;
    OPAQUE(index);
    *value = s->window[index % PAGE_SIZE / 8];
    return offset < s->window_size && address % 8 == 0;
}

/* Reads an aligned word of the stack, and moves the window there if need be. */
static __always_inline bool read_word(struct scratch *s, struct task_struct *task, bool is_other,
                                      __u64 address, __u64 *value)
{
    if (address - s->window_address >= s->window_size) {
        __u64 start = address & ~(__u64)(CACHE_LINE - 1);
        __u64 skipped = start % PAGE_SIZE;
        OPAQUE(skipped);
        __u32 size = (__u32)(PAGE_SIZE - skipped);
        s->window_size = 0;
        if (!read_user(task, is_other, start, s->window, size))
            return false;
        s->window_address = start;
        s->window_size = size;
    }
    return read_window(s, address, value);
}

/* Only a machine with a link register signs its return addresses. */
static __always_inline __u64 strip_signature(__u64 return_address)
{
    return REGISTER_LINK != 0 ? return_address & settings.address_mask : return_address;
}
