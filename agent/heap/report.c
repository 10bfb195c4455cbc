#include "report.h"

#include "own_memory.h"
#include "python.h"

#include <string.h>
#include <sys/auxv.h>

/* So much is copied of a stack whose top is not known, such as a fiber's. */
enum { UNKNOWN_STACK_SIZE = 64 << 10 };

/* The shortest window doubles with each so many tracked blocks. That bounds their number, and keeps
 * the error of the live bytes near 1%. */
enum { TRACKED_PER_DOUBLING = 8192, DOUBLINGS_MAX = 30 };

/* Past half of a buffer, each byte counts as this much debt. A recorder that has fallen behind then
 * gets fewer samples, and seldom loses any. */
enum { DEBT_PER_UNREAD_BYTE = 8192 };

static bool has_allocations, has_mappings;
static THREAD_LOCAL volatile unsigned open_releases;

bool report_has_any(void)
{
    return __atomic_load_n(&has_allocations, __ATOMIC_RELAXED);
}

static uint32_t own_tid(void)
{
    return (uint32_t)syscall(SYS_gettid);
}

/* Stacks. */

/* Returns the stack pointer, which is 0 if registers cannot be taken on this machine. */
static inline __attribute__((always_inline)) uint64_t take_registers(uint64_t *registers)
{
#if HEAP_REGISTER_MASK == 0
    (void)registers;
    return 0;
#else
#ifdef __x86_64__
    __asm__ volatile("mov %%rbx, 0(%0); mov %%rbp, 8(%0); mov %%rsp, 16(%0);"
                     "lea 0(%%rip), %%rax; mov %%rax, 24(%0);"
                     "mov %%r12, 32(%0); mov %%r13, 40(%0); mov %%r14, 48(%0); mov %%r15, 56(%0)"
                     :
                     : "r"(registers)
                     : "rax", "memory");
#else
    __asm__ volatile("stp x19, x20, [%0, 0]\n stp x21, x22, [%0, 16]\n stp x23, x24, [%0, 32]\n"
                     "stp x25, x26, [%0, 48]\n stp x27, x28, [%0, 64]\n stp x29, x30, [%0, 80]\n"
                     "mov x9, sp\n adr x10, .\n stp x9, x10, [%0, 96]"
                     :
                     : "r"(registers)
                     : "x9", "x10", "memory");
#endif
    return registers[HEAP_SP_INDEX];
#endif
}

/* The part of a stack that is to be copied. */
struct stack_extent {
    uint64_t sp;
    uint32_t size;
    enum { STACK_OF_MAIN_THREAD, STACK_OF_THREAD, STACK_UNKNOWN } kind;
};

/* The kernel's random bytes lie above the main thread's frames, and any other thread's own
 * variables above its frames. */
static struct stack_extent measure_stack(uint64_t sp)
{
    uint64_t to_random_bytes = getauxval(AT_RANDOM) - sp;
    uint64_t to_variables = (uintptr_t)sampling_countdowns - sp;
    if (to_random_bytes < HEAP_STACK_MAX)
        return (struct stack_extent){
            .sp = sp, .size = (uint32_t)to_random_bytes & ~7U, .kind = STACK_OF_MAIN_THREAD};
    if (to_variables < HEAP_STACK_MAX)
        return (struct stack_extent){
            .sp = sp, .size = (uint32_t)to_variables & ~7U, .kind = STACK_OF_THREAD};
    return (struct stack_extent){
        .sp = sp, .size = sp != 0 ? UNKNOWN_STACK_SIZE : 0, .kind = STACK_UNKNOWN};
}

/* Nothing else is mapped so near to the main stack. What seems to be another thread's may be a
 * fiber's just below it, with a hole between. If a sandbox refuses the system call, the rest of the
 * page is still safe to read. */
static uint32_t copy_stack(uint32_t tid, void *copy, struct stack_extent stack)
{
    uint32_t size = stack.size;
    if (stack.kind != STACK_OF_MAIN_THREAD && size > 0) {
        uint32_t copied = (uint32_t)own_memory_copy(tid, copy, stack.sp, size);
        if (copied > 0)
            return copied;
        uint32_t in_page = PAGE_SIZE_MIN - (uint32_t)(stack.sp % PAGE_SIZE_MIN);
        size = size < in_page ? size : in_page;
    }
    if (stack.sp != 0)
        memcpy(copy, (const void *)(uintptr_t)stack.sp, size);
    return size;
}

/* Allocations. */

/* `sample` has all but what describes the thread. Its stack starts in this function. */
static __attribute__((noinline)) void send_sample(struct heap_header *header,
                                                  struct heap_allocation *sample)
{
    sample->tid = own_tid();
    struct python_frames frames = python_capture(header, sample->tid);
    uint32_t notes_size = frames.note_count * (uint32_t)sizeof *frames.notes;
    struct stack_extent stack = measure_stack(take_registers(sample->registers));

