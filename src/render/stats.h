/* opreport --stats: what was recorded, what is missing from it, and the remedies. */
#pragma once

#include "profile/slice.h"

#include <stdio.h>

/* `caveats` are what the judge found in `slice`, and in any profile that it is compared with. */
void render_stats(FILE *out, const profile_slice *slice, const GArray *caveats);
