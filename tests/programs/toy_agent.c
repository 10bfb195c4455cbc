/* toy_agent SECONDS: announces generated code through libopagent, and runs each piece that long. */
#include "toy_jit.h"

#include "../../agent/opagent.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { THREADS = 4, LOADS_EACH = 500 };

static op_agent_t agent;

static void check(int result)
{
    if (result != 0)
        err(1, "libopagent");
}

/* The bytes are given from another place than where they run. */
static uint8_t *compile(const char *name, size_t slot)
{
    uint8_t *code = emit(slot);
    unsigned long start = (unsigned long)code;
    struct debug_line_info lines[] = {{start, 1, "script.toy"},
                                      {start + LOOP_OFFSET, 2, "script.toy"},
                                      {start + CALL_OFFSET, 3, "script.toy"}};
    check(op_write_native_code(agent, name, start, toy_code, sizeof toy_code));
    check(op_write_debug_line_info(agent, toy_code, 3, lines));
    return code;
}

static void *compile_many(void *first_slot)
{
    for (size_t i = 0; i < LOADS_EACH; i++)
        compile("cold", (size_t)first_slot + i);
    return NULL;
}

int main(int argc, char **argv)
{
    double seconds = argc > 1 ? strtod(argv[1], NULL) : 0;
    if (op_major_version() != 1 || op_unload_native_code(NULL, 0) != -1 || errno != EINVAL)
        errx(1, "this is not OProfile's interface");
    agent = op_open_agent();
    check(agent == NULL);
    reserve_arena(ARENA_SIZE);

    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, compile_many, (void *)((i + 1) * LOADS_EACH));
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);

    /* The child runs what it inherited, and then its own code at the same address. */
    compile("shared", 0);
    if (fork() == 0) {
        enter(ARENA, seconds);
        enter(compile("child", 0), seconds);
        return op_close_agent(agent);
    }
    int status;
    wait(&status);
    enter(ARENA, seconds);

    check(op_write_native_code(agent, "Ldemo/Toy;warm(I)V", (uintptr_t)emit(1), NULL,
                               sizeof toy_code));
    enter(ARENA + SLOT, seconds);
    check(op_unload_native_code(agent, (uintptr_t)ARENA + SLOT));
    enter(ARENA + SLOT, seconds);
    check(op_close_agent(agent));
    return status != 0;
}
