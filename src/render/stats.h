/* opreport --stats: what was recorded, what is missing from it, and the remedies. */
#pragma once

#include "profile/profile.h"

#include <stdio.h>

void render_stats(FILE *out, struct profile *profile);
