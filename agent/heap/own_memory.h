/* Reads the process's own memory through the kernel, so that a bad address is no crash. */
#pragma once

#include <stdint.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum { PAGE_SIZE_MIN = 4096 };

/* Copies as much of the `size` bytes at `address` as can be read, and returns how many that was. A
 * thread's ID serves even when the main thread has exited. */
static inline size_t own_memory_copy(uint32_t tid, void *buffer, uint64_t address, size_t size)
{
    struct iovec to = {.iov_base = buffer, .iov_len = size};
    struct iovec from = {.iov_base = (void *)(uintptr_t)address, .iov_len = size};
    long copied = syscall(SYS_process_vm_readv, (long)tid, &to, 1L, &from, 1L, 0L);
    return copied > 0 ? (size_t)copied : 0;
}
