/* Runs a fiber, on a stack full of junk, in one of the ways that libraries do. It spends its time
 * partly in hot() and partly in switching. For x86-64. */
#include "burn.h"

#include <string.h>
#include <ucontext.h>

#ifndef DEPTH
#define DEPTH 0
#endif

enum { STACK_WORDS = 1 << 16, TOP = STACK_WORDS - 1024, SAVED_REGISTERS = 6 };

static void *stack[STACK_WORDS] __attribute__((aligned(16)));
static void *home_sp, *away_sp, *junk;
static ucontext_t home, away;
static void (*switch_stacks)(void **from, void *to);

#ifdef EMPTY_RULES
#define BEGIN_RULES ".cfi_startproc\n"
#define END_RULES ".cfi_endproc\n"
#else
#define BEGIN_RULES ""
#define END_RULES ""
#endif

#define FUNCTION(name, code)                                                                  \
    __asm__(".text\n.type " #name ", @function\n" #name ":\n" BEGIN_RULES code "\n" END_RULES \
            ".size " #name ", . - " #name "\n")

#define SAVE "push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15; mov %rsp, (%rdi);"
#define RESTORE "mov %rsi, %rsp; pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp;"

void switch_by_return(void **from, void *to), switch_by_jump(void **from, void *to);
void calls_entry(void), jumps_to_entry(void), entry_returned(void);

FUNCTION(switch_by_return, SAVE RESTORE "ret");
FUNCTION(switch_by_jump, SAVE RESTORE "pop %rcx; pause; jmp *%rcx");
FUNCTION(calls_entry, "call *%r12; ud2");

/* As Boost.Context does it: the entry returns into the middle of a function. */
FUNCTION(jumps_to_entry, "push %rbp; jmp *%r12; .fill 8, 1, 0xcc; entry_returned: ud2");

static DISTINCT void note_junk(void)
{
    junk = __builtin_return_address(0);
}

/* The junk is a true return address in this function, as on a stack that was used before. */
DISTINCT void decoy(void)
{
    note_junk();
}

DISTINCT void hot(void)
{
    spin(20);
}

static void yield(void)
{
    if (switch_stacks != NULL)
        switch_stacks(&away_sp, home_sp);
    else
        swapcontext(&away, &home);
}

/* Its frame has a word that it never writes. */
DISTINCT void body(int depth) /* NOLINT(misc-no-recursion) */
{
    volatile char room[DEPTH > 0 ? 1000 : 1];
    room[0] = 0;
    if (depth > 0)
        body(depth - 1);
    while (room[0] == 0) {
        hot();
        yield();
    }
}

DISTINCT void entry(void)
{
    body(DEPTH);
}

/* The compiler's rules for this function know nothing of the switch. */
DISTINCT void starts_inline(void)
{
    __asm__ volatile("mov %0, %%rsp; call *%1; ud2" : : "r"(&stack[TOP]), "r"(entry) : "rbx");
    __builtin_unreachable();
}

/* Lays out the stack as if the fiber had switched away, and was to go on at `resume`. */
static void prepare(void **top, void (*resume)(void))
{
    enum { RBP = 1, R12 = 3 }; /* in the order of their pushes */
    top[0] = (void *)resume;
    top[-R12] = (void *)entry;
    top[-RBP] = (void *)entry_returned;
    away_sp = top - SAVED_REGISTERS;
}

int main(int argc, char **argv)
{
    const char *start = argc > 1 ? argv[1] : "";
    decoy();
    for (size_t i = 0; i < STACK_WORDS; i++)
        stack[i] = junk;

    switch_stacks = strcmp(start, "jump") == 0 ? switch_by_jump : switch_by_return;
    if (strcmp(start, "makecontext") == 0) {
        switch_stacks = NULL;
        getcontext(&away);
        away.uc_stack = (stack_t){.ss_sp = stack, .ss_size = TOP * sizeof *stack};
        makecontext(&away, entry, 0);
    } else if (strcmp(start, "call") == 0) {
        prepare(&stack[TOP - 1], calls_entry);
    } else if (strcmp(start, "jump") == 0) {
        prepare(&stack[TOP - 1], jumps_to_entry);
    } else if (strcmp(start, "inline") == 0) {
        prepare(&stack[STACK_WORDS - 2], starts_inline);
    } else {
        stack[TOP - 1] = (void *)strtoull(start, NULL, 16);
        prepare(&stack[TOP - 2], entry);
    }

    FOR_SECONDS (0.3) {
        for (int i = 0; i < 2000; i++) {
            if (switch_stacks != NULL)
                switch_stacks(&home_sp, away_sp);
            else
                swapcontext(&home, &away);
        }
    }
    return 0;
}
