#include "event/tracepoint.h"

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/mount.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define DIRECTORY_FLAGS (O_RDONLY | O_DIRECTORY | O_CLOEXEC)

static int open_in_own_mount(void)
{
    auto_fd context = (int)syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC);
    if (context < 0 || syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) != 0)
        return -1;
    auto_fd mount = (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, 0);
    return mount >= 0 ? openat(mount, "events", DIRECTORY_FLAGS) : -1;
}

int tracepoints_open(GError **error)
{
    int fd = open("/sys/kernel/tracing/events", DIRECTORY_FLAGS);
    if (fd < 0)
        fd = open("/sys/kernel/debug/tracing/events", DIRECTORY_FLAGS);
    if (fd < 0)
        fd = open_in_own_mount();

    if (fd < 0 && errno == ENODEV)
        fail(error, ERROR_UNSUPPORTED,
             "this kernel has no tracepoints; use one built with CONFIG_FTRACE");
    else if (fd < 0)
        fail(error, ERROR_DENIED,
             "tracepoints cannot be looked up; run as root, with tracefs mounted on "
             "/sys/kernel/tracing");
    return fd;
}

bool tracepoint_find(int events_fd, const char *name, uint64_t *id)
{
    g_autofree char *path = g_strdelimit(g_strdup(name), ":", '/');
    g_autofree char *text = strpbrk(name, "/.") == NULL
                                ? file_read_text("/proc/self/fd/%d/%s/id", events_fd, path)
                                : NULL;
    return text != NULL && text_to_number(g_strstrip(text), 0, UINT64_MAX, id);
}

void tracepoints_list(int events_fd, GArray *entries)
{
    g_autofree char *directory = file_path_of(events_fd);
    g_auto(GStrv) files = file_list_tree(directory);
    for (char **file = files; *file != NULL; file++) {
        if (!g_str_has_suffix(*file, "/id"))
            continue;
        (*file)[strlen(*file) - strlen("/id")] = '\0';
        event_entries_add(entries, g_strdelimit(*file, "/", ':'), "Tracepoint", 0,
                          TRAIT_TRACEPOINT | TRAIT_KERNEL_ONLY);
    }
}
