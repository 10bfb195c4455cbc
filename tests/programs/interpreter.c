/* Spins in an interpreter that, like LuaJIT's, has one unwind rule for its main loop and for the
 * subroutine that the loop calls. For x86-64. */
#include "burn.h"

void interpret(unsigned long rounds);

__asm__(".text\n"
        ".type interpret, @function\n"
        "interpret:\n"
        "    .cfi_startproc\n"
        "    .cfi_def_cfa_offset 48\n"
        "    .cfi_offset %rbp, -16\n"
        "    push %rbp\n"
        "    sub $32, %rsp\n"
        "    lea 1f(%rip), %rbp\n"
        "    jmp *%rbp\n"
        "1:  pause\n"
        "    call 3f\n"
        "    dec %rdi\n"
        "    jz 2f\n"
        "    jmp *%rbp\n"
        "2:  add $32, %rsp\n"
        "    pop %rbp\n"
        "    ret\n"
        "3:  pause\n"
        "    push %rbx\n"
        "    pause\n"
        "    pop %rbx\n"
        "    ret\n"
        "    .cfi_endproc\n"
        ".size interpret, . - interpret\n");

int main(void)
{
    FOR_SECONDS (0.5) {
        for (int i = 0; i < 1000; i++)
            interpret(5);
    }
    return 0;
}
