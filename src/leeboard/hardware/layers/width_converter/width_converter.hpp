// Regroups a stream into beats of another width. Both widths are whole numbers of a common chunk,
// and the side with more beats moves one every cycle.
#pragma once

#include "elements.hpp"

namespace leeboard {

template <class C, int IN_WIDTH, int OUT_WIDTH>
void width_converter(hls::stream<ap_uint<IN_WIDTH>> &in, hls::stream<ap_uint<OUT_WIDTH>> &out) {
    using Chunk = UInt<C::CHUNK_BITS>;
    constexpr unsigned IN = IN_WIDTH / C::CHUNK_BITS, OUT = OUT_WIDTH / C::CHUNK_BITS;
    Value<Chunk> held[IN + OUT - 1] = {};
#pragma HLS array_partition variable=held type=complete
    unsigned count = 0;

    for (unsigned cycle = 0; cycle < C::CYCLES; cycle++) {
#pragma HLS pipeline II=1 style=flp
        if (count < OUT) {
            const ap_uint<IN_WIDTH> beat = in.read();
            for (unsigned i = 0; i < IN; i++) {
#pragma HLS unroll
                held[count + i] = get_lane<Chunk>(beat, i);
            }
            count += IN;
        }
        if (count >= OUT) {
            ap_uint<OUT_WIDTH> beat = 0;
            for (unsigned i = 0; i < OUT; i++) {
#pragma HLS unroll
                set_lane<Chunk>(beat, i, held[i]);
            }
            out.write(beat);
            for (unsigned i = 0; i + 1 < IN; i++) {
#pragma HLS unroll
                held[i] = held[i + OUT];
            }
            count -= OUT;
        }
    }
}

}  // namespace leeboard
