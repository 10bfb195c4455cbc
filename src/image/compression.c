#include "image/compression.h"

#include <libdeflate.h>
#include <lzma.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <zstd.h>

/* zlib would take nearly three times as long: half of a report by line. */
static bool inflate_exactly(struct cursor packed, void *plain, size_t size)
{
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    bool is_whole =
        inflater != NULL && libdeflate_zlib_decompress(inflater, packed.at, cursor_left(&packed),
                                                       plain, size, NULL) == LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(inflater);
    return is_whole;
}

/* Returns memory for g_free(), or NULL. All of it is about to be written, so it asks for huge
 * pages, which spare thousands of faults. */
static void *allocate(size_t size)
{
    enum { HUGE_PAGE_SIZE = 2 << 20 };
    if (size < HUGE_PAGE_SIZE)
        return g_try_malloc(size);

    void *memory;
    if (posix_memalign(&memory, HUGE_PAGE_SIZE, size) != 0)
        return NULL;
    madvise(memory, size - size % HUGE_PAGE_SIZE, MADV_HUGEPAGE);
    return memory;
}

void *decompress_exactly(uint32_t compression, struct cursor packed, size_t size)
{
    g_autofree char *plain = allocate(size + 1);
    bool is_whole = false;
    if (plain != NULL && compression == COMPRESSION_ZLIB)
        is_whole = inflate_exactly(packed, plain, size);
    else if (plain != NULL && compression == COMPRESSION_ZSTD)
        is_whole = ZSTD_decompress(plain, size, packed.at, cursor_left(&packed)) == size;
    if (!is_whole)
        return NULL;
    plain[size] = '\0';
    return g_steal_pointer(&plain);
}

GBytes *decompress_xz(struct cursor packed, unsigned size_max)
{
    enum { STEP = 1 << 18, DICTIONARY_MAX = 128 << 20 };
    g_autoptr(GByteArray) plain = g_byte_array_new();
    lzma_stream stream = {.next_in = packed.at, .avail_in = cursor_left(&packed)};

    lzma_ret result = lzma_stream_decoder(&stream, DICTIONARY_MAX, 0);
    while (result == LZMA_OK && stream.total_out < size_max) {
        g_byte_array_set_size(plain, (unsigned)stream.total_out + STEP);
        stream.next_out = plain->data + stream.total_out;
        stream.avail_out = STEP;
        result = lzma_code(&stream, LZMA_FINISH);
    }
    g_byte_array_set_size(plain, (unsigned)stream.total_out);
    lzma_end(&stream);
    return result == LZMA_STREAM_END ? g_byte_array_free_to_bytes(g_steal_pointer(&plain)) : NULL;
}
