/* The ways in which parts of an ELF file are compressed. The input is untrusted. */
#pragma once

#include "base/cursor.h"

enum compression { COMPRESSION_ZLIB = 1, COMPRESSION_ZSTD = 2 }; /* as ELF numbers them */

/* Returns exactly `size` bytes and a NUL, or NULL. Free them with g_free(). */
void *decompress_exactly(uint32_t compression, struct cursor packed, size_t size);

/* Returns the contents of an xz stream, unless they are damaged or exceed `size_max`. */
GBytes *decompress_xz(struct cursor packed, unsigned size_max);
