/* Subtraction of unsigned numbers that stops at 0. */
#pragma once

#include <stdint.h>

static inline uint64_t excess_of(uint64_t amount, uint64_t limit)
{
    return amount > limit ? amount - limit : 0;
}
