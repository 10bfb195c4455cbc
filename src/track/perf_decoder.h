/* Decodes the records of a perf ring or file, in this machine's byte order. The bytes are
 * untrusted. Their layout depends on the event that wrote them, so events are declared first. */
#pragma once

#include "track/task_event.h"

#include <linux/perf_event.h>

/* PERF_FORMAT_LOST, which headers before Linux 6.0 lack. */
enum { FORMAT_LOST = 1 << 4 };

typedef struct perf_decoder perf_decoder;

perf_decoder *perf_decoder_new(void);
void perf_decoder_free(perf_decoder *decoder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(perf_decoder, perf_decoder_free)

/* Declares an event whose samples belong to number `session_event` in the session, or to none if
 * that is 0. Returns a handle for perf_decoder_add_id(). With more than one event, all must place
 * their ID alike, as PERF_SAMPLE_IDENTIFIER ensures. */
unsigned perf_decoder_add_event(perf_decoder *decoder, const struct perf_event_attr *attr,
                                uint32_t session_event);

/* Declares that records with `id` come from that event. */
void perf_decoder_add_id(perf_decoder *decoder, unsigned handle, uint64_t id);

/* The number that was declared for `id`, or 0. */
uint32_t perf_decoder_event_of(const perf_decoder *decoder, uint64_t id);

enum perf_decoded { PERF_DECODED, PERF_IGNORED, PERF_MALFORMED };

/* Decodes the record of `size` bytes, header included, at the 8-aligned `record`. `event` points
 * into it. */
enum perf_decoded perf_decode(const perf_decoder *decoder, const void *record, size_t size,
                              struct task_event *event);
