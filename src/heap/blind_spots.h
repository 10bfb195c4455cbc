/* Finds the programs whose allocations are not seen, or not all of them, and why. It watches which
 * programs are run, and which of those load the library. It belongs to one thread. */
#pragma once

#include "load/loader.h"
#include "track/task_event.h"

typedef struct heap_blind_spots heap_blind_spots;

/* `handle` gets one TASK_HEAP_GAP for each kind of gap and name of a program, up to a few dozen. */
heap_blind_spots *heap_blind_spots_new(loader *owner, task_event_handler handle, void *context);

/* Accepts NULL. */
void heap_blind_spots_free(heap_blind_spots *self);

/* Takes any event. */
void heap_blind_spots_observe(heap_blind_spots *self, const struct task_event *event);

/* For an exec that no event will tell of, unless the program loads the library. */
void heap_blind_spots_expect(heap_blind_spots *self, uint32_t pid, const char *path,
                             uint64_t time_ns);

/* Says that the process has loaded the library; and, if so, that it has a malloc() of its own. */
void heap_blind_spots_note_loaded(heap_blind_spots *self, uint32_t pid, bool has_own_malloc);

/* Passes on what has become known. With `is_last`, it waits for the files that are being read. */
void heap_blind_spots_report(heap_blind_spots *self, uint64_t now_ns, bool is_last);
