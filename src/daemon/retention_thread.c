#include "daemon/retention_thread.h"

#include "base/timespan.h"

#define INTERVAL_US (500 * G_TIME_SPAN_MILLISECOND)

struct retention_thread {
    struct retention retention;
    GThread *thread;
    GMutex lock; /* held while segments are being deleted */
    GCond stop;
    bool must_stop;
};

static void enforce(retention_thread *self)
{
    retention_enforce(&self->retention, clock_now_ns(CLOCK_REALTIME));
}

static void *run(void *data)
{
    retention_thread *self = data;
    g_mutex_lock(&self->lock);
    while (!self->must_stop) {
        if (!g_cond_wait_until(&self->stop, &self->lock, g_get_monotonic_time() + INTERVAL_US))
            enforce(self);
    }
    g_mutex_unlock(&self->lock);
    return NULL;
}

retention_thread *retention_thread_start(const char *directory, struct retention_limits limits)
{
    retention_thread *self = g_new(retention_thread, 1);
    *self = (retention_thread){.retention = {.directory = directory, .limits = limits}};
    enforce(self);
    self->thread = g_thread_new("opsis-retention", run, self);
    return self;
}

void retention_thread_stop(retention_thread *self)
{
    if (self == NULL)
        return;
    g_mutex_lock(&self->lock);
    self->must_stop = true;
    g_cond_signal(&self->stop);
    g_mutex_unlock(&self->lock);
    g_thread_join(self->thread);

    enforce(self);
    g_cond_clear(&self->stop);
    g_mutex_clear(&self->lock);
    g_free(self);
}

void retention_thread_pause(retention_thread *self)
{
    g_mutex_lock(&self->lock);
}

void retention_thread_resume(retention_thread *self)
{
    g_mutex_unlock(&self->lock);
}
