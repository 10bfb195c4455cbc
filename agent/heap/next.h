/* The definitions that this library stands in front of: the C library's, or another allocator's. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* All else in the library is hidden. */
#define EXPORTED __attribute__((visibility("default")))
#define HIDDEN __attribute__((visibility("hidden")))

/* The library is loaded with the program, so its variables can be reached without a call. */
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))

#define LIKELY(condition) __builtin_expect((condition), 1)
#define CALLER() __builtin_return_address(0)

/* Only `free` may be called before next_find() has succeeded. Until then, `mmap`, `munmap` and
 * `mremap` are NULL. */
extern HIDDEN struct next_functions {
    void *(*malloc)(size_t size);
    void (*free)(void *block);
    void *(*calloc)(size_t count, size_t size);
    void *(*realloc)(void *block, size_t size);
    int (*posix_memalign)(void **block, size_t alignment, size_t size);
    void *(*aligned_alloc)(size_t alignment, size_t size);
    void *(*memalign)(size_t alignment, size_t size);
    void *(*valloc)(size_t size);
    void *(*mmap)(void *address, size_t size, int protection, int flags, int fd, off64_t offset);
    int (*munmap)(void *address, size_t size);
    void *(*mremap)(void *address, size_t old_size, size_t size, int flags, ...);
} next;

/* Fills in `next`, the first time. Fails only in an allocation that the search itself makes,
 * and can do without.
 *
 * A thread cannot be started without an allocation, so there is only one at the first call. */
bool next_find(void);

/* Returns the next definition of `name`, or NULL. */
void *next_symbol(const char *name);

/* Returns the definition that the code at `caller` would have had without this library, even if
 * that is among libraries that were opened with RTLD_LOCAL; or NULL. It takes the loader's lock. */
void *next_symbol_for(const char *name, const void *caller);

/* Whether `address` is in the library that `next.malloc` is in, unless that is the C library. What
 * such an allocator asks for is no allocation of the program's. */
bool next_is_in_allocator(const void *address);

/* Whether both addresses are in one library. */
bool next_are_in_one_library(const void *one, const void *other);
