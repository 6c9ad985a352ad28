// The vector-vector unit: a depthwise convolution. Each cycle, PE channels take one tap.
#pragma once

#include "activation.hpp"
#include "product.hpp"

namespace leeboard {

template <class C, unsigned SIZE, class... Constants>
void vvau(Stream<typename C::Input, C::PE> &in, Stream<typename C::Output, C::PE> &out,
          const Word (&weights)[SIZE], const Constants &...activation) {
    using Sum = Value<typename C::Accumulator>;
    Sum sums[C::PE];
#pragma HLS array_partition variable=sums type=complete

    for (unsigned pixel = 0; pixel < C::PIXELS; pixel++) {
        for (unsigned group = 0; group < C::CHANNELS / C::PE; group++) {
            for (unsigned tap = 0; tap < C::TAPS; tap++) {
#pragma HLS pipeline II=1 style=flp
                const auto beat = in.read();
                const Row<typename C::Weight, C::PE> row(weights, group * C::TAPS + tap);
                for (unsigned pe = 0; pe < C::PE; pe++) {
#pragma HLS unroll
                    const auto input = get_lane<typename C::Input>(beat, pe);
                    if (tap == 0) sums[pe] = 0;
                    sums[pe] += product(input, row[pe], typename C::Multiplier());
                }
                if (tap == C::TAPS - 1) out.write(activate<C>(sums, group, activation...));
            }
        }
    }
}

}  // namespace leeboard
