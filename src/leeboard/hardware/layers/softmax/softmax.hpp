// The softmax of each row in fixed point. Three rows are under way: one is searched for its greatest
// element, one is turned into powers, and one is divided by their sum.
#pragma once

#include "fixed_point.hpp"
#include "rom.hpp"

namespace leeboard {

// The product of an entry of `powers` for each digit of a distance below the greatest element.
template <class C, class Number, unsigned SIZE>
inline Number power_of(Number distance, const Word (&powers)[SIZE]) {
#pragma HLS inline
    constexpr unsigned ENTRIES = 1u << C::DIGIT_BITS, FRACTION = C::Output::BITS - 1;
    Number power = Number(distance >> C::DISTANCE_BITS) == 0 ? Number(Number(1) << FRACTION) : Number(0);
    for (unsigned place = 0; place < C::DIGITS; place++) {
#pragma HLS unroll
        const unsigned digit = Number(Number(distance >> (place * C::DIGIT_BITS)) & (ENTRIES - 1));
        const Row<typename C::Output, 1> factor(powers, place * ENTRIES + digit);
        power = rounded_product<FRACTION, Number>(power, factor[0]);
    }
    return power;
}

template <class C, unsigned POWERS, unsigned MASK>
void softmax(Stream<typename C::Input, C::SIMD> &in, Stream<typename C::Output, C::SIMD> &out,
             const Word (&powers)[POWERS], const Word (&mask)[MASK]) {
    using Input = typename C::Input;
    using Output = typename C::Output;
    using Number = ap_int<C::NUMBER_BITS>;
    const Number lowest = -Number(Number(1) << Input::BITS);

    Beat<Input, C::SIMD> elements[C::BEATS];
    ap_uint<C::SIMD> masked[C::BEATS];
    Beat<Output, C::SIMD> raised[C::BEATS];
    Number greatest = lowest, top = 0, sum = 0, factor = 0;
    unsigned mask_beat = 0;

    for (unsigned row = 0; row < C::ROWS + 2; row++) {
        for (unsigned beat = 0; beat < C::BEATS; beat++) {
#pragma HLS pipeline II=1 style=flp
            const bool reading = row < C::ROWS, raising = row > 0 && row <= C::ROWS;
            const auto codes = reading ? in.read() : Beat<Input, C::SIMD>(0);
            const Row<UInt<1>, C::SIMD> hidden(mask, mask_beat);
            Beat<Output, C::SIMD> results = 0, new_powers = 0;
            ap_uint<C::SIMD> new_mask = 0;
            for (unsigned lane = 0; lane < C::SIMD; lane++) {
#pragma HLS unroll
                if (row > 1) {
                    const Number power = get_lane<Output>(raised[beat], lane);
                    const Number share = rounded_product<C::RECIPROCAL_BITS, Number>(power, factor);
                    set_lane<Output>(results, lane, Value<Output>(share));
                }
                if (raising && get_lane<UInt<1>>(masked[beat], lane) == 0) {
                    const Number element = get_lane<Input>(elements[beat], lane);
                    const Number power = power_of<C, Number>(top - element, powers);
                    set_lane<Output>(new_powers, lane, Value<Output>(power));
                    sum = sum + power;
                }
                const Number value = get_lane<Input>(codes, lane);
                if (hidden[lane] == 0 && value > greatest) greatest = value;
                set_lane<UInt<1>>(new_mask, lane, hidden[lane]);
            }
            if (row > 1) out.write(results);
            elements[beat] = codes, masked[beat] = new_mask, raised[beat] = new_powers;
            mask_beat = mask_beat + 1 == C::MASK_BEATS ? 0 : mask_beat + 1;
            if (beat == C::BEATS - 1) {
                factor = reciprocal<Output::BITS - 2, C::RECIPROCAL_BITS + 1, Number>(sum);
                top = greatest, greatest = lowest, sum = 0;
            }
        }
    }
}

}  // namespace leeboard
