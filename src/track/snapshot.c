#include "track/snapshot.h"

#include "base/file.h"

struct process_memory *process_memory_new(int fd)
{
    struct process_memory *memory = g_new(struct process_memory, 1);
    *memory = (struct process_memory){.references = 1, .fd = fd};
    return memory;
}

void process_memory_unref(struct process_memory *memory)
{
    if (memory == NULL || !refcount_drop(&memory->references))
        return;
    file_close(&memory->fd);
    g_free(memory);
}

void process_state_clear(struct process_state *state)
{
    address_space_unref(state->space);
    mapped_file_unref(state->application);
    jit_files_unref(state->jit);
    runtime_process_unref(state->language);
    process_memory_unref(state->memory);
}

struct process_snapshot *process_snapshot_new(const struct process_state *state)
{
    struct process_snapshot *snapshot = g_new(struct process_snapshot, 1);
    *snapshot = (struct process_snapshot){.references = 1, .state = *state};
    address_space_ref(state->space);
    mapped_file_ref(state->application);
    jit_files_ref(state->jit);
    runtime_process_ref(state->language);
    if (state->memory != NULL)
        refcount_take(&state->memory->references);
    return snapshot;
}

void process_snapshot_unref(struct process_snapshot *snapshot)
{
    if (snapshot == NULL || !refcount_drop(&snapshot->references))
        return;
    process_state_clear(&snapshot->state);
    g_free(snapshot);
}

struct thread_snapshot *thread_snapshot_new(uint64_t serial, uint32_t tid, const char *comm,
                                            const char *cgroup)
{
    size_t cgroup_size = strlen(cgroup) + 1;
    struct thread_snapshot *snapshot = g_malloc(sizeof *snapshot + cgroup_size);
    snapshot->references = 1;
    snapshot->serial = serial;
    snapshot->tid = tid;
    g_strlcpy(snapshot->comm, comm, sizeof snapshot->comm);
    memcpy(snapshot->cgroup, cgroup, cgroup_size);
    return snapshot;
}

void thread_snapshot_unref(struct thread_snapshot *snapshot)
{
    if (snapshot != NULL && refcount_drop(&snapshot->references))
        g_free(snapshot);
}
