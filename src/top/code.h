/* The pages of a function's source and of its assembly. */
#pragma once

#include "top/page.h"

/* Percentages are of the function's own samples. If it cannot be shown, the page says why. */
void page_fill_code(page *self, const profile_slice *slice,
                    const struct profile_function *function);
