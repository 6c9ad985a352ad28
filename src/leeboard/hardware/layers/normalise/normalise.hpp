// LayerNorm or RMSNorm of each row in fixed point, with no weights. Two rows are under way: one is
// summed, and one is divided by its spread.
#pragma once

#include "fixed_point.hpp"

namespace leeboard {

template <class C>
void normalise(Stream<typename C::Input, C::SIMD> &in, Stream<typename C::Output, C::SIMD> &out) {
    using Input = typename C::Input;
    using Output = typename C::Output;
    using Number = ap_int<C::NUMBER_BITS>;
    const Number length = C::BEATS * C::SIMD;
    const Number epsilon = Number(C::EPSILON) << C::EPSILON_SHIFT;

    Beat<Input, C::SIMD> elements[C::BEATS];
    Number sum = 0, squares = 0, centre = 0, factor = 0;

    for (unsigned row = 0; row < C::ROWS + 1; row++) {
        for (unsigned beat = 0; beat < C::BEATS; beat++) {
#pragma HLS pipeline II=1 style=flp
            const auto codes = row < C::ROWS ? in.read() : Beat<Input, C::SIMD>(0);
            Beat<Output, C::SIMD> results = 0;
            for (unsigned lane = 0; lane < C::SIMD; lane++) {
#pragma HLS unroll
                if (row > 0) {
                    const Number element = get_lane<Input>(elements[beat], lane);
                    const Number deviation = length * element - centre;
                    const Number result = rounded_product<C::SHIFT, Number>(deviation, factor);
                    set_lane<Output>(results, lane, Value<Output>(result));
                }
                const Number value = get_lane<Input>(codes, lane);
                if (C::CENTRED) sum = sum + value;
                squares = squares + value * value;
            }
            if (row > 0) out.write(results);
            elements[beat] = codes;
            if (beat == C::BEATS - 1) {
                const Number spread = length * squares - sum * sum;
                const Number radicand = Number(spread << (2 * C::ROOT_SHIFT)) + epsilon;
                const Number root = square_root<C::ROOT_BITS, Number>(radicand);
                factor = reciprocal<C::START, C::STEPS, Number>(root);
                centre = sum, sum = 0, squares = 0;
            }
        }
    }
}

}  // namespace leeboard
