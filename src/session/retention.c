#include "session/retention.h"

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "base/timespan.h"
#include "session/store.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

/* A directory's time is coarse, so a change can go unseen. Not for longer than this. */
#define UNCHECKED_NS_MAX (60 * NS_PER_SECOND)

static bool is_being_written(int directory, const char *name)
{
    auto_fd fd = openat(directory, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    return fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}

/* Goes from the newest to the oldest, so that what is kept has no holes. */
static void sweep(struct retention *self, int directory, char **segments, uint64_t now_ns)
{
    const struct retention_limits *limits = &self->limits;
    uint64_t total = limits->segment_bytes;

    for (unsigned i = g_strv_length(segments); i-- > 0;) {
        const char *name = text_base_name(segments[i]);
        struct stat status;
        if (fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) != 0 ||
            !S_ISREG(status.st_mode) ||
            (segments[i + 1] == NULL && is_being_written(directory, name)))
            continue;

        uint64_t expiry_ns = timespec_to_ns(status.st_mtim) + limits->age_ns;
        total += (uint64_t)status.st_size;
        if (total > limits->bytes || expiry_ns <= now_ns)
            unlinkat(directory, name, 0);
        else
            self->due_ns = MIN(self->due_ns, expiry_ns);
    }
}

void retention_enforce(struct retention *self, uint64_t now_unix_ns)
{
    g_autofree char *path = g_build_filename(self->directory, "samples", "current", NULL);
    struct stat status;
    if (stat(path, &status) != 0 ||
        (timespec_to_ns(status.st_mtim) == self->changed_ns && now_unix_ns < self->due_ns))
        return;
    self->changed_ns = timespec_to_ns(status.st_mtim);
    self->due_ns = now_unix_ns + UNCHECKED_NS_MAX;

    /* No link may lead the deletions elsewhere. */
    const int flags = O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
    auto_fd directory = path_open(self->directory, O_PATH | O_DIRECTORY, 0, NULL);
    auto_fd samples = openat(directory, "samples", flags);
    auto_fd current = openat(samples, "current", flags);
    g_auto(GStrv) segments = current >= 0 ? session_list_segments(path, NULL) : NULL;
    if (segments != NULL)
        sweep(self, current, segments, now_unix_ns);
}
