/* brief PLAY [ARGUMENT]...: uses CPU time where a timer that threads inherit, or one that runs a
 * BPF program, takes no samples. Each play prints the CPU time that it used, in seconds. */
#include "burn.h"

#include <linux/bpf.h>
#include <linux/sched.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum { REQUESTS = 1000, TURNS = 300000 };

DISTINCT void *request(void *unused)
{
    spin(TURNS);
    return unused;
}

DISTINCT void housekeeping(void)
{
    spin(TURNS);
}

/* Each request is far shorter than a period, and is followed by as much work in the main thread. */
static void serve(bool forks)
{
    for (int i = 0; i < REQUESTS; i++) {
        if (!forks) {
            pthread_t thread;
            pthread_create(&thread, NULL, request, NULL);
            pthread_join(thread, NULL);
        } else if (fork() == 0) {
            request(NULL);
            _exit(0);
        } else {
            wait(NULL);
        }
        housekeeping();
    }
}

/* Its children do little but free their copies of its page tables. */
static void exits(void)
{
    enum { SIZE = 100 << 20 };
    char *memory = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, SIZE, MADV_NOHUGEPAGE);
    memset(memory, 1, SIZE);
    for (int i = 0; i < 200; i++) {
        if (fork() == 0)
            _exit(0);
        wait(NULL);
    }
}

DISTINCT void look_up(int map)
{
    static char value[1 << 16];
    uint32_t key = 0;
    union bpf_attr lookup = {
        .map_fd = (uint32_t)map, .key = (uintptr_t)&key, .value = (uintptr_t)value};
    FOR_SECONDS (0.5) {
        for (int i = 0; i < 20; i++)
            syscall(SYS_bpf, BPF_MAP_LOOKUP_ELEM, &lookup, sizeof lookup);
    }
}

/* It is in the kernel as much as look_up() is, but outside BPF. */
DISTINCT void clear(void)
{
    static char zeros[1 << 16];
    FILE *device = fopen("/dev/zero", "r");
    FOR_SECONDS (0.5) {
        for (int i = 0; i < 20; i++)
            if (read(fileno(device), zeros, sizeof zeros) < 0)
                abort();
    }
    fclose(device);
}

static volatile sig_atomic_t ticks;

static void count_tick(int signal_number)
{
    (void)signal_number;
    ticks++;
}

/* Prints how often a timer of 100 Hz interrupted each of the two functions. When a host stops a
 * virtual CPU, every timer there misses ticks, while the thread's clock goes on. */
static void maps(void)
{
    union bpf_attr array = {
        .map_type = BPF_MAP_TYPE_ARRAY, .key_size = 4, .value_size = 1 << 16, .max_entries = 1};
    int map = (int)syscall(SYS_bpf, BPF_MAP_CREATE, &array, sizeof array);
    if (map < 0)
        abort();
    signal(SIGALRM, count_tick);
    const struct timeval period = {.tv_usec = 10000};
    setitimer(ITIMER_REAL, &(struct itimerval){.it_interval = period, .it_value = period}, NULL);
    look_up(map);
    int in_look_up = ticks;
    clear();
    printf("%d %d\n", in_look_up, ticks - in_look_up);
}

/* Runs a program as the process `id`, which must be free. */
static void run_as(pid_t id, char **words)
{
    struct clone_args wish = {.exit_signal = SIGCHLD, .set_tid = (uintptr_t)&id, .set_tid_size = 1};
    long child = syscall(SYS_clone3, &wish, sizeof wish);
    if (child == 0)
        execv(words[0], words);
    if (child <= 0 || wait(NULL) != id)
        abort();
}

static double seconds_used(int who)
{
    struct rusage used;
    getrusage(who, &used);
    return (double)(used.ru_utime.tv_sec + used.ru_stime.tv_sec) +
           (double)(used.ru_utime.tv_usec + used.ru_stime.tv_usec) / 1e6;
}

int main(int argc, char **argv)
{
    const char *play = argc > 1 ? argv[1] : "";
    if (strcmp(play, "threads") == 0 || strcmp(play, "processes") == 0) {
        getchar(); /* a line, or the end of its input */
        serve(play[0] == 'p');
    } else if (strcmp(play, "exits") == 0) {
        exits();
    } else if (strcmp(play, "maps") == 0) {
        maps();
    } else if (strcmp(play, "as") == 0) {
        run_as((pid_t)strtol(argv[2], NULL, 10), argv + 3);
    } else {
        return 2;
    }
    printf("%f\n", seconds_used(RUSAGE_SELF) + seconds_used(RUSAGE_CHILDREN));
    return 0;
}
