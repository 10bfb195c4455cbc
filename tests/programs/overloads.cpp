// Burns CPU 2:1 in two functions of one name.
#include "burn.h"

namespace shop
{
template <typename T> struct Till {
    DISTINCT void add(int)
    {
        burn(0.2);
    }

    DISTINCT void add(bool)
    {
        burn(0.1);
    }
};
} // namespace shop

int main()
{
    shop::Till<long> till;
    till.add(1);
    till.add(true);
}
