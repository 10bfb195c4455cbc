/* Which threads are in a cgroup. Perf's events follow a cgroup only while its threads run, and say
 * nothing when one is moved, so this lists the cgroup about a hundred times a second. */
#pragma once

#include "track/task_event.h"

struct cgroup_member {
    uint32_t pid, tid;
    uint64_t since_ns;
};

/* `joined` and `left` are of cgroup_member. */
struct cgroup_changes {
    GArray *joined, *left;
};

typedef struct cgroup_members cgroup_members;

/* See cgroup_open() for `path`. */
cgroup_members *cgroup_members_new(const char *path, GError **error);

/* Accepts NULL. */
void cgroup_members_free(cgroup_members *self);

/* Call it with each event from the cgroup's rings. */
void cgroup_members_observe(cgroup_members *self, const struct task_event *event);

/* Returns NULL if the thread is not in the cgroup. */
const struct cgroup_member *cgroup_members_find(const cgroup_members *self, uint32_t tid);

/* Lists the cgroup, at `now_ns`. */
void cgroup_members_list(cgroup_members *self, uint64_t now_ns);

/* Compares the last listing with what was known, once the events up to its time have been
 * observed. The result lives until the next call. */
struct cgroup_changes cgroup_members_update(cgroup_members *self);
