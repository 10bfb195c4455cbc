#include "record/offcpu_accounts.h"

#include "base/array.h"
#include "track/run_balance.h"

#include <math.h>

/* A wait that stands for others also takes this part of all the time that is set aside, since
 * looks are not quite random: on a busy machine they come when threads go to sleep. */
enum { BACKLOG_DIVISOR = 4 };

/* A flush leaves this many gaps of the time that is set aside. */
enum { KEPT_GAPS = 4 };

/* A thread that lives for fewer periods than this is found only by chance, and so may stand for
 * others that its parent started. It is given at most LOAN_PERIODS of their time in advance. */
enum { BRIEF_PERIODS = 4, LOAN_PERIODS = 8 };

/* Samples beyond the scheduler's sum are put down to stolen time only up to this part of it. */
enum { RUN_PER_STOLEN_MIN = 3 };

/* The weight of the past, against one new length, in the usual length of a thread's short waits. */
enum { PAST_WEIGHT = 3 };

#define FOR_EACH_WAITING_STATE(state) \
    for (enum session_state state = STATE_RUNNABLE; (state) <= STATE_BLOCKED; (state)++)

/* A time in each state. */
struct times {
    uint64_t ns[SESSION_STATES];
};

/* The wait that the last look found. */
struct found_wait {
    bool is_open, is_displaced;
    uint64_t gap_ns; /* before the look that first found it */
    struct times length;
    struct times owed; /* charged to it, and not yet passed on */
    double variance[SESSION_STATES];
    uint64_t owed_since_ns, owed_until_ns;
};

struct account {
    struct offcpu_look last; /* its sums are those that have been charged */
    bool has_sums;           /* otherwise `last` has only the IDs and the time */
    uint32_t parent_tid;     /* or 0 */
    uint64_t opened_ns, gap_ns;
    uint64_t activity;

    struct found_wait wait;
    struct times usual; /* the length of the short waits that have been found */
    struct times aside; /* of the waits that no look found */
    uint64_t aside_since_ns, aside_until_ns;
    struct times lent; /* given to its brief children, in advance of those that go unseen */

    uint64_t ran_ns, ran_since_ns; /* not yet passed on */
    uint64_t all_ran_ns, all_sampled_ns;

    bool has_exited, has_exit_sums;
    struct offcpu_look exit;
};

struct offcpu_accounts {
    uint64_t period_ns;
    task_event_handler handle;
    void *context;
    GHashTable *by_tid;
    GArray *exited; /* tids */
};

offcpu_accounts *offcpu_accounts_new(uint64_t period_ns, task_event_handler handle, void *context)
{
    offcpu_accounts *self = g_new(offcpu_accounts, 1);
    *self = (offcpu_accounts){
        .period_ns = period_ns,
        .handle = handle,
        .context = context,
        .by_tid = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .exited = ARRAY_NEW(uint32_t),
    };
    return self;
}

void offcpu_accounts_free(offcpu_accounts *self)
{
    g_hash_table_unref(self->by_tid);
    g_array_unref(self->exited);
    g_free(self);
}

static struct account *find_account(const offcpu_accounts *self, uint32_t tid)
{
    return g_hash_table_lookup(self->by_tid, GUINT_TO_POINTER(tid));
}

static uint64_t excess_of(uint64_t amount, uint64_t limit)
{
    return amount - MIN(amount, limit);
}

static uint64_t time_waiting(struct times times)
{
    return times.ns[STATE_RUNNABLE] + times.ns[STATE_BLOCKED];
}

/* Passing time on. */

static void pass_on(const offcpu_accounts *self, const struct account *account,
                    struct task_event event)
{
    event.pid = account->last.pid;
    event.tid = account->last.tid;
    if (event.type == TASK_UNFOLLOW || event.wait.duration_ns > 0)
        self->handle(self->context, &event);
}

