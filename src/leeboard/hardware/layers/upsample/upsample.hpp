// Nearest-neighbour upsampling by whole factors. A pixel is FOLDS beats.
#pragma once

#include "elements.hpp"

namespace leeboard {

template <class C, class Bits, unsigned DEPTH>
void upsample(hls::stream<Bits> &in, hls::stream<Bits> &out, Bits (&line)[DEPTH]) {
    for (unsigned y = 0; y < C::HEIGHT; y++) {
        for (unsigned down = 0; down < C::FACTOR_H; down++) {
            for (unsigned x = 0; x < C::WIDTH; x++) {
                for (unsigned across = 0; across < C::FACTOR_W; across++) {
                    for (unsigned fold = 0; fold < C::FOLDS; fold++) {
#pragma HLS pipeline II=1 style=flp
                        // Where rows are not repeated, one pixel is all that is kept.
                        const unsigned slot = C::FACTOR_H > 1 ? x * C::FOLDS + fold : fold;
                        const bool is_new = down == 0 && across == 0;
                        const Bits beat = is_new ? in.read() : line[slot];
                        if (is_new) line[slot] = beat;
                        out.write(beat);
                    }
                }
            }
        }
    }
}

}  // namespace leeboard
