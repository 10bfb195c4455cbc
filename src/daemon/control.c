#include "daemon/control.h"

#include "base/error.h"
#include "base/file.h"
#include "base/path.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define SOCKET_NAME "control"

enum { REPLY_SIZE_MAX = 16384, PATIENCE_SECONDS = 60 };

struct control_server {
    int directory, listener;
    int epoll; /* of the listener, and of clients that have yet to speak */
};

/* An address holds only 107 bytes, and the directory's path may be longer. */
static struct sockaddr_un address_in(int directory)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    g_snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/" SOCKET_NAME,
               directory);
    return address;
}

static bool peer_is_trusted(int fd)
{
    struct ucred peer;
    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 &&
           (peer.uid == 0 || peer.uid == geteuid());
}

static int connect_to(const char *path, GError **error)
{
    auto_fd directory = path_open(path, O_PATH | O_DIRECTORY, 0, NULL);
    struct sockaddr_un address = address_in(directory);
    auto_fd fd = directory >= 0 ? socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0) : -1;

    if (fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof address) == 0) {
        if (peer_is_trusted(fd))
            return g_steal_fd(&fd);
        fail(error, ERROR_DENIED, "the daemon of %s is another user's; run as that user", path);
    } else if (errno == ENOENT || errno == ECONNREFUSED) {
        fail(error, ERROR_NO_PROCESS, "no daemon is running on %s", path);
    } else {
        fail_errno(error, "cannot reach the daemon of %s", path);
        fail_with_remedy(error, "run as root, or as the user who started it");
    }
    return -1;
}

char *control_ask(const char *directory, enum control_verb verb, const char *argument,
                  GError **error)
{
    g_autofree char *request = g_strdup_printf("%c%s", verb, argument ?: "");
    if (strlen(request) > sizeof((struct control_request){0}).argument) {
        fail(error, ERROR_USAGE, "that name is too long; choose a shorter one");
        return NULL;
    }
    auto_fd fd = connect_to(directory, error);
    if (fd < 0)
        return NULL;

    char reply[REPLY_SIZE_MAX] = {0};
    struct timeval patience = {.tv_sec = PATIENCE_SECONDS};
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    ssize_t size = send(fd, request, strlen(request), MSG_NOSIGNAL);
    if (size > 0)
        size = TEMP_FAILURE_RETRY(recv(fd, reply, sizeof reply - 1, 0));

    if (reply[0] == '+')
        return g_strdup(reply + 1);
    if (reply[0] == '-' && reply[1] >= '0' && reply[1] <= '0' + ERROR_SYSTEM && reply[2] != '\0')
        fail(error, (enum opsis_error)(reply[1] - '0'), "%s", reply + 2);
    else if (size > 0)
        fail(error, ERROR_MALFORMED, "the answer of the daemon of %s is not understood; restart it",
             directory);
    else if (size < 0 && errno == EAGAIN)
        fail(error, ERROR_SYSTEM,
             "the daemon of %s has not answered in %d s; see its log, or use --shutdown", directory,
             PATIENCE_SECONDS);
    else
        fail(error, ERROR_NO_PROCESS, "the daemon of %s ended without answering", directory);
    return NULL;
}

static bool watch(const control_server *self, int fd)
{
    struct epoll_event event = {.events = EPOLLIN, .data = {.fd = fd}};
    return epoll_ctl(self->epoll, EPOLL_CTL_ADD, fd, &event) == 0;
}

control_server *control_listen(const char *directory, GError **error)
{
    control_server *self = g_new(control_server, 1);
    *self = (control_server){
        .directory = path_open(directory, O_PATH | O_DIRECTORY, 0, NULL),
        .listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0),
        .epoll = epoll_create1(EPOLL_CLOEXEC),
    };

    /* The file takes the mode that the socket has when it is bound. */
    struct sockaddr_un address = address_in(self->directory);
    unlinkat(self->directory, SOCKET_NAME, 0);
    if (fchmod(self->listener, 0600) == 0 &&
        bind(self->listener, (struct sockaddr *)&address, sizeof address) == 0 &&
        listen(self->listener, SOMAXCONN) == 0 && watch(self, self->listener))
        return self;

    fail_errno(error, "cannot listen on %s/" SOCKET_NAME, directory);
    control_close(self);
    return NULL;
}

void control_close(control_server *self)
{
    if (self == NULL)
        return;
    unlinkat(self->directory, SOCKET_NAME, 0);
    file_close(&self->directory);
    file_close(&self->listener);
    file_close(&self->epoll);
    g_free(self);
}

int control_fd(const control_server *self)
{
    return self->epoll;
}

bool control_take(control_server *self, struct control_request *request)
{
    for (struct epoll_event event; epoll_wait(self->epoll, &event, 1, 0) == 1;) {
        if (event.data.fd == self->listener) {
            int client = accept4(self->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
            if (client < 0)
                return false;
            if (!peer_is_trusted(client) || !watch(self, client))
                close(client);
            continue;
        }

        char message[1 + sizeof request->argument] = {0};
        epoll_ctl(self->epoll, EPOLL_CTL_DEL, event.data.fd, NULL);

        /* A name that was cut, by its length or by a NUL, would be another name. */
        ssize_t size = recv(event.data.fd, message, sizeof message - 1, MSG_TRUNC);
        if (size > 0 && (size_t)size == strlen(message)) {
            *request = (struct control_request){.fd = event.data.fd, .verb = message[0]};
            memcpy(request->argument, message + 1, sizeof request->argument);
            return true;
        }
        close(event.data.fd);
    }
    return false;
}

void control_reply(struct control_request *request, const char *text, const GError *failure)
{
    g_autofree char *reply = failure != NULL
                                 ? g_strdup_printf("-%c%s", '0' + failure->code, failure->message)
                                 : g_strconcat("+", text, NULL);
    if (request->fd >= 0)
        send(request->fd, reply, MIN(strlen(reply), REPLY_SIZE_MAX - 1), MSG_NOSIGNAL);
    file_close(&request->fd);
}