/* A thread is blocked first, and then waits for a CPU. */
static void pay_wait(const offcpu_accounts *self, struct account *account)
{
    struct found_wait *wait = &account->wait;
    uint64_t woken_ns = wait->owed_until_ns - MIN(wait->owed.ns[STATE_RUNNABLE],
                                                  wait->owed_until_ns - wait->owed_since_ns);
    for (enum session_state state = STATE_BLOCKED; state >= STATE_RUNNABLE; state--) {
        pass_on(self, account,
                (struct task_event){
                    .type = TASK_WAITED,
                    .time_ns = state == STATE_BLOCKED ? woken_ns : wait->owed_until_ns,
                    .wait = {.state = state,
                             .duration_ns = wait->owed.ns[state],
                             .error_ns = (uint64_t)sqrt(wait->variance[state])},
                });
        wait->owed.ns[state] = 0;
        wait->variance[state] = 0;
    }
    wait->owed_since_ns = wait->owed_until_ns;
}

static void pay_running(const offcpu_accounts *self, struct account *account)
{
    pass_on(self, account,
            (struct task_event){
                .type = TASK_RAN,
                .time_ns = account->last.time_ns,
                .wait = {.duration_ns = account->ran_ns,
                         .span_ns = account->last.time_ns - account->ran_since_ns},
            });
    account->ran_ns = 0;
    account->ran_since_ns = account->last.time_ns;
}

/* Whether looks would have found these waits is a matter of chance, a gap at a time. */
static void pay_aside(const offcpu_accounts *self, struct account *account, uint64_t kept_ns)
{
    FOR_EACH_WAITING_STATE(state)
    {
        uint64_t paid_ns = excess_of(account->aside.ns[state], kept_ns);
        account->aside.ns[state] -= paid_ns;
        pass_on(self, account,
                (struct task_event){
                    .type = TASK_WAITED,
                    .time_ns = account->aside_until_ns,
                    .wait = {.state = state,
                             .duration_ns = paid_ns,
                             .span_ns = account->aside_until_ns - account->aside_since_ns,
                             .error_ns = MIN(paid_ns, KEPT_GAPS * account->gap_ns),
                             .lacks_stack = true},
                });
    }
    account->aside_since_ns = account->aside_until_ns;
}

/* Dividing the time between two looks. */

static bool is_same_wait(const struct account *account, const struct offcpu_look *look)
{
    return account->wait.is_open && look->state != STATE_RUNNING &&
           look->switches == account->last.switches && look->execs == account->last.execs;
}

/* Of a thread's time before its sums were first read, only that of its present wait is known. The
 * rest is taken as running, so that what the timer did not sample of it is shown as unseen. */
static struct times divide_first_gap(const struct offcpu_look *look, uint64_t gap_ns)
{
    struct times spent = {0};
    FOR_EACH_WAITING_STATE(state)
    {
        if (look->waited_ns[state] != OFFCPU_UNKNOWN_NS)
            spent.ns[state] = MIN(look->waited_ns[state], gap_ns - time_waiting(spent));
    }
    spent.ns[STATE_RUNNING] = gap_ns - time_waiting(spent);
    return spent;
}

/* The scheduler's sums leave out the time that a host takes from a virtual CPU. The timer samples
 * most of that, and in a thread that never blocked, there is nothing else that it could be. */
