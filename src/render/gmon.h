/* The gmon.out that gprof(1) reads, in this machine's byte order. */
#pragma once

#include "profile/address_counts.h"

/* `samples` and `calls` are GArrays of address_count. With `is_narrow`, addresses have 32 bits. */
GBytes *render_gmon(const GArray *samples, const GArray *calls, bool is_narrow, GError **error);
