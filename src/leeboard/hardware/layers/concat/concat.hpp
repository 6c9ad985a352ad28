// Joins the channels of several streams, widening each to the output's datatype.
#pragma once

#include "elements.hpp"

namespace leeboard {

template <class C>
using Joined = Beat<typename C::Output, C::SIMD>;

// The streams are the inputs and then the output, so the output is what remains at the end.
template <class C>
inline void gather(Joined<C> beat, unsigned, PartList<>, hls::stream<Joined<C>> &out) {
#pragma HLS inline
    out.write(beat);
}

template <class C, class T, unsigned FOLDS, class... Later, class In, class... Others>
inline void gather(Joined<C> beat, unsigned fold, PartList<Part<T, FOLDS>, Later...>, In &first,
                   Others &...others) {
#pragma HLS inline
    if (fold < FOLDS) {
        const auto narrow = first.read();
        for (unsigned lane = 0; lane < C::SIMD; lane++) {
#pragma HLS unroll
            set_lane<typename C::Output>(beat, lane, get_lane<T>(narrow, lane));
        }
    }
    // Once its part has been read, `fold` wraps to a number that no later part holds.
    gather<C>(beat, fold - FOLDS, PartList<Later...>(), others...);
}

template <class C, class... Streams>
void concat(Streams &...streams) {
    for (unsigned vector = 0; vector < C::VECTORS; vector++) {
        for (unsigned fold = 0; fold < C::FOLDS; fold++) {
#pragma HLS pipeline II=1 style=flp
            gather<C>(0, fold, typename C::Parts(), streams...);
        }
    }
}

}  // namespace leeboard
