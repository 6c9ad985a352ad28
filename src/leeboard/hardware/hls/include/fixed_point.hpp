// Fixed-point arithmetic on numbers of up to 127 bits.
#pragma once

#include "elements.hpp"

namespace leeboard {

// a * b / 2**SHIFT to the nearest, halves upwards.
template <unsigned SHIFT, class Number>
inline Number rounded_product(Number a, Number b) {
#pragma HLS inline
    return Number(Number(a * b) + Number(Number(1) << (SHIFT - 1))) >> SHIFT;
}

// 2**(START + STEPS) / divisor, for a divisor above 2**START; and 0 for any other.
template <unsigned START, unsigned STEPS, class Number>
inline Number reciprocal(Number divisor) {
#pragma HLS inline
    Number rest = Number(1) << START, found = 0;
    if (divisor <= rest) return 0;
    for (unsigned step = 0; step < STEPS; step++) {
#pragma HLS unroll
        rest = rest + rest;
        const bool fits = rest >= divisor;
        rest = fits ? Number(rest - divisor) : rest;
        found = found + found + fits;
    }
    return found;
}

// The whole part of the square root of a number of 2 * STEPS bits.
template <unsigned STEPS, class Number>
inline Number square_root(Number radicand) {
#pragma HLS inline
    Number rest = 0, found = 0;
    for (unsigned step = STEPS; step > 0; step--) {
#pragma HLS unroll
        const Number trial = 4 * found + 1;
        rest = 4 * rest + Number(Number(radicand >> (2 * step - 2)) & 3);
        const bool fits = rest >= trial;
        rest = fits ? Number(rest - trial) : rest;
        found = found + found + fits;
    }
    return found;
}

}  // namespace leeboard
