/* Builds one Profile message, with only the locations, functions and texts that its samples use.
 * Private to pprof.c, which decides what the samples are. */
#pragma once

#include "profile/profile.h"

typedef struct pprof_message pprof_message;

/* `events` is a GPtrArray of profile_event, and must outlive the message. */
pprof_message *pprof_message_new(struct profile *profile, const GPtrArray *events, bool has_lines);
void pprof_message_free(pprof_message *message);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pprof_message, pprof_message_free)

/* `frames` holds indexes into the profile's, innermost first, with PROFILE_NO_ID for the mark of a
 * cut. `labels` is a NULL-terminated list of keys and values. */
void pprof_message_add(pprof_message *message, const GArray *frames, char *const *labels,
                       const struct profile_event *event, struct profile_amount amount);

/* Returns the message's bytes, uncompressed. */
GBytes *pprof_message_pack(pprof_message *message);
