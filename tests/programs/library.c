/* A library that burns CPU in a private function, named by -DWORK. */
#include "burn.h"

#ifndef WORK
#define WORK work
#endif

#ifndef SECONDS
#define SECONDS 0.2
#endif

#ifndef FRAME
#define FRAME 8
#endif

DISTINCT static void WORK(void)
{
    char frame[FRAME];
    __asm__ volatile("" : : "r"(frame) : "memory");
    burn(SECONDS);
}

DISTINCT void enter(void)
{
    WORK();
}
