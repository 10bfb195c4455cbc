#include "heap/listener.h"

#include "base/error.h"
#include "base/file.h"

#include <errno.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* Past this many connections that have said nothing, the oldest is closed. */
enum { SILENT_MAX = 256 };

/* Peers without the key can keep the caller from its other work for only this many connections. */
enum { ATTEMPTS_MAX = 4 * SOMAXCONN };

struct heap_listener {
    uint64_t key;
    int socket_fd, epoll_fd;
    GQueue silent; /* of descriptors, the oldest first */
};

static bool bind_to_new_key(heap_listener *self, bool wants_waits)
{
    if (getrandom(&self->key, sizeof self->key, 0) != sizeof self->key)
        return false;
    self->key = (self->key & ~HEAP_KEY_WANTS_WAITS) | (wants_waits ? HEAP_KEY_WANTS_WAITS : 0);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t length =
        offsetof(struct sockaddr_un, sun_path) + heap_socket_name(self->key, address.sun_path);
    return bind(self->socket_fd, (struct sockaddr *)&address, (socklen_t)length) == 0;
}

static bool add_to_epoll(const heap_listener *self, int fd)
{
    struct epoll_event wanted = {.events = EPOLLIN, .data.fd = fd};
    return epoll_ctl(self->epoll_fd, EPOLL_CTL_ADD, fd, &wanted) == 0;
}

static bool start_listening(heap_listener *self, bool wants_waits)
{
    self->socket_fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (self->socket_fd < 0)
        return false;
    while (!bind_to_new_key(self, wants_waits)) {
        if (errno != EADDRINUSE)
            return false;
    }
    self->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    return self->epoll_fd >= 0 && listen(self->socket_fd, SOMAXCONN) == 0 &&
           add_to_epoll(self, self->socket_fd);
}

heap_listener *heap_listener_new(bool wants_waits, GError **error)
{
    heap_listener *self = g_new(heap_listener, 1);
    *self = (heap_listener){.socket_fd = -1, .epoll_fd = -1};
    if (!start_listening(self, wants_waits)) {
        fail_errno(error, "cannot make the socket that --heap needs");
        g_clear_pointer(&self, heap_listener_free);
    }
    return self;
}

static void close_connection(heap_listener *self, int fd)
{
    g_queue_remove(&self->silent, GINT_TO_POINTER(fd));
    epoll_ctl(self->epoll_fd, EPOLL_CTL_DEL, fd, NULL);
    close(fd);
}

void heap_listener_free(heap_listener *self)
{
    if (self == NULL)
        return;
    while (self->silent.length > 0)
        close_connection(self, GPOINTER_TO_INT(g_queue_peek_head(&self->silent)));
    file_close(&self->socket_fd);
    file_close(&self->epoll_fd);
    g_free(self);
}

uint64_t heap_listener_key(const heap_listener *self)
{
    return self->key;
}

int heap_listener_fd(const heap_listener *self)
{
    return self->epoll_fd;
}

/* Returns the one descriptor that the next message carries, or -1. */
static int receive_file(int connection)
{
    union {
        struct cmsghdr header;
        char bytes[CMSG_LEN(sizeof(int))];
    } control = {0};
    struct msghdr message = {.msg_control = &control, .msg_controllen = CMSG_LEN(sizeof(int))};
    int fd = -1;
    if (recvmsg(connection, &message, MSG_CMSG_CLOEXEC) >= 0 &&
        control.header.cmsg_len == CMSG_LEN(sizeof fd) && control.header.cmsg_type == SCM_RIGHTS)
        memcpy(&fd, CMSG_DATA(&control.header), sizeof fd);
    return fd;
}

/* Returns whether a process with the key has sent its hello and its file. The descriptor of a peer
 * without the key is never received, since even to close one could block. */
static bool read_hello(heap_listener *self, int connection, struct heap_arrival *arrival)
{
    struct heap_hello *hello = &arrival->hello;
    ssize_t size = recv(connection, hello, sizeof *hello, MSG_PEEK);

    /* If the peer sends and closes just after the kernel has found no message, the kernel reports
     * the end of the connection. The message is then there at a second look. */
    if (size == 0)
        size = recv(connection, hello, sizeof *hello, MSG_PEEK);
    if (size < 0 && errno == EAGAIN) {
        if (g_queue_find(&self->silent, GINT_TO_POINTER(connection)) == NULL) {
            g_queue_push_tail(&self->silent, GINT_TO_POINTER(connection));
            add_to_epoll(self, connection);
        }
        if (self->silent.length > SILENT_MAX)
            close_connection(self, GPOINTER_TO_INT(g_queue_peek_head(&self->silent)));
        return false;
    }

    struct ucred peer = {0};
    bool is_ours =
        size == sizeof *hello && hello->version == HEAP_ABI_VERSION && hello->key == self->key &&
        getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 &&
        peer.pid > 0;
    arrival->pid = (uint32_t)peer.pid;
    arrival->fd = is_ours ? receive_file(connection) : -1;
    close_connection(self, connection);
    return arrival->fd >= 0;
}

/* Earlier connections are read first, so a process's hellos keep their order. */
static int next_connection(const heap_listener *self)
{
    struct epoll_event ready[2];
    int count = epoll_wait(self->epoll_fd, ready, G_N_ELEMENTS(ready), 0);
    for (int i = 0; i < count; i++) {
        if (ready[i].data.fd != self->socket_fd)
            return ready[i].data.fd;
    }
    return count > 0 ? accept4(self->socket_fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK) : -1;
}

bool heap_listener_next(heap_listener *self, struct heap_arrival *arrival)
{
    for (unsigned attempt = 0; attempt < ATTEMPTS_MAX; attempt++) {
        int connection = next_connection(self);
        if (connection < 0)
            return false;
        if (read_hello(self, connection, arrival))
            return true;
    }
    return false;
}
