// Surrounds an image with zeros. A pixel is FOLDS beats.
#pragma once

#include "elements.hpp"

namespace leeboard {

template <class C, class Bits>
void padding(hls::stream<Bits> &in, hls::stream<Bits> &out) {
    for (unsigned y = 0; y < C::TOP + C::HEIGHT + C::BOTTOM; y++) {
        for (unsigned x = 0; x < C::LEFT + C::WIDTH + C::RIGHT; x++) {
            for (unsigned fold = 0; fold < C::FOLDS; fold++) {
#pragma HLS pipeline II=1 style=flp
                // Before the image, the unsigned difference wraps to a large number.
                const bool inside = y - C::TOP < C::HEIGHT && x - C::LEFT < C::WIDTH;
                out.write(inside ? in.read() : Bits(0));
            }
        }
    }
}

}  // namespace leeboard
