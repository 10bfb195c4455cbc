/* Turns a whole log into one ELF file. That has no times, so where several pieces of code lay at
 * one address, one is chosen. The others keep what sticks out, as NAME#0 at their start and NAME#1
 * elsewhere. Names that repeat get ~1, ~2 and so on. */
#pragma once

#include "jit/log.h"

struct jit_conversion {
    /* If set, the file is for a session that OProfile recorded from `start_ns` to `end_ns`. Code
     * that was not there then is left out. The longest-lived is chosen, and is marked with its
     * share of all their lives, as NAME%80. Otherwise the latest is chosen. */
    bool is_for_session;
    uint64_t start_ns, end_ns;

    /* The results: how many pieces of code are in the file, and how many were wholly displaced. */
    uint32_t kept, displaced;
};

GBytes *jit_convert(jit_log *log, struct jit_conversion *conversion, GError **error);
