#include "offcpu_script.h"

#include "record/offcpu_accounts.h"
#include "script.h"
#include "transcript.h"

struct player {
    offcpu_accounts *accounts;
    uint64_t pass_ns; /* of the pass that is under way, or 0 */
    GString *out;
};

static void print_event(void *context, struct task_event *event)
{
    struct player *self = context;
    g_assert_cmpint(event->type, ==, TASK_WAITED);
    g_string_append_printf(self->out, "%g waited %u/%u %s %g\n", script_ms(event->time_ns),
                           event->pid, event->tid, transcript_states[event->wait.state],
                           script_ms(event->wait.duration_ns));
}

static void end_pass(struct player *self)
{
    if (self->pass_ns != 0)
        offcpu_accounts_end_pass(self->accounts);
    self->pass_ns = 0;
}

static void join_pass(void *context, struct script_line *line)
{
    struct player *self = context;
    if (self->pass_ns == line->time_ns)
        return;
    end_pass(self);
    self->pass_ns = line->time_ns;
    offcpu_accounts_begin_pass(self->accounts, line->time_ns, line->time_ns);
}

static void run_see(void *context, struct script_line *line)
{
    struct player *self = context;
    struct script_task task = script_task(line);
    struct driver_sighting sighting = {.pid = task.pid, .tid = task.tid};
    sighting.state = script_choice(line, transcript_states);
    sighting.switches = script_number_option(line, "switches", 0);
    sighting.run_ns = script_number_option(line, "ran", 0) * SCRIPT_NS_PER_MS;
    sighting.delay_ns = script_number_option(line, "delayed", 0) * SCRIPT_NS_PER_MS;
    sighting.start_time = script_number_option(line, "born", 0) * SCRIPT_NS_PER_MS;

    join_pass(self, line);
    offcpu_accounts_close_wait(self->accounts, &sighting);
    if (script_flag(line, "stack"))
        g_string_append_printf(self->out, "%g stack %u/%u\n", script_ms(line->time_ns), task.pid,
                               task.tid);
    offcpu_accounts_charge(self->accounts, &sighting);
}

static void observe(struct player *self, enum task_event_type type, const char *name,
                    struct script_line *line)
{
    struct script_task task = script_task(line);
    struct task_event event = {
        .type = type, .pid = task.pid, .tid = task.tid, .time_ns = line->time_ns};
    end_pass(self);
    offcpu_accounts_observe(self->accounts, &event);
    g_string_append_printf(self->out, "%g %s %u/%u\n", script_ms(line->time_ns), name, task.pid,
                           task.tid);
}

static void run_rename(void *context, struct script_line *line)
{
    observe(context, TASK_RENAME, "rename", line);
}

static void run_exit(void *context, struct script_line *line)
{
    observe(context, TASK_EXIT, "exit", line);
}

static void run_exec(void *context, struct script_line *line)
{
    observe(context, TASK_EXEC, "exec", line);
}

static void run_flush(void *context, G_GNUC_UNUSED struct script_line *line)
{
    struct player *self = context;
    end_pass(self);
    offcpu_accounts_flush(self->accounts);
}

static const struct script_verb verbs[] = {
    {.name = "exec", .run = run_exec},
    {.name = "exit", .run = run_exit},
    {.name = "flush", .run = run_flush},
    {.name = "rename", .run = run_rename},
    {.name = "see", .run = run_see},
    {.name = "see-nothing", .run = join_pass},
    {.name = NULL},
};

char *offcpu_script_play(const char *script)
{
    struct player self = {.out = g_string_new("")};
    self.accounts = offcpu_accounts_new(print_event, &self);
    script_run(script, verbs, &self);
    end_pass(&self);
    offcpu_accounts_free(self.accounts);
    return g_string_free(self.out, FALSE);
}
