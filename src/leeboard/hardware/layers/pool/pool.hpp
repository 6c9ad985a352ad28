// Reduces depthwise windows to their maximum, or to their sum shifted right.
#pragma once

#include "elements.hpp"

namespace leeboard {

template <class C>
void pool(Stream<typename C::Input, C::PE> &in, Stream<typename C::Output, C::PE> &out) {
    using Result = Value<typename C::Accumulator>;
    Result results[C::PE];
#pragma HLS array_partition variable=results type=complete

    for (unsigned window = 0; window < C::WINDOWS; window++) {
        for (unsigned tap = 0; tap < C::TAPS; tap++) {
#pragma HLS pipeline II=1 style=flp
            const auto beat = in.read();
            Beat<typename C::Output, C::PE> reduced = 0;
            for (unsigned pe = 0; pe < C::PE; pe++) {
#pragma HLS unroll
                const Result value = get_lane<typename C::Input>(beat, pe);
                if (tap == 0)
                    results[pe] = value;
                else if (C::MAXIMUM)
                    results[pe] = value > results[pe] ? value : results[pe];
                else
                    results[pe] += value;
                set_lane<typename C::Output>(reduced, pe, results[pe] >> C::SHIFT);
            }
            if (tap == C::TAPS - 1) out.write(reduced);
        }
    }
}

}  // namespace leeboard
