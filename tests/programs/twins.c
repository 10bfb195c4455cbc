/* Two functions with the same code, for a linker to fold. Only the second runs. */
#include "burn.h"

DISTINCT void never_called(void)
{
    spin(100000000);
}

DISTINCT void called(void)
{
    spin(100000000);
}

DISTINCT int main(int argc, char **argv)
{
    (void)argv;
    if (argc > 1)
        never_called();
    called();
    return 0;
}
