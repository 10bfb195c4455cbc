/* CPython. From 3.12 it can run each function through a trampoline that it names. */
#include "runtime/runtime.h"

const struct runtime runtime_cpython = {
    .id = RUNTIME_CPYTHON,
    .language = "Python",
    .files = {"python3.1[2-9]*", "libpython3.1[2-9]*"},
    .advice = "to name Python functions, run python with -X perf",
    .only_interprets = true,
};
