/* Uses a second of CPU time in one function, beside -DCOUNT others that never run. Each of those
 * has a long name and a long entry in the unwind tables. */
#include "burn.h"

#define QUOTED(text) #text
#define VALUE_OF(macro) QUOTED(macro)

#ifndef COUNT
#define COUNT 1
#endif

/* clang-format off */
/* 30 bytes of call frame instructions, which remember the state and restore it. */
#define PADDING "\\n\\v\\n\\v\\n\\v\\n\\v\\n\\v\\n\\v\\n\\v\\n\\v\\n\\v\\n\\v\\n\\v\\n\\v\\n\\v\\n\\v\\n\\v"
#define WORDS "as_long_as_the_names_that_templates_and_generics_are_given_"

/* The assembler replaces \@ with a number that is new each time. The unwind tables are written as
 * data, since assembling this much from .cfi directives is slow. */
__asm__(".pushsection .eh_frame, \"a\"\n"
        "    .long 20, 0\n"
        "    .byte 1, 'z', 'R', 0, 1, 0x78, 16, 1, 0x1b\n" /* addresses are relative, of 4 bytes */
        "    .fill 7, 1, 0\n"
        ".popsection\n"
        ".set .Lto_cie, 28\n" /* from the second word of the next FDE back to that CIE */

        ".macro define_function name\n"
        "    .pushsection .text\n"
        "    .type \\name\\@, %function\n"
        "\\name\\@:\n"
        "    .long 0\n"
        "    .size \\name\\@, 4\n"
        "    .section .eh_frame\n"
        "    .long 196, .Lto_cie, \\name\\@ - ., 4, 0\n"
        "    .set .Lto_cie, .Lto_cie + 200\n"
        "    .ascii \"" PADDING PADDING PADDING PADDING PADDING PADDING "\"\n"
        "    .popsection\n"
        ".endm\n"

        ".rept " VALUE_OF(COUNT) "\n"
        "    define_function " WORDS WORDS WORDS "\n"
        ".endr\n");
/* clang-format on */

DISTINCT static void needle(void)
{
    burn(1);
}

DISTINCT int main(void)
{
    needle();
    return 0;
}
