#include "record/pipeline.h"

#include "record/backlog.h"
#include "record/lessons.h"
#include "record/offcpu_sampler.h"
#include "record/sleepers.h"

#include <malloc.h>

/* Samples reach the file this often, so that a crash loses less than a second of them. */
#define CHECKPOINT_INTERVAL_NS (750 * NS_PER_MS)

/* What is no longer needed is freed this often, at a moment when the backlog is idle. */
#define TIDY_INTERVAL_NS (10 * NS_PER_SECOND)

/* The off-CPU sampler's passes are too frequent to wake the other thread for each. */
#define OFFER_INTERVAL_NS (20 * NS_PER_MS)

struct pipeline {
    const struct method *method;
    struct record_clock clock;
    image_pool *images;

    offcpu_sampler *offcpu; /* or NULL */
    scout *scout;
    backlog *backlog;
    journal *journal;
    lessons *lessons; /* or NULL */

    GArray *found; /* the processes that were there before the start; NULL after it */
    uint64_t checkpoint_ns, tidy_ns, offer_ns; /* when each is next due */
    uint64_t reported_lost;
    bool is_unhurried;
};

/* These two run on the backlog's thread. */
static void write_event(void *context, struct task_event *event)
{
    pipeline *self = context;
    journal_apply(self->journal, event);
    if (self->lessons != NULL && (event->type != TASK_SAMPLE || journal_check(self->journal, NULL)))
        lessons_observe(self->lessons, event);
}

static void write_checkpoint(void *context)
{
    pipeline *self = context;
    journal_flush(self->journal, record_clock_anchor(self->clock));
}

static void take_from_scout(void *context, struct task_event *event)
{
    pipeline *self = context;
    if (self->offcpu != NULL)
        offcpu_sampler_observe(self->offcpu, event);
    if (self->found != NULL && event->type == TASK_FOUND)
        g_array_append_val(self->found, event->pid);
    backlog_add(self->backlog, event);
}

void pipeline_take(void *context, struct task_event *event)
{
    pipeline *self = context;
    if (event->type == TASK_LOST)
        self->reported_lost += event->lost_count;
    scout_examine(self->scout, event);
}

pipeline *pipeline_new(const struct method *method, const struct recorder_options *options,
                       struct record_clock clock, const sampler *source, journal *book,
                       image_pool *images)
{
    pipeline *self = g_new(pipeline, 1);
    *self = (pipeline){method,
                       clock,
                       images,
                       .journal = book,
                       .found = ARRAY_NEW(uint32_t),
                       .is_unhurried = options->is_unhurried};
    tracker_sample_waiting(journal_tracker(book), method->wall_period_ns);
    if (method->driver != NULL)
        self->lessons =
            lessons_new(method->driver, journal_tracker(book), clock, options->is_unhurried);
    if (method->driver != NULL && method->wall_period_ns != 0)
        self->offcpu = offcpu_sampler_new(method->driver, options->target == TARGET_SYSTEM,
                                          method->wall_period_ns, clock, pipeline_take, self);
    self->backlog = backlog_new((struct backlog_consumer){write_event, write_checkpoint, self});
    self->scout =
        scout_new(source, images, clock, options->target == TARGET_COMMAND, take_from_scout, self);
    return self;
}

void pipeline_free(pipeline *self)
{
    if (self == NULL)
        return;
    offcpu_sampler_free(self->offcpu);
    scout_free(self->scout);
    backlog_finish(self->backlog);
    lessons_free(self->lessons);
    g_clear_pointer(&self->found, g_array_unref);
    g_free(self);
}

scout *pipeline_scout(const pipeline *self)
{
    return self->scout;
}

void pipeline_start(pipeline *self, uint64_t now_ns)
{
    g_autoptr(GArray) found = g_steal_pointer(&self->found);
    for (unsigned i = 0; method_follows_switches(self->method) && i < found->len; i++)
        sleepers_describe(g_array_index(found, uint32_t, i), now_ns, pipeline_take, self);
    self->checkpoint_ns = now_ns + CHECKPOINT_INTERVAL_NS;
    self->tidy_ns = now_ns + TIDY_INTERVAL_NS;
}

static void account_for_waits(pipeline *self, uint64_t now_ns)
{
    if (self->offcpu != NULL)
        offcpu_sampler_flush(self->offcpu);
    if (method_follows_switches(self->method))
        pipeline_take(self, &(struct task_event){TASK_TICK, .time_ns = now_ns});
}

void pipeline_checkpoint(pipeline *self, uint64_t now_ns)
{
    account_for_waits(self, now_ns);
    backlog_checkpoint(self->backlog);
    self->checkpoint_ns = now_ns + CHECKPOINT_INTERVAL_NS;
}

/* The other thread is all but idle, so the wait is short. */
static void tidy(pipeline *self, uint64_t now_ns)
{
    backlog_wait(self->backlog);
    scout_tidy(self->scout);
    tracker_tidy(journal_tracker(self->journal), now_ns);
    image_pool_tidy(self->images);
    malloc_trim(0);
    self->tidy_ns = now_ns + TIDY_INTERVAL_NS;
}

void pipeline_look(pipeline *self)
{
    if (self->offcpu != NULL)
        offcpu_sampler_look(self->offcpu);
}

uint64_t pipeline_advance(pipeline *self, uint64_t now_ns, bool is_urgent)
{
    uint64_t pass_ns = self->offcpu != NULL ? offcpu_sampler_account(self->offcpu) : UINT64_MAX;
    bool may_tidy = now_ns >= self->tidy_ns && backlog_is_idle(self->backlog);
    if (now_ns >= self->checkpoint_ns || may_tidy) {
        pipeline_checkpoint(self, now_ns);
    } else if (!self->is_unhurried && (is_urgent || now_ns >= self->offer_ns)) {
        backlog_offer(self->backlog);
        self->offer_ns = now_ns + OFFER_INTERVAL_NS;
    }
    if (may_tidy)
        tidy(self, now_ns);
    return MIN(pass_ns, self->checkpoint_ns);
}

bool pipeline_is_idle(const pipeline *self)
{
    return backlog_is_idle(self->backlog);
}

void pipeline_wait(pipeline *self)
{
    backlog_wait(self->backlog);
}

/* A ring that stayed full to the end never had room to report its loss. */
void pipeline_finish(pipeline *self, uint64_t now_ns, uint64_t lost)
{
    if (lost > self->reported_lost)
        pipeline_take(self, &(struct task_event){TASK_LOST, .time_ns = now_ns,
                                                 .lost_count = lost - self->reported_lost});
    account_for_waits(self, now_ns);
    g_clear_pointer(&self->backlog, backlog_finish);
}
