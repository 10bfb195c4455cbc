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

/* Finds a CPU by its id, or its number since OProfile 1.0; or returns NULL. */
const struct oprofile_cpu *oprofile_cpu_find(const char *text);

/* Returns what libpfm4 would call it, or its nearest relative. */
const char *oprofile_cpu_vendor_model(const struct oprofile_cpu *cpu);

/* Returns the start of the ids of CPUs like one that libpfm4 names; or for NULL, like this one. */
const char *oprofile_cpu_family(const char *vendor_model);

/* What OProfile calls cycles on the CPU or family `id`. */
const char *oprofile_default_event(const char *id);

/* If `event` is one of OProfile's names for cycles or instructions, sets that CPU's code for it. */
void oprofile_event_code(const char *id, const char *event, uint64_t *code);
