#include "export/gzip.h"

#include <libdeflate.h>

enum { LEVEL = 6 };

GBytes *gzip_compress(const void *data, size_t size)
{
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(LEVEL);
    if (compressor == NULL)
        g_error("out of memory");

    size_t room = libdeflate_gzip_compress_bound(compressor, size);
    void *packed = g_malloc(room);
    size = libdeflate_gzip_compress(compressor, data, size, packed, room);
    libdeflate_free_compressor(compressor);
    return g_bytes_new_take(g_realloc(packed, size), size);
}
