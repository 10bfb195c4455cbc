/* Builds a profile from record streams. What several segments define alike becomes one thing, and
 * samples are summed as they arrive, so memory follows distinct stacks and not samples. */
#pragma once

#include "profile/profile.h"

typedef struct profile_builder profile_builder;

profile_builder *profile_builder_new(struct profile *profile);

/* Settles the profile if need be, and completes it, except that its frames have no functions yet.
 */
void profile_builder_finish(profile_builder *builder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(profile_builder, profile_builder_finish)

/* Takes well-formed segments, one after another. Each SESSION_RUN record starts one. */
struct session_sink profile_builder_sink(profile_builder *builder);

/* For a report that will need lines; see early_lines.h. */
void profile_builder_read_lines_early(profile_builder *builder);

/* What is known of a segment before it is read. */
struct segment_plan {
    struct session_window window;         /* that it is read in */
    struct session_window recording_span; /* needed only if the profile has intervals */
};

/* Takes the plan for the segments from now on. Until then, they have the profile's window. */
void profile_builder_plan_segment(profile_builder *builder, struct segment_plan plan);

/* Takes the span of time of the segment that has just been read. */
void profile_builder_end_segment(profile_builder *builder, struct session_window span);

/* Has the profile remember that the samples from now on come from this file. */
void profile_builder_begin_origin(profile_builder *builder, const char *session, const char *file,
                                  bool is_segment);

/* Comes after the last record. It readies the symbols for lookups, and puts provisional frames in
 * their places. */
void profile_builder_settle(profile_builder *builder);
