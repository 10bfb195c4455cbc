/* The gmon.out that gprof(1) reads, in this machine's byte order. */
#pragma once

#include "profile/table.h"

/* `table` is of functions with details, all in `image`, and has one column. Functions below
 * `threshold` percent stay out of the histogram. */
GBytes *render_gmon(const profile_table *table, const struct profile_image *image, double threshold,
                    GError **error);
