/* Finds the kernel's frames at the inner end of a stack by their names. It needs only the symbols,
 * so it serves before frames have functions. Each list of `prefixes` ends with NULL. */
#pragma once

#include "profile/profile.h"

/* Returns the name of the innermost frame of `stack` if that is the kernel's, and otherwise NULL.
 * It is "" if the frame has none. */
const char *kernel_frames_name(const struct profile *profile, uint32_t stack);

bool kernel_frames_name_is_in(const char *name, const char *const *prefixes);

/* Returns the stack that ends with the innermost of them that has one of `prefixes`; or 0. */
uint32_t kernel_frames_find(const struct profile *profile, uint32_t stack,
                            const char *const *prefixes);

/* Likewise for the entry of an interrupt. All that lies inside that is the interrupt's. */
uint32_t kernel_frames_find_interrupt(const struct profile *profile, uint32_t stack);
