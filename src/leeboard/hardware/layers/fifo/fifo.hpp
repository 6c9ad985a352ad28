// A FIFO only passes beats on: its depth is that of its output stream, which the top level sets.
#pragma once

#include "elements.hpp"

namespace leeboard {

template <class C, class Bits>
void fifo(hls::stream<Bits> &in, hls::stream<Bits> &out) {
#pragma HLS inline
    forward<C::BEATS>(in, out);
}

}  // namespace leeboard
