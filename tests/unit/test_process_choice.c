/* Choosing processes from a made-up /proc, attaching to them, and following their descendants. */
#include "unit.h"

#include "base/text.h"
#include "base/timespan.h"
#include "record/descendants.h"
#include "record/detachments.h"
#include "record/duplicate_filter.h"
#include "record/process_choice.h"

enum { OWN_PID = 30, THREAD_OF_10 = 19 };

static const struct made_up_process {
    uint32_t pid, parent_pid, session_id;
    bool has_ended;
    const char *comm, *arguments;
} machine[] = {
    {.pid = 1, .parent_pid = 0, .comm = "init"},
    {.pid = 5, .parent_pid = 12, .comm = "gzip"}, /* after the pids have wrapped */
    {.pid = 10, .parent_pid = 1, .comm = "server"},
    {.pid = 11, .parent_pid = 10, .comm = "server"},
    {.pid = 12, .parent_pid = 10, .comm = "sh"},
    {.pid = 13, .parent_pid = 10, .comm = "dead", .has_ended = true},
    {.pid = 20, .parent_pid = 1, .comm = "bash"},
    {.pid = OWN_PID, .parent_pid = 20, .comm = "optop"},
    {.pid = 31, .parent_pid = OWN_PID, .comm = "optop"},
    {.pid = 40, .parent_pid = 1, .comm = "systemd-journal", .arguments = "/lib/systemd-journald"},
    {.pid = 41, .parent_pid = 1, .comm = "systemd-journal", .arguments = "systemd-journal-remote"},
    {.pid = 42, .parent_pid = 1, .comm = "unattended-upgr", .arguments = "sh /unattended-upgrade"},
    {.pid = 43, .parent_pid = 1, .comm = "a-very-long-nam", .arguments = "rewritten"},
    {.pid = 44, .parent_pid = 1, .comm = "some-long-serve", .arguments = "some-long-server: idle"},
    {.pid = 45, .parent_pid = 1, .comm = "odd[1]"},
    {.pid = 51, .parent_pid = 1, .session_id = 50, .comm = "daemon"},
    {.pid = 60, .parent_pid = 1, .session_id = 50, .comm = "later"},
};

static uint32_t process_of(uint32_t tid)
{
    return tid == THREAD_OF_10 ? 10 : tid;
}

static GStrv arguments_of(uint32_t pid)
{
    for (size_t i = 0; i < G_N_ELEMENTS(machine); i++) {
        if (machine[i].pid == pid && machine[i].arguments != NULL)
            return g_strsplit(machine[i].arguments, " ", -1);
    }
    return NULL;
}

static GArray *list_machine(void)
{
    GArray *list = ARRAY_NEW(struct procfs_stat);
    for (size_t i = 0; i < G_N_ELEMENTS(machine); i++) {
        struct procfs_stat process = {
            .id = machine[i].pid,
            .parent_pid = machine[i].parent_pid,
            .session_id = machine[i].session_id,
            .has_ended = machine[i].has_ended,
            .start_ns = machine[i].pid * NS_PER_SECOND,
        };
        g_strlcpy(process.comm, machine[i].comm, sizeof process.comm);
        g_array_append_val(list, process);
    }
    return list;
}

/* A request is pids and patterns. In a result, = marks a named pid and - one that is left out. */
static const struct choice {
    const char *path, *request;
    bool children;
    const char *result, *message_part;
} choices[] = {
    {.path = "/choice/pid", .request = "10", .result = "-5 =10 -11 -12"},
    {.path = "/choice/children", .request = "10", .children = true, .result = "5 =10 11 12"},
    {.path = "/choice/thread", .request = "19 10", .result = "-5 =10 -11 -12"},
    {.path = "/choice/mixed", .request = "11 ser* bash", .result = "-5 10 =11 -12 20"},
    {.path = "/choice/own-shell", .request = "20", .children = true, .result = "=20"},
    {.path = "/choice/own-name", .request = "op*", .message_part = "matches 'op*'"},
    {.path = "/choice/part-of-a-name", .request = "serv", .message_part = "matches 'serv'"},
    {.path = "/choice/one-in-vain", .request = "bash zsh", .message_part = "matches 'zsh'"},
    {.path = "/choice/missing", .request = "10 99", .message_part = "process 99"},
    {.path = "/choice/zombie", .request = "13", .message_part = "process 13"},
    {.path = "/choice/zombie-by-name", .request = "dead", .message_part = "matches"},
    {.path = "/choice/as-cut", .request = "systemd-journal", .result = "40 41"},
    {.path = "/choice/long", .request = "systemd-journald", .result = "40"},
    {.path = "/choice/long-pattern", .request = "*-remote", .result = "41"},
    {.path = "/choice/long-script", .request = "unattended-upgrade", .result = "42"},
    {.path = "/choice/long-and-lost", .request = "a-very-long-name", .result = "43"},
    {.path = "/choice/long-in-a-title", .request = "some-long-server", .result = "44"},
    {.path = "/choice/literal", .request = "odd[1]", .result = "45"},
};

