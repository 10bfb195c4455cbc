/* What the preloaded library (agent/heap) and the recorder agree on.
 *
 * Each process makes a file in memory, maps it, and hands it to the recorder over a socket that it
 * closes at once. The file is a header and two buffers. Threads append records to one buffer, while
 * the recorder reads the other. It swaps them whenever it looks, so only the start of each is
 * touched unless it falls behind. No thread waits for another, or for room. */
#pragma once

#include "runtime/bpf/abi.h"

#include <stdint.h>

#define HEAP_ABI_VERSION 1
#define HEAP_LIBRARY_NAME "libopheap.so"

/* A recording has a random key, which needs no environment variable of its own. The key is spelt
 * in LD_PRELOAD, before the library's name: "/." for each 1 and "/" for each 0, highest bit first.
 * Anyone can list the names of sockets, so the socket's has only the key's top 24 bits. */
#define HEAP_KEY_BITS 64
#define HEAP_SOCKET_PREFIX "opsis-heap-"
#define HEAP_SOCKET_DIGITS 6

/* Set in a key if the recorder learns of mappings only from /proc. A process then waits for it to
 * look, at its start and at its exit. */
#define HEAP_KEY_WANTS_WAITS UINT64_C(1)

/* Writes the abstract name of the socket, and returns its length. */
static inline unsigned heap_socket_name(uint64_t key, char *name)
{
    unsigned length = 0;
    name[length++] = '\0';
    for (const char *letter = HEAP_SOCKET_PREFIX; *letter != '\0'; letter++)
        name[length++] = *letter;
    for (unsigned digit = 1; digit <= HEAP_SOCKET_DIGITS; digit++)
        name[length++] = "0123456789abcdef"[key >> (HEAP_KEY_BITS - 4 * digit) & 15];
    return length;
}

/* The one message of a connection, which carries the file. A connection that is closed without one
 * only wakes the recorder. */
struct heap_hello {
    uint64_t version, key;
    uint64_t time_ns;
    uint32_t pid;         /* in the process's own pid namespace */
    uint32_t forked_from; /* likewise; or 0 after an exec */
};

/* A block that is sampled is tracked until it is freed. */
#define HEAP_TRACKED_MAX (1U << 18)

/* A buffer takes other records only up to this size. The rest of it has room for the release of
 * every block that is tracked, so none of those can be lost. */
#define HEAP_BUFFER_SHARED (16U << 20)
#define HEAP_BUFFER_SIZE (28U << 20)

#define HEAP_HEADER_SIZE (64U << 10)
#define HEAP_FILE_SIZE (HEAP_HEADER_SIZE + 2 * HEAP_BUFFER_SIZE)

struct heap_header {
    /* The high half counts the swaps, and its lowest bit chooses the buffer. The low half is how
     * much of that buffer has been taken. */
    uint64_t position;

    /* The process writes these. */
    uint64_t lost_bytes;  /* that the samples which found no room stood for */
    uint64_t lost_unmaps; /* calls that took mappings away, and found no room */
    uint64_t lost_frees;  /* likewise for blocks, though there is always room for those */
    uint64_t exit_ns;     /* when it began to exit; or 0 */
    uint32_t has_own_malloc;
    uint32_t asked; /* it waits until `answered` has this value */

    /* The recorder writes these. */
    uint32_t answered;    /* a futex */
    uint32_t is_closed;   /* the recording is over */
    uint64_t shared_debt; /* is added to the process's own, when all together sample too often */
    uint64_t has_layout;
    struct runtime_layout layout; /* of a runtime whose frames are on the heap */
};

/* Records. Each starts at a multiple of 8. */

/* A buffer is not cleared, so a record's stamp tells it from what was there before. */
static inline uint64_t heap_stamp(uint32_t swaps, int is_complete)
{
    return UINT64_C(0x4f70734865617000) ^ ((uint64_t)swaps << 1 | (is_complete != 0));
}

enum heap_record_type {
    HEAP_CANCELLED, /* the call failed */

    /* With a heap_allocation: */
    HEAP_BLOCK,
    HEAP_UNTRACKED_BLOCK, /* its release will not be told */
    HEAP_MAPPING,
    HEAP_REMAPPING, /* it is sampled if the mapping of its thread's last HEAP_MOVE was */

    /* With a heap_release: */
    HEAP_FREE,
    HEAP_UNMAP, /* of any range, whether or not it was sampled */
    HEAP_MOVE,  /* likewise, by mremap() */
    HEAP_RECORD_TYPES
};

struct heap_record {
    uint64_t stamp; /* `record_size` is valid with either stamp, and the rest once it is complete */
    uint32_t record_size;
    uint16_t type;
    uint16_t padding;
    uint64_t time_ns; /* CLOCK_MONOTONIC */
};

struct heap_release {
    struct heap_record record;
    uint64_t address;
    uint64_t size; /* of a range */
    uint64_t tid;  /* of a HEAP_MOVE */
};

_Static_assert(HEAP_BUFFER_SHARED + HEAP_TRACKED_MAX * sizeof(struct heap_release) <=
                   HEAP_BUFFER_SIZE,
               "every tracked block must have room for its release");

/* The registers that a function must preserve, with the stack pointer and the program counter. They
 * are numbered and ordered as in perf. On other machines, only the caller is known. */
#if defined(__x86_64__) && defined(__LP64__)
#define HEAP_REGISTER_MASK UINT64_C(0xf001c2)
#define HEAP_SP_INDEX 2
#elif defined(__aarch64__)
#define HEAP_REGISTER_MASK UINT64_C(0x1fff80000)
#define HEAP_SP_INDEX 12
#else
#define HEAP_REGISTER_MASK UINT64_C(0)
#endif
#define HEAP_REGISTERS_MAX 14

#define HEAP_STACK_MAX (512U << 10)

/* A block is sampled as if it were larger by this much, so that even an empty one can be. */
#define HEAP_BLOCK_OVERHEAD 16

enum heap_capture { HEAP_NOT_CAPTURED, HEAP_CAPTURED, HEAP_CAPTURE_FAILED };

/* It is followed by `note_count` of runtime_note, and then by the copy of the stack. */
struct heap_allocation {
    struct heap_record record;
    uint64_t address, size;
    uint64_t weight;    /* the bytes that it stands for, with the overhead of each block */
    uint64_t spread_ns; /* about how long it takes to allocate that much */
    uint64_t caller;    /* a return address */
    uint32_t tid;
    uint32_t stack_size, stack_limit;
    uint16_t note_count;
    uint8_t capture; /* enum heap_capture */
    uint8_t stratum;
    uint64_t registers[HEAP_REGISTERS_MAX];
};

/* What a sample costs the process and the recorder together, as a debt that time pays off. A sample
 * takes about a hundredth as long as this. `reads` are of a runtime's memory. */
static inline uint64_t heap_debt_of(uint64_t stack_size, uint64_t reads)
{
    return 600000 + stack_size * 250 + reads * 150000;
}
