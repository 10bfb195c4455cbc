#include "channel.h"

#include "sampling.h"
#include "sanitizer.h"
#include "tracked.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#define PATIENCE_NS UINT64_C(500000000)

enum channel_state { UNTRIED, CONNECTING, OPEN, OFF };

/* The kernel zeroes this in a child, however that is forked. */
static struct __attribute__((aligned(64 << 10))) {
    enum channel_state state;
    struct heap_header *header;
} own;

/* A child keeps these. */
static uint64_t key; /* 0 if there is none */
static struct heap_header *last_header;
static pid_t pid; /* of the process that last tried to connect; 0 after an exec */

uint64_t channel_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

/* The loader keeps the path as LD_PRELOAD spelt it, whatever becomes of the environment. */
static uint64_t read_key(void)
{
    Dl_info library;
    if (dladdr(read_key, &library) == 0 || library.dli_fname == NULL)
        return 0;
    const char *path = library.dli_fname, *end = strrchr(path, '/');
    uint64_t bits = 0;
    for (unsigned bit = 0; bit < HEAP_KEY_BITS; bit++) {
        if (end == NULL || end - path < 2)
            return 0;
        bool is_one = end[-1] == '.';
        end -= is_one ? 2 : 1;
        if (*end != '/')
            return 0;
        bits |= (uint64_t)is_one << bit;
    }
    return bits;
}

static void close_fd(long fd)
{
    syscall(SYS_close, fd);
}

/* Returns a socket, or -1. Once the recorder is gone anyone may take its name, and stacks hold
 * secrets. So the listener must be root, or the user that the program was started as. */
static long connect_to_recorder(void)
{
    static uid_t trusted_uid;
    static bool knows_uid;
    trusted_uid = knows_uid ? trusted_uid : getuid();
    knows_uid = true;

    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t length =
        offsetof(struct sockaddr_un, sun_path) + heap_socket_name(key, address.sun_path);
    long fd = syscall(SYS_socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0)
        return -1;

    struct ucred peer;
    socklen_t size = sizeof peer;
    if (syscall(SYS_connect, fd, &address, length) == 0 &&
        syscall(SYS_getsockopt, fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
        (peer.uid == 0 || peer.uid == trusted_uid))
        return fd;
    close_fd(fd);
    return -1;
}

/* Returns a descriptor, or -1. A file that passed the process's limit would raise a signal. The C
 * library's names for these calls are not all in musl, which may be what has loaded us. */
static long make_file(void)
{
    struct rlimit64 limit;
    if (syscall(SYS_prlimit64, 0, RLIMIT_FSIZE, NULL, &limit) != 0 ||
        limit.rlim_cur < HEAP_FILE_SIZE)
        return -1;
    long fd = syscall(SYS_memfd_create, "opsis-heap", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0)
        return -1;
    if (syscall(SYS_ftruncate, fd, (long)HEAP_FILE_SIZE) == 0 &&
        syscall(SYS_fcntl, fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0)
        return fd;
    close_fd(fd);
    return -1;
}

static bool send_hello(long connection, int file, struct heap_hello hello)
{
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof file)];
    } control = {.header = {.cmsg_len = CMSG_LEN(sizeof file),
                            .cmsg_level = SOL_SOCKET,
                            .cmsg_type = SCM_RIGHTS}};
    memcpy(CMSG_DATA(&control.header), &file, sizeof file);
    struct msghdr message = {
        .msg_iov = &(struct iovec){.iov_base = &hello, .iov_len = sizeof hello},
        .msg_iovlen = 1,
        .msg_control = &control,
        .msg_controllen = sizeof control,
    };
    return syscall(SYS_sendmsg, connection, &message, MSG_NOSIGNAL) == sizeof hello;
}

/* Returns the header of a file that the recorder has been sent, or NULL. */
static struct heap_header *share_memory(long connection, struct heap_hello hello)
{
    long file = make_file();
    if (file < 0)
        return NULL;
    void *memory =
        next.mmap(NULL, HEAP_FILE_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, (int)file, 0);
    bool is_shared = memory != MAP_FAILED && madvise(memory, HEAP_FILE_SIZE, MADV_DONTFORK) == 0 &&
                     madvise(memory, HEAP_FILE_SIZE, MADV_DONTDUMP) == 0 &&
                     send_hello(connection, (int)file, hello);
    close_fd(file);
    if (!is_shared && memory != MAP_FAILED)
        next.munmap(memory, HEAP_FILE_SIZE);
    return is_shared ? memory : NULL;
}

