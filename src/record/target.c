#include "record/target.h"

#include "base/array.h"
#include "base/error.h"
#include "base/file.h"
#include "record/cgroup.h"
#include "record/procfs.h"

#include <sys/resource.h>

/* For the session, and for the binaries that will be held open. */
enum { SPARE_DESCRIPTORS = 64 };

/* A thread that appears after this many looks was almost surely started by one that is attached. */
enum { ROUNDS_MAX = 4 };

static bool check_descriptors(const sampler *events, size_t threads, GError **error)
{
    /* The rings take no more than one more thread would. */
    size_t needed = (threads + 1) * sampler_descriptors_per_scope(events) + SPARE_DESCRIPTORS;
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || needed <= limit.rlim_cur)
        return true;
    return fail(error, ERROR_SYSTEM,
                "Too many open files: %zu threads need %zu descriptors, and the hard limit is %zu; "
                "raise it ('ulimit -Hn %zu', as root), or use --system-wide or --cgroup",
                threads, needed, (size_t)limit.rlim_cur, needed);
}

/* Attaches to the threads that are not in `seen`, and adds to `attached` how many that was. */
static bool attach_new_threads(sampler *events, uint32_t pid, GHashTable *seen, size_t *attached,
                               GError **error)
{
    g_autoptr(GArray) tids = procfs_threads(pid);
    if (!check_descriptors(events, tids->len, error))
        return false;

    ARRAY_FOR_EACH (uint32_t, tid, tids) {
        if (!g_hash_table_add(seen, GUINT_TO_POINTER(*tid)))
            continue;
        if (!check_descriptors(events, *attached + 1, error))
            return false;

        g_autoptr(GError) refusal = NULL;
        if (sampler_attach(events, (struct event_scope){.kind = SCOPE_THREAD, .id = (int)*tid},
                           false, &refusal)) {
            ++*attached;
        } else if (!error_is(refusal, ERROR_NO_PROCESS)) {
            g_propagate_error(error, g_steal_pointer(&refusal));
            return false;
        }
    }
    return true;
}

/* A thread that starts meanwhile inherits the events only if its parent had them already, and we
 * cannot tell whether it did. So it gets its own, and the probe drops what is sampled twice. */
bool target_attach_process(sampler *events, proc_probe *probe, uint32_t pid, GError **error)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    size_t attached = 0;

    for (unsigned round = 0; round < ROUNDS_MAX; round++) {
        size_t before = attached;
        if (!attach_new_threads(events, pid, seen, &attached, error))
            return false;
        if (attached == before)
            break;
        if (round > 0)
            proc_probe_expect_duplicates(probe);
    }

    if (attached == 0)
        return fail(error, ERROR_NO_PROCESS, "Unable to find process information for process %u.",
                    pid);
    proc_probe_visit(probe, pid);
    return true;
}

static void visit_all(proc_probe *probe, GArray *pids)
{
    ARRAY_FOR_EACH (uint32_t, pid, pids)
        proc_probe_visit(probe, *pid);
    g_array_unref(pids);
}

bool target_attach_cgroup(sampler *events, proc_probe *probe, const char *path, GError **error)
{
    auto_fd fd = cgroup_open(path, error);
    if (fd < 0 ||
        !sampler_attach(events, (struct event_scope){.kind = SCOPE_CGROUP, .id = fd}, false, error))
        return false;
    visit_all(probe, cgroup_processes(fd));
    return true;
}

bool target_attach_system(sampler *events, proc_probe *probe, GError **error)
{
    if (!sampler_attach(events, (struct event_scope){.kind = SCOPE_SYSTEM}, false, error))
        return false;
    visit_all(probe, procfs_processes());
    return true;
}
