/* The memory of a profiled process, read through a small cache. It belongs to one thread.
 *
 * A sample is named after it was taken, so every read is late. What was read after the sample is as
 * good as what could be read now, and is kept for the samples that follow until one is newer. Once
 * the process is gone, the cache serves whatever it still has. Nothing that is read can be trusted.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Where the bytes come from: a live process, or an image of one in a test. If the process is gone,
 * `read` fails with an errno of ENODATA. */
struct memory_source {
    bool (*read)(void *context, uint64_t address, void *buffer, size_t size);
    void *context;
    uint64_t id; /* unlike that of any other source, and not 0 */
};

typedef struct runtime_memory runtime_memory;

runtime_memory *runtime_memory_new(void);
void runtime_memory_free(runtime_memory *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(runtime_memory, runtime_memory_free)

/* The reads that follow are from `source`, for a sample at `time_ns` on the monotonic clock. */
void runtime_memory_begin(runtime_memory *self, struct memory_source source, uint64_t time_ns);

/* Makes the rest of the sample's reads as if it had been taken now. Blocks that were read at
 * different times may not fit together, if a collector has moved objects in between. */
void runtime_memory_renew(runtime_memory *self);

/* Copies `size` bytes as they were at some time after the sample. */
bool runtime_memory_read(runtime_memory *self, uint64_t address, void *buffer, size_t size);

/* Likewise, but they may be from up to a tenth of a second before it. */
bool runtime_memory_read_stable(runtime_memory *self, uint64_t address, void *buffer, size_t size);

/* Likewise, but as they are now: for checking that an object has not changed while it was read. */
bool runtime_memory_read_now(runtime_memory *self, uint64_t address, void *buffer, size_t size);

/* Reads an unsigned integer of 1, 2, 4 or 8 bytes, as runtime_memory_read() would. Yields 0 on
 * failure. */
uint64_t runtime_memory_uint(runtime_memory *self, uint64_t address, unsigned size);

static inline uint64_t runtime_memory_word(runtime_memory *self, uint64_t address)
{
    return runtime_memory_uint(self, address, sizeof(uint64_t));
}

/* Sets `text` to the NUL-terminated string at `address`. Fails if that is over `length_max` bytes.
 */
bool runtime_memory_string(runtime_memory *self, uint64_t address, size_t length_max,
                           GString *text);

/* About how long the reads since the beginning of the sample took, together with decoding what they
 * gave. Once that is over RUNTIME_WORK_MAX_NS, every further read fails. */
uint64_t runtime_memory_work_ns(const runtime_memory *self);
enum { RUNTIME_WORK_MAX_NS = 300000000 };

/* The time of the sample at hand, and the `id` of its source. */
uint64_t runtime_memory_time_ns(const runtime_memory *self);
uint64_t runtime_memory_source_id(const runtime_memory *self);
