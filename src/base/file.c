#include "base/file.h"

#include "base/error.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <string.h>
#include <sys/sendfile.h>
#include <unistd.h>

void file_close(int *fd)
{
    int saved_errno = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved_errno;
}

char *file_path_of(int fd)
{
    return g_strdup_printf("/proc/self/fd/%d", fd);
}

/* Opens `path` if it still leads to the file of `handle`. Any other file that it leads to is
 * opened, but never read, written or waited for. */
static int reopen_by_name(int handle, const char *path, int flags)
{
    if ((flags & O_EXCL) != 0) {
        errno = EEXIST;
        return -1;
    }
    struct stat wanted, found;
    auto_fd fd = open(path, (flags & ~(O_CREAT | O_TRUNC)) | O_NONBLOCK | O_NOCTTY);
    if (fd < 0 || fstat(handle, &wanted) != 0 || fstat(fd, &found) != 0)
        return -1;
    if (!file_is_same(&wanted, &found)) {
        errno = ESTALE;
        return -1;
    }

    bool must_truncate = (flags & O_TRUNC) != 0 && S_ISREG(found.st_mode);
    bool must_block = (flags & (O_NONBLOCK | O_PATH)) == 0;
    if ((must_truncate && ftruncate(fd, 0) != 0) || (must_block && fcntl(fd, F_SETFL, flags) != 0))
        return -1;
    return g_steal_fd(&fd);
}

int file_reopen(int handle, const char *path, int flags)
{
    g_autofree char *through_proc = file_path_of(handle);
    int fd = open(through_proc, flags | O_CLOEXEC, 0);
    return fd < 0 && errno == ENOENT ? reopen_by_name(handle, path, flags | O_CLOEXEC) : fd;
}

int file_open_regular(const char *path, struct stat *status, GError **error)
{
    auto_fd handle = open(path, O_PATH | O_CLOEXEC);
    if (handle < 0 || fstat(handle, status) != 0) {
        fail_errno(error, "cannot open %s", path);
        return -1;
    }
    if (!S_ISREG(status->st_mode)) {
        fail(error, ERROR_MALFORMED, "%s is not a regular file", path);
        return -1;
    }

    /* O_NONBLOCK keeps the file's owner from stalling us with a lease. */
    int fd = file_reopen(handle, path, O_RDONLY | O_NONBLOCK);
    if (fd < 0)
        fail_errno(error, "cannot read %s", path);
    return fd;
}

bool file_read_at(int fd, void *buffer, size_t size, uint64_t offset)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = TEMP_FAILURE_RETRY(
            pread(fd, (char *)buffer + done, size - done, (off_t)(offset + done)));
        if (got == 0)
            errno = ENODATA;
        if (got <= 0)
            return false;
        done += (size_t)got;
    }
    return true;
}

bool file_write_all(int fd, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t put = TEMP_FAILURE_RETRY(write(fd, (const char *)data + done, size - done));
        if (put < 0)
            return false;
        done += (size_t)put;
    }
    return true;
}

bool file_copy_part(int from, int to, uint64_t offset, uint64_t size)
{
    off_t position = (off_t)offset;
    while (size > 0) {
        ssize_t copied = sendfile(to, from, &position, (size_t)MIN(size, 1 << 30));
        if (copied <= 0)
            return copied == 0;
        size -= (uint64_t)copied;
    }
    return true;
}

char *file_read_text(const char *path_format, ...)
{
    va_list arguments;
    va_start(arguments, path_format);
    g_autofree char *path = g_strdup_vprintf(path_format, arguments);
    va_end(arguments);

    char *text = NULL;
    g_file_get_contents(path, &text, NULL, NULL);
    return text;
}

GBytes *file_read_whole(const char *path, size_t size_max, struct stat *status, GError **error)
{
    struct stat own_status;
    status = status ?: &own_status;
    auto_fd fd = file_open_regular(path, status, error);
    if (fd < 0)
        return NULL;
    if ((uint64_t)status->st_size > size_max) {
        fail(error, ERROR_MALFORMED, "%s is over the limit of %zu bytes", path, size_max);
        return NULL;
    }

    size_t size = (size_t)status->st_size;
    g_autofree char *data = g_malloc0(size + 1);
    if (!file_read_at(fd, data, size, 0)) {
        fail(error, ERROR_SYSTEM, "cannot read all of %s", path);
        return NULL;
    }
    return g_bytes_new_take(g_steal_pointer(&data), size);
}

static int compare_names(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

GStrv file_list_tree(const char *directory)
{
    g_autoptr(GStrvBuilder) paths = g_strv_builder_new();
    g_autofree char *root = g_build_filename(directory, ".", NULL);
    FTS *tree = fts_open((char *[]){root, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, compare_names);

    for (FTSENT *entry; tree != NULL && (entry = fts_read(tree)) != NULL;) {
        if (entry->fts_level > 0 && entry->fts_info != FTS_D && entry->fts_info != FTS_DP)
            g_strv_builder_add(paths, entry->fts_path + strlen(root) + 1);
    }
    if (tree != NULL)
        fts_close(tree);
    return g_strv_builder_end(paths);
}
