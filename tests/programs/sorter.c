/* Spends its time in qsort, whose work is done by private functions of libc. */
#include "burn.h"

DISTINCT static int compare(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

DISTINCT int main(void)
{
    static int values[20000];
    FOR_SECONDS (0.15) {
        for (int i = 0; i < 20000; i++)
            values[i] = i * 7919 % 20011;
        qsort(values, 20000, sizeof *values, compare);
    }
    return 0;
}
