/* A line on a terminal that says what a slow command is doing. It appears after a second. */
#pragma once

/* Does nothing unless stderr is a terminal. */
void progress_start(void);

/* A profile_progress. `activity` must be a literal. */
void progress_report(const char *activity, const char *subject);

/* Removes the line, and keeps it away until the next report. */
void progress_hide(void);