    struct reservation reservation = channel_reserve(
        header, (uint32_t)sizeof *sample + notes_size + stack.size, HEAP_BUFFER_SHARED);
    struct heap_allocation *out = (struct heap_allocation *)reservation.record;
    if (out != NULL) {
        char *notes = (char *)(out + 1);
        if (notes_size > 0)
            memcpy(notes, frames.notes, notes_size);
        sample->capture = (uint8_t)frames.capture;
        sample->note_count = (uint16_t)frames.note_count;
        sample->stack_limit = stack.kind == STACK_UNKNOWN ? UNKNOWN_STACK_SIZE : HEAP_STACK_MAX;
        sample->stack_size = copy_stack(sample->tid, notes + notes_size, stack);
        memcpy(&out->address, &sample->address, sizeof *out - sizeof out->record);

        enum heap_record_type type = sample->record.type;
        if (type == HEAP_BLOCK && !tracked_add((void *)(uintptr_t)sample->address))
            type = HEAP_UNTRACKED_BLOCK;

        /* The time that sampling took is no part of the block's life. */
        channel_complete(reservation, type, channel_now_ns());
    } else {
        __atomic_add_fetch(&header->lost_bytes, sample->weight ?: sample->size, __ATOMIC_RELAXED);
    }
    python_release(frames);
    sampling_charge(heap_debt_of(stack.size, frames.reads), sample->record.time_ns);
}

static struct pressure find_pressure(const struct heap_header *header)
{
    uint32_t unread = (uint32_t)__atomic_load_n(&header->position, __ATOMIC_RELAXED);
    uint32_t excess = unread > HEAP_BUFFER_SHARED / 2 ? unread - HEAP_BUFFER_SHARED / 2 : 0;
    uint32_t doublings = tracked_count() / TRACKED_PER_DOUBLING;
    return (struct pressure){
        .debt = __atomic_load_n(&header->shared_debt, __ATOMIC_RELAXED) +
                (uint64_t)excess * DEBT_PER_UNREAD_BYTE,
        .window_min = UINT32_C(1) << (doublings < DOUBLINGS_MAX ? doublings : DOUBLINGS_MAX),
    };
}

static void sample_allocation(enum heap_record_type type, void *address, size_t size,
                              const void *caller)
{
    struct heap_header *header = channel_open();
    if (header == NULL) {
        if (channel_is_off())
            sampling_ignore(size, caller);
        return;
    }

    uint64_t now_ns = channel_now_ns();
    struct draw draw = {0};
    if (type != HEAP_REMAPPING) {
        draw = sampling_draw(size, caller, now_ns, find_pressure(header));
        if (draw.weight == 0 || next_is_in_allocator(caller))
            return;
    }

    __atomic_store_n(&has_allocations, true, __ATOMIC_RELAXED);
    if (type == HEAP_MAPPING)
        __atomic_store_n(&has_mappings, true, __ATOMIC_RELAXED);
    struct heap_allocation sample = {
        .record = {.type = (uint16_t)type, .time_ns = now_ns},
        .address = (uintptr_t)address,
        .size = size,
        .weight = draw.weight,
        .spread_ns = draw.spread_ns,
        .caller = (uintptr_t)caller,
        .stratum = draw.stratum,
    };
    send_sample(header, &sample);
}

void report_allocation(enum heap_record_type type, void *address, size_t size, const void *caller)
{
    struct pause pause = sampling_pause();
    if (!pause.was_paused)
        sample_allocation(type, address, size, caller);
    sampling_resume(pause);
}

/* Releases. */

static struct reservation reserve_release(enum heap_record_type type, const void *address,
                                          size_t size)
{
    struct heap_header *header = channel_if_open();
    if (header == NULL)
        return (struct reservation){.record = NULL};

    struct reservation reservation =
        channel_reserve(header, sizeof(struct heap_release),
                        type == HEAP_FREE ? HEAP_BUFFER_SIZE : HEAP_BUFFER_SHARED);
    struct heap_release *out = (struct heap_release *)reservation.record;
    if (out == NULL) {
        __atomic_add_fetch(type == HEAP_FREE ? &header->lost_frees : &header->lost_unmaps, 1,
                           __ATOMIC_RELAXED);
        return reservation;
    }
    out->address = (uintptr_t)address;
    out->size = size;
    out->tid = type == HEAP_MOVE ? own_tid() : 0;
    return reservation;
}

struct release report_begin_release(enum heap_record_type type, const void *address, size_t size)
{
    struct release release = {.type = type, .address = address};
    bool is_wanted = type == HEAP_FREE ? tracked_may_have(address) && tracked_remove(address)
                                       : __atomic_load_n(&has_mappings, __ATOMIC_RELAXED);
    if (!is_wanted)
        return release;

    struct pause pause = sampling_pause();
    release.time_ns = channel_now_ns();
    release.reservation = reserve_release(type, address, size);
    open_releases += release.reservation.record != NULL;
    if (type == HEAP_FREE)
        tracked_free_room();
    sampling_resume(pause);
    return release;
}

void report_end_release(struct release release, bool has_succeeded)
{
    if (release.reservation.record == NULL)
        return;
    bool is_kept = !has_succeeded && (release.type != HEAP_FREE || tracked_add(release.address));
    channel_complete(release.reservation, is_kept ? HEAP_CANCELLED : release.type, release.time_ns);
    open_releases--;
}

bool report_is_releasing(void)
{
    return open_releases > 0;
}

void report_tracked_free(const void *block)
{
    report_end_release(report_begin_release(HEAP_FREE, block, 0), true);
}
