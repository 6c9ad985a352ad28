// The vector-vector unit: a depthwise convolution. Each cycle, PE channels take SIMD taps.
#pragma once

#include "activation.hpp"
#include "product.hpp"

namespace leeboard {

template <class C, unsigned SIZE, class... Constants>
void vvau(Stream<typename C::Input, C::SIMD * C::PE> &in,
          Stream<typename C::Output, C::PE> &out,
          const Word (&weights)[SIZE], const Constants &...activation) {
    using Sum = Value<typename C::Accumulator>;
    constexpr unsigned STEPS = C::TAPS / C::SIMD;
    Sum sums[C::PE];
#pragma HLS array_partition variable=sums type=complete

    for (unsigned pixel = 0; pixel < C::PIXELS; pixel++) {
        for (unsigned group = 0; group < C::CHANNELS / C::PE; group++) {
            for (unsigned step = 0; step < STEPS; step++) {
#pragma HLS pipeline II=1 style=flp
                const auto beat = in.read();
                const Row<typename C::Weight, C::PE * C::SIMD> row(weights, group * STEPS + step);
                for (unsigned pe = 0; pe < C::PE; pe++) {
#pragma HLS unroll
                    if (step == 0) sums[pe] = 0;
                    for (unsigned tap = 0; tap < C::SIMD; tap++) {
#pragma HLS unroll
                        const auto input = get_lane<typename C::Input>(beat, tap * C::PE + pe);
                        sums[pe] += product(input, row[pe * C::SIMD + tap], typename C::Multiplier());
                    }
                }
                if (step == STEPS - 1) out.write(activate<C>(sums, group, activation...));
            }
        }
    }
}

}  // namespace leeboard