static struct times divide_gap(const offcpu_accounts *self, const struct account *account,
                               const struct offcpu_look *look, uint64_t gap_ns)
{
    const struct offcpu_look *last = &account->last;
    uint64_t delay_ns = MIN(excess_of(look->delay_ns, last->delay_ns), gap_ns);
    uint64_t run_ns = excess_of(look->run_ns, last->run_ns);
    uint64_t tolerance_ns =
        run_balance_tolerance_ns(look->time_ns - account->opened_ns, self->period_ns);
    uint64_t surplus_ns = excess_of(account->all_sampled_ns,
                                    account->all_ran_ns + run_ns + tolerance_ns + self->period_ns);
    run_ns += MIN(surplus_ns, run_ns / RUN_PER_STOLEN_MIN);

    bool has_blocked = last->state == STATE_BLOCKED || look->state == STATE_BLOCKED ||
                       look->sleeps != last->sleeps;
    if (is_same_wait(account, look)) {
        run_ns = 0;
        delay_ns = has_blocked ? delay_ns : gap_ns;
    } else if (!has_blocked || run_ns > gap_ns - delay_ns) {
        run_ns = gap_ns - delay_ns;
    }
    return (struct times){.ns = {[STATE_RUNNING] = run_ns,
                                 [STATE_RUNNABLE] = delay_ns,
                                 [STATE_BLOCKED] = gap_ns - delay_ns - run_ns}};
}

/* Moves `amount_ns` of `source` to the wait. `error_ns` is the error in doing so. */
static void charge_wait(struct found_wait *wait, struct times *source, enum session_state state,
                        uint64_t amount_ns, uint64_t error_ns)
{
    source->ns[state] -= amount_ns;
    wait->owed.ns[state] += amount_ns;
    wait->variance[state] += (double)error_ns * (double)error_ns;
}

/* How many waits were wholly between the two looks: of those that began by blocking, or of all. */
static uint64_t count_missed_waits(const struct account *account, const struct offcpu_look *look,
                                   enum session_state state, struct times present)
{
    if (state == STATE_BLOCKED)
        return excess_of(look->sleeps - account->last.sleeps,
                         look->state == STATE_BLOCKED || present.ns[STATE_BLOCKED] > 0);
    return excess_of(look->switches - account->last.switches, look->state != STATE_RUNNING);
}

/* Takes from `spent` the part that belongs to the wait which `look` finds, and returns it. */
static struct times take_present_wait(const struct account *account, const struct offcpu_look *look,
                                      struct times *spent)
{
    struct times present = {0};
    if (look->state == STATE_RUNNING)
        return present;

    uint64_t sleeps = look->sleeps - account->last.sleeps;
    FOR_EACH_WAITING_STATE(state)
    {
        uint64_t known_ns = look->waited_ns[state];
        if (known_ns == OFFCPU_UNKNOWN_NS)
            known_ns = spent->ns[state] / (sleeps + account->wait.is_open ?: 1);
        if (state == STATE_BLOCKED && account->has_sums && sleeps == 0 &&
            look->state != STATE_BLOCKED)
            known_ns = 0;
        present.ns[state] = MIN(known_ns, spent->ns[state]);
        spent->ns[state] -= present.ns[state];
    }
    return present;
}

/* Charges the wait that the last look found for its end, which is all that is left of `spent`
 * unless other waits came after it. Those are taken to be of the usual length, and a wait is taken
 * to last no longer after the last look than it had before. */
static void charge_end_of_wait(struct account *account, const struct offcpu_look *look,
                               struct times present, struct times *spent)
{
    struct found_wait *wait = &account->wait;
    FOR_EACH_WAITING_STATE(state)
    {
        if (state == STATE_BLOCKED && account->last.state != STATE_BLOCKED)
            continue;
        uint64_t left_ns = spent->ns[state], end_ns = left_ns;
        uint64_t missed = count_missed_waits(account, look, state, present);
        if (missed > 0 && state != account->last.state) {
            end_ns = left_ns / (missed + 1);
        } else if (missed > 0) {
            end_ns = MAX(excess_of(left_ns, missed * account->usual.ns[state]),
                         left_ns / (2 * missed + 1));
            end_ns = MIN(end_ns, wait->length.ns[state]);
        }
        charge_wait(wait, spent, state, end_ns, missed > 0 ? MIN(end_ns, left_ns / 2) : 0);
        wait->length.ns[state] += end_ns;
        wait->owed_until_ns += end_ns;
    }
}

