/* tasks PLAY [ARGUMENT]...: burns CPU in threads, children and libraries that come and go. */
#include "burn.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <linux/sched.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static pthread_barrier_t gate;

DISTINCT void *early(void *name)
{
    prctl(PR_SET_NAME, name);
    pthread_barrier_wait(&gate);
    burn(0.3);
    return NULL;
}

DISTINCT void *late(void *name)
{
    prctl(PR_SET_NAME, name);
    burn(0.15);
    return NULL;
}

DISTINCT void in_child(void)
{
    burn(0.01);
}

/* Starts one thread, waits for a line or the end of its input, starts another, and leaves. */
static void threads(void)
{
    pthread_t thread;
    pthread_barrier_init(&gate, NULL, 2);
    pthread_create(&thread, NULL, early, "first");
    puts("ready");
    fflush(stdout);
    getchar();
    pthread_barrier_wait(&gate);
    pthread_create(&thread, NULL, late, "second");
    pthread_exit(NULL);
}

static void children(void)
{
    for (int i = 0; i < 50; i++) {
        if (fork() == 0) {
            in_child();
            _exit(0);
        }
        if (i > 1)
            wait(NULL);
    }
    while (wait(NULL) > 0)
        continue;
}

/* Each program gets the process ID that the first had. */
static void reuse_id(char **programs)
{
    for (pid_t id = 0; *programs != NULL; programs++) {
        struct clone_args wish = {.exit_signal = SIGCHLD,
                                  .set_tid = id != 0 ? (uintptr_t)&id : 0,
                                  .set_tid_size = id != 0};
        id = (pid_t)syscall(SYS_clone3, &wish, sizeof wish);
        if (id == 0)
            execl(*programs, *programs, "0.02", NULL);
        if (id <= 0 || wait(NULL) != id)
            abort();
    }
}

DISTINCT void *member_of_crowd(void *unused)
{
    pthread_barrier_wait(&gate);
    burn(0.0005);
    return unused;
}

static void crowd(void)
{
    enum { SIZE = 2000 };
    pthread_t thread;
    pthread_barrier_init(&gate, NULL, SIZE + 1);
    for (int i = 0; i < SIZE; i++)
        pthread_create(&thread, NULL, member_of_crowd, NULL);
    puts("ready");
    fflush(stdout);
    getchar();
    pthread_barrier_wait(&gate);
    pthread_exit(NULL);
}

static void run_from_memory(char **words)
{
    int copy = memfd_create("copy", 0);
    sendfile(copy, open(words[0], O_RDONLY), NULL, 1 << 30);
    fexecve(copy, words, environ);
}

/* The loader puts each library where the last one was. */
static void libraries(char **paths)
{
    for (; *paths != NULL; paths++) {
        void *library = dlopen(*paths, RTLD_NOW);
        ((void (*)(void))dlsym(library, "enter"))();
        dlclose(library);
    }
}

int main(int argc, char **argv)
{
    const char *play = argc > 1 ? argv[1] : "";
    if (strcmp(play, "threads") == 0) {
        threads();
    } else if (strcmp(play, "children") == 0) {
        children();
    } else if (strcmp(play, "libraries") == 0) {
        libraries(argv + 2);
    } else if (strcmp(play, "reuse") == 0) {
        reuse_id(argv + 2);
    } else if (strcmp(play, "crowd") == 0) {
        crowd();
    } else if (strcmp(play, "memfd") == 0) {
        run_from_memory(argv + 2);
    } else if (strcmp(play, "rename") == 0) {
        late("before");
        late(argv[2]);
    } else if (strcmp(play, "exec") == 0) {
        late("launcher");
        execv(argv[2], argv + 2);
    } else {
        return 2;
    }
    return 0;
}
