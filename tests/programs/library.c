/* A library that burns CPU in a private function, named by -DWORK. */
#include "burn.h"

#ifndef WORK
#define WORK work
#endif

DISTINCT static void WORK(void)
{
    burn(0.2);
}

DISTINCT void enter(void)
{
    WORK();
}
