/* What the loader does when a job blocks. */
#include "gate.h"
#include "load/loader.h"

/* They outlive the tests, since a job that was left behind may still be leaving one. */
static struct gate blockage; /* blocked jobs wait here */
static struct gate finished; /* it is always open, and counts the jobs that have run */
static struct gate freed;    /* likewise, those that have been freed */

static int turns; /* atomic */

struct test_job {
    struct load_job job;
    int turn; /* 1 for the first job of the test to finish */
};

static void run_quickly(void *data)
{
    ((struct test_job *)data)->turn = g_atomic_int_add(&turns, 1) + 1;
    gate_pass(&finished);
}

static void run_blocked(void *data)
{
    gate_pass(&blockage);
    run_quickly(data);
}

static void run_past_brief_patience(void *data)
{
    g_usleep(200 * G_TIME_SPAN_MILLISECOND);
    run_quickly(data);
}

static void count_freed(G_GNUC_UNUSED void *job)
{
    gate_pass(&freed);
}

static struct test_job *new_job(void (*run)(void *job))
{
    return load_job_new(sizeof(struct test_job), run, count_freed);
}

static struct test_job *add_job(load_queue *queue, void (*run)(void *job))
{
    struct test_job *job = new_job(run);
    load_queue_add(queue, &job->job);
    return job;
}

static loader *start(bool is_live)
{
    gate_close(&blockage);
    gate_close(&finished);
    gate_open(&finished);
    gate_close(&freed);
    gate_open(&freed);
    g_atomic_int_set(&turns, 0);

    loader *files = loader_new(is_live, NULL);
    g_assert_nonnull(files);
    return files;
}

static void test_blocked_jobs_hold_up_only_their_queues(const void *is_live)
{
    enum { OTHERS_BLOCKED = 20 };
    loader *files = start(*(const bool *)is_live);
    load_queue *queue = load_queue_new(files);
    auto_job struct test_job *blocked = add_job(queue, run_blocked);
    auto_job struct test_job *behind = add_job(queue, run_quickly);
    for (unsigned i = 0; i < OTHERS_BLOCKED; i++) {
        auto_job struct test_job *other = new_job(run_blocked);
        load_job_start(files, &other->job);
    }
    gate_await_arrivals(&blockage, 1 + OTHERS_BLOCKED);

    auto_job struct test_job *elsewhere = new_job(run_quickly);
    load_job_start(files, &elsewhere->job);
    gate_await_arrivals(&finished, 1);
    g_assert_false(load_job_is_done(&behind->job));

    gate_open(&blockage);
    gate_await_arrivals(&finished, 3 + OTHERS_BLOCKED);
    g_assert_cmpint(elsewhere->turn, ==, 1);
    g_assert_cmpint(blocked->turn, <, behind->turn);
    load_queue_unref(queue);
    loader_finish(files);
}

static void test_brief_patience_runs_out(void)
{
    loader *files = start(true);
    load_queue *queue = load_queue_new(files);
    auto_job struct test_job *blocked = new_job(run_blocked);
    g_assert_false(load_queue_call(queue, &blocked->job, PATIENCE_BRIEF));
    auto_job struct test_job *refused = new_job(run_quickly);
    g_assert_false(load_queue_call(queue, &refused->job, PATIENCE_BRIEF));

    /* Had the refused job been added, it would come before this one. */
    auto_job struct test_job *last = add_job(queue, run_quickly);
    gate_open(&blockage);
    gate_await_arrivals(&finished, 2);
    g_assert_true(load_job_wait(&last->job, PATIENCE_FULL));
    g_assert_true(load_job_wait(&blocked->job, PATIENCE_BRIEF));
    g_assert_cmpint(blocked->turn, ==, 1);
    g_assert_cmpint(last->turn, ==, 2);
    g_assert_false(load_job_is_done(&refused->job));
    load_queue_unref(queue);
    loader_finish(files);
}

static void test_patience_lasts_unless_live(void)
{
    loader *files = start(false);
    load_queue *queue = load_queue_new(files);
    auto_job struct test_job *slow = new_job(run_past_brief_patience);
    g_assert_true(load_queue_call(queue, &slow->job, PATIENCE_BRIEF));
    g_assert_cmpint(slow->turn, ==, 1);
    load_queue_unref(queue);
    loader_finish(files);
}

/* By the time that the jobs end, the test has given up every reference. */
static void test_stalled_jobs_are_left_to_end(void)
{
    loader *files = start(true);
    load_queue *queue = load_queue_new(files);
    struct test_job *blocked = add_job(queue, run_blocked);
    struct test_job *behind = add_job(queue, run_quickly);
    gate_await_arrivals(&blockage, 1);
    g_assert_false(load_job_wait(&blocked->job, PATIENCE_FULL));
    g_assert_false(load_job_wait(&behind->job, PATIENCE_FULL));

    load_job_unref(blocked);
    load_job_unref(behind);
    load_queue_unref(queue);
    loader_finish(files);
    g_assert_cmpuint(finished.arrivals, ==, 0);
    g_assert_cmpuint(freed.arrivals, ==, 0);

    gate_open(&blockage);
    gate_await_arrivals(&freed, 2);
    g_assert_cmpuint(finished.arrivals, ==, 2);
}

int main(int argc, char **argv)
{
    static const bool live = true, not_live = false;
    g_test_init(&argc, &argv, NULL);
    g_test_add_data_func("/loader/blocked-jobs-hold-up-only-their-queues/live", &live,
                         test_blocked_jobs_hold_up_only_their_queues);
    g_test_add_data_func("/loader/blocked-jobs-hold-up-only-their-queues/not-live", &not_live,
                         test_blocked_jobs_hold_up_only_their_queues);
    g_test_add_func("/loader/stalled-jobs-are-left-to-end", test_stalled_jobs_are_left_to_end);
    g_test_add_func("/loader/brief-patience-runs-out", test_brief_patience_runs_out);
    g_test_add_func("/loader/patience-lasts-unless-live", test_patience_lasts_unless_live);
    return g_test_run();
}
