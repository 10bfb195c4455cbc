/* The events of a perf.data, as a session describes them. */
#pragma once

#include "import/perf_facts.h"
#include "session/record.h"
#include "track/perf_decoder.h"

/* Declares the sources to `decoder`. Returns a GArray of session_event for those that sample, which
 * the decoder numbers from 1. */
GArray *perf_events_declare(const struct perf_facts *facts, perf_decoder *decoder);
