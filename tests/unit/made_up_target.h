/* What the tests of each runtime's reader share: a process whose memory is an array of bytes. */
#pragma once

#include "runtime/runtime.h"

#include <errno.h>
#include <string.h>

struct made_up_target {
    uint8_t *bytes; /* its memory from address `base` to `end`; borrowed */
    uint64_t base, end;
    bool is_gone;
    size_t read_count;
    uint64_t time_ns;

    struct runtime_exports *exports;
    struct runtime_target target;
    runtime_memory *memory;
    void *state; /* the reader's, once it is attached */
};

static inline struct made_up_target made_up_open(const struct runtime *runtime, const char *path,
                                                 uint8_t *bytes, uint64_t base, uint64_t end)
{
    struct runtime_exports *exports = runtime_exports_new(runtime);
    return (struct made_up_target){
        .bytes = bytes,
        .base = base,
        .end = end,
        .exports = exports,
        .target = {.exports = exports, .path = path, .functions = runtime_functions_new(0)},
        .memory = runtime_memory_new(),
    };
}

static inline void made_up_close(struct made_up_target *self)
{
    if (self->state != NULL)
        self->exports->runtime->reader->free(self->state);
    runtime_functions_free(self->target.functions);
    runtime_exports_free(self->exports);
    runtime_memory_free(self->memory);
}

static inline bool made_up_read(void *context, uint64_t address, void *buffer, size_t size)
{
    struct made_up_target *self = context;
    self->read_count++;
    errno = self->is_gone ? ENODATA : EFAULT;
    if (self->is_gone || address < self->base || address > self->end || size > self->end - address)
        return false;
    memcpy(buffer, &self->bytes[address - self->base], size);
    return true;
}

static inline void made_up_write(struct made_up_target *self, uint64_t address, const void *bytes,
                                 size_t size)
{
    g_assert_cmpuint(address + size, <=, self->end);
    memcpy(&self->bytes[address - self->base], bytes, size);
}

/* Lets `passed_ns` go by. The reads that follow see the memory as it is now, with nothing cached.
 */
static inline void made_up_refresh(struct made_up_target *self, uint64_t passed_ns)
{
    self->time_ns += passed_ns;
    struct memory_source source = {.read = made_up_read, .context = self, .id = self->time_ns};
    runtime_memory_begin(self->memory, source, self->time_ns);
}

static inline bool made_up_attach(struct made_up_target *self, void *layout, GError **error)
{
    self->state =
        self->exports->runtime->reader->attach(&self->target, self->memory, layout, error);
    return self->state != NULL;
}
