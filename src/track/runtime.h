/* The language runtimes that name their generated code when they are asked to. */
#pragma once

#include <stdbool.h>

enum runtime {
    RUNTIME_NONE,
    RUNTIME_NODE,
    RUNTIME_JVM,
    RUNTIME_PYTHON,
    RUNTIME_DOTNET,
    RUNTIME_BEAM,
    RUNTIMES
};

/* The runtime that the program or library at `path` is, or is the heart of. */
enum runtime runtime_of_image(const char *path);

/* Whether it generates no code until it is asked to, so that all of its samples lack names. */
bool runtime_only_interprets(enum runtime kind);

/* How to ask it, as a clause. */
const char *runtime_advice(enum runtime kind);
