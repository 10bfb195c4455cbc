/* The language runtimes that generate code, and name it when they are asked to.
 *
 * Each has a file of its own in this folder, which defines its struct runtime. */
#pragma once

#include "unwind/walk.h"

enum runtime_id {
    RUNTIME_V8,
    RUNTIME_HOTSPOT,
    RUNTIME_CPYTHON,
    RUNTIME_CORECLR,
    RUNTIME_BEAM,
    RUNTIMES
};

struct runtime {
    enum runtime_id id;

    /* Shell patterns for the base name of the program or library that is the heart of it. */
    const char *files[3];

    bool has_built_in_code; /* that file holds code from its own compiler, which has no rules */
    const struct unwind_runtime *frames; /* for the code that it generates; or NULL */

    const char *advice;       /* how to ask it for names, as a clause */
    const char *stack_advice; /* the part of that which keeps stacks from being cut; or NULL */
    bool only_interprets;     /* it generates no code until asked, so all its samples lack names */
};

extern const struct runtime runtime_v8, runtime_hotspot, runtime_cpython, runtime_coreclr,
    runtime_beam;

const struct runtime *runtime_by_id(enum runtime_id id);

/* Returns the runtime whose heart is the file at `path`, or NULL. It goes by the name alone. */
const struct runtime *runtime_detect(const char *path);
