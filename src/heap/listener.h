/* The socket on which processes hand over their shared memory. Anyone may connect to it, but a
 * peer that does not send the key is ignored. Nothing here blocks. */
#pragma once

#include "heap/abi.h"

#include <glib.h>
#include <stdbool.h>

typedef struct heap_listener heap_listener;

/* See HEAP_KEY_WANTS_WAITS. */
heap_listener *heap_listener_new(bool wants_waits, GError **error);

/* Accepts NULL. */
void heap_listener_free(heap_listener *self);

uint64_t heap_listener_key(const heap_listener *self);

/* It is readable when heap_listener_next() should be called. */
int heap_listener_fd(const heap_listener *self);

struct heap_arrival {
    uint32_t pid;            /* from the kernel, in our pid namespace */
    struct heap_hello hello; /* from the process, so it is untrusted */
    int fd;                  /* which the caller must close; it may be anything at all */
};

/* Takes the next process that has said hello. Returns false if there is none for now. */
bool heap_listener_next(heap_listener *self, struct heap_arrival *arrival);
