/* Finds out when each recording began and ended, without reading its samples. */
#pragma once

#include "session/window.h"

typedef struct session_survey session_survey;

session_survey *session_survey_new(void);

/* Accepts NULL. */
void session_survey_free(session_survey *survey);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(session_survey, session_survey_free)

/* Looks at the segment at `path`, unless it has already. Returns the span of its recording, over
 * the segments so far. That is 0 and 0 if it has no times, or cannot be read. */
struct session_window session_survey_add(session_survey *survey, const char *path);

/* Returns the span of each recording, as a GArray of session_window. */
GArray *session_survey_spans(const session_survey *survey);
