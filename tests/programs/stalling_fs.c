/* stalling_fs DIRECTORY SWITCH: mounts a file system over DIRECTORY that passes each request on to
 * the real one. While the file SWITCH exists it answers nothing, and adds a byte to that file for
 * each request that it is holding. It prints "ready" once it is mounted.
 *
 * Run it in a mount namespace of its own. Outside that, DIRECTORY is the same files, never stalled.
 */
#define FUSE_USE_VERSION 31

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fuse3/fuse.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static int real_directory;
static const char *switch_path;

static void wait_while_stalled(void)
{
    int fd = open(switch_path, O_WRONLY | O_APPEND);
    if (fd < 0)
        return;
    if (write(fd, ".", 1) != 1)
        abort();
    close(fd);
    while (access(switch_path, F_OK) == 0)
        usleep(10000);
}

static const char *relative(const char *path)
{
    return path[1] != '\0' ? path + 1 : ".";
}

static int answer(long result)
{
    return result < 0 ? -errno : (int)result;
}

static void *on_init(struct fuse_conn_info *connection, struct fuse_config *config)
{
    (void)connection;
    config->use_ino = 1;
    config->hard_remove = 1;
    config->attr_timeout = 0;
    config->entry_timeout = 0;
    puts("ready");
    fflush(stdout);
    return NULL;
}

static int on_getattr(const char *path, struct stat *status, struct fuse_file_info *file)
{
    wait_while_stalled();
    if (file != NULL)
        return answer(fstat((int)file->fh, status));
    return answer(fstatat(real_directory, relative(path), status, AT_SYMLINK_NOFOLLOW));
}

static int on_create(const char *path, mode_t mode, struct fuse_file_info *file)
{
    wait_while_stalled();
    int fd = openat(real_directory, relative(path), file->flags, mode);
    if (fd < 0)
        return -errno;
    file->fh = (uint64_t)fd;

    /* Every read() comes here, while a program that runs from the file keeps its mapped pages. */
    file->direct_io = 1;
    file->keep_cache = 1;
    return 0;
}

static int on_open(const char *path, struct fuse_file_info *file)
{
    return on_create(path, 0, file);
}

static int on_read(const char *path, char *bytes, size_t size, off_t offset,
                   struct fuse_file_info *file)
{
    (void)path;
    wait_while_stalled();
    return answer(pread((int)file->fh, bytes, size, offset));
}

static int on_write(const char *path, const char *bytes, size_t size, off_t offset,
                    struct fuse_file_info *file)
{
    (void)path;
    wait_while_stalled();
    return answer(pwrite((int)file->fh, bytes, size, offset));
}

static int on_truncate(const char *path, off_t size, struct fuse_file_info *file)
{
    (void)path;
    wait_while_stalled();
    return file != NULL ? answer(ftruncate((int)file->fh, size)) : -ENOSYS;
}

static int on_fsync(const char *path, int is_data_only, struct fuse_file_info *file)
{
    (void)path;
    (void)is_data_only;
    wait_while_stalled();
    return answer(fsync((int)file->fh));
}

static int on_release(const char *path, struct fuse_file_info *file)
{
    (void)path;
    return answer(close((int)file->fh));
}

static int on_readdir(const char *path, void *list, fuse_fill_dir_t add, off_t offset,
                      struct fuse_file_info *file, enum fuse_readdir_flags flags)
{
    (void)offset;
    (void)file;
    (void)flags;
    wait_while_stalled();
    DIR *directory = fdopendir(openat(real_directory, relative(path), O_RDONLY | O_DIRECTORY));
    if (directory == NULL)
        return -ENOENT;
    for (const struct dirent *entry; (entry = readdir(directory)) != NULL;) {
        struct stat status = {.st_ino = entry->d_ino, .st_mode = DTTOIF(entry->d_type)};
        add(list, entry->d_name, &status, 0, 0);
    }
    return answer(closedir(directory));
}

static int on_mkdir(const char *path, mode_t mode)
{
    wait_while_stalled();
    return answer(mkdirat(real_directory, relative(path), mode));
}

static int on_rmdir(const char *path)
{
    wait_while_stalled();
    return answer(unlinkat(real_directory, relative(path), AT_REMOVEDIR));
}

static int on_unlink(const char *path)
{
    wait_while_stalled();
    return answer(unlinkat(real_directory, relative(path), 0));
}

static int on_rename(const char *from, const char *to, unsigned flags)
{
    wait_while_stalled();
    return answer(renameat2(real_directory, relative(from), real_directory, relative(to), flags));
}

static int on_chmod(const char *path, mode_t mode, struct fuse_file_info *file)
{
    (void)file;
    wait_while_stalled();
    return answer(fchmodat(real_directory, relative(path), mode, 0));
}

static int on_chown(const char *path, uid_t user, gid_t group, struct fuse_file_info *file)
{
    (void)file;
    wait_while_stalled();
    return answer(fchownat(real_directory, relative(path), user, group, AT_SYMLINK_NOFOLLOW));
}

static int on_statfs(const char *path, struct statvfs *status)
{
    (void)path;
    wait_while_stalled();
    return answer(fstatvfs(real_directory, status));
}

int main(int argc, char **argv)
{
    static const struct fuse_operations operations = {
        .init = on_init,
        .getattr = on_getattr,
        .create = on_create,
        .open = on_open,
        .read = on_read,
        .write = on_write,
        .truncate = on_truncate,
        .fsync = on_fsync,
        .release = on_release,
        .readdir = on_readdir,
        .mkdir = on_mkdir,
        .rmdir = on_rmdir,
        .unlink = on_unlink,
        .rename = on_rename,
        .chmod = on_chmod,
        .chown = on_chown,
        .statfs = on_statfs,
    };
    if (argc != 3)
        return 2;
    real_directory = open(argv[1], O_RDONLY | O_DIRECTORY);
    switch_path = argv[2];

    char *words[] = {argv[0], "-f", argv[1], NULL};
    return fuse_main(3, words, &operations, NULL);
}
