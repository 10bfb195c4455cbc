#include "record/cgroup.h"

#include "base/array.h"
#include "base/error.h"
#include "base/file.h"

#include <fcntl.h>
#include <fts.h>
#include <mntent.h>
#include <unistd.h>

#define CONTROLLER "perf_event"

struct cgroup_tree cgroup_tree_find(void)
{
    struct cgroup_tree tree = {0};
    FILE *mounts = setmntent("/proc/self/mounts", "re");
    struct mntent entry;
    char buffer[4096];

    while (mounts != NULL && getmntent_r(mounts, &entry, buffer, sizeof buffer) != NULL) {
        bool is_unified = g_str_equal(entry.mnt_type, "cgroup2");
        bool is_own =
            g_str_equal(entry.mnt_type, "cgroup") && hasmntopt(&entry, CONTROLLER) != NULL;
        if (is_own || (is_unified && tree.mount == NULL)) {
            g_free(tree.mount);
            tree = (struct cgroup_tree){.mount = g_strdup(entry.mnt_dir), .is_unified = is_unified};
        }
    }
    if (mounts != NULL)
        endmntent(mounts);
    return tree;
}

/* The path is tried in the hierarchy first, so that "/" is its root. */
int cgroup_open(const char *path, GError **error)
{
    g_autofree char *mount = cgroup_tree_find().mount;
    if (mount == NULL) {
        fail(error, ERROR_UNSUPPORTED, "no cgroup hierarchy is mounted; mount cgroup2 first");
        return -1;
    }

    g_autofree char *inside = g_build_filename(mount, path, NULL);
    const char *places[] = {inside, path};
    struct stat root, status;
    for (size_t i = 0; i < G_N_ELEMENTS(places) && stat(mount, &root) == 0; i++) {
        auto_fd fd = open(places[i], O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (fd >= 0 && fstat(fd, &status) == 0 && status.st_dev == root.st_dev)
            return g_steal_fd(&fd);
    }

    fail(error, ERROR_NOT_FOUND,
         "%s is not a cgroup that perf events can follow; give a directory under %s, or a path as "
         "in /proc/PID/cgroup",
         path, mount);
    return -1;
}

/* Each line is "NUMBER:CONTROLLERS:PATH", and the unified hierarchy's lists no controllers. */
char *cgroup_of_thread(const struct cgroup_tree *tree, uint32_t tid, uint64_t *id)
{
    g_autofree char *text = tree->mount != NULL ? file_read_text("/proc/%u/cgroup", tid) : NULL;

    for (char *rest = text; rest != NULL;) {
        char *path = strsep(&rest, "\n");
        strsep(&path, ":");
        const char *controllers = strsep(&path, ":");
        if (path == NULL ||
            (tree->is_unified ? *controllers != '\0' : strstr(controllers, CONTROLLER) == NULL))
            continue;

        g_autofree char *directory = g_build_filename(tree->mount, path, NULL);
        struct stat status;
        if (stat(directory, &status) != 0)
            return NULL;
        *id = status.st_ino;
        return g_strdup(path);
    }
    return NULL;
}

/* Returns the numbers in the files called `name`, in the cgroup and in those below it. */
static GArray *list_tasks(int fd, const char *name)
{
    GArray *pids = ARRAY_NEW(uint32_t);
    g_autofree char *root = g_strdup_printf("/proc/self/fd/%d/", fd);
    FTS *tree = fts_open((char *[]){root, NULL},
                         FTS_PHYSICAL | FTS_NOCHDIR | FTS_COMFOLLOW | FTS_NOSTAT, NULL);

    for (FTSENT *entry; tree != NULL && (entry = fts_read(tree)) != NULL;) {
        if (entry->fts_info != FTS_D)
            continue;
        g_autofree char *list = file_read_text("%s/%s", entry->fts_path, name);
        for (char *rest = list; rest != NULL;) {
            uint32_t pid = (uint32_t)g_ascii_strtoull(strsep(&rest, "\n"), NULL, 10);
            if (pid != 0)
                g_array_append_val(pids, pid);
        }
    }
    if (tree != NULL)
        fts_close(tree);
    return pids;
}

GArray *cgroup_processes(int fd)
{
    return list_tasks(fd, "cgroup.procs");
}

GArray *cgroup_threads(int fd)
{
    bool is_unified = faccessat(fd, "cgroup.threads", F_OK, 0) == 0;
    return list_tasks(fd, is_unified ? "cgroup.threads" : "tasks");
}
