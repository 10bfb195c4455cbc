/* Builds a profile from record streams. What several segments define alike becomes one thing, and
 * samples are summed as they arrive, so memory follows distinct stacks and not samples. */
#pragma once

#include "profile/profile.h"

typedef struct profile_builder profile_builder;

profile_builder *profile_builder_new(struct profile *profile);

/* Completes the profile, except that its frames have no functions yet. */
void profile_builder_finish(profile_builder *builder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(profile_builder, profile_builder_finish)

/* Takes well-formed segments, one after another. Each SESSION_RUN record starts one. */
struct session_sink profile_builder_sink(profile_builder *builder);
