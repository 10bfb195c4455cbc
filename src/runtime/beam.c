/* BEAM, the virtual machine of Erlang. */
#include "runtime/runtime.h"

const struct runtime runtime_beam = {
    .id = RUNTIME_BEAM,
    .language = "Erlang",
    .files = {"beam.smp"},
    .advice = "to name Erlang functions, run erl with +JPperf true",
};
