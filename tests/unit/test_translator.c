/* What comes of the records of whole CPUs, when the target is process 10 and what it starts.
 *
 *   add PID [on-exec]          the sampler attaches to a process
 *   fork TASK PARENT | exec TASK | map TASK | exit TASK
 *                              a record of a whole CPU; with `inherited`, one of the target's own
 *                              event; with `both`, one of each, in the kernel's order
 *   sample TASK [at=ADDRESS]   a sample of the timer; `?` is an ID that the kernel no longer knows
 *   backup TASK [at=ADDRESS]   a sample of its backup. Both have a period of 100 ms.
 *   gap                        the ring of whole CPUs' records has overflowed
 *   lost COUNT                 the ring of samples has
 *   earned COUNT               the target's time on a CPU is now worth that many samples
 *   running PID PARENT START   what /proc says from now on
 *   drain                      the end of a drain; prints "drift" if the timers need a restart
 *   end COUNT                  the end of the recording, with the kernel's count of lost samples
 *
 * Any record may have cpu=NUMBER. What is passed on comes out as "TIME VERB PID/TID". */
#include "record/translator.h"
#include "script.h"
#include "track/task_table.h"
#include "unit.h"

#include <inttypes.h>

enum { CPUS = 2, TIMER = 1 };

struct player {
    task_filter *filter;
    backup_samples *backups;
    translator *translator;
    GHashTable *running; /* pid -> struct process_origin */
    uint64_t earned;
    GString *out;
};

static bool find_origin(void *context, uint32_t pid, struct process_origin *origin)
{
    const struct player *self = context;
    const struct process_origin *found = g_hash_table_lookup(self->running, GUINT_TO_POINTER(pid));
    if (found != NULL)
        *origin = *found;
    return found != NULL;
}

static uint64_t count_earned(void *context)
{
    const struct player *self = context;
    return self->earned;
}

static void print_event(void *context, struct task_event *event)
{
    static const char *const verbs[] = {
        [TASK_SAMPLE] = "sample", [TASK_MAP] = "map",   [TASK_FORK] = "fork",
        [TASK_EXEC] = "exec",     [TASK_EXIT] = "exit", [TASK_DETACHED] = "detached"};
    GString *out = context;
    g_string_append_printf(out, "%g ", script_ms(event->time_ns));
    if (event->type == TASK_LOST)
        g_string_append_printf(out, "lost %" PRIu64 "\n", event->lost_count);
    else if (event->type == TASK_SIDE_BAND_LOST)
        g_string_append(out, "side-band-lost\n");
    else
        g_string_append_printf(out, "%s %d/%d\n", verbs[event->type], (int)event->pid,
                               (int)event->tid);
    if (event->type == TASK_SAMPLE)
        g_assert_cmpuint(event->sample.event, ==, TIMER);
}

static unsigned take_cpu(struct script_line *line)
{
    return (unsigned)script_number_option(line, "cpu", 0);
}

static void give(struct player *self, struct task_event event, unsigned cpu, enum ring_kind kind)
{
    translator_take(self->translator, &event, (struct ring_origin){.cpu_index = cpu, .kind = kind},
                    print_event, self->out);
}

static uint32_t parse_id(const char *word)
{
    return g_str_equal(word, "?") ? TASK_ID_UNKNOWN : (uint32_t)script_parse_number(word);
}

static struct task_event take_event(struct script_line *line, enum task_event_type type)
{
    g_auto(GStrv) ids = g_strsplit(script_word(line), "/", 2);
    return (struct task_event){
        .type = type,
        .pid = parse_id(ids[0]),
        .tid = parse_id(ids[1] ?: ids[0]),
        .time_ns = line->time_ns,
    };
}

static void give_side_band(struct player *self, struct script_line *line, struct task_event event)
{
    unsigned cpu = take_cpu(line);
    bool is_both = script_flag(line, "both"), is_inherited = script_flag(line, "inherited");
    if (is_both && event.type == TASK_EXIT)
        give(self, event, cpu, RING_SIDE_BAND);
    give(self, event, cpu, is_inherited ? RING_SIDE_BAND : RING_RESERVE);
    if (is_both && event.type != TASK_EXIT)
        give(self, event, cpu, RING_SIDE_BAND);
}

static void run_fork(void *context, struct script_line *line)
{
    struct task_event event = take_event(line, TASK_FORK);
    struct script_task parent = script_task(line);
    event.parent.pid = parent.pid;
    event.parent.tid = parent.tid;
    give_side_band(context, line, event);
}

static void run_exec(void *context, struct script_line *line)
{
    give_side_band(context, line, take_event(line, TASK_EXEC));
}

