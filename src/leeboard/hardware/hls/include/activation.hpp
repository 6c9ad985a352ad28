// From PE values to an output beat, as they are, through thresholds or through a requantiser.
#pragma once

#include "rom.hpp"

namespace leeboard {

template <class C, class Number>
inline Beat<typename C::Output, C::PE> activate(const Number (&values)[C::PE], unsigned) {
#pragma HLS inline
    Beat<typename C::Output, C::PE> beat = 0;
    for (unsigned pe = 0; pe < C::PE; pe++) {
#pragma HLS unroll
        set_lane<typename C::Output>(beat, pe, values[pe]);
    }
    return beat;
}

// BIAS plus the number of thresholds that each value reaches. They are sorted, so a binary search
// finds it with one comparator for each bit of the count. The thresholds of a beat are one row of
// their memory, unless that would be too long, and each is read BY_ADDRESS.
template <class C, class Number, unsigned SIZE>
inline Beat<typename C::Output, C::PE> activate(const Number (&values)[C::PE], unsigned fold,
                                                const Word (&thresholds)[SIZE]) {
#pragma HLS inline
    constexpr unsigned SETS = C::PER_CHANNEL ? C::PE : 1;
    constexpr unsigned FIRST_JUMP = power_of_two_within(C::STEPS);
    using Threshold = typename C::Threshold;
    const Row<Threshold, C::BY_ADDRESS ? 1 : SETS * C::STEPS> row(thresholds,
                                                                  C::PER_CHANNEL ? fold : 0);
    Beat<typename C::Output, C::PE> beat = 0;
    for (unsigned pe = 0; pe < C::PE; pe++) {
#pragma HLS unroll
        const unsigned first = pe % SETS * C::STEPS;
        unsigned count = 0;
        for (unsigned jump = FIRST_JUMP; jump > 0; jump /= 2) {
#pragma HLS unroll
            const unsigned probe = count + jump <= C::STEPS ? count + jump : C::STEPS;
            const auto threshold = C::BY_ADDRESS ? Row<Threshold, 1>(thresholds, probe - 1)[0]
                                                 : row[first + probe - 1];
            count = values[pe] >= threshold ? probe : count;
        }
        set_lane<typename C::Output>(beat, pe, C::BIAS + count);
    }
    return beat;
}

// ((value * multiplier + addend) >> SHIFT) + carry + BIAS, clipped. The carry makes the rounding
// mode. It is the bit of CARRIES that is picked by whether the dropped bits are all ones, whether
// the rest is negative, and whether it is odd.
template <class C, class Number, unsigned MULTIPLIERS, unsigned ADDENDS, unsigned LIMITS>
inline Beat<typename C::Output, C::PE> activate(const Number (&values)[C::PE], unsigned fold,
                                                const Word (&multipliers)[MULTIPLIERS],
                                                const Word (&addends)[ADDENDS],
                                                const Word (&lows)[LIMITS],
                                                const Word (&highs)[LIMITS]) {
#pragma HLS inline
    using Output = typename C::Output;
    using Sum = ap_int<C::SUM_BITS>;
    const unsigned set = C::SETS > 1 ? fold : 0;
    const Row<typename C::Factor, C::PE> multiplier(multipliers, set);
    using Part = typename C::Addend;
    const Row<Part, C::PE * C::ADDEND_PARTS> parts(addends, set);
    const Row<Output, C::PE> low(lows, set), high(highs, set);
    Beat<Output, C::PE> beat = 0;
    for (unsigned pe = 0; pe < C::PE; pe++) {
#pragma HLS unroll
        // An addend of more than 64 bits is stored in two halves, the lower first.
        Sum addend = parts[(pe + 1) * C::ADDEND_PARTS - 1];
        if (C::ADDEND_PARTS > 1) {
            const Sum lower = ap_uint<Part::BITS>(parts[pe * C::ADDEND_PARTS]);
            addend = Sum(addend * Sum(Sum(1) << Part::BITS)) + lower;
        }
        const Sum sum = Sum(values[pe]) * Sum(multiplier[pe]) + addend;
        const Sum kept = sum >> C::SHIFT;
        const bool ones = Sum(Sum(sum + 1) >> C::SHIFT) != kept;
        const bool negative = kept < 0, odd = kept & 1;
        const int carry = C::CARRIES >> (4 * ones + 2 * negative + odd) & 1;
        const Sum level = kept + carry + Sum(C::BIAS), least = low[pe], most = high[pe];
        set_lane<Output>(beat, pe, Value<Output>(level < least ? least : level > most ? most : level));
    }
    return beat;
}

// An activation that stands alone.
template <class C, class... Constants>
void activate_stream(Stream<typename C::Input, C::PE> &in, Stream<typename C::Output, C::PE> &out,
                     const Constants &...constants) {
    for (unsigned vector = 0; vector < C::VECTORS; vector++) {
        for (unsigned fold = 0; fold < C::CHANNELS / C::PE; fold++) {
#pragma HLS pipeline II=1 style=flp
            const auto beat = in.read();
            Value<typename C::Input> values[C::PE];
#pragma HLS array_partition variable=values type=complete
            for (unsigned pe = 0; pe < C::PE; pe++) {
#pragma HLS unroll
                values[pe] = get_lane<typename C::Input>(beat, pe);
            }
            out.write(activate<C>(values, fold, constants...));
        }
    }
}

}  // namespace leeboard
