/* The page of a function's callers and callees. */
#pragma once

#include "top/page.h"

/* A line's total is the share of all samples that passed through that call, each counted once. */
void page_fill_calls(page *self, const profile_slice *slice,
                     const struct profile_function *function);
