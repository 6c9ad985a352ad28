// The sum of each channel over a whole image.
#pragma once

#include "elements.hpp"

namespace leeboard {

template <class C>
void global_pool(Stream<typename C::Input, C::PE> &in, Stream<typename C::Output, C::PE> &out) {
    using Output = typename C::Output;
    constexpr unsigned FOLDS = C::CHANNELS / C::PE;
    Beat<Output, C::PE> totals[FOLDS];

    for (unsigned image = 0; image < C::IMAGES; image++) {
        for (unsigned pixel = 0; pixel < C::PIXELS; pixel++) {
            for (unsigned fold = 0; fold < FOLDS; fold++) {
#pragma HLS pipeline II=1 style=flp
                const auto beat = in.read();
                auto sums = pixel == 0 ? Beat<Output, C::PE>(0) : totals[fold];
                for (unsigned pe = 0; pe < C::PE; pe++) {
#pragma HLS unroll
                    const auto value = get_lane<typename C::Input>(beat, pe);
                    set_lane<Output>(sums, pe, get_lane<Output>(sums, pe) + value);
                }
                totals[fold] = sums;
                if (pixel == C::PIXELS - 1) out.write(sums);
            }
        }
    }
}

}  // namespace leeboard
