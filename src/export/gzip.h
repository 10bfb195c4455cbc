/* The one compression that both pprof's readers and browsers undo. */
#pragma once

#include <glib.h>

/* Returns the bytes as a gzip file. */
GBytes *gzip_compress(const void *data, size_t size);