/* Returns the account of the thread's parent, if the thread has exited after a brief life. */
static struct account *find_lender(const offcpu_accounts *self, const struct account *account)
{
    bool is_brief = account->has_exited &&
                    account->exit.time_ns < account->opened_ns + BRIEF_PERIODS * self->period_ns;
    return is_brief ? find_account(self, account->parent_tid) : NULL;
}

/* A wait of a tenth of the gap is found one time in ten, so it stands for a whole gap. */
static void stand_for_missed_waits(const offcpu_accounts *self, struct account *account)
{
    struct found_wait *wait = &account->wait;
    uint64_t length_ns = time_waiting(wait->length);
    if (wait->is_displaced || length_ns == 0 || length_ns >= wait->gap_ns)
        return;

    struct account *lender = find_lender(self, account);
    FOR_EACH_WAITING_STATE(state)
    {
        double share = (double)wait->length.ns[state] / (double)length_ns;
        uint64_t wanted_ns =
            (uint64_t)(share * (double)(wait->gap_ns - length_ns) +
                       MIN(2 * share, 1) * (double)account->aside.ns[state] / BACKLOG_DIVISOR);
        if (lender != NULL) {
            uint64_t loan_ns = MIN(excess_of(wanted_ns, account->aside.ns[state]),
                                   LOAN_PERIODS * self->period_ns - lender->lent.ns[state]);
            lender->lent.ns[state] += loan_ns;
            account->aside.ns[state] += loan_ns;
        }
        uint64_t taken_ns = MIN(wanted_ns, account->aside.ns[state]);
        charge_wait(wait, &account->aside, state, taken_ns, taken_ns);

        uint64_t usual_ns = account->usual.ns[state] ?: wait->length.ns[state];
        account->usual.ns[state] =
            (PAST_WEIGHT * usual_ns + wait->length.ns[state]) / (PAST_WEIGHT + 1);
    }
}

static void set_aside(struct account *account, struct times spent, uint64_t time_ns)
{
    if (time_waiting(spent) == 0)
        return;
    if (time_waiting(account->aside) == 0)
        account->aside_since_ns = account->last.time_ns;
    account->aside_until_ns = time_ns;
    FOR_EACH_WAITING_STATE(state)
    account->aside.ns[state] += spent.ns[state];
}

static void extend_wait(struct found_wait *wait, struct times more, uint64_t time_ns)
{
    FOR_EACH_WAITING_STATE(state)
    {
        wait->length.ns[state] += more.ns[state];
        wait->owed.ns[state] += more.ns[state];
    }
    wait->owed_until_ns = time_ns;
}

static void change_wait(const offcpu_accounts *self, struct account *account,
                        const struct offcpu_look *look, struct times spent)
{
    struct times present = take_present_wait(account, look, &spent);
    if (account->wait.is_open)
        charge_end_of_wait(account, look, present, &spent);
    set_aside(account, spent, look->time_ns);
    if (account->wait.is_open) {
        stand_for_missed_waits(self, account);
        pay_wait(self, account);
    }

    account->wait = (struct found_wait){
        .is_open = look->state != STATE_RUNNING,
        .is_displaced = look->is_displaced,
        .gap_ns = MAX(account->gap_ns, self->period_ns),
        .owed_since_ns = look->time_ns - time_waiting(present),
    };
    extend_wait(&account->wait, present, look->time_ns);
}

