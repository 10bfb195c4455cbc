/* Notes a thread's Python frames, which are on the heap and will have changed before the recorder
 * could read them. The walker is the one that the driver and the recorder run, and the layout is
 * the recorder's. */
#pragma once

#include "heap/abi.h"
#include "next.h"

struct python_frames {
    enum heap_capture capture;
    const struct runtime_note *notes;
    uint32_t note_count;
    uint32_t reads; /* system calls that it took */
    struct workspace *workspace;
};

/* Whether the program is a CPython, or was linked with one. */
bool python_is_linked(void);

/* Whether frames have been captured, in this process or before its fork. */
bool python_is_known(void);

/* Captures those of the calling thread, if the recorder has found a CPython in the process. The
 * result must be released. */
struct python_frames python_capture(const struct heap_header *header, uint32_t tid);
void python_release(struct python_frames frames);
