/* toy_jit MODE: runs generated code, and announces it in ./jit-PID.dump or /tmp/perf-PID.map. */
#include "toy_jit.h"

#include <elf.h>
#include <stdio.h>
#include <unistd.h>
#include <x86intrin.h>

static const double turn_seconds = 0.15;
static FILE *dump;
static int counts_ticks, is_buffered;

#define PUT(type, ...) fwrite((type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}), 1, dump)

static void open_dump(void)
{
    char path[32];
    snprintf(path, sizeof path, "jit-%d.dump", getpid());
    dump = fopen(path, "w+");
    if (dump == NULL ||
        mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0) == MAP_FAILED)
        err(1, "%s", path);
    PUT(uint32_t, 0x4A695444, 1, 40, EM_X86_64, 0, getpid());
    PUT(uint64_t, 0, counts_ticks);
}

static void begin_record(uint32_t type, size_t body_size)
{
    if (dump == NULL)
        open_dump();
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    PUT(uint32_t, type, 16 + body_size);
    PUT(uint64_t, counts_ticks ? __rdtsc() : now.tv_sec * UINT64_C(1000000000) + now.tv_nsec);
}

static void log_lines(uintptr_t address)
{
    static const char file[] = "script.toy";
    const unsigned offsets[] = {0, LOOP_OFFSET, CALL_OFFSET};
    begin_record(2, 16 + 3 * (16 + sizeof file));
    PUT(uint64_t, address, 3);
    for (unsigned i = 0; i < 3; i++) {
        PUT(uint64_t, address + offsets[i]);
        PUT(uint32_t, i + 1, 0);
        fwrite(file, sizeof file, 1, dump);
    }
}

static uint8_t *compile(const char *name, size_t slot, uint64_t index)
{
    uint8_t *code = emit(slot);
    log_lines((uintptr_t)code);
    begin_record(0, 40 + strlen(name) + 1 + sizeof toy_code);
    PUT(uint32_t, getpid(), getpid());
    PUT(uint64_t, (uintptr_t)code, (uintptr_t)code, sizeof toy_code, index);
    fwrite(name, strlen(name) + 1, 1, dump);
    fwrite(code, sizeof toy_code, 1, dump);
    if (!is_buffered)
        fflush(dump);
    return code;
}

static uint8_t *move(const uint8_t *old, size_t slot, uint64_t index)
{
    uint8_t *code = emit(slot);
    begin_record(1, 48);
    PUT(uint32_t, getpid(), getpid());
    PUT(uint64_t, (uintptr_t)code, (uintptr_t)old, (uintptr_t)code, sizeof toy_code, index);
    if (!is_buffered)
        fflush(dump);
    return code;
}

static void write_map(const char *text)
{
    char path[32];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    if (map == NULL || fputs(text, map) < 0 || fclose(map) != 0)
        err(1, "%s", path);
}

/* "second" runs for twice as long as "first". */
static void reuse(void)
{
    enter(compile("first", 0, 1), turn_seconds);
    enter(compile("second", 0, 2), turn_seconds);
    enter(move(ARENA, 1, 2), turn_seconds);
}

static void reuse_with_ticks(void)
{
    counts_ticks = 1;
    reuse();
}

/* Nothing reaches the file until the process exits. */
static void reuse_with_buffer(void)
{
    is_buffered = 1;
    reuse();
}

/* The kernel reports the function's page again, as part of a larger mapping. */
static void remap(void)
{
    enter(compile("first", 0, 1), turn_seconds / 3);
    protect(ARENA + PAGE, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC);
    enter(ARENA, turn_seconds / 3);
    protect(ARENA, 2 * PAGE, PROT_READ | PROT_WRITE);
    protect(ARENA, 2 * PAGE, PROT_READ | PROT_EXEC);
    enter(ARENA, turn_seconds / 3);
}

static void unlinked(void)
{
    char path[32];
    snprintf(path, sizeof path, "jit-%d.dump", getpid());
    enter(compile("first", 0, 1), turn_seconds);
    unlink(path);
    enter(compile("second", 0, 2), 2 * turn_seconds);
}

static void huge(void)
{
    protect(ARENA, ARENA_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC);
    is_buffered = 1;
    for (unsigned i = 0; i < 200000; i++) {
        char name[32];
        snprintf(name, sizeof name, "function_%u", i);
        compile(name, i, i);
    }
    fflush(dump);
    enter(ARENA + 123456 * SLOT, turn_seconds);
}

static void truncated(void)
{
    enter(compile("first", 0, 1), turn_seconds);
    if (ftruncate(fileno(dump), 0) != 0)
        err(1, "ftruncate");
    enter(ARENA, turn_seconds);
}

/* A terabyte of zeros follows the load. */
static void damaged(void)
{
    compile("first", 0, 1);
    if (ftruncate(fileno(dump), INT64_C(1) << 40) != 0)
        err(1, "ftruncate");
    enter(ARENA, turn_seconds);
}

static void map(void)
{
    write_map("20000000 11 stale\n20000000 11 first\n");
    enter(emit(0), turn_seconds);
}

static void map_at_exit(void)
{
    enter(emit(0), turn_seconds);
    write_map("0x0000000020000000 0x0000000000000011 void A.b(int, int)\r\n20000000 1");
}

static void silent(void)
{
    enter(emit(0), turn_seconds);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } modes[] = {
        {"reuse", reuse},
        {"ticks", reuse_with_ticks},
        {"buffered", reuse_with_buffer},
        {"remap", remap},
        {"huge", huge},
        {"truncated", truncated},
        {"damaged", damaged},
        {"map", map},
        {"map-at-exit", map_at_exit},
        {"unlinked", unlinked},
        {"silent", silent},
    };
    reserve_arena(PAGE);
    for (size_t i = 0; argc == 2 && i < sizeof modes / sizeof *modes; i++) {
        if (strcmp(argv[1], modes[i].name) == 0) {
            modes[i].run();
            return 0;
        }
    }
    errx(2, "no such mode");
}
