/* V8, the JavaScript engine, as Node has it. */
#include "runtime/runtime.h"

const struct runtime runtime_v8 = {
    .id = RUNTIME_V8,
    .language = "JavaScript",
    .files = {"node", "nodejs", "libnode.so*"},
    .has_built_in_code = true,
    .advice = "to name JavaScript functions, run node with --perf-basic-prof (or --perf-prof, for "
              "lines too)",
};
