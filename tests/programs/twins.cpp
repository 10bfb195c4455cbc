// One line in two functions, which run for as many seconds as the arguments say.
#include "burn.h"

#include <cstdlib>

template <int N> __attribute__((noinline)) static void twin(double seconds)
{
    FOR_SECONDS (seconds)
        for (volatile int turn = N; turn < 100000; turn = turn + 1) {
        }
}

int main(int, char **argv)
{
    twin<0>(std::strtod(argv[1], nullptr));
    twin<1>(std::strtod(argv[2], nullptr));
}