static void test_choice(const void *data)
{
    const struct choice *row = data;
    g_auto(GStrv) words = g_strsplit(row->request, " ", -1);
    g_autoptr(GArray) pids = ARRAY_NEW(uint32_t);
    g_autoptr(GPtrArray) patterns = g_ptr_array_new();
    for (char **word = words; *word != NULL; word++) {
        uint64_t pid;
        if (text_to_number(*word, 1, UINT32_MAX, &pid))
            g_array_append_vals(pids, &(uint32_t){(uint32_t)pid}, 1);
        else
            g_ptr_array_add(patterns, *word);
    }

    struct process_request request = {
        .pids = pids, .patterns = patterns, .children = row->children, .own_pid = OWN_PID};
    struct process_lookups lookups = {.process_of = process_of, .arguments_of = arguments_of};
    g_autoptr(GArray) list = list_machine();
    g_autoptr(GError) error = NULL;
    g_autoptr(GArray) claims = process_choose(&request, list, &lookups, &error);
    if (row->result == NULL) {
        g_assert_error(error, OPSIS_ERROR, ERROR_NO_PROCESS);
        g_assert_nonnull(strstr(error->message, row->message_part));
        return;
    }

    static const char *const marks[] = {
        [CLAIM_NAMED] = "=", [CLAIM_FOUND] = "", [CLAIM_LEFT_OUT] = "-"};
    g_assert_no_error(error);
    g_autoptr(GString) result = g_string_new(NULL);
    for (unsigned i = 0; i < claims->len; i++) {
        enum process_claim claim = g_array_index(claims, enum process_claim, i);
        if (claim != CLAIM_NONE)
            g_string_append_printf(result, "%s%u ", marks[claim], machine[i].pid);
    }
    g_assert_cmpstr(g_strchomp(result->str), ==, row->result);
}

/* Whatever bytes a process puts in its name, the fields after it are not taken from there. */
static void test_stat_with_any_name(void)
{
    static const char alphabet[] = "() \nZ1";
    g_autoptr(GRand) chance = g_rand_new_with_seed(SEED);
    for (unsigned round = 0; round < 1000; round++) {
        char name[PROCFS_COMM_MAX + 1] = "";
        for (unsigned i = below(chance, sizeof name); i-- > 0;)
            name[i] = alphabet[below(chance, strlen(alphabet))];
        g_autofree char *text = g_strdup_printf(
            "77 (%s) S 66 1 1 0 -1 4194304 0 0 0 0 0 0 0 0 20 0 3 0 0 0 0 0 0 0 0 0 0 0 0 "
            "0 0 0 0 0 17 5 0\n",
            name);

        struct procfs_stat stat;
        g_assert_true(procfs_parse_stat(text, &stat));
        g_assert_cmpstr(stat.comm, ==, name);
        g_assert_true(stat.id == 77 && stat.parent_pid == 66 && stat.threads == 3 && stat.cpu == 5);
        g_assert_false(stat.is_ending);

        text[below(chance, strlen(text) - strlen(" 5 0\n"))] = '\0';
        g_assert_false(procfs_parse_stat(text, &stat));
    }
}

