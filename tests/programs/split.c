/* split SECONDS: divides its CPU time 60:30:10. */
#include "burn.h"

DISTINCT void sixty(double seconds)
{
    burn(seconds * 0.6);
}

DISTINCT void thirty(double seconds)
{
    burn(seconds * 0.3);
}

DISTINCT static void ten(double seconds)
{
    burn(seconds * 0.1);
}

DISTINCT void outer(double seconds)
{
    sixty(seconds);
    thirty(seconds);
}

DISTINCT int main(int argc, char **argv)
{
    double seconds = argc > 1 ? strtod(argv[1], NULL) : 0.3;
    outer(seconds);
    ten(seconds);
    return 0;
}
