#include "record/backlog.h"

#include "record/driver_abi.h"
#include "session/record.h"

/* At most 256 MiB, which is four seconds of the deepest stacks at the default rate. */
enum { BATCH_WORDS = (2 << 20) / sizeof(uint64_t), BATCH_EVENTS = 2048, BATCHES_MAX = 128 };

struct batch {
    enum { THEN_NOTHING, THEN_CHECKPOINT, THEN_STOP } then;
    size_t event_count, word_count;
    struct task_event events[BATCH_EVENTS];
    uint64_t words[BATCH_WORDS]; /* what the events point to */
};

struct backlog {
    struct backlog_consumer consumer;
    GThread *thread;
    GAsyncQueue *filled, *emptied;
    struct batch *filling;
    unsigned batch_count;
};

static void *consume(void *data)
{
    backlog *self = data;

    for (bool is_over = false; !is_over;) {
        struct batch *batch = g_async_queue_pop(self->filled);
        for (size_t i = 0; i < batch->event_count; i++)
            self->consumer.handle(self->consumer.context, &batch->events[i]);
        if (batch->then == THEN_CHECKPOINT)
            self->consumer.checkpoint(self->consumer.context);
        is_over = batch->then == THEN_STOP;

        /* To the front, so that the same few stay in the cache. */
        g_async_queue_push_front(self->emptied, batch);
    }
    return NULL;
}

static void begin_batch(backlog *self)
{
    struct batch *batch = self->batch_count < BATCHES_MAX ? g_async_queue_try_pop(self->emptied)
                                                          : g_async_queue_pop(self->emptied);
    if (batch == NULL) {
        batch = g_new(struct batch, 1);
        self->batch_count++;
    }
    batch->then = THEN_NOTHING;
    batch->event_count = batch->word_count = 0;
    self->filling = batch;
}

static void hand_over(backlog *self)
{
    g_async_queue_push(self->filled, self->filling);
    begin_batch(self);
}

backlog *backlog_new(struct backlog_consumer consumer)
{
    backlog *self = g_new0(backlog, 1);
    self->consumer = consumer;
    self->filled = g_async_queue_new();
    self->emptied = g_async_queue_new_full(g_free);
    begin_batch(self);
    self->thread = g_thread_new("opsis-tracker", consume, self);
    return self;
}

void backlog_finish(backlog *self)
{
    if (self == NULL)
        return;
    self->filling->then = THEN_STOP;
    g_async_queue_push(self->filled, self->filling);
    g_thread_join(self->thread);
    g_async_queue_unref(self->filled);
    g_async_queue_unref(self->emptied);
    g_free(self);
}

static void *copy_in(struct batch *batch, const void *data, size_t size)
{
    if (data == NULL)
        return NULL;
    uint64_t *copy = &batch->words[batch->word_count];
    batch->word_count += size / sizeof *copy + 1;
    ((char *)copy)[size] = '\0';
    return memcpy(copy, data, size);
}

void backlog_add(void *context, struct task_event *event)
{
    /* An event points to one perf record, or to one text. A stack may be longer than a record. */
    enum { EVENT_WORDS_MAX = (SESSION_TEXT_MAX + 1) / sizeof(uint64_t) + TASK_EXCERPT_SIZE };
    backlog *self = context;
    G_STATIC_ASSERT(EVENT_WORDS_MAX + DRIVER_STACK_SIZE_MAX / sizeof(uint64_t) <= BATCH_WORDS);
    size_t stack_words =
        event->type == TASK_SAMPLE ? event->sample.stack_size / sizeof(uint64_t) : 0;
    if (self->filling->event_count == BATCH_EVENTS ||
        self->filling->word_count + stack_words > BATCH_WORDS - EVENT_WORDS_MAX)
        hand_over(self);

    struct batch *batch = self->filling;
    struct task_event *copy = &batch->events[batch->event_count++];
    *copy = *event;
    if (event->text != NULL)
        copy->text = copy_in(batch, event->text, strnlen(event->text, SESSION_TEXT_MAX));
    if (event->type == TASK_MAP || event->type == TASK_FOUND)
        copy->mapping.excerpt = copy_in(batch, event->mapping.excerpt, TASK_EXCERPT_SIZE);
    if (event->type != TASK_SAMPLE)
        return;

    struct task_sample *sample = &copy->sample;
    size_t register_count = (size_t)__builtin_popcountll(sample->register_mask);
    sample->chain = copy_in(batch, sample->chain, sample->chain_length * sizeof(uint64_t));
    sample->registers = copy_in(batch, sample->registers, register_count * sizeof(uint64_t));
    sample->walked.addresses =
        copy_in(batch, sample->walked.addresses, sample->walked.count * sizeof(uint64_t));
    sample->payload = NULL;
    sample->stack = copy_in(batch, sample->stack, sample->stack_size);
}

void backlog_offer(backlog *self)
{
    if (self->filling->event_count > 0 && g_async_queue_length(self->filled) <= 1)
        hand_over(self);
}

void backlog_checkpoint(backlog *self)
{
    self->filling->then = THEN_CHECKPOINT;
    hand_over(self);
}

bool backlog_is_idle(backlog *self)
{
    return g_async_queue_length(self->emptied) == (int)self->batch_count - 1;
}

void backlog_wait(backlog *self)
{
    for (; self->batch_count > 1; self->batch_count--)
        g_free(g_async_queue_pop(self->emptied));
}