static void run_map(void *context, struct script_line *line)
{
    give_side_band(context, line, take_event(line, TASK_MAP));
}

static void run_exit(void *context, struct script_line *line)
{
    give_side_band(context, line, take_event(line, TASK_EXIT));
}

static void give_sample(struct player *self, struct script_line *line, uint32_t number,
                        enum ring_kind kind)
{
    struct task_event event = take_event(line, TASK_SAMPLE);
    event.sample.event = number;
    event.sample.runtime_address = script_number_option(line, "at", line->time_ns);
    give(self, event, take_cpu(line), kind);
}

static void run_sample(void *context, struct script_line *line)
{
    give_sample(context, line, TIMER, RING_SAMPLES);
}

static void run_backup(void *context, struct script_line *line)
{
    give_sample(context, line, BACKUP_NUMBER, RING_RESERVE);
}

static void run_gap(void *context, struct script_line *line)
{
    struct task_event event = {.type = TASK_SIDE_BAND_LOST, .time_ns = line->time_ns};
    give(context, event, 0, RING_RESERVE);
}

static void run_lost(void *context, struct script_line *line)
{
    struct task_event event = {
        .type = TASK_LOST, .time_ns = line->time_ns, .lost_count = script_number(line)};
    give(context, event, take_cpu(line), RING_SAMPLES);
}

static void run_add(void *context, struct script_line *line)
{
    struct player *self = context;
    uint32_t pid = (uint32_t)script_number(line);
    task_filter_add(self->filter, pid, line->time_ns, script_flag(line, "on-exec"));
}

static void run_earned(void *context, struct script_line *line)
{
    struct player *self = context;
    self->earned = script_number(line);
}

static void run_running(void *context, struct script_line *line)
{
    struct player *self = context;
    uint64_t pid = script_number(line);
    struct process_origin *origin = g_new(struct process_origin, 1);
    origin->parent_pid = (uint32_t)script_number(line);
    origin->start_ns = script_duration_ns(line);
    g_hash_table_insert(self->running, GUINT_TO_POINTER(pid), origin);
}

static void run_drain(void *context, struct script_line *line)
{
    struct player *self = context;
    translator_end_drain(self->translator, line->time_ns, print_event, self->out);
    if (backup_samples_take_drift(self->backups, 0))
        g_string_append(self->out, "drift\n");
}

static void run_end(void *context, struct script_line *line)
{
    struct player *self = context;
    translator_end(self->translator, script_number(line), line->time_ns, print_event, self->out);
}

static char *play(const char *script)
{
    static const struct script_verb verbs[] = {
        {.name = "add", .run = run_add},       {.name = "backup", .run = run_backup},
        {.name = "drain", .run = run_drain},   {.name = "earned", .run = run_earned},
        {.name = "end", .run = run_end},       {.name = "exec", .run = run_exec},
        {.name = "exit", .run = run_exit},     {.name = "fork", .run = run_fork},
        {.name = "gap", .run = run_gap},       {.name = "lost", .run = run_lost},
        {.name = "map", .run = run_map},       {.name = "running", .run = run_running},
        {.name = "sample", .run = run_sample}, {.name = NULL},
    };
    struct player self = {.out = g_string_new("")};
    self.running = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(task_filter) filter = self.filter = task_filter_new(find_origin, &self);
    g_autoptr(backup_samples) backups = self.backups =
        backup_samples_new(CPUS, 100 * SCRIPT_NS_PER_MS);
    struct event_layout layout = {
        .has_filter = true, .is_filtered[TIMER] = true, .backed_event = TIMER};
    struct translator_parts parts = {
        .cpu_count = CPUS,
        .filter = filter,
        .layout = &layout,
        .backups = backups,
        .count_earned = count_earned,
        .context = &self,
    };
    self.translator = translator_new(&parts);

    script_run(script, verbs, &self);
    translator_free(self.translator);
    g_hash_table_unref(self.running);
    return g_string_free(self.out, FALSE);
}