/* A sum may have been estimated too high, and then the excess is taken from the next gap. */
static void take_look(const offcpu_accounts *self, struct account *account,
                      const struct offcpu_look *look)
{
    account->gap_ns = look->time_ns - account->last.time_ns;
    struct times spent = account->has_sums ? divide_gap(self, account, look, account->gap_ns)
                                           : divide_first_gap(look, account->gap_ns);
    account->ran_ns += spent.ns[STATE_RUNNING];
    account->all_ran_ns += spent.ns[STATE_RUNNING];

    if (is_same_wait(account, look)) {
        extend_wait(&account->wait, spent, look->time_ns);
        if (look->cgroup_id != account->last.cgroup_id)
            pay_wait(self, account);
        account->activity = 0;
    } else {
        change_wait(self, account, look, spent);
        account->activity +=
            account->has_sums ? MAX(look->switches - account->last.switches, 1) : 0;
    }

    struct offcpu_look charged = *look;
    if (account->has_sums)
        charged.delay_ns = account->last.delay_ns + spent.ns[STATE_RUNNABLE];
    account->last = charged;
    account->has_sums = true;
}

/* Opening and closing. */

static void settle(const offcpu_accounts *self, struct account *account)
{
    pay_wait(self, account);
    pay_aside(self, account, 0);
    pay_running(self, account);
}

static void take_exit(const offcpu_accounts *self, struct account *account)
{
    account->exit.time_ns = MAX(account->exit.time_ns, account->last.time_ns);
    if (!account->has_exit_sums) {
        pay_wait(self, account);
        account->wait.is_open = account->has_sums = false;
    }
    take_look(self, account, &account->exit);

    struct account *lender = find_lender(self, account);
    for (enum session_state state = 0; lender != NULL && state < SESSION_STATES; state++) {
        uint64_t repaid_ns = MIN(account->aside.ns[state], lender->lent.ns[state]);
        account->aside.ns[state] -= repaid_ns;
        lender->lent.ns[state] -= repaid_ns;
    }
}

static void close_account(const offcpu_accounts *self, struct account *account)
{
    if (account->has_exited)
        take_exit(self, account);
    settle(self, account);
    pass_on(self, account,
            (struct task_event){.type = TASK_UNFOLLOW, .time_ns = account->last.time_ns});
}

void offcpu_accounts_close(offcpu_accounts *self, uint32_t tid)
{
    struct account *account = find_account(self, tid);
    if (account != NULL)
        close_account(self, account);
    g_hash_table_remove(self->by_tid, GUINT_TO_POINTER(tid));
}

/* With `is_birth`, the thread's sums are known to be 0 at `time_ns`. */
static struct account *open_account(offcpu_accounts *self, uint32_t pid, uint32_t tid,
                                    uint64_t time_ns, bool is_birth)
{
    offcpu_accounts_close(self, tid);
    struct account *account = g_new(struct account, 1);
    *account = (struct account){
        .last = {.pid = pid, .tid = tid, .state = STATE_RUNNING, .time_ns = time_ns},
        .has_sums = is_birth,
        .opened_ns = time_ns,
        .ran_since_ns = time_ns,
    };
    g_hash_table_insert(self->by_tid, GUINT_TO_POINTER(tid), account);
    return account;
}

static bool is_account_of(const struct account *account, const struct offcpu_look *look)
{
    return account != NULL && account->last.pid == look->pid &&
           (account->last.born_ns == 0 || account->last.born_ns == look->born_ns);
}

uint64_t offcpu_accounts_take(offcpu_accounts *self, const struct offcpu_look *look,
                              uint64_t since_ns)
{
    struct account *account = find_account(self, look->tid);
    if (!is_account_of(account, look))
        account = open_account(self, look->pid, look->tid, MAX(look->born_ns, since_ns),
                               look->born_ns >= since_ns);
    if (look->time_ns >= account->last.time_ns)
        take_look(self, account, look);
    return account->activity;
}

void offcpu_accounts_close_exited(offcpu_accounts *self)
{
    ARRAY_FOR_EACH (uint32_t, tid, self->exited) {
        const struct account *account = find_account(self, *tid);
        if (account != NULL && account->has_exited)
            offcpu_accounts_close(self, *tid);
    }
    g_array_set_size(self->exited, 0);
}

