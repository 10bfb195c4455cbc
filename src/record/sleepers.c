#include "record/sleepers.h"

#include "base/array.h"
#include "base/file.h"
#include "record/procfs.h"
#include "unwind/arch.h"

#include <sys/uio.h>

enum { PIECE_SIZE = 4096, PIECES = 15 };

/* A read stops at the first piece that is not mapped. */
static size_t read_stack(uint32_t tid, uint64_t sp, uint8_t stack[PIECES * PIECE_SIZE])
{
    struct iovec ours = {.iov_base = stack, .iov_len = PIECES * PIECE_SIZE};
    struct iovec theirs[PIECES];
    for (size_t i = 0; i < PIECES; sp += theirs[i++].iov_len)
        theirs[i] = (struct iovec){.iov_base = (void *)(uintptr_t)sp,
                                   .iov_len = PIECE_SIZE - sp % PIECE_SIZE};
    ssize_t size = process_vm_readv((pid_t)tid, &ours, 1, theirs, PIECES, 0);
    return (size_t)MAX(size, 0);
}

static uint64_t perf_bit_of(const struct unwind_arch *arch, unsigned column)
{
    unsigned bit = 0, found;
    while (!unwind_arch_perf_column(arch, bit, &found) || found != column)
        bit++;
    return UINT64_C(1) << bit;
}

/* The kernel tells the system call, its arguments, and last the stack pointer and the address. */
void sleepers_describe_stack(struct task_event event, task_event_handler handle, void *context)
{
    const struct unwind_arch *arch = unwind_arch_native();
    g_autofree char *before = file_read_text("/proc/%u/syscall", event.tid);
    g_auto(GStrv) words = g_strsplit(before ?: "", " ", -1);
    unsigned count = g_strv_length(words);
    if (arch == NULL || count < 3)
        return;

    uint64_t registers[] = {g_ascii_strtoull(words[count - 2], NULL, 16),
                            g_ascii_strtoull(words[count - 1], NULL, 16)};
    g_autofree uint8_t *stack = g_malloc(PIECES * PIECE_SIZE);
    event.type = TASK_SAMPLE;
    event.sample = (struct task_sample){
        .event = TASK_WALL_EVENT,
        .state = STATE_BLOCKED,
        .registers = registers,
        .register_mask = perf_bit_of(arch, arch->sp_column) | perf_bit_of(arch, arch->pc_column),
        .word_size = MAX(registers[0], registers[1]) > UINT32_MAX ? 8 : 4,
        .stack = stack,
        .stack_size = read_stack(event.tid, registers[0], stack),
        .stack_limit = PIECES * PIECE_SIZE - registers[0] % PIECE_SIZE,
    };

    g_autofree char *after = file_read_text("/proc/%u/syscall", event.tid);
    if (event.sample.stack_size > 0 && g_strcmp0(before, after) == 0)
        handle(context, &event);
}

void sleepers_describe(uint32_t pid, uint64_t time_ns, task_event_handler handle, void *context)
{
    g_autoptr(GArray) tids = procfs_threads(pid);
    ARRAY_FOR_EACH (uint32_t, tid, tids) {
        g_autofree char *status = file_read_text("/proc/%u/status", *tid);
        if (status == NULL || strstr(status, "\nState:\tR") != NULL ||
            strstr(status, "\nState:\tZ") != NULL)
            continue;
        struct task_event event = {
            .type = TASK_SWITCH_OUT,
            .pid = pid,
            .tid = *tid,
            .time_ns = time_ns,
            .wait.state = STATE_BLOCKED,
        };
        sleepers_describe_stack(event, handle, context);
        handle(context, &event);
    }
}
