#include "track/runtime.h"

#include "jit/agent_directory.h"

#include <fnmatch.h>
#include <string.h>

static const struct {
    const char *files[3], *advice;
} runtimes[RUNTIMES] = {
    [RUNTIME_NODE] = {{"node", "nodejs", "libnode.so*"},
                      "to name JavaScript functions, run node with --perf-basic-prof (or "
                      "--perf-prof, for lines too)"},
    [RUNTIME_JVM] =
        {{"libjvm.so"},
         "for the names and stacks of Java methods, run java with -XX:+PreserveFramePointer and "
         "-agentpath:" OPSIS_AGENT_DIR
         "/libjvmti_oprofile.so (or -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit)"},
    [RUNTIME_PYTHON] = {{"python3.1[2-9]*", "libpython3.1[2-9]*"},
                        "to name Python functions, run python with -X perf"},
    [RUNTIME_DOTNET] = {{"libcoreclr.so"}, "to name .NET methods, set DOTNET_PerfMapEnabled=1"},
    [RUNTIME_BEAM] = {{"beam.smp"}, "to name Erlang functions, run erl with +JPperf true"},
};

enum runtime runtime_of_image(const char *path)
{
    for (enum runtime kind = RUNTIME_NONE; kind < RUNTIMES; kind++) {
        for (size_t i = 0; i < sizeof runtimes->files / sizeof *runtimes->files; i++) {
            const char *file = runtimes[kind].files[i];
            if (file != NULL && fnmatch(file, basename(path), 0) == 0)
                return kind;
        }
    }
    return RUNTIME_NONE;
}

bool runtime_only_interprets(enum runtime kind)
{
    return kind == RUNTIME_PYTHON;
}

const char *runtime_advice(enum runtime kind)
{
    return runtimes[kind].advice;
}
