/* CoreCLR, the runtime of .NET. */
#include "runtime/runtime.h"

const struct runtime runtime_coreclr = {
    .id = RUNTIME_CORECLR,
    .files = {"libcoreclr.so"},
    .advice = "to name .NET methods, set DOTNET_PerfMapEnabled=1",
};
