#include "heap/channel.h"

#include "base/excess.h"
#include "base/file.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#define LOAD(word) __atomic_load_n(&(word), __ATOMIC_ACQUIRE)
#define STORE(word, value) __atomic_store_n(&(word), (value), __ATOMIC_RELEASE)

enum {
    RECORD_SIZE_MAX = sizeof(struct heap_allocation) +
                      RUNTIME_NOTES_MAX * sizeof(struct runtime_note) + HEAP_STACK_MAX
};

struct heap_channel {
    int fd;
    struct heap_header *header;
    uint32_t swaps;       /* so far; the buffer that is being read is that of one less */
    uint32_t offset, end; /* in that buffer */
    uint64_t lost_bytes, lost_unmaps, lost_frees; /* as last read */
    uint32_t answered;
    bool is_damaged, has_layout;
};

/* Any other file might be cut short, or lack a page, under our mapping. The seals are asked for
 * first, since that cannot block. */
static bool is_safe_to_map(int fd)
{
    int seals = fcntl(fd, F_GET_SEALS);
    struct statfs system;
    struct stat status;
    return seals >= 0 && (seals & F_SEAL_SHRINK) != 0 && fstatfs(fd, &system) == 0 &&
           system.f_type == TMPFS_MAGIC && fstat(fd, &status) == 0 &&
           status.st_size == HEAP_FILE_SIZE;
}

/* A lock lasts as long as the open file that it was taken on, and the process's mapping keeps that
 * open. So we lock the process's, and open the file anew for ourselves. */
heap_channel *heap_channel_new(int fd)
{
    auto_fd theirs = fd;
    if (!is_safe_to_map(theirs) || flock(theirs, LOCK_EX | LOCK_NB) != 0)
        return NULL;
    g_autofree char *path = file_path_of(theirs);
    auto_fd ours = open(path, O_RDWR | O_CLOEXEC | O_NONBLOCK);
    void *memory = mmap(NULL, HEAP_FILE_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, ours, 0);
    if (memory == MAP_FAILED)
        return NULL;

    heap_channel *self = g_new(heap_channel, 1);
    *self = (heap_channel){.fd = g_steal_fd(&ours), .header = memory};
    return self;
}

