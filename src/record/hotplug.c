#include "record/hotplug.h"

#include "base/file.h"
#include "base/text.h"

#include <errno.h>
#include <linux/netlink.h>
#include <string.h>
#include <sys/socket.h>

#define ONLINE "online@/devices/system/cpu/cpu"
enum { KERNEL_GROUP = 1 };

int hotplug_open(void)
{
    struct sockaddr_nl address = {.nl_family = AF_NETLINK, .nl_groups = KERNEL_GROUP};
    auto_fd fd =
        socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_KOBJECT_UEVENT);
    return fd >= 0 && bind(fd, (struct sockaddr *)&address, sizeof address) == 0 ? g_steal_fd(&fd)
                                                                                 : -1;
}

int hotplug_next(int fd)
{
    /* The first string of a message says all that matters. */
    for (char text[sizeof ONLINE + 16] = ""; recv(fd, text, sizeof text - 1, 0) >= 0;
         memset(text, 0, sizeof text)) {
        uint64_t cpu;
        if (g_str_has_prefix(text, ONLINE) &&
            text_to_number(text + strlen(ONLINE), 0, INT_MAX, &cpu))
            return (int)cpu;
    }
    return errno == ENOBUFS ? HOTPLUG_ANY : HOTPLUG_NONE;
}