void offcpu_accounts_close_older(offcpu_accounts *self, uint64_t time_ns)
{
    GHashTableIter accounts;
    g_hash_table_iter_init(&accounts, self->by_tid);
    for (struct account *account; g_hash_table_iter_next(&accounts, NULL, (void **)&account);) {
        if (account->last.time_ns < time_ns) {
            close_account(self, account);
            g_hash_table_iter_remove(&accounts);
        }
    }
}

/* Time that is set aside is kept only while the thread goes on adding to it. */
void offcpu_accounts_flush(offcpu_accounts *self)
{
    GHashTableIter accounts;
    g_hash_table_iter_init(&accounts, self->by_tid);
    for (struct account *account; g_hash_table_iter_next(&accounts, NULL, (void **)&account);) {
        bool is_growing = account->aside_until_ns > account->aside_since_ns;
        pay_wait(self, account);
        pay_aside(self, account,
                  is_growing ? KEPT_GAPS * MAX(account->gap_ns, self->period_ns) : 0);
        pay_running(self, account);
    }
}

/* Events from elsewhere. */

/* A look may have found the thread just before the record of its birth was written. The children
 * of a thread that is not looked at, such as the kernel's own, are left for a look to find. */
static void observe_fork(offcpu_accounts *self, const struct task_event *event)
{
    struct account *account = find_account(self, event->tid);
    if (find_account(self, event->parent.tid) == NULL)
        return;
    if (account == NULL || account->has_exited || account->last.pid != event->pid)
        account = open_account(self, event->pid, event->tid, event->time_ns, true);
    account->parent_tid = event->parent.tid;
}

static void observe_exit(offcpu_accounts *self, const struct task_event *event,
                         const struct offcpu_look *last)
{
    struct account *account = find_account(self, event->tid);
    if (account == NULL || account->has_exited)
        return;
    account->has_exited = true;
    account->has_exit_sums =
        last != NULL && is_account_of(account, last) && last->time_ns >= account->last.time_ns;
    account->exit = account->has_exit_sums ? *last : account->last;
    if (!account->has_exit_sums) {
        account->exit.state = STATE_RUNNING;
        account->exit.time_ns = event->time_ns;
        memset(account->exit.waited_ns, 0, sizeof account->exit.waited_ns);
    }
    g_array_append_val(self->exited, event->tid);
}

/* An exec ends all other threads, and gives the one that made it the ID of its process. */
static void observe_exec(offcpu_accounts *self, const struct task_event *event)
{
    GHashTableIter accounts;
    g_hash_table_iter_init(&accounts, self->by_tid);
    for (struct account *account; g_hash_table_iter_next(&accounts, NULL, (void **)&account);) {
        if (account->last.pid != event->pid)
            continue;
        if (account->last.tid == event->tid && !account->has_exited) {
            settle(self, account);
        } else {
            close_account(self, account);
            g_hash_table_iter_remove(&accounts);
        }
    }
    if (find_account(self, event->tid) == NULL)
        open_account(self, event->pid, event->tid, event->time_ns, false);
}

/* The sample will be balanced against the time that the thread has run for so far. */
static void observe_sample(const offcpu_accounts *self, struct account *account)
{
    account->all_sampled_ns += self->period_ns;
    pay_running(self, account);
}

void offcpu_accounts_observe(offcpu_accounts *self, const struct task_event *event,
                             const struct offcpu_look *last)
{
    struct account *account = find_account(self, event->tid);
    if (event->type == TASK_FORK)
        observe_fork(self, event);
    else if (event->type == TASK_EXIT)
        observe_exit(self, event, last);
    else if (event->type == TASK_EXEC && event->pid != 0)
        observe_exec(self, event);
    else if (event->type == TASK_RENAME && account != NULL)
        settle(self, account);
    else if (event->type == TASK_SAMPLE && event->sample.state == STATE_RUNNING &&
             account != NULL && !account->has_exited)
        observe_sample(self, account);
}
