/* Fits the events that a user asked for to what this machine and this user can sample. */
#pragma once

#include "event/open.h"

#define EVENT_DEFAULT_HZ 997

/* Returns a GArray of event_spec for `wanted`, or for the default event if that is empty: cycles
 * where they really sample, else the timer. Events without a period get `frequency_hz`.
 *
 * It falls back where that loses no meaning: to the timer for cycles, to user code for an ordinary
 * user, to the kernel's highest rate. Each fallback appends a clause to `notices`, saying how to
 * get more. Anything else is an error. */
GArray *event_plan(const GArray *wanted, uint64_t frequency_hz, struct event_scope scope,
                   GPtrArray *notices, GError **error);
