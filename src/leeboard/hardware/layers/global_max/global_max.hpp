// The maximum of each channel over a whole image.
#pragma once

#include "elements.hpp"

namespace leeboard {

template <class C, class Bits>
void global_max(hls::stream<Bits> &in, hls::stream<Bits> &out) {
    using Input = typename C::Input;
    constexpr unsigned FOLDS = C::CHANNELS / C::PE;
    Bits maxima[FOLDS];

    for (unsigned image = 0; image < C::IMAGES; image++) {
        for (unsigned pixel = 0; pixel < C::PIXELS; pixel++) {
            for (unsigned fold = 0; fold < FOLDS; fold++) {
#pragma HLS pipeline II=1 style=flp
                const Bits beat = in.read();
                Bits best = pixel == 0 ? beat : maxima[fold];
                for (unsigned pe = 0; pe < C::PE; pe++) {
#pragma HLS unroll
                    const auto value = get_lane<Input>(beat, pe);
                    if (value > get_lane<Input>(best, pe)) set_lane<Input>(best, pe, value);
                }
                maxima[fold] = best;
                if (pixel == C::PIXELS - 1) out.write(best);
            }
        }
    }
}

}  // namespace leeboard