static struct heap_header *start(void)
{
    if (sanitizer_is_present())
        return NULL;
    pid_t parent = pid;
    pid = getpid();
    if (parent == 0 && madvise(&own, sizeof own, MADV_WIPEONFORK) == 0 && tracked_prepare())
        key = read_key();

    struct heap_hello hello = {
        .version = HEAP_ABI_VERSION,
        .key = key,
        .time_ns = channel_now_ns(),
        .pid = (uint32_t)pid,
        .forked_from = (uint32_t)parent,
    };
    sampling_start(hello.time_ns ^ (uint64_t)pid << 40, hello.time_ns);
    long connection = key != 0 ? connect_to_recorder() : -1;
    if (connection < 0)
        return NULL;
    struct heap_header *header = share_memory(connection, hello);
    close_fd(connection);
    return header;
}

struct heap_header *channel_if_open(void)
{
    bool is_open = __atomic_load_n(&own.state, __ATOMIC_ACQUIRE) == OPEN &&
                   __atomic_load_n(&own.header->is_closed, __ATOMIC_RELAXED) == 0;
    return is_open ? own.header : NULL;
}

struct heap_header *channel_open(void)
{
    enum channel_state untried = UNTRIED;
    if (__atomic_load_n(&own.state, __ATOMIC_RELAXED) == UNTRIED &&
        __atomic_compare_exchange_n(&own.state, &untried, CONNECTING, false, __ATOMIC_ACQUIRE,
                                    __ATOMIC_RELAXED)) {
        own.header = last_header = start();
        __atomic_store_n(&own.state, own.header != NULL ? OPEN : OFF, __ATOMIC_RELEASE);
    }
    return channel_if_open();
}

bool channel_is_off(void)
{
    return __atomic_load_n(&own.state, __ATOMIC_ACQUIRE) >= OPEN && channel_if_open() == NULL;
}

void channel_replace_parents(void)
{
    if (last_header != NULL)
        next.mmap(last_header, HEAP_FILE_SIZE, PROT_READ | PROT_WRITE,
                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, -1, 0);
}

struct reservation channel_reserve(struct heap_header *header, uint32_t size, uint32_t limit)
{
    uint64_t position = __atomic_load_n(&header->position, __ATOMIC_RELAXED);
    do {
        if ((uint32_t)position > limit - size)
            return (struct reservation){.record = NULL};
    } while (!__atomic_compare_exchange_n(&header->position, &position, position + size, true,
                                          __ATOMIC_ACQUIRE, __ATOMIC_RELAXED));

    uint32_t swaps = (uint32_t)(position >> 32);
    char *buffer = (char *)header + HEAP_HEADER_SIZE + (size_t)(swaps % 2) * HEAP_BUFFER_SIZE;
    struct heap_record *record = (struct heap_record *)(buffer + (uint32_t)position);
    record->record_size = size;
    __atomic_store_n(&record->stamp, heap_stamp(swaps, false), __ATOMIC_RELEASE);
    return (struct reservation){.record = record, .swaps = swaps};
}

void channel_complete(struct reservation reservation, enum heap_record_type type, uint64_t time_ns)
{
    reservation.record->type = (uint16_t)type;
    reservation.record->time_ns = time_ns;
    __atomic_store_n(&reservation.record->stamp, heap_stamp(reservation.swaps, true),
                     __ATOMIC_RELEASE);
}

bool channel_wants_waits(void)
{
    return (key & HEAP_KEY_WANTS_WAITS) != 0;
}

void channel_await_recorder(struct heap_header *header)
{
    uint32_t asked = __atomic_add_fetch(&header->asked, 1, __ATOMIC_RELEASE);
    long connection = connect_to_recorder();
    if (connection < 0)
        return;
    close_fd(connection);

    uint64_t until_ns = channel_now_ns() + PATIENCE_NS;
    for (uint64_t now_ns; (now_ns = channel_now_ns()) < until_ns;) {
        uint32_t answered = __atomic_load_n(&header->answered, __ATOMIC_ACQUIRE);
        if (answered == asked || channel_if_open() == NULL)
            return;
        struct timespec rest = {.tv_sec = 0, .tv_nsec = (long)(until_ns - now_ns)};
        syscall(SYS_futex, &header->answered, FUTEX_WAIT, answered, &rest, NULL, 0);
    }
}
