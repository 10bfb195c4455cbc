#include "record/target.h"

#include "base/array.h"
#include "base/file.h"
#include "record/cgroup.h"
#include "record/procfs.h"

struct recording {
    sampler *events;
    proc_probe *probe;
};

static bool attach_thread(void *context, uint32_t tid, bool is_in_doubt, GError **error)
{
    const struct recording *recording = context;
    if (is_in_doubt)
        proc_probe_expect_duplicates(recording->probe);
    return sampler_attach(recording->events,
                          (struct event_scope){.kind = SCOPE_THREAD, .id = (int)tid},
                          is_in_doubt ? ATTACH_IN_DOUBT : ATTACH_NOW, error);
}

static void visit_process(void *context, uint32_t pid)
{
    const struct recording *recording = context;
    proc_probe_visit(recording->probe, pid);
}

bool target_attach_processes(sampler *events, proc_probe *probe, process_set *processes,
                             GPtrArray *notices, GError **error)
{
    struct recording recording = {.events = events, .probe = probe};
    struct process_attacher attacher = {
        .attach_thread = attach_thread,
        .note_process = visit_process,
        .context = &recording,
        .descriptors_per_thread = sampler_descriptors_per_scope(events),
        .notices = notices,
    };
    return process_set_attach(processes, &attacher, error);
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
    if (fd < 0 || !sampler_attach(events, (struct event_scope){.kind = SCOPE_CGROUP, .id = fd},
                                  ATTACH_NOW, error))
        return false;
    visit_all(probe, cgroup_processes(fd));
    return true;
}

void target_visit_cgroup(proc_probe *probe, const char *path)
{
    auto_fd fd = cgroup_open(path, NULL);
    if (fd >= 0)
        visit_all(probe, cgroup_processes(fd));
}

bool target_attach_system(sampler *events, proc_probe *probe, GError **error)
{
    if (!sampler_attach(events, (struct event_scope){.kind = SCOPE_SYSTEM}, ATTACH_NOW, error))
        return false;
    visit_all(probe, procfs_processes());
    return true;
}
