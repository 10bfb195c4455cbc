/* lives SHAPE: has threads spend their time in ways that are hard to observe. For each name of
 * thread, it prints the seconds that those threads really lived, ran, and waited for a CPU. */
#include "burn.h"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static double wall_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static double runnable_seconds(void)
{
    char text[100] = "";
    int fd = open("/proc/thread-self/schedstat", O_RDONLY);
    if (fd < 0 || read(fd, text, sizeof text - 1) <= 0)
        abort();
    close(fd);
    return strtod(strchr(text, ' '), NULL) / 1e9;
}

struct life {
    void (*live)(void);
    double born, lived, ran, runnable;
};

static void *live(void *data)
{
    struct life *life = data;
    life->live();
    life->runnable += runnable_seconds();
    life->ran += (double)thread_ns() / 1e9;
    life->lived += wall_seconds() - life->born;
    return NULL;
}

/* A thread is born with the name of its parent. */
static pthread_t start(const char *name, void *(*run)(void *), struct life *life)
{
    pthread_t thread;
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 128 << 10);
    pthread_setname_np(pthread_self(), name);
    if (pthread_create(&thread, &small, run, life) != 0)
        abort();
    pthread_setname_np(pthread_self(), "lives");
    return thread;
}

/* Runs `count` threads, one after another. The name's rows also hold a little of this thread. */
static void measure(void (*part)(void), int count)
{
    struct life life = {.live = part};
    for (int i = 0; i < count; i++) {
        life.born = wall_seconds();
        pthread_join(start("measured", live, &life), NULL);
    }
    printf("measured %f %f %f\n", life.lived, life.ran, life.runnable);
}

static void keep_to_one_cpu(void)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
}

DISTINCT void *hog(void *unused)
{
    burn(100);
    return unused;
}

DISTINCT void *idle(void *unused)
{
    pause();
    return unused;
}

static void repeat_for(double seconds, void (*step)(void))
{
    for (double end = wall_seconds() + seconds; wall_seconds() < end;)
        step();
}

DISTINCT void nap(void)
{
    usleep(20);
}

/* It runs on at the end. Without the driver, a wait for a CPU just before an exit counts as
 * blocked, and on a busy machine that wait can be long. */
DISTINCT void naps(void)
{
    repeat_for(1, nap);
    burn(0.02);
}

DISTINCT void *nap_for_ever(void *unused)
{
    repeat_for(1000, nap);
    return unused;
}

DISTINCT void read_zeros(void)
{
    static char buffer[1 << 20];
    int fd = open("/dev/zero", O_RDONLY);
    if (read(fd, buffer, sizeof buffer) < 0)
        abort();
    close(fd);
}

DISTINCT void in_kernel(void)
{
    repeat_for(1, read_zeros);
}

static int requests[2], replies[2];

DISTINCT void *client(void *unused)
{
    for (char byte = 0; write(requests[1], &byte, 1) == 1 && read(replies[0], &byte, 1) == 1;)
        continue;
    return unused;
}

DISTINCT void serve_one(void)
{
    char byte;
    if (read(requests[0], &byte, 1) != 1)
        abort();
    burn(0.00005);
    if (write(replies[1], &byte, 1) != 1)
        abort();
}

DISTINCT void serve(void)
{
    repeat_for(1, serve_one);
}

DISTINCT void brief(void)
{
    burn(0.0003);
    usleep(300);
}

static long first_wait_us;

DISTINCT void first_wait(void)
{
    usleep(random() % (2 * first_wait_us));
}

DISTINCT void second_wait(void)
{
    usleep(random() % 6000);
}

DISTINCT void two_waits(void)
{
    double seconds[2] = {0};
    for (int i = 0; i < 200; i++) {
        double start = wall_seconds();
        first_wait();
        double middle = wall_seconds();
        second_wait();
        seconds[0] += middle - start;
        seconds[1] += wall_seconds() - middle;
    }
    printf("first_wait %f\nsecond_wait %f\n", seconds[0], seconds[1]);
}

int main(int argc, char **argv)
{
    const char *shape = argc > 1 ? argv[1] : "";
    if (strcmp(shape, "crowded") == 0) {
        keep_to_one_cpu();
        for (int i = 0; i < 8; i++)
            start("hog", hog, NULL);
        measure(naps, 1);
    } else if (strcmp(shape, "server") == 0 && pipe(requests) == 0 && pipe(replies) == 0) {
        start("client", client, NULL);
        measure(serve, 1);
    } else if (strcmp(shape, "endless") == 0) {
        start("idle", idle, NULL);
        start("measured", nap_for_ever, NULL);
        usleep(100000);
        puts("ready");
        fflush(stdout);
        getchar();
    } else if (strcmp(shape, "kernel") == 0) {
        measure(in_kernel, 1);
    } else if (strcmp(shape, "brief") == 0) {
        measure(brief, 1000);
    } else if (strcmp(shape, "among-idle") == 0 && argc == 3) {
        first_wait_us = strtol(argv[2], NULL, 10);
        for (int i = 0; i < 3000; i++)
            start("idle", idle, NULL);
        measure(two_waits, 1);
    } else {
        return 2;
    }
    return 0;
}
