// search [SECONDS]: spends them in a std::find within a loop, and a tenth of a second elsewhere.
#include "burn.h"

#include <algorithm>
#include <vector>

static inline bool contains(const std::vector<int> &values, int wanted)
{
    return std::find(values.begin(), values.end(), wanted) != values.end(); // GUILTY
}

DISTINCT int count_present(const std::vector<int> &values, double seconds)
{
    int count = 0;
    FOR_SECONDS (seconds) {
        for (int wanted = 0; wanted < 20; wanted++)
            count += contains(values, wanted); // CALLS_CONTAINS
    }
    return count;
}

DISTINCT void untouched()
{
    burn(0.1);
}

DISTINCT int main(int argc, char **argv)
{
    double seconds = argc > 1 ? strtod(argv[1], nullptr) : 0.4;
    std::vector<int> values(20000, -argc);
    int count = count_present(values, seconds * 0.75); // HEAVY_CALL
    count += count_present(values, seconds * 0.25);    // LIGHT_CALL
    untouched();
    return count;
}
