#include "record/jit_files.h"

#include "base/file.h"
#include "record/procfs.h"

#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

static struct task_event about(const struct task_event *cause, enum task_event_type type)
{
    return (struct task_event){type, cause->pid, cause->tid, cause->time_ns, .jit.fd = -1};
}

/* The inode proves that it is the file which the process mapped, and so one that it may read. */
char *jit_files_open_dump(const struct task_event *cause, struct task_event *event)
{
    g_autofree char *path = task_mapped_path(cause);
    g_auto(GStrv) ways = task_mapped_ways(cause);

    *event = about(cause, TASK_JIT_DUMP);
    for (char **way = ways; *way != NULL && event->jit.fd < 0; way++) {
        struct stat status;
        event->jit.fd = file_open_regular(*way, &status, NULL);
        if (event->jit.fd >= 0 && status.st_ino != cause->mapping.inode)
            file_close(&event->jit.fd);
    }

    char *text = event->jit.fd >= 0
                     ? g_steal_pointer(&path)
                     : g_strdup_printf("%s was skipped: it is gone, replaced or unreadable; keep "
                                       "it in place, or record as root",
                                       path);
    event->text = text;
    return text;
}

/* Of a process that is already gone, all that can be supposed is that it was like us. */
char *jit_files_open_directory(const struct task_event *cause, struct task_event *event)
{
    g_autofree char *path = g_strdup_printf("/proc/%u/root/tmp", cause->tid);
    struct process_identity identity = {cause->pid, geteuid(), 0};
    bool is_there = procfs_identity(cause->pid, &identity) && procfs_is_running(cause->tid, false);

    *event = about(cause, TASK_JIT_DIRECTORY);
    event->jit =
        (struct task_jit_file){open(is_there ? path : "/tmp", O_PATH | O_DIRECTORY | O_CLOEXEC),
                               identity.inner_pid, identity.user, identity.started_unix_ns};
    return NULL;
}

char *jit_files_open_memory(const struct task_event *cause, struct task_event *event)
{
    g_autofree char *path = g_strdup_printf("/proc/%u/mem", cause->tid);
    *event = about(cause, TASK_JIT_MEMORY);
    event->jit.fd = open(path, O_RDONLY | O_CLOEXEC);
    return NULL;
}

bool jit_files_read_excerpt(const struct task_event *mapped, uint8_t excerpt[TASK_EXCERPT_SIZE])
{
    struct iovec ours = {excerpt, TASK_EXCERPT_SIZE};
    struct iovec theirs = {(void *)(uintptr_t)mapped->mapping.runtime_address, TASK_EXCERPT_SIZE};
    return process_vm_readv((pid_t)mapped->tid, &ours, 1, &theirs, 1, 0) == TASK_EXCERPT_SIZE;
}