static const struct script_test tests[] = {
    {
        .path = "/filter/only-the-target-and-what-it-starts",
        .script = "1 add 10\n"
                  "2 fork 11 10 both\n"
                  "3 fork 21 20\n"
                  "4 fork 11/12 11 both\n"
                  "5 exec 21\n"
                  "6 map 21\n"
                  "7 map 11 both\n"
                  "8 sample 21\n"
                  "9 sample 11/12\n"
                  "10 sample 0\n"
                  "11 exit 21\n",
        .expected = "2 fork 11/11\n"
                    "4 fork 11/12\n"
                    "7 map 11/11\n"
                    "9 sample 11/12\n",
    },
    {
        .path = "/filter/a-command-begins-at-its-exec",
        .script = "1 add 10 on-exec\n"
                  "2 sample 10\n"
                  "3 map 10\n"
                  "4 exec 10 both\n"
                  "5 sample 10\n",
        .expected = "4 exec 10/10\n"
                    "5 sample 10/10\n",
    },
    {
        .path = "/filter/what-came-before-attaching-is-left-out",
        .script = "5 add 10\n"
                  "1 fork 10 20\n"
                  "2 fork 11 10\n"
                  "6 sample 10\n"
                  "7 sample 11\n",
        .expected = "6 sample 10/10\n",
    },
    {
        .path = "/filter/an-id-that-another-process-gets",
        .script = "1 add 10\n"
                  "2 fork 11 10 both\n"
                  "3 exit 11 both\n"
                  "4 sample 11\n"
                  "5 fork 11 20\n"
                  "6 exec 11\n"
                  "7 sample 11\n"
                  "8 fork 11 10 both\n"
                  "9 sample 11\n",
        .expected = "2 fork 11/11\n"
                    "3 exit 11/11\n"
                    "4 sample 11/11\n"
                    "8 fork 11/11\n"
                    "9 sample 11/11\n",
    },
    {
        .path = "/filter/a-parent-outside-the-pid-namespace",
        .script = "1 add 10\n"
                  "2 fork 11 10 both\n"
                  "3 fork 11 0\n"
                  "4 sample 11\n",
        .expected = "2 fork 11/11\n",
    },
    {
        .path = "/privilege/the-exit-in-an-exec-is-not-the-end",
        .script = "1 add 10\n"
                  "2 exec 10 both\n"
                  "3 exit 10 both\n"
                  "3 exec 20\n"
                  "3 exit 20\n"
                  "4 map 10\n"
                  "5 fork 11 10\n"
                  "6 exec 11\n"
                  "7 map 11\n"
                  "8 sample 11\n"
                  "9 exit 11\n"
                  "10 exit 10\n",
        .expected = "2 exec 10/10\n"
                    "3 detached 10/10\n"
                    "4 map 10/10\n"
                    "5 fork 11/11\n"
                    "6 exec 11/11\n"
                    "7 map 11/11\n"
                    "8 sample 11/11\n"
                    "9 exit 11/11\n"
                    "10 exit 10/10\n",
    },
    {
        .path = "/gap/matters-only-to-a-process-without-events",
        .script = "1 add 10\n"
                  "2 gap\n"
                  "3 exec 10 both\n"
                  "4 exit 10 both\n"
                  "5 gap\n",
        .expected = "3 exec 10/10\n"
                    "4 detached 10/10\n"
                    "5 side-band-lost\n",
    },
    {
        .path = "/gap/an-id-that-was-reused-unseen",
        .script = "100 add 10\n"
                  "100 running 10 1 50\n"
                  "110 fork 11 10 both\n"
                  "120 fork 12 10 both\n"
                  "130 exit 12 both\n"
                  "200 gap\n"
                  "200 running 11 20 250\n"
                  "300 sample 10\n"
                  "310 sample 11\n"
                  "320 sample 12\n"
                  "330 exec 12\n",
        .expected = "110 fork 11/11\n"
                    "120 fork 12/12\n"
                    "130 exit 12/12\n"
                    "300 sample 10/10\n",
    },
    {
        .path = "/gap/a-process-that-exits-within-it",
        .script = "100 add 10\n"
                  "200 gap\n"
                  "210 fork 11 10 inherited\n"
                  "220 sample 11\n"
                  "230 exit 11 inherited\n"
                  "240 sample 11\n",
        .expected = "210 fork 11/11\n"
                    "220 sample 11/11\n"
                    "230 exit 11/11\n",
    },
    {
        .path = "/gap/descendants-that-started-unseen",
        .script = "100 add 10\n"
                  "100 running 10 1 50\n"
                  "100 running 15 10 60\n"
                  "200 gap\n"
                  "200 running 11 10 250\n"
                  "200 running 12 11 260\n"
                  "200 running 16 15 270\n"
                  "300 sample 12\n"
                  "310 sample 15\n"
                  "320 sample 16\n"
                  "330 sample 17\n"
                  "340 map 17 inherited\n"
                  "350 sample 17\n",
        .expected = "300 sample 12/12\n"
                    "340 map 17/17\n"
                    "350 sample 17/17\n",
    },
    {
        .path = "/exit/a-sample-without-ids-is-of-the-last-to-exit-there",
        .script = "1 add 10\n"
                  "2 exit 10/12 both cpu=1\n"
                  "3 exit 20\n"
                  "4 sample ?\n"
                  "5 sample ? cpu=1\n"
                  "6 sample 10/?\n"
                  "7 gap\n"
                  "8 sample ? cpu=1\n",
        .expected = "2 exit 10/12\n"
                    "5 sample 10/12\n"
                    "6 sample 10/12\n",
    },
    {
        .path = "/backup/counts-only-where-the-timer-has-none",
        .script = "100 add 10\n"
                  "200 sample 10\n"
                  "201 backup 10\n"
                  "301 backup 10\n"
                  "302 sample 10 cpu=1\n"
                  "401 backup 20\n"
                  "499 backup 10\n"
                  "500 sample 10\n"
                  "600 backup 10\n"
                  "610 drain\n"
                  "620 sample 10\n"
                  "700 backup 10\n"
                  "800 drain\n",
        .expected = "200 sample 10/10\n"
                    "302 sample 10/10\n"
                    "301 sample 10/10\n"
                    "500 sample 10/10\n"
                    "620 sample 10/10\n"
                    "700 sample 10/10\n",
    },
    {
        .path = "/backup/one-long-interrupt",
        .script = "100 add 10\n"
                  "200 sample 10 at=5\n"
                  "900 backup 10 at=5\n"
                  "1000 backup 10 at=5\n"
                  "1100 drain\n",
        .expected = "200 sample 10/10\n"
                    "1000 sample 10/10\n",
    },
    {
        .path = "/backup/goes-ahead-of-an-exec",
        .script = "100 add 10\n"
                  "200 backup 10\n"
                  "210 exec 10 both\n",
        .expected = "200 sample 10/10\n"
                    "210 exec 10/10\n",
    },
    {
        .path = "/backup/what-it-made-up-for-is-not-lost",
        .script = "100 add 10\n"
                  "200 backup 10\n"
                  "300 backup 10\n"
                  "900 lost 7\n"
                  "900 earned 100\n"
                  "1000 drain\n",
        .expected = "200 sample 10/10\n"
                    "300 sample 10/10\n"
                    "900 lost 5\n",
    },
    {
        .path = "/loss/only-the-targets-part",
        .script = "1 add 10\n"
                  "2 sample 10\n"
                  "3 earned 1\n"
                  "4 lost 50 cpu=1\n"
                  "5 drain\n"
                  "6 earned 31\n"
                  "7 lost 50\n"
                  "8 drain\n"
                  "9 earned 41\n"
                  "10 end 200\n",
        .expected = "2 sample 10/10\n"
                    "7 lost 30\n"
                    "10 lost 10\n",
    },
    {
        .path = "/loss/all-of-it-if-the-targets-time-is-not-counted",
        .script = "1 add 10\n"
                  "2 exec 10 both\n"
                  "3 exit 10 both\n"
                  "4 sample 10\n"
                  "5 sample 10\n"
                  "6 lost 50\n"
                  "7 drain\n",
        .expected = "2 exec 10/10\n"
                    "3 detached 10/10\n"
                    "4 sample 10/10\n"
                    "5 sample 10/10\n"
                    "6 lost 50\n",
    },
};

