/* A sanitizer's runtime wraps the C library, and allocates before its wrappers work. It would also
 * object to the copying of stacks, and take tracked addresses for references. So beside one, this
 * library only hands calls on. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Every sanitizer that has an allocator defines this. */
/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
extern size_t __sanitizer_get_current_allocated_bytes(void)
    __attribute__((weak, visibility("default")));

static inline bool sanitizer_is_present(void)
{
    return __sanitizer_get_current_allocated_bytes != NULL;
}
