/* opreport --stats: what was recorded, what is missing from it, and the remedies. */
#pragma once

#include "profile/slice.h"

#include <stdio.h>

void render_stats(FILE *out, const profile_slice *slice);