static bool has_drift(bool are_together)
{
    g_autoptr(GString) script = g_string_new("1 add 10\n");
    for (int ms = 100; ms < 3000; ms += 100)
        g_string_append_printf(script, "%d sample 10 at=1\n%d backup 10 at=%d\n", ms, ms + 1,
                               are_together ? 1 : 2);
    g_string_append(script, "4000 drain\n");
    g_autofree char *result = play(script->str);
    g_assert_null(strstr(result, "1 sample"));
    return g_str_has_suffix(result, "drift\n");
}

static void test_drift(void)
{
    g_assert_false(has_drift(true));
    g_assert_true(has_drift(false));
}

/* Enough processes come and go for the table to be tidied. */
static void test_threads_outlive_the_main_one(void)
{
    g_autoptr(GString) script = g_string_new("1 add 10\n"
                                             "2 fork 11 10 both\n"
                                             "2 running 11 10 2\n"
                                             "3 exit 11 both\n"
                                             "4 fork 12 10 both\n"
                                             "5 exit 12 both\n");
    for (int pid = 100; pid < 2000; pid++)
        g_string_append_printf(script, "100000 fork %d 10 both\n", pid);
    g_string_append(script, "100001 sample 11/13\n100002 sample 12\n");
    g_autofree char *result = play(script->str);
    g_assert_true(g_str_has_suffix(result, "100001 sample 11/13\n"));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    script_add_tests(tests, G_N_ELEMENTS(tests), play);
    g_test_add_func("/backup/drift-is-noticed", test_drift);
    g_test_add_func("/filter/threads-outlive-the-main-one", test_threads_outlive_the_main_one);
    return g_test_run();
}
