#include "daemon/lock.h"

#include "base/error.h"
#include "base/file.h"
#include "base/path.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#define REMEDY "run as root, or choose a writable --session-dir"

static int open_lock(const char *directory, int flags)
{
    auto_fd parent = path_open(directory, O_PATH | O_DIRECTORY, 0, NULL);
    return parent < 0 ? -1
                      : openat(parent, "lock", flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
}

static bool try_to_lock(int fd)
{
    return fcntl(fd, F_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0;
}

int daemon_lock_take(const char *directory, GError **error)
{
    for (;;) {
        auto_fd made = path_make_directory(directory, 0700, error);
        if (made < 0) {
            if (errno != ELOOP)
                fail_with_remedy(error, REMEDY);
            return -1;
        }
        auto_fd fd = open_lock(directory, O_RDWR | O_CREAT);
        struct stat status;
        bool is_locked = fd >= 0 && try_to_lock(fd);
        if (fd >= 0 && !is_locked && (errno == EAGAIN || errno == EACCES)) {
            fail(error, ERROR_USAGE,
                 "oprofiled is already running on %s, as pid %d; stop it with opcontrol "
                 "--shutdown, or choose another --session-dir",
                 directory, daemon_lock_holder(directory));
            return -1;
        }
        if (!is_locked || fstat(fd, &status) != 0) {
            fail_errno(error, "cannot create %s/lock", directory);
            fail_with_remedy(error, REMEDY);
            return -1;
        }
        if (status.st_nlink == 0)
            continue; /* its last holder deleted it just now */
        if (status.st_uid != geteuid() || status.st_nlink > 1 || ftruncate(fd, 0) != 0) {
            fail(error, ERROR_DENIED,
                 "%s/lock is not this user's own file; delete it, or choose another --session-dir",
                 directory);
            return -1;
        }

        dprintf(fd, "%d\n", getpid());
        return g_steal_fd(&fd);
    }
}

void daemon_lock_release(const char *directory, int fd)
{
    g_autofree char *path = g_build_filename(directory, "lock", NULL);
    path_remove(path, 0);
    close(fd);
}

int daemon_lock_holder(const char *directory)
{
    auto_fd fd = open_lock(directory, O_RDONLY);
    struct flock lock = {.l_type = F_RDLCK};
    if (fd < 0 && errno == EACCES)
        return -1;
    if (fd < 0 || fcntl(fd, F_GETLK, &lock) != 0 || lock.l_type == F_UNLCK)
        return 0;
    return lock.l_pid ?: -1;
}

bool daemon_lock_remove_stale(const char *directory)
{
    auto_fd fd = open_lock(directory, O_RDWR);
    struct stat status;
    if (fd < 0 || !try_to_lock(fd) || fstat(fd, &status) != 0 || status.st_nlink == 0)
        return false;
    daemon_lock_release(directory, g_steal_fd(&fd));
    return true;
}
