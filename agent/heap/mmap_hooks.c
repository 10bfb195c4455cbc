/* The anonymous mappings that a program makes for itself. One that nothing may access only reserves
 * addresses, and is not counted.
 *
 * An allocator may call these while it starts and holds its locks. So they never search for the
 * next definitions, and until those are known they make the system call themselves. */
#undef _FILE_OFFSET_BITS /* both forms of mmap are defined here */

#include "report.h"

#include <stdarg.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static void *map_directly(void *address, size_t size, int protection, int flags, int fd,
                          off64_t offset)
{
#ifdef SYS_mmap2
    return (void *)syscall(SYS_mmap2, address, size, protection, flags, fd, (long)(offset / 4096));
#else
    return (void *)syscall(SYS_mmap, address, size, (long)protection, (long)flags, (long)fd,
                           offset);
#endif
}

static struct release begin_unmap(bool is_wanted, enum heap_record_type type, const void *address,
                                  size_t size)
{
    return is_wanted ? report_begin_release(type, address, size) : (struct release){0};
}

static void *map(void *address, size_t size, int protection, int flags, int fd, off64_t offset,
                 const void *caller)
{
    if (next.mremap == NULL)
        return map_directly(address, size, protection, flags, fd, offset);

    bool is_programs = !next_is_in_allocator(caller);
    struct release replaced =
        begin_unmap(is_programs && (flags & MAP_FIXED) != 0, HEAP_UNMAP, address, size);
    void *mapping = next.mmap(address, size, protection, flags, fd, offset);
    report_end_release(replaced, mapping != MAP_FAILED);

    bool is_memory = (flags & MAP_ANONYMOUS) != 0 && protection != PROT_NONE;
    if (mapping != MAP_FAILED && is_programs && is_memory && !sampling_skips(size, caller))
        report_allocation(HEAP_MAPPING, mapping, size, caller);
    return mapping;
}

EXPORTED void *mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
    return map(address, size, protection, flags, fd, offset, CALLER());
}

EXPORTED void *mmap64(void *address, size_t size, int protection, int flags, int fd, off64_t offset)
{
    return map(address, size, protection, flags, fd, offset, CALLER());
}

EXPORTED int munmap(void *address, size_t size)
{
    if (next.mremap == NULL)
        return (int)syscall(SYS_munmap, address, size);
    struct release release =
        begin_unmap(!next_is_in_allocator(CALLER()), HEAP_UNMAP, address, size);
    int result = next.munmap(address, size);
    report_end_release(release, result == 0);
    return result;
}

/* Like realloc(), it counts as a release and a new allocation. */
EXPORTED void *mremap(void *address, size_t old_size, size_t size, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    void *wanted = (flags & ~MREMAP_MAYMOVE) != 0 ? va_arg(arguments, void *) : NULL;
    va_end(arguments);
    if (next.mremap == NULL)
        return (void *)syscall(SYS_mremap, address, old_size, size, (long)flags, wanted);

    bool is_programs = !next_is_in_allocator(CALLER());
    struct release replaced =
        begin_unmap(is_programs && (flags & MREMAP_FIXED) != 0, HEAP_UNMAP, wanted, size);
    struct release moved = begin_unmap(is_programs, HEAP_MOVE, address, old_size);
    void *mapping = next.mremap(address, old_size, size, flags, wanted);
    report_end_release(replaced, mapping != MAP_FAILED);
    report_end_release(moved, mapping != MAP_FAILED);
    if (mapping != MAP_FAILED && moved.reservation.record != NULL)
        report_allocation(HEAP_REMAPPING, mapping, size, CALLER());
    return mapping;
}
