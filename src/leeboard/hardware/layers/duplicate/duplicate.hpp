// Sends each beat to every output.
#pragma once

#include "elements.hpp"

namespace leeboard {

template <class Bits>
inline void write_each(const Bits &) {}

template <class Bits, class... Others>
inline void write_each(const Bits &beat, hls::stream<Bits> &first, Others &...others) {
#pragma HLS inline
    first.write(beat);
    write_each(beat, others...);
}

template <class C, class Bits, class... Outs>
void duplicate(hls::stream<Bits> &in, Outs &...outs) {
    for (unsigned beat = 0; beat < C::BEATS; beat++) {
#pragma HLS pipeline II=1 style=flp
        write_each(in.read(), outs...);
    }
}

}  // namespace leeboard
