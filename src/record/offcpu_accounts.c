#include "record/offcpu_accounts.h"

struct account {
    uint32_t pid, tid;
    struct driver_sighting last;
    uint64_t seen_ns, pass;
    uint64_t settled_ns, settled_busy_ns; /* when it was last seen blocked */
    int64_t unexplained_ns;            /* since then: seen runnable, without the credit for that */
    int64_t credit_ns[SESSION_STATES]; /* waited, and not yet charged */
    uint64_t owed_ns;                  /* charged to its present wait, and not yet passed on */
};

struct offcpu_accounts {
    task_event_handler handle;
    void *context;
    GHashTable *by_tid;
    uint64_t pass;
    uint64_t previous_ns, now_ns; /* the times of the last pass, and of this one */
};

offcpu_accounts *offcpu_accounts_new(task_event_handler handle, void *context)
{
    offcpu_accounts *self = g_new(offcpu_accounts, 1);
    *self = (offcpu_accounts){
        .handle = handle,
        .context = context,
        .by_tid = g_hash_table_new_full(NULL, NULL, NULL, g_free),
    };
    return self;
}

void offcpu_accounts_free(offcpu_accounts *self)
{
    g_hash_table_unref(self->by_tid);
    g_free(self);
}

static void pay(offcpu_accounts *self, struct account *account)
{
    struct task_event event = {
        .type = TASK_WAITED,
        .pid = account->pid,
        .tid = account->tid,
        .time_ns = account->seen_ns,
        .wait = {.state = offcpu_state_of(&account->last), .duration_ns = account->owed_ns},
    };
    account->owed_ns = 0;
    if (event.wait.duration_ns > 0)
        self->handle(self->context, &event);
}

/* The time belongs to the thread as it was. An exec ends all threads, and may give one another ID.
 */
void offcpu_accounts_observe(offcpu_accounts *self, const struct task_event *event)
{
    if (event->type == TASK_RENAME || event->type == TASK_EXIT) {
        struct account *account = g_hash_table_lookup(self->by_tid, GUINT_TO_POINTER(event->tid));
        if (account != NULL)
            pay(self, account);
    } else if (event->type == TASK_EXEC) {
        GHashTableIter accounts;
        g_hash_table_iter_init(&accounts, self->by_tid);
        for (struct account *account; g_hash_table_iter_next(&accounts, NULL, (void **)&account);) {
            if (account->pid == event->pid)
                pay(self, account);
        }
    }
}

void offcpu_accounts_begin_pass(offcpu_accounts *self, uint64_t began_ns, uint64_t seen_ns)
{
    self->previous_ns = self->pass == 0 ? began_ns : self->now_ns;
    self->now_ns = seen_ns;
    self->pass++;
}

static struct account *account_for(offcpu_accounts *self, const struct driver_sighting *sighting)
{
    struct account *account = g_hash_table_lookup(self->by_tid, GUINT_TO_POINTER(sighting->tid));
    if (account != NULL && account->last.start_time == sighting->start_time)
        return account;

    /* However young, it stands for those like it that came and went between passes. */
    uint64_t since_ns = MIN(self->previous_ns, self->now_ns);
    int64_t gap_ns = (int64_t)(self->now_ns - since_ns);
    account = g_new(struct account, 1);
    *account = (struct account){
        .pid = sighting->pid,
        .tid = sighting->tid,
        .last = *sighting,
        .seen_ns = since_ns,
        .settled_ns = self->now_ns,
        .settled_busy_ns = sighting->run_ns + sighting->delay_ns,
        .credit_ns = {[STATE_RUNNABLE] = gap_ns, [STATE_BLOCKED] = gap_ns},
    };
    account->last.state = DRIVER_RUNNING;
    g_hash_table_insert(self->by_tid, GUINT_TO_POINTER(sighting->tid), account);
    return account;
}

static bool is_same_wait(const struct account *account, const struct driver_sighting *sighting)
{
    return sighting->switches == account->last.switches && sighting->state == account->last.state;
}

void offcpu_accounts_close_wait(offcpu_accounts *self, const struct driver_sighting *sighting)
{
    struct account *account = account_for(self, sighting);
    if (!is_same_wait(account, sighting))
        pay(self, account);
}

/* The scheduler's sums are up to date only while a thread is blocked. */
static void add_credit(struct account *account, const struct driver_sighting *sighting,
                       uint64_t now_ns)
{
    account->credit_ns[STATE_RUNNABLE] += (int64_t)(sighting->delay_ns - account->last.delay_ns);
    if (sighting->state == DRIVER_BLOCKED) {
        uint64_t busy_ns = sighting->run_ns + sighting->delay_ns;
        account->credit_ns[STATE_BLOCKED] +=
            (int64_t)(now_ns - account->settled_ns - (busy_ns - account->settled_busy_ns));
        account->settled_ns = now_ns;
        account->settled_busy_ns = busy_ns;
    }
}

void offcpu_accounts_charge(offcpu_accounts *self, const struct driver_sighting *sighting)
{
    struct account *account = account_for(self, sighting);
    add_credit(account, sighting, self->now_ns);

    if (sighting->state != DRIVER_RUNNING) {
        bool is_blocked = sighting->state == DRIVER_BLOCKED;
        int64_t *credit_ns = &account->credit_ns[offcpu_state_of(sighting)];
        int64_t gap_ns = (int64_t)(self->now_ns - account->seen_ns);
        int64_t most_ns = gap_ns + (is_blocked ? account->unexplained_ns : 0);
        int64_t charged_ns =
            is_same_wait(account, sighting) ? gap_ns : CLAMP(*credit_ns, 0, most_ns);
        *credit_ns -= charged_ns;
        account->unexplained_ns = is_blocked ? 0 : account->unexplained_ns + gap_ns - charged_ns;
        account->owed_ns += (uint64_t)charged_ns;
    }
    account->last = *sighting;
    account->seen_ns = self->now_ns;
    account->pass = self->pass;
}

static gboolean close_if_gone(G_GNUC_UNUSED void *tid, void *data, void *context)
{
    offcpu_accounts *self = context;
    struct account *account = data;
    if (account->pass != self->pass)
        pay(self, account);
    return account->pass != self->pass;
}

void offcpu_accounts_end_pass(offcpu_accounts *self)
{
    g_hash_table_foreach_remove(self->by_tid, close_if_gone, self);
}

void offcpu_accounts_flush(offcpu_accounts *self)
{
    GHashTableIter accounts;
    g_hash_table_iter_init(&accounts, self->by_tid);
    for (void *account; g_hash_table_iter_next(&accounts, NULL, &account);)
        pay(self, account);
}
