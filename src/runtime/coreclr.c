/* CoreCLR, the runtime of .NET. */
#include "runtime/runtime.h"

const struct runtime runtime_coreclr = {
    .id = RUNTIME_CORECLR,
    .language = ".NET",
    .files = {"libcoreclr.so"},
    .advice = "to name .NET methods, set DOTNET_PerfMapEnabled=1",
};
