/* Moves between stacks as OCaml 5 does, with the same unwind rules: from C to a stack on the heap,
 * from there to a fiber's, and from there back to C's. For x86-64. */
#include "burn.h"

enum { STACK_WORDS = 1 << 14 };

#ifdef FRAME_POINTERS
#define SET_FRAME_POINTER "mov %rsp, %rbp\n"
#else
#define SET_FRAME_POINTER ""
#endif

#define BEGIN(name) \
    ".text\n.type " #name ", @function\n" #name ":\n.cfi_startproc\n.cfi_signal_frame\n"
#define END(name) ".cfi_endproc\n.size " #name ", . - " #name "\n"

/* Each calls `function` on the stack that ends at `top`. */
void start_program(void (*function)(void), void **top);
void run_stack(void (*function)(void), void **top);
void c_call(void (*function)(void), void **top);

void *c_stack_pointer;
static void **program_stack, **fiber_stack;

/* clang-format off */
__asm__(BEGIN(start_program)
        "push %rbp\n"
        ".cfi_def_cfa_offset 16\n"
        ".cfi_offset %rbp, -16\n"
        "mov %rsp, c_stack_pointer(%rip)\n"
        "mov %rsp, -16(%rsi)\n"
        "lea -32(%rsi), %rsp\n"
        ".cfi_escape 0x0f, 5, 0x77, 16, 0x06, 0x23, 16\n" /* CFA = *(rsp + 16) + 16 */
        "call *%rdi\n"
        "mov 16(%rsp), %rsp\n"
        ".cfi_def_cfa %rsp, 16\n"
        "pop %rbp\n"
        ".cfi_def_cfa_offset 8\n"
        "ret\n"
        END(start_program)

        BEGIN(run_stack)
        "push %rbp\n"
        ".cfi_def_cfa_offset 16\n"
        ".cfi_offset %rbp, -16\n"
        SET_FRAME_POINTER
        "mov %rsp, saved_sp(%rip)\n"
        "lea saved_sp(%rip), %rax\n"
        "mov %rax, -8(%rsi)\n"
        "lea -16(%rsi), %rsp\n"
        ".cfi_escape 0x0f, 8, 0x77, 8, 0x06, 0x23, 0, 0x06, 0x23, 16\n" /* **(rsp + 8) + 16 */
        "call *%rdi\n"
        "mov saved_sp(%rip), %rsp\n"
        ".cfi_def_cfa %rsp, 16\n"
        "pop %rbp\n"
        ".cfi_def_cfa_offset 8\n"
        "ret\n"
        END(run_stack)

        BEGIN(c_call)
        "push %rbp\n"
        ".cfi_def_cfa_offset 16\n"
        ".cfi_offset %rbp, -16\n"
        SET_FRAME_POINTER
        "mov %rsp, -8(%rsi)\n"
        "lea -16(%rsi), %rsp\n"
        ".cfi_escape 0x0f, 5, 0x77, 8, 0x06, 0x23, 16\n" /* CFA = *(rsp + 8) + 16 */
        "call *%rdi\n"
        "mov 8(%rsp), %rsp\n"
        ".cfi_def_cfa %rsp, 16\n"
        "pop %rbp\n"
        ".cfi_def_cfa_offset 8\n"
        "ret\n"
        END(c_call)

        ".lcomm saved_sp, 8\n");
/* clang-format on */

DISTINCT void hot(void)
{
    burn(0.3);
}

DISTINCT void in_c(void)
{
    hot();
}

DISTINCT void in_fiber(void) __asm__("camlProg.in_fiber_392");
DISTINCT void in_fiber(void)
{
    hot();
    c_call(in_c, c_stack_pointer);
}

DISTINCT void handler(void) __asm__("camlProg__handler_397");
DISTINCT void handler(void)
{
    hot();
    run_stack(in_fiber, fiber_stack + STACK_WORDS);
}

DISTINCT void start_up(void)
{
    start_program(handler, program_stack + STACK_WORDS);
}

int main(void)
{
    program_stack = calloc(STACK_WORDS, sizeof *program_stack);
    fiber_stack = calloc(STACK_WORDS, sizeof *fiber_stack);
    start_up();
    return 0;
}
