/* stacks SHAPE: burns CPU at the end of a stack of that shape. */
#include "burn.h"

#include <alloca.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#ifndef SECONDS
#define SECONDS 0.25
#endif

DISTINCT void hot(void)
{
    burn(SECONDS);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
DISTINCT void descend(int depth)
{
    char frame[200];
    __asm__ volatile("" : : "r"(frame) : "memory");
    if (depth > 1)
        descend(depth - 1);
    else
        hot();
}

DISTINCT void recursive(void)
{
    descend(100);
}

DISTINCT void too_deep(void)
{
    descend(2000);
}

DISTINCT void wide(void)
{
    char frame[128 << 10];
    memset(frame, 1, sizeof frame);
    __asm__ volatile("" : : "r"(frame) : "memory");
    hot();
}

DISTINCT void vforks(void)
{
    __asm__ volatile("" : : "r"(alloca((size_t)getpid() % 64 + 1)) : "memory");
    FOR_SECONDS (SECONDS) {
        if (vfork() == 0) /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
            _exit(0);
        wait(NULL);
    }
}

DISTINCT void handler(int signal)
{
    (void)signal;
    hot(); /* NOLINT(bugprone-signal-handler,cert-sig30-c) */
}

DISTINCT void signalled(void)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler}, NULL);
    raise(SIGUSR1);
}

DISTINCT void other_stack(void)
{
    static char memory[1 << 16];
    sigaltstack(&(stack_t){.ss_sp = memory, .ss_size = sizeof memory}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);
    raise(SIGUSR1);
}

DISTINCT void in_coroutine(void)
{
    hot();
}

DISTINCT void coroutine(void)
{
#ifdef __GLIBC__
    static char memory[1 << 16];
    ucontext_t here, there;
    getcontext(&there);
    there.uc_stack = (stack_t){.ss_sp = memory, .ss_size = sizeof memory};
    there.uc_link = &here;
    makecontext(&there, in_coroutine, 0);
    swapcontext(&here, &there);
#endif
}

DISTINCT void *in_thread(void *unused)
{
    hot();
    return unused;
}

DISTINCT void threaded(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, in_thread, NULL);
    pthread_join(thread, NULL);
}

DISTINCT void realigned(void)
{
    char aligned[64] __attribute__((aligned(64)));
    __asm__ volatile("" : : "r"(aligned), "r"(alloca((size_t)getpid() % 64 + 1)) : "memory");
    hot();
}

DISTINCT __attribute__((noreturn)) void never_returns(void)
{
    hot();
    exit(0);
}

DISTINCT void last_call(void)
{
    never_returns();
}

DISTINCT int compare(const void *a, const void *b)
{
    hot();
    return a < b;
}

DISTINCT void callback(void)
{
    int pair[2] = {0};
    qsort(pair, 2, sizeof pair[0], compare);
}

DISTINCT void clocks(void)
{
    struct timespec now;
    FOR_SECONDS (SECONDS) {
        for (int i = 0; i < 10000; i++)
            clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    }
}

DISTINCT void reads(void)
{
    static char buffer[1 << 20];
    int fd = open("/dev/zero", O_RDONLY);
    FOR_SECONDS (SECONDS) {
        if (read(fd, buffer, sizeof buffer) <= 0)
            abort();
    }
}

DISTINCT void faults(void)
{
    enum { PAGES = 3000 };
    size_t page = (size_t)getpagesize();
    volatile char *memory =
        mmap(NULL, PAGES * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise((void *)memory, PAGES * page, MADV_NOHUGEPAGE);
    for (size_t i = 0; i < PAGES; i++)
        memory[i * page] = 1;
}

/* Code that keeps no frame and has no unwind tables: dec %rdi; jnz back; ret. */
DISTINCT void generated(void)
{
    static const unsigned char code[] = {0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3};
    void *memory =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(memory, code, sizeof code);
    FOR_SECONDS (SECONDS)
        ((void (*)(long))memory)(1000000);
}

DISTINCT int main(int argc, char **argv)
{
    /* clang-format off */
#define SHAPE(name) {#name, name}
    /* clang-format on */
    static const struct {
        const char *name;
        void (*run)(void);
    } shapes[] = {
        SHAPE(recursive), SHAPE(too_deep), SHAPE(signalled), SHAPE(other_stack), SHAPE(realigned),
        SHAPE(last_call), SHAPE(callback), SHAPE(clocks),    SHAPE(reads),       SHAPE(faults),
        SHAPE(generated), SHAPE(wide),     SHAPE(vforks),    SHAPE(coroutine),   SHAPE(threaded),
    };
    for (size_t i = 0; argc == 2 && i < sizeof shapes / sizeof shapes[0]; i++) {
        if (strcmp(argv[1], shapes[i].name) == 0) {
            shapes[i].run();
            return 0;
        }
    }
    return 2;
}
