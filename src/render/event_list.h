/* ophelp's list of events, in OProfile's text or XML. */
#pragma once

#include "event/kind.h"

#include <stdio.h>

/* `entries` is a GArray of event_entry. `about` is some lines of prose, each with its newline. */
void render_event_list(FILE *out, const char *cpu_name, const char *about, const GArray *entries);
void render_event_list_as_xml(FILE *out, const char *cpu_name, const char *about,
                              const GArray *entries);
