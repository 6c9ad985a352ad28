// Keeps OUT_H x OUT_W pixels of each image, from row TOP and column LEFT. A pixel is FOLDS beats.
#pragma once

#include "elements.hpp"

namespace leeboard {

template <class C, class Bits>
void crop(hls::stream<Bits> &in, hls::stream<Bits> &out) {
    for (unsigned image = 0; image < C::IMAGES; image++) {
        for (unsigned y = 0; y < C::IN_H; y++) {
            for (unsigned x = 0; x < C::IN_W; x++) {
                for (unsigned fold = 0; fold < C::FOLDS; fold++) {
#pragma HLS pipeline II=1 style=flp
                    const Bits beat = in.read();
                    // Before the kept part, the unsigned difference wraps to a large number.
                    if (y - C::TOP < C::OUT_H && x - C::LEFT < C::OUT_W) out.write(beat);
                }
            }
        }
    }
}

}  // namespace leeboard
