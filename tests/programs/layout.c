/* Has its hot code in a second executable segment, whose file offset lies within the memory of a
 * large .bss. Link it with -Wl,--section-start=.far=0x20000000. */
#include "burn.h"

char large[64 << 20];

__attribute__((section(".far"))) DISTINCT void far(void)
{
    burn(0.1);
}

DISTINCT int main(void)
{
    far();
    return large[0];
}
