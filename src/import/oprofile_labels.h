/* What OProfile's report headings call CPUs, events and unit masks. Its files hold only numbers
 * and names. All CPUs are known here, but few descriptions of events; the rest are made up from
 * their names. */
#pragma once

#include <stdint.h>

struct oprofile_cpu {
    uint8_t old_type; /* its number before OProfile 1.0 */
    const char *id, *name;
};

/* Takes two fields of a sample file's header. Never returns NULL. */
const struct oprofile_cpu *oprofile_cpu(uint64_t version, uint64_t type);

/* Free the result with g_free(). */
char *oprofile_event_description(const struct oprofile_cpu *cpu, const char *event);

const char *oprofile_mask_description(const struct oprofile_cpu *cpu, const char *event,
                                      uint64_t mask);
