// From PE values to an output beat, through thresholds or as they are.
#pragma once

#include "rom.hpp"

namespace leeboard {

struct NoThresholds {};

template <class C, class Number>
inline Beat<typename C::Output, C::PE> activate(const Number (&values)[C::PE], unsigned,
                                                NoThresholds) {
#pragma HLS inline
    Beat<typename C::Output, C::PE> beat = 0;
    for (unsigned pe = 0; pe < C::PE; pe++) {
#pragma HLS unroll
        set_lane<typename C::Output>(beat, pe, values[pe]);
    }
    return beat;
}

// BIAS plus the number of thresholds that each value reaches. They are sorted, so a binary search
// finds it with one comparator for each bit of the count.
template <class C, class Number, unsigned SIZE>
inline Beat<typename C::Output, C::PE> activate(const Number (&values)[C::PE], unsigned fold,
                                                const Word (&thresholds)[SIZE]) {
#pragma HLS inline
    constexpr unsigned SETS = C::PER_CHANNEL ? C::PE : 1;
    constexpr unsigned FIRST_JUMP = power_of_two_within(C::STEPS);
    const Row<typename C::Threshold, SETS * C::STEPS> row(thresholds, C::PER_CHANNEL ? fold : 0);
    Beat<typename C::Output, C::PE> beat = 0;
    for (unsigned pe = 0; pe < C::PE; pe++) {
#pragma HLS unroll
        const unsigned first = pe % SETS * C::STEPS;
        unsigned count = 0;
        for (unsigned jump = FIRST_JUMP; jump > 0; jump /= 2) {
#pragma HLS unroll
            const unsigned probe = count + jump <= C::STEPS ? count + jump : C::STEPS;
            count = values[pe] >= row[first + probe - 1] ? probe : count;
        }
        set_lane<typename C::Output>(beat, pe, C::BIAS + count);
    }
    return beat;
}

}  // namespace leeboard
