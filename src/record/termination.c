#include "record/termination.h"

#include "base/array.h"
#include "base/timespan.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* How long processes have to act on SIGTERM, and then on SIGKILL. */
#define TERM_PATIENCE_NS (3 * NS_PER_SECOND)
#define KILL_PATIENCE_NS NS_PER_SECOND
enum { POLL_US = 10000 };

struct termination {
    GHashTable *signalled; /* pid -> its procfs_stat, for those that have had SIGTERM */
    GHashTable *strangers; /* the set of the other pids that there were at the beginning */
};

termination *termination_new(void)
{
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    termination *self = g_new(termination, 1);
    *self = (termination){
        .signalled = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .strangers = g_hash_table_new(NULL, NULL),
    };
    return self;
}

void termination_free(termination *self)
{
    if (self == NULL)
        return;
    prctl(PR_SET_CHILD_SUBREAPER, 0);
    g_hash_table_unref(self->signalled);
    g_hash_table_unref(self->strangers);
    g_free(self);
}

static bool was_signalled(const termination *self, const struct procfs_stat *process)
{
    const struct procfs_stat *then =
        g_hash_table_lookup(self->signalled, GUINT_TO_POINTER(process->id));
    return then != NULL && then->start_ns == process->start_ns;
}

static void ask_to_end(termination *self, const struct procfs_stat *process)
{
    g_hash_table_insert(self->signalled, GUINT_TO_POINTER(process->id),
                        g_memdup2(process, sizeof *process));
    kill((pid_t)process->id, SIGTERM);
}

/* The list is by pid, so parents mostly come first, and do not replace the children that die. */
void termination_begin(termination *self, uint32_t command_pid, const GArray *list,
                       GHashTable *family)
{
    kill((pid_t)command_pid, SIGTERM);
    ARRAY_FOR_EACH (struct procfs_stat, process, list) {
        if (!pid_set_has(family, process->id))
            pid_set_add(self->strangers, process->id);
        else if (process->id != command_pid)
            ask_to_end(self, process);
    }
}

/* Signals those that are still running, and returns whether there are any to wait for. */
static bool signal_remaining(termination *self, bool kills)
{
    g_autoptr(GArray) list = process_list_read(NULL);
    g_autoptr(GHashTable) family = g_hash_table_new(NULL, NULL);
    ARRAY_FOR_EACH (struct procfs_stat, process, list) {
        bool is_adopted =
            process->parent_pid == (uint32_t)getpid() && !pid_set_has(self->strangers, process->id);
        if (is_adopted || was_signalled(self, process))
            pid_set_add(family, process->id);
    }
    process_list_add_descendants(list, family);

    bool has_remaining = false;
    ARRAY_FOR_EACH (struct procfs_stat, process, list) {
        if (!pid_set_has(family, process->id))
            continue;

        /* A zombie still looks alive to kill(1), and not every init reaps one soon. */
        if (process->has_ended) {
            waitpid((pid_t)process->id, NULL, WNOHANG);
            continue;
        }
        if (!was_signalled(self, process))
            ask_to_end(self, process);
        has_remaining |= kill((pid_t)process->id, kills ? SIGKILL : 0) == 0;
    }
    return has_remaining;
}

void termination_finish(termination *self)
{
    uint64_t start_ns = clock_now_ns(CLOCK_MONOTONIC);
    for (;;) {
        uint64_t waited_ns = clock_now_ns(CLOCK_MONOTONIC) - start_ns;
        if (!signal_remaining(self, waited_ns >= TERM_PATIENCE_NS) ||
            waited_ns >= TERM_PATIENCE_NS + KILL_PATIENCE_NS)
            return;
        g_usleep(POLL_US);
    }
}
