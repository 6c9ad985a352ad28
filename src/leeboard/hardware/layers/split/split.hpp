// Deals the channels of each vector out to several streams.
#pragma once

#include "elements.hpp"

namespace leeboard {

template <class Bits>
inline void deal(const Bits &, unsigned, PartList<>) {}

template <class Bits, class T, unsigned FOLDS, class... Later, class... Others>
inline void deal(const Bits &beat, unsigned fold, PartList<Part<T, FOLDS>, Later...>,
                 hls::stream<Bits> &first, Others &...others) {
#pragma HLS inline
    if (fold < FOLDS)
        first.write(beat);
    else
        deal(beat, fold - FOLDS, PartList<Later...>(), others...);
}

template <class C, class Bits, class... Outs>
void split(hls::stream<Bits> &in, Outs &...outs) {
    for (unsigned vector = 0; vector < C::VECTORS; vector++) {
        for (unsigned fold = 0; fold < C::FOLDS; fold++) {
#pragma HLS pipeline II=1 style=flp
            deal(in.read(), fold, typename C::Parts(), outs...);
        }
    }
}

}  // namespace leeboard
