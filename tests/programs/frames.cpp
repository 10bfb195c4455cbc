// Frames that are easy to confuse: a template's method, overloads, two static functions of one name
// (it is compiled twice, once with -DSECOND_UNIT), inlined functions of one name, recursion,
// and a call that hides in a library.
#include "burn.h"

#include <cstring>
#include <vector>

static DISTINCT void helper()
{
    burn(0.03);
}

#ifdef SECOND_UNIT
void second_unit()
{
    helper();
}
#else
void second_unit();

namespace geo
{
template <typename T> struct Grid {
    DISTINCT void smooth(const std::vector<T> &)
    {
        burn(0.04);
    }
};
} // namespace geo

DISTINCT void add(int)
{
    burn(0.03);
}

DISTINCT void add(bool)
{
    burn(0.03);
}

namespace
{
struct Parser {
    static inline __attribute__((always_inline)) void run()
    {
        burn(0.04);
    }
};

struct Writer {
    static inline __attribute__((always_inline)) void run()
    {
        burn(0.02);
    }
};
} // namespace

struct Job {
    DISTINCT static void run()
    {
        Parser::run();
        Writer::run();
    }
};

// NOLINTNEXTLINE(misc-no-recursion): the compiler inlines it into itself
long fib(int n)
{
    return n < 2 ? n : fib(n - 1) + fib(n - 2);
}

DISTINCT void clear(std::vector<char> &buffer)
{
    spin(2000);
    std::memset(buffer.data(), 1, buffer.size()); // CLEARS
}

DISTINCT void only_calls(std::vector<char> &buffer)
{
    clear(buffer); // CALLS_CLEAR
}

DISTINCT int main(int argc, char **)
{
    geo::Grid<float>().smooth({});
    geo::Grid<double>().smooth({});
    add(1);
    add(true);
    helper();
    second_unit();
    Job::run();

    volatile int depth = 24 + argc;
    volatile long result = 0;
    FOR_SECONDS (0.1)
        result = fib(depth);

    std::vector<char> buffer(1 << 20);
    FOR_SECONDS (0.2)
        only_calls(buffer);
    return result < 0;
}
#endif
