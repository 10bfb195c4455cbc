/* Allocates known amounts, each in a function of its own. The first argument chooses a scenario. */
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fenv.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef __clang__
#define SITE __attribute__((noinline))
#else
#define SITE __attribute__((noipa))
#endif
#define MB ((size_t)1000 * 1000)
#define PAGES(count) ((size_t)(count) << 16)

static char **arguments;

/* Keeps the compiler from leaving out an allocation, or making it a tail call. */
static inline void *use(void *block)
{
    __asm__ volatile("" : "+r"(block) : : "memory");
    return block;
}

static void *map(size_t size, int protection)
{
    return use(mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

SITE static void leak(size_t count, size_t size)
{
    for (size_t i = 0; i < count; i++)
        use(malloc(size)); /* the leak */
}

SITE static void churn(size_t count, size_t size)
{
    for (size_t i = 0; i < count; i++)
        free(use(malloc(size))); /* the churn */
}

SITE static void spike(size_t count, size_t size)
{
    void *last = NULL;
    for (size_t i = 0; i < count; i++) {
        void **block = use(malloc(size)); /* the spike */
        *block = last;
        last = block;
    }
    usleep(50000);
    while (last != NULL) {
        void *next = *(void **)last;
        free(last);
        last = next;
    }
}

/* Leaks blocks of 200 bytes, 200,000 unless a number is given, among 4 GB that is freed. Half of
 * them are live under a spike of 100 MB. */
static void run_leak(void)
{
    size_t count = arguments[0] != NULL ? strtoul(arguments[0], NULL, 10) : 200000;
    for (int round = 0; round < 100; round++) {
        if (round == 50)
            spike(100000, 1000);
        leak(count / 100, 200);
        churn(10000, 4000);
    }
}

SITE static void on_a_deep_stack(void)
{
    char room[600000];
    use(room);
    use(malloc(MB));
}

static void run_brief_blocks(void)
{
    churn(1000000, 100000);
}

/* Each of these leaves one block, whose size tells which it is. */
#define LEAVES(name, expression) \
    SITE static void name(void)  \
    {                            \
        use(expression);         \
    }

static inline void *aligned_by_posix(size_t size)
{
    void *block;
    return posix_memalign(&block, 256, size) == 0 ? block : NULL;
}

LEAVES(by_malloc, malloc(1001))
LEAVES(by_calloc, calloc(2, 501))
LEAVES(by_realloc, realloc(use(malloc(10)), 1003))
LEAVES(by_reallocarray, reallocarray(use(malloc(10)), 4, 251))
LEAVES(by_posix_memalign, aligned_by_posix(1005))
LEAVES(by_memalign, memalign(64, 1006))
LEAVES(by_valloc, valloc(1007))
LEAVES(by_aligned_alloc, aligned_alloc(16, 1008))

SITE static void by_failed_realloc(void)
{
    void *block = use(malloc(1009));
    volatile size_t too_much = SIZE_MAX / 2;
    if (realloc(block, too_much) != NULL || malloc(too_much) != NULL)
        abort();
}

SITE static void all_freed(void)
{
    free(use(realloc(use(calloc(1, 100)), 100000)));
    void (*free_with_size)(void *, size_t, int) = dlsym(RTLD_DEFAULT, "sdallocx");
    if (free_with_size != NULL)
        free_with_size(use(malloc(2000)), 2000, 0);
}

static void run_functions(void)
{
    by_malloc();
    by_calloc();
    by_realloc();
    by_reallocarray();
    by_posix_memalign();
    by_memalign();
    by_valloc();
    by_aligned_alloc();
    by_failed_realloc();
    all_freed();
}

LEAVES(map_whole, map(PAGES(10), PROT_READ | PROT_WRITE))
LEAVES(only_reserve, map(PAGES(1000), PROT_NONE))

SITE static void map_and_trim(void)
{
    char *start = map(PAGES(30), PROT_READ | PROT_WRITE);
    munmap(start + PAGES(10), PAGES(7));
    munmap(start + 1, PAGES(1)); /* fails */
    munmap(start, PAGES(3));
}

SITE static void map_and_grow(void)
{
    use(mremap(map(PAGES(1), PROT_READ | PROT_WRITE), PAGES(1), PAGES(40), MREMAP_MAYMOVE));
}

SITE static void map_and_replace(void)
{
    use(mmap(map(PAGES(50), PROT_READ | PROT_WRITE), PAGES(50), PROT_NONE,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0));
}

static void run_mappings(void)
{
    map_whole();
    only_reserve();
    map_and_trim();
    map_and_grow();
    map_and_replace();
}

enum { HANDED_OVER = 100000 };

SITE static void *produce(void *blocks)
{
    for (size_t i = 0; i < HANDED_OVER; i++)
        ((void **)blocks)[i] = malloc(300);
    return NULL;
}

SITE static void *consume(void *blocks)
{
    for (size_t i = 0; i < HANDED_OVER; i++)
        free(((void **)blocks)[i]);
    leak(10000, 500);
    return NULL;
}

static void run_threads(void)
{
    static void *blocks[2][HANDED_OVER];
    void *(*const steps[])(void *) = {produce, consume};
    for (int step = 0; step < 2; step++) {
        pthread_t threads[2];
        for (int i = 0; i < 2; i++)
            pthread_create(&threads[i], NULL, steps[step], blocks[i]);
        for (int i = 0; i < 2; i++)
            pthread_join(threads[i], NULL);
    }
}

LEAVES(in_child, malloc(30 * MB))
LEAVES(before_exec, malloc(7 * MB))
LEAVES(after_exec, malloc(5 * MB))

SITE static void *in_parent(void)
{
    return use(malloc(11 * MB));
}

/* Three children in a row, each of which frees its copy of the parent's block. */
static void run_family(void)
{
    void *inherited = in_parent();
    for (int i = 0; i < 3; i++) {
        if (fork() == 0) {
            free(inherited);
            if (i == 2) {
                before_exec();
                execl("/proc/self/exe", "heap", "execed", NULL);
            }
            in_child();
            _exit(0);
        }
        wait(NULL);
    }
}

static void await_cue(void)
{
    char cue;
    if (write(STDOUT_FILENO, "ready\n", 6) != 6 || read(STDIN_FILENO, &cue, 1) != 1)
        exit(1);
}

SITE static void *first_phase(void)
{
    return use(malloc(20 * MB));
}

LEAVES(second_phase, malloc(3 * MB))

/* It says "ready" after each of three phases, and waits for a byte. */
static void run_server(void)
{
    void *first = first_phase();
    await_cue();
    second_phase();
    await_cue();
    free(first);
    await_cue();
}

/* With a stack this deep, a few dozen samples fill a buffer. */
SITE static void churn_deeply(void)
{
    char room[400000];
    use(room);
    for (size_t size = 1; size < 100000 * MB; size += size / 20 + 1)
        munmap(map(size, PROT_READ), size);
}

/* Between two cues, it frees all that it holds, having had time to fill its buffer. */
static void run_flood(void)
{
    static void *blocks[HANDED_OVER];
    produce(blocks);
    leak(1, 9 * MB);
    await_cue();
    for (int round = 0; round < 100; round++)
        churn_deeply();
    for (size_t i = 0; i < HANDED_OVER; i++)
        free(blocks[i]);
    await_cue();
}

/* It goes on after a cue, and runs a child. */
static void run_survivor(void)
{
    await_cue();
    churn(1000000, 100);
    if (fork() == 0)
        execl("/proc/self/exe", "heap", "leak", NULL);
    int status;
    wait(&status);
    printf("done %d\n", status);
}

static volatile sig_atomic_t is_child;

/* The program is inside mmap() or munmap(), so the C library's malloc() is safe to call here. */
static void allocate_in_handler(int signal)
{
    static unsigned calls;
    (void)signal;
    free(use(malloc(100)));
    munmap(map(PAGES(1), PROT_READ), PAGES(1));
    if (++calls % 50 == 0 && fork() == 0)
        is_child = 1;
}

static void run_signals(void)
{
    sigaction(SIGALRM,
              &(struct sigaction){.sa_handler = allocate_in_handler, .sa_flags = SA_RESTART}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
    for (int i = 0; i < 100000 && !is_child; i++)
        munmap(map(PAGES(1 + i % 64), PROT_READ), PAGES(1 + i % 64));
    if (is_child)
        _exit(0);
    signal(SIGALRM, SIG_IGN);

    int children = 0, failures = 0;
    for (int status; wait(&status) > 0; children++)
        failures += status != 0;
    printf("%s children, %d failed\n", children > 0 ? "some" : "no", failures);
}

/* Prints all that a program might tell the library by. */
static void run_observer(void)
{
    printf("at the start: errno %d, dlerror %s\n", errno, dlerror() ?: "none");
    feclearexcept(FE_ALL_EXCEPT);
    int changed = 0, misaligned = 0;
    for (size_t size = 0; size < 20000; size++) {
        errno = EDOM;
        /* NOLINTNEXTLINE(clang-analyzer-optin.portability.UnixAPI): a size of 0 is tried too */
        void *block = use(malloc(size)), *aligned = use(memalign(512, size));
        misaligned += (uintptr_t)block % 16 != 0 || (uintptr_t)aligned % 512 != 0;
        free(use(realloc(block, size + 50)));
        free(aligned);
        changed += errno != EDOM;
    }
    volatile size_t too_much = SIZE_MAX / 2;
    int failure = calloc(too_much, 4) == NULL ? errno : 0;
    printf("errno changed %d, misaligned %d, failure %d, floating point %d\n", changed, misaligned,
           failure, fetestexcept(FE_ALL_EXCEPT));

    static const char *const lists[] = {"/proc/self/fd", "/proc/self/task"};
    for (size_t i = 0; i < 2; i++) {
        int count = 0;
        for (DIR *list = opendir(lists[i]); readdir(list) != NULL;)
            count++;
        printf("%s: %d\n", lists[i], count);
    }
    for (char **entry = environ; *entry != NULL; entry++) {
        if (strncmp(*entry, "LD_PRELOAD=", 11) != 0)
            puts(*entry);
    }
}

/* Writes noise over the start of each part of the memory that it shares with the recorder. */
static void run_vandal(void)
{
    leak(1, 9 * MB);
    usleep(100000);
    uint64_t *shared = NULL;
    FILE *maps = fopen("/proc/self/maps", "r");
    for (char line[500]; fgets(line, sizeof line, maps) != NULL;) {
        if (strstr(line, "opsis-heap") != NULL)
            shared = (uint64_t *)strtoul(line, NULL, 16);
    }
    if (shared == NULL)
        abort();
    srandom((unsigned)strtoul(arguments[0], NULL, 10));
    for (int i = 0; i < 64; i++)
        shared[i] = (uint64_t)random() << 33 ^ (uint64_t)random();
    usleep(100000);
    _exit(0);
}

/* With "held" as its last argument, it stops before any library's constructor has run. */
static void hold(int count, char **words)
{
    if (strcmp(words[count - 1], "held") == 0 && write(STDOUT_FILENO, "ready\n", 6) == 6)
        raise(SIGSTOP);
}
static
    __attribute__((section(".preinit_array"), used)) void (*const first_step)(int, char **) = hold;

static void run_idle(void)
{
    pause();
}

int main(int count, char **words)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {
        {"leak", run_leak},           {"brief", run_brief_blocks}, {"deep", on_a_deep_stack},
        {"functions", run_functions}, {"mappings", run_mappings},  {"threads", run_threads},
        {"family", run_family},       {"execed", after_exec},      {"server", run_server},
        {"flood", run_flood},         {"survivor", run_survivor},  {"signals", run_signals},
        {"observer", run_observer},   {"vandal", run_vandal},      {"idle", run_idle},
    };
    arguments = words + 2;
    for (size_t i = 0; count > 1 && i < sizeof scenarios / sizeof *scenarios; i++) {
        if (strcmp(words[1], scenarios[i].name) == 0) {
            scenarios[i].run();
            return 0;
        }
    }
    return 2;
}
