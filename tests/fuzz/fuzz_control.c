/* One message of the control protocol, sent both as a request and as a reply, over a socket in the
 * scratch directory. */
#include "fuzz.h"

#include "base/file.h"
#include "daemon/control.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

/* A request arrives whole or not at all, and its sender hears either way. */
static void try_as_request(control_server *server, struct cursor message)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    g_snprintf(address.sun_path, sizeof address.sun_path, "%s/control", g_get_home_dir());
    auto_fd fd = socket(AF_UNIX, SOCK_SEQPACKET, 0);
    g_assert_cmpint(connect(fd, (struct sockaddr *)&address, sizeof address), ==, 0);
    g_assert_cmpint(send(fd, message.at, cursor_left(&message), 0), >=, 0);

    struct control_request request;
    if (control_take(server, &request)) {
        g_assert_cmpuint((uint8_t)request.verb, ==, cursor_u8(&message));
        g_assert_cmpmem(request.argument, strlen(request.argument), message.at,
                        cursor_left(&message));
        control_reply(&request, "done", NULL);
    }
    g_assert_cmpint(poll(&(struct pollfd){fd, .events = POLLIN}, 1, 0), ==, 1);
}

struct daemon {
    control_server *server;
    struct cursor reply;
};

static void *answer(void *context)
{
    const struct daemon *daemon = context;
    struct control_request request;
    while (!control_take(daemon->server, &request))
        poll(&(struct pollfd){control_fd(daemon->server), .events = POLLIN}, 1, -1);
    send(request.fd, daemon->reply.at, cursor_left(&daemon->reply), MSG_NOSIGNAL);
    file_close(&request.fd);
    return NULL;
}

static void try_as_reply(control_server *server, struct cursor message)
{
    struct daemon daemon = {.server = server, .reply = message};
    GThread *thread = g_thread_new("daemon", answer, &daemon);
    g_autoptr(GError) error = NULL;
    g_autofree char *text = control_ask(g_get_home_dir(), CONTROL_STATUS, NULL, &error);
    g_thread_join(thread);

    g_assert_cmpint(text != NULL, ==, cursor_u8(&message) == '+');
    g_assert_true(error == NULL || (error->code >= ERROR_USAGE && error->code <= ERROR_SYSTEM));
    g_autofree char *sent = fuzz_text(&message);
    if (fuzz_succeeded(text != NULL, &error))
        g_assert_true(g_str_has_prefix(sent, text));
}

void fuzz_control(struct cursor input)
{
    control_server *server = control_listen(fuzz_scratch(), NULL);
    g_assert_nonnull(server);
    try_as_request(server, input);
    try_as_reply(server, input);
    control_close(server);
}
