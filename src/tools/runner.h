/* What the commands that run another program, operf and ocount, do alike. */
#pragma once

#include "event/spec.h"
#include "record/command.h"

#include <stdio.h>

/* With a command, the usual statuses are the command's, so all of ours are one unusual one.
 * Without, they are OProfile's. */
enum { EXIT_SETUP = 1, EXIT_RUNNING = 2, EXIT_OWN_FAILURE = 125 };

/* Reports an error from before the start, and returns the status for it. */
int runner_fail_to_set_up(const GError *error, bool has_command);

/* Says in one line what was fallen back to, if anything. */
void runner_say_notices(const GPtrArray *notices);

/* For --verbose. */
void runner_describe_event(const struct event_spec *spec);

void runner_say_how_to_stop(FILE *out, const char *activity);

/* Returns the status to exit with, and says so if `subject` failed. `end` may be NULL. */
int runner_pass_on_status(const struct command_end *end, bool was_stopped, const char *subject);
