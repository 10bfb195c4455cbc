#include "event/open.h"

#include "base/error.h"
#include "base/file.h"
#include "event/machine.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

struct perf_event_attr event_attr_dummy(void)
{
    return (struct perf_event_attr){
        .size = sizeof(struct perf_event_attr),
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .disabled = 1,
        .exclude_kernel = 1,
    };
}

struct perf_event_attr event_attr_for(const struct event_spec *spec)
{
    struct perf_event_attr attr = event_attr_dummy();
    attr.type = spec->kind->type;
    attr.config = spec->kind->config;
    attr.freq = spec->period == 0;
    attr.sample_period = attr.freq ? spec->frequency_hz : spec->period;
    attr.exclude_kernel = !spec->kernel;
    attr.exclude_hv = !spec->kernel;
    attr.exclude_user = !spec->user;
    return attr;
}

int event_open(struct perf_event_attr *attr, struct event_scope scope, int cpu)
{
    unsigned long flags = PERF_FLAG_FD_CLOEXEC;
    if (scope.kind == SCOPE_CGROUP)
        flags |= PERF_FLAG_PID_CGROUP;
    int pid = scope.kind == SCOPE_SYSTEM ? -1 : scope.id;
    return (int)syscall(SYS_perf_event_open, attr, pid, cpu, -1, flags);
}

bool event_opens(struct perf_event_attr attr)
{
    auto_fd fd = event_open(&attr, EVENT_SCOPE_SELF, -1);
    return fd >= 0;
}

static bool fail_for_permission(struct event_scope scope, GError **error)
{
    int paranoid = (int)machine_sysctl("perf_event_paranoid", 2);

    if (scope.kind != SCOPE_THREAD && paranoid > 0)
        return fail(error, ERROR_DENIED,
                    "profiling %s needs privilege while kernel.perf_event_paranoid is %d; run as "
                    "root (CAP_PERFMON), or first 'sudo sysctl kernel.perf_event_paranoid=0'",
                    scope.kind == SCOPE_SYSTEM ? "the whole system" : "a cgroup", paranoid);

    bool can_profile_self = event_opens(event_attr_dummy());
    if (can_profile_self && scope.kind == SCOPE_THREAD && scope.id != 0)
        return fail(error, ERROR_DENIED,
                    "not allowed to profile process %d, which is another user's or is protected; "
                    "run as root",
                    scope.id);
    if (!can_profile_self && paranoid > 2 && geteuid() != 0)
        return fail(
            error, ERROR_DENIED,
            "kernel.perf_event_paranoid is %d, which forbids ordinary users to profile; run "
            "as root, or first 'sudo sysctl kernel.perf_event_paranoid=2' (1 to see kernel "
            "code too)",
            paranoid);
    return fail(error, ERROR_DENIED,
                "perf_event_open is blocked, by a container's seccomp filter or a security module; "
                "allow it, as with 'docker run --cap-add PERFMON'%s",
                paranoid > 2 ? " and 'sysctl kernel.perf_event_paranoid=2' on the host" : "");
}

bool event_fail_to_open(const char *name, struct event_scope scope, GError **error)
{
    switch (errno) {
    case EACCES:
    case EPERM:
        return fail_for_permission(scope, error);
    case ENOENT:
    case ENODEV:
    case EOPNOTSUPP:
        return fail(error, ERROR_UNSUPPORTED,
                    "this machine cannot sample %s (virtual machines often have no hardware "
                    "counters); leave out --events, or use cpu-clock",
                    name);
    case ENOSYS:
        return fail(error, ERROR_UNSUPPORTED,
                    "this kernel or sandbox has no perf events; use a kernel built with "
                    "CONFIG_PERF_EVENTS");
    case EBUSY:
        return fail(error, ERROR_SYSTEM,
                    "another program has the counters for %s to itself; stop it, or use "
                    "--events cpu-clock",
                    name);
    default:
        return fail_errno(error, "the kernel refused the event %s", name);
    }
}
