/* optop as plain text. */
#pragma once

#include "top/browser.h"

struct batch_options {
    struct top_options timing; /* with a window of 0, each iteration begins where the last ended */
    uint64_t iterations;       /* or 0 for no limit */
    uint64_t rows;             /* of each list */
};

/* Writes the hottest symbols, images and processes after each delay, and a last time when the
 * target ends or `signal_fd` is readable. */
bool batch_run(live *source, const struct batch_options *options, int signal_fd, FILE *out,
               GError **error);
