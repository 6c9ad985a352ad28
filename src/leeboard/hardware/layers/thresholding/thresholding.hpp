// Thresholds that stand alone, for PE channels a cycle.
#pragma once

#include "activation.hpp"

namespace leeboard {

template <class C, unsigned SIZE>
void thresholding(Stream<typename C::Input, C::PE> &in, Stream<typename C::Output, C::PE> &out,
                  const Word (&thresholds)[SIZE]) {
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
            out.write(activate<C>(values, fold, thresholds));
        }
    }
}

}  // namespace leeboard
