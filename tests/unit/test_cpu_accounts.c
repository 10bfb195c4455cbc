/* The scheduler's accounts of a tree of processes, from a /proc that is written out here. */
#include "unit.h"

#include "base/array.h"
#include "base/timespan.h"
#include "record/cpu_accounts.h"

enum { PROCESSES_MAX = 4, LOOKS_MAX = 4 };

/* Times are in milliseconds. */
struct shown {
    uint32_t pid, parent;
    uint64_t own, reaped;
    bool is_ready;
    uint64_t start;
};

/* Looks are 100 ms apart. The first is of the start, when process 10 is the target and process 11,
 * if it is there, is left out. Process 99 is the recorder. */
static const struct story {
    const char *path;
    struct shown looks[LOOKS_MAX][PROCESSES_MAX];
    uint64_t target, left_out, active;
} stories[] = {
    {.path = "/accounts/from-the-start",
     .looks = {{{.pid = 10, .parent = 1, .own = 500, .reaped = 70},
                {.pid = 11, .parent = 10, .own = 900}},
               {{.pid = 10, .parent = 1, .own = 503, .reaped = 70},
                {.pid = 11, .parent = 10, .own = 997, .is_ready = true}}},
     .target = 3,
     .left_out = 97,
     .active = 100},
    {.path = "/accounts/strangers-are-not-counted",
     .looks = {{{.pid = 10, .parent = 1}},
               {{.pid = 10, .parent = 1, .own = 5},
                {.pid = 20, .parent = 1, .own = 80, .is_ready = true}}},
     .target = 5},
    {.path = "/accounts/a-reaped-child-counts-once",
     .looks = {{{.pid = 10, .parent = 1}},
               {{.pid = 10, .parent = 1}, {.pid = 20, .parent = 10, .own = 60}},
               {{.pid = 10, .parent = 1, .reaped = 90}}},
     .target = 90},
    {.path = "/accounts/child-and-grandchild-go-together",
     .looks = {{{.pid = 10, .parent = 1}},
               {{.pid = 10, .parent = 1},
                {.pid = 19, .parent = 20, .own = 30},
                {.pid = 20, .parent = 10, .own = 10}},
               {{.pid = 10, .parent = 1, .reaped = 55}}},
     .target = 55},
    {.path = "/accounts/a-child-that-nobody-waits-for",
     .looks = {{{.pid = 10, .parent = 1}},
               {{.pid = 10, .parent = 1, .own = 1}, {.pid = 20, .parent = 10, .own = 60}},
               {{.pid = 10, .parent = 1, .own = 9}}},
     .target = 69},
    {.path = "/accounts/the-last-of-a-worker-is-not-its-parents",
     .looks = {{{.pid = 10, .parent = 1}, {.pid = 11, .parent = 10, .own = 900}},
               {{.pid = 10, .parent = 1}, {.pid = 11, .parent = 10, .own = 950}},
               {{.pid = 10, .parent = 1, .reaped = 990}}},
     .left_out = 90},
    {.path = "/accounts/a-workers-children-are-left-out-too",
     .looks = {{{.pid = 10, .parent = 1}, {.pid = 11, .parent = 10}},
               {{.pid = 10, .parent = 1},
                {.pid = 11, .parent = 10, .reaped = 40},
                {.pid = 20, .parent = 11, .own = 30}}},
     .left_out = 70},
    {.path = "/accounts/a-reused-pid-is-a-stranger",
     .looks = {{{.pid = 10, .parent = 1}, {.pid = 11, .parent = 10}},
               {{.pid = 10, .parent = 1}, {.pid = 11, .parent = 1, .own = 80, .start = 7}}}},
    {.path = "/accounts/an-earlier-zombie-is-not-new-time",
     .looks = {{{.pid = 10, .parent = 1}, {.pid = 12, .parent = 10, .own = 400}},
               {{.pid = 10, .parent = 1, .own = 7, .reaped = 400}}},
     .target = 7},
    {.path = "/accounts/a-child-born-during-the-attach",
     .looks = {{{.pid = 10, .parent = 1}, {.pid = 12, .parent = 10, .own = 1}},
               {{.pid = 10, .parent = 1}, {.pid = 12, .parent = 10, .own = 31}}},
     .target = 30},
    {.path = "/accounts/the-recorder-is-not-its-target",
     .looks = {{{.pid = 10, .parent = 1}, {.pid = 99, .parent = 10}},
               {{.pid = 10, .parent = 1}, {.pid = 99, .parent = 10, .own = 30}}}},
    {.path = "/accounts/active-for-a-third",
     .looks = {{{.pid = 10, .parent = 1}},
               {{.pid = 10, .parent = 1}},
               {{.pid = 10, .parent = 1, .is_ready = true}},
               {{.pid = 10, .parent = 1}}},
     .active = 100},
    {.path = "/accounts/the-end-says-nothing-of-waiting",
     .looks = {{{.pid = 10, .parent = 1}},
               {{.pid = 10, .parent = 1, .is_ready = true}},
               {{.pid = 1}}},
     .active = 200},
};

static const struct shown *find(void *context, uint32_t pid)
{
    const struct shown *look = *(const struct shown **)context;
    for (unsigned i = 0; i < PROCESSES_MAX; i++) {
        if (look[i].pid == pid)
            return &look[i];
    }
    return NULL;
}

static GArray *list(void *context)
{
    const struct shown *look = *(const struct shown **)context;
    GArray *pids = ARRAY_NEW(uint32_t);
    for (unsigned i = 0; i < PROCESSES_MAX && look[i].pid != 0; i++)
        g_array_append_val(pids, look[i].pid);
    return pids;
}

static bool read_times(void *context, uint32_t pid, struct process_times *times)
{
    const struct shown *process = find(context, pid);
    if (process == NULL)
        return false;
    *times = (struct process_times){
        .stat = {.id = pid,
                 .parent_pid = process->parent,
                 .start_ns = process->start,
                 .reaped_ns = process->reaped * NS_PER_MS},
        .cpu_ns = process->own * NS_PER_MS,
    };
    return true;
}

static bool wants_cpu(void *context, const struct procfs_stat *process)
{
    return find(context, process->id)->is_ready;
}

static void test_story(const void *data)
{
    const struct story *row = data;
    const struct shown *look = row->looks[0];
    struct cpu_source source = {
        .list = list, .read = read_times, .wants_cpu = wants_cpu, .context = (void *)&look};
    cpu_accounts *accounts = cpu_accounts_new(&source, 0);
    cpu_accounts_add(accounts, 10, GROUP_TARGET);
    cpu_accounts_add(accounts, 11, GROUP_CHILDREN_LEFT_OUT);
    cpu_accounts_add_descendants(accounts, 99);
    for (unsigned i = 1; i < LOOKS_MAX && row->looks[i][0].pid != 0; i++) {
        look = row->looks[i];
        cpu_accounts_look(accounts, NS_PER_MS * 100 * i);
    }

    g_assert_cmpuint(cpu_accounts_of(accounts, GROUP_TARGET).cpu_ns, ==, row->target * NS_PER_MS);
    g_assert_cmpuint(cpu_accounts_of(accounts, GROUP_CHILDREN_LEFT_OUT).cpu_ns, ==,
                     row->left_out * NS_PER_MS);
    g_assert_cmpuint((cpu_accounts_active_ns(accounts) + NS_PER_MS / 2) / NS_PER_MS, ==,
                     row->active);
    cpu_accounts_free(accounts);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(stories); i++)
        g_test_add_data_func(stories[i].path, &stories[i], test_story);
    return g_test_run();
}
