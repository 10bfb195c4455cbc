/* A flame graph as one SVG file. It is whole as a picture, and a browser adds zoom and search. */
#pragma once

#include "profile/slice.h"

#include <stdio.h>

/* Each frame has the title "NAME (N samples, P%)", and is as wide as its weight. Frames narrower
 * than a tenth of a pixel are not drawn, but count in their callers. */
void export_svg(FILE *out, const profile_slice *slice, const struct profile_event *event,
                bool has_inlined_frames);