static void wake_waiters(const heap_channel *self)
{
    syscall(SYS_futex, &self->header->answered, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

void heap_channel_free(heap_channel *self)
{
    if (self == NULL)
        return;
    STORE(self->header->is_closed, 1);
    wake_waiters(self);
    munmap(self->header, HEAP_FILE_SIZE);
    file_close(&self->fd);
    g_free(self);
}

bool heap_channel_is_abandoned(const heap_channel *self)
{
    return flock(self->fd, LOCK_SH | LOCK_NB) == 0;
}

static bool fits_together(const struct heap_record *record)
{
    if (record->type >= HEAP_FREE)
        return record->type < HEAP_RECORD_TYPES &&
               record->record_size == sizeof(struct heap_release);

    const struct heap_allocation *allocation = (const struct heap_allocation *)record;
    return record->record_size >= sizeof *allocation &&
           allocation->note_count <= RUNTIME_NOTES_MAX &&
           allocation->stack_size <= HEAP_STACK_MAX &&
           allocation->note_count * sizeof(struct runtime_note) + allocation->stack_size <=
               record->record_size - sizeof *allocation;
}

/* Returns false if the record makes no sense. */
static bool pass_copy(const struct heap_record *shared, uint32_t size, heap_record_handler handle,
                      void *context)
{
    g_autofree struct heap_record *record = g_memdup2(shared, size);
    record->record_size = size;
    if (record->type == HEAP_CANCELLED)
        return true;
    if (!fits_together(record))
        return false;
    handle(context, g_steal_pointer(&record));
    return true;
}

/* Reads on in the buffer that was swapped out. Returns whether it came to the end of that. A record
 * that has no stamp has no known size, and is passed over by looking for the next stamp. */
static bool read_records(heap_channel *self, bool skips_incomplete, heap_record_handler handle,
                         void *context)
{
    uint32_t swaps = self->swaps - 1;
    const char *buffer =
        (const char *)self->header + HEAP_HEADER_SIZE + (size_t)(swaps % 2) * HEAP_BUFFER_SIZE;
    while (self->end - self->offset >= sizeof(struct heap_record)) {
        const struct heap_record *shared = (const struct heap_record *)(buffer + self->offset);
        uint64_t stamp = LOAD(shared->stamp);
        bool is_complete = stamp == heap_stamp(swaps, true);
        if (!is_complete && !skips_incomplete)
            return false;
        if (!is_complete && stamp != heap_stamp(swaps, false)) {
            self->offset += sizeof stamp;
            continue;
        }

        uint32_t size = LOAD(shared->record_size);
        self->is_damaged = size < sizeof *shared || size % sizeof stamp != 0 ||
                           size > MIN(RECORD_SIZE_MAX, self->end - self->offset) ||
                           (is_complete && !pass_copy(shared, size, handle, context));
        if (self->is_damaged)
            return false;
        self->offset += size;
    }
    return true;
}

/* Returns false if there is nothing new to read. */
static bool swap_buffers(heap_channel *self)
{
    uint64_t empty = (uint64_t)self->swaps << 32;
    if (LOAD(self->header->position) == empty)
        return false;
    uint64_t position =
        __atomic_exchange_n(&self->header->position, empty + (UINT64_C(1) << 32), __ATOMIC_ACQ_REL);
    self->is_damaged = position - empty > HEAP_BUFFER_SIZE;
    self->swaps++;
    self->offset = 0;
    self->end = self->is_damaged ? 0 : (uint32_t)position;
    return !self->is_damaged;
}

/* Returns how much a count has grown since it was `*last`. */
static uint64_t take_growth(const uint64_t *shared, uint64_t *last)
{
    uint64_t growth = excess_of(__atomic_load_n(shared, __ATOMIC_RELAXED), *last);
    *last += growth;
    return growth;
}

struct heap_reading heap_channel_read(heap_channel *self, bool is_last, heap_record_handler handle,
                                      void *context)
{
    struct heap_header *header = self->header;
    struct heap_reading reading = {.asked = LOAD(header->asked)};
    if (self->is_damaged)
        return (struct heap_reading){0};

    /* A thread that never finishes its record is given up once the others are short of room. */
    bool is_read = read_records(self, is_last, handle, context);
    bool is_crowded = (uint32_t)LOAD(header->position) > HEAP_BUFFER_SHARED / 2;
    if (!is_read && !self->is_damaged && is_crowded) {
        reading.has_lost_frees = true;
        is_read = read_records(self, true, handle, context);
    }
    if (is_read && swap_buffers(self))
        read_records(self, is_last, handle, context);

    if (self->is_damaged) {
        STORE(header->is_closed, 1);
        return (struct heap_reading){.is_damaged = true, .has_lost_frees = true};
    }
    reading.lost_bytes = take_growth(&header->lost_bytes, &self->lost_bytes);
    reading.has_lost_unmaps = take_growth(&header->lost_unmaps, &self->lost_unmaps) > 0;
    reading.has_lost_frees |= take_growth(&header->lost_frees, &self->lost_frees) > 0;
    reading.has_own_malloc = LOAD(header->has_own_malloc) != 0;
    reading.exit_ns = LOAD(header->exit_ns);
    reading.is_waiting = reading.asked != self->answered;
    return reading;
}

void heap_channel_answer(heap_channel *self, uint32_t asked)
{
    self->answered = asked;
    STORE(self->header->answered, asked);
    wake_waiters(self);
}

void heap_channel_set_debt(heap_channel *self, uint64_t debt)
{
    STORE(self->header->shared_debt, debt);
}

void heap_channel_set_layout(heap_channel *self, const struct runtime_layout *layout)
{
    if (self->has_layout)
        return;
    self->has_layout = true;
    self->header->layout = *layout;
    STORE(self->header->has_layout, 1);
}