static void test_titles(void)
{
    static const struct {
        char *arguments[5];
        const char *line;
    } rows[] = {
        {.arguments = {"postgres: checkpointer ", "", "", ""}, .line = "postgres: checkpointer"},
        {.arguments = {"redis-server *:6379    "}, .line = "redis-server *:6379"},
        {.arguments = {"worker", "", ""}, .line = "worker"},
        {.arguments = {"echo", ""}, .line = "echo ''"},
        {.arguments = {"my prog", "a b"}, .line = "'my prog' 'a b'"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        g_autofree char *line = procfs_format_arguments(rows[i].arguments);
        g_assert_cmpstr(line, ==, rows[i].line);
    }
}

static void fork_at(descendants *family, unsigned seconds, uint32_t pid, uint32_t parent_pid)
{
    struct task_event event = {
        .type = TASK_FORK,
        .pid = pid,
        .tid = pid,
        .time_ns = seconds * NS_PER_SECOND,
        .parent = {.pid = parent_pid, .tid = parent_pid},
    };
    descendants_observe(family, &event);
}

/* Each process of the made-up machine was started at the second of its pid. */
static void test_descendants(void)
{
    g_autoptr(descendants) family = descendants_new();
    descendants_add_root(family, 2, 0);
    fork_at(family, 9, 3, 2);
    fork_at(family, 10, 10, 3); /* an orphan by now, with children whose forks were not seen */
    fork_at(family, 15, 20, 2); /* its pid has been given to another since */
    fork_at(family, 40, 40, 1);
    fork_at(family, 41, 41, 2);
    fork_at(family, 41, 41, 1); /* likewise, and that was seen */
    fork_at(family, 50, 50, 2); /* its second fork was not seen */
    fork_at(family, 42, 42, 2);
    descendants_observe(family, &(struct task_event){.type = TASK_EXIT, .pid = 42, .tid = 42});

    g_autoptr(GArray) list = list_machine();
    g_autoptr(GHashTable) found = descendants_among(family, list, 0);
    g_autoptr(GString) result = g_string_new(NULL);
    ARRAY_FOR_EACH (struct procfs_stat, process, list) {
        if (pid_set_has(found, process->id))
            g_string_append_printf(result, "%u ", process->id);
    }
    g_assert_cmpstr(result->str, ==, "5 10 11 12 13 42 51 ");
}

static void test_detachments(void)
{
    static const struct task_event events[] = {
        {.type = TASK_EXEC, .pid = 1, .tid = 1, .text = "plain"},
        {.type = TASK_EXEC, .pid = 2, .tid = 2, .text = "sudo"},
        {.type = TASK_MAP, .pid = 1, .tid = 1, .text = "/bin/plain"},
        {.type = TASK_EXIT, .pid = 2, .tid = 2},
        {.type = TASK_EXIT, .pid = 1, .tid = 1},
        {.type = TASK_EXEC, .pid = 3, .tid = 3, .text = "unsure"},
        {.type = TASK_SIDE_BAND_LOST, .lost_count = 1},
        {.type = TASK_EXIT, .pid = 3, .tid = 3},
        {.type = TASK_EXEC, .pid = 4, .tid = 4, .text = "sudo"},
        {.type = TASK_EXIT, .pid = 4, .tid = 4},
    };
    g_autoptr(detachments) found = detachments_new();
    for (size_t i = 0; i < G_N_ELEMENTS(events); i++)
        detachments_observe(found, &events[i]);
    g_autofree char *programs = text_join(" ", detachments_programs(found));
    g_assert_cmpstr(programs, ==, "sudo");
}

/* Thread 1 has two sets of events, and thread 2 has lost the record of a return. */
static void test_duplicates(void)
{
    static const struct {
        struct task_event event;
        bool is_rejected;
    } rows[] = {
        {.event = {.type = TASK_SAMPLE, .tid = 1, .sample.source_id = 7}},
        {.event = {.type = TASK_SAMPLE, .tid = 1, .sample.source_id = 8}, .is_rejected = true},
        {.event = {.type = TASK_SAMPLE, .tid = 2, .sample.source_id = 8}},
        {.event = {.type = TASK_SWITCH_OUT, .tid = 1, .time_ns = 1000}},
        {.event = {.type = TASK_SWITCH_OUT, .tid = 2, .time_ns = 1050}},
        {.event = {.type = TASK_SWITCH_OUT, .tid = 1, .time_ns = 1100}, .is_rejected = true},
        {.event = {.type = TASK_SWITCH_IN, .tid = 1, .time_ns = 2000}},
        {.event = {.type = TASK_SWITCH_IN, .tid = 1, .time_ns = 2100}, .is_rejected = true},
        {.event = {.type = TASK_SWITCH_OUT, .tid = 1, .time_ns = 3000}},
        {.event = {.type = TASK_SWITCH_OUT, .tid = 2, .time_ns = NS_PER_SECOND}},
    };
    duplicate_filter *filter = duplicate_filter_new();
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++)
        g_assert_cmpint(duplicate_filter_rejects(filter, &rows[i].event), ==, rows[i].is_rejected);
    duplicate_filter_free(filter);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(choices); i++)
        g_test_add_data_func(choices[i].path, &choices[i], test_choice);
    g_test_add_func("/procfs/stat-with-any-name", test_stat_with_any_name);
    g_test_add_func("/procfs/titles", test_titles);
    g_test_add_func("/command/descendants", test_descendants);
    g_test_add_func("/command/detachments", test_detachments);
    g_test_add_func("/attach/duplicates", test_duplicates);
    return g_test_run();
}
