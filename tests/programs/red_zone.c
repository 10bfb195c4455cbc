/* Spins in a function that keeps the way to its caller below the stack pointer, as OpenSSL's SHA-2
 * does. */
#include "burn.h"

void spin_below(unsigned long rounds);

__asm__(".text\n"
        ".type spin_below, @function\n"
        "spin_below:\n"
        "    .cfi_startproc\n"
        "    mov %rsp, -8(%rsp)\n"
        "    .cfi_escape 0x0f, 5, 0x77, 0x78, 0x06, 0x23, 8\n" /* CFA = *(rsp - 8) + 8 */
        "1:  dec %rdi\n"
        "    jnz 1b\n"
        "    ret\n"
        "    .cfi_endproc\n"
        ".size spin_below, . - spin_below\n");

int main(void)
{
    FOR_SECONDS (1)
        spin_below(1000000);
    return 0;
}
