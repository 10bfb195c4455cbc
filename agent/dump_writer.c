/* There is no lock, which a fork could leave held. Each record is one write to a file that is open
 * for appending, and the kernel keeps those apart. */
#include "dump_writer.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

/* The linker's name for this library's own ELF header. */
/* NOLINTNEXTLINE(bugprone-reserved-identifier) */
extern const ElfW(Ehdr) __ehdr_start __attribute__((visibility("hidden")));

struct dump_file {
    pid_t pid;
    int fd;
    atomic_int failure;          /* errno of a write that tore a record; none may follow that */
    struct dump_file *inherited; /* from the parent */
};

struct dump_writer {
    uint32_t mark;
    _Atomic(struct dump_file *) file;
    atomic_ulong load_count;
};

static uint64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static size_t size_of(const struct iovec *parts, size_t count)
{
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += parts[i].iov_len;
    return size;
}

static bool append(struct dump_file *file, const struct iovec *parts, size_t count)
{
    size_t size = size_of(parts, count);
    if (file->failure != 0 || size > INT32_MAX) {
        errno = file->failure != 0 ? file->failure : EFBIG;
        return false;
    }
    ssize_t written = TEMP_FAILURE_RETRY(writev(file->fd, parts, (int)count));
    if (written >= 0 && (size_t)written < size) {
        file->failure = ENOSPC;
        errno = ENOSPC;
    }
    return (size_t)written == size;
}

/* A profiler learns of the file from an executable mapping of it, which is never undone, so that
 * the file is found for as long as the code may run. */
static bool create_in(struct dump_file *file, const char *parent, uint32_t mark)
{
    char directory[PATH_MAX], path[PATH_MAX + 32];
    snprintf(directory, sizeof directory, "%s/opagent-XXXXXX", parent);
    if (mkdtemp(directory) == NULL)
        return false;
    snprintf(path, sizeof path, "%s/jit-%d.dump", directory, file->pid);

    struct jitdump_header header = {.magic = JITDUMP_MAGIC,
                                    .version = 1,
                                    .size = sizeof header,
                                    .machine = __ehdr_start.e_machine,
                                    .writer = mark,
                                    .pid = (uint32_t)file->pid,
                                    .time = now_ns()};
    file->failure = 0;
    file->fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0600);
    if (file->fd >= 0 && append(file, &(struct iovec){&header, sizeof header}, 1) &&
        mmap(NULL, sizeof header, PROT_READ | PROT_EXEC, MAP_PRIVATE, file->fd, 0) != MAP_FAILED)
        return true;

    int failure = errno;
    if (file->fd >= 0)
        close(file->fd);
    unlink(path);
    rmdir(directory);
    errno = failure;
    return false;
}

static struct dump_file *create_file(uint32_t mark)
{
    struct dump_file *file = calloc(1, sizeof *file);
    if (file == NULL)
        return NULL;
    file->pid = getpid();

    const char *chosen = secure_getenv("JITDUMPDIR");
    if (chosen != NULL && chosen[0] != '\0'
            ? create_in(file, chosen, mark)
            : create_in(file, "/tmp", mark) || create_in(file, "/var/tmp", mark) ||
                  create_in(file, ".", mark))
        return file;
    free(file);
    return NULL;
}

/* A child's code must not be taken for its parent's, which has the same addresses. */
static struct dump_file *own_file(dump_writer *writer)
{
    struct dump_file *file = writer->file;
    if (file != NULL && file->pid == getpid())
        return file;

    struct dump_file *created = create_file(writer->mark);
    if (created == NULL)
        return NULL;
    created->inherited = file;
    if (atomic_compare_exchange_strong(&writer->file, &file, created))
        return created;
    close(created->fd); /* another thread was first */
    free(created);
    return file;
}

static bool write_records(dump_writer *writer, const struct iovec *parts, size_t count)
{
    struct dump_file *file = own_file(writer);
    return file != NULL && append(file, parts, count);
}

dump_writer *dump_writer_open(uint32_t mark)
{
    dump_writer *writer = calloc(1, sizeof *writer);
    if (writer == NULL)
        return NULL;
    writer->mark = mark;
    if (own_file(writer) != NULL)
        return writer;
    free(writer);
    return NULL;
}

bool dump_writer_close(dump_writer *writer)
{
    struct dump_file *file = writer->file;
    struct jitdump_record last = {JITDUMP_CLOSE, sizeof last, now_ns()};
    bool is_written = true;
    if (file->pid == getpid()) {
        is_written = append(file, &(struct iovec){&last, sizeof last}, 1);
        close(file->fd);
    }

    /* An inherited descriptor is left alone: a daemon closes them all, and reuses the numbers. */
    while (file != NULL) {
        struct dump_file *inherited = file->inherited;
        free(file);
        file = inherited;
    }
    free(writer);
    return is_written;
}

enum { LOAD_PARTS = 3, LINES_PARTS = 3 };

static void lay_out_lines(struct iovec parts[LINES_PARTS], struct jitdump_nested_lines *head,
                          uint64_t address, const struct line_list *lines)
{
    parts[0] = (struct iovec){head, sizeof *head};
    parts[1] = (struct iovec){lines->rows.bytes, lines->rows.size};
    parts[2] = (struct iovec){lines->strings.bytes, lines->strings.size};
    *head = (struct jitdump_nested_lines){
        {JITDUMP_NESTED_LINES, (uint32_t)size_of(parts, LINES_PARTS), now_ns()},
        address,
        lines->rows.size / sizeof(struct jitdump_row)};
}

bool dump_writer_load(dump_writer *writer, const char *name, uint64_t address, const void *code,
                      size_t size, const struct line_list *lines)
{
    struct jitdump_load load = {.pid = (uint32_t)getpid(),
                                .tid = (uint32_t)syscall(SYS_gettid),
                                .vma = address,
                                .address = address,
                                .size = size,
                                .index = ++writer->load_count};
    struct iovec parts[LOAD_PARTS + LINES_PARTS] = {{&load, sizeof load},
                                                    {(char *)name, strlen(name) + 1},
                                                    {(void *)code, code != NULL ? size : 0}};
    load.record = (struct jitdump_record){code != NULL ? JITDUMP_LOAD : JITDUMP_LOAD_WITHOUT_CODE,
                                          (uint32_t)size_of(parts, LOAD_PARTS), now_ns()};

    struct jitdump_nested_lines head;
    if (lines != NULL && !lines->failed && lines->rows.size > 0)
        lay_out_lines(parts + LOAD_PARTS, &head, address, lines);
    return write_records(writer, parts, COUNT_OF(parts));
}

bool dump_writer_lines(dump_writer *writer, uint64_t address, const struct line_list *lines)
{
    if (lines->failed) {
        errno = ENOMEM;
        return false;
    }
    struct jitdump_nested_lines head;
    struct iovec parts[LINES_PARTS];
    lay_out_lines(parts, &head, address, lines);
    return write_records(writer, parts, COUNT_OF(parts));
}

bool dump_writer_unload(dump_writer *writer, uint64_t address)
{
    struct jitdump_unload unload = {{JITDUMP_UNLOAD, sizeof unload, now_ns()}, address};
    return write_records(writer, &(struct iovec){&unload, sizeof unload}, 1);
}
