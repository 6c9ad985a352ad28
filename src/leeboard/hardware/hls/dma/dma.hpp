// Ports for AMD's AXI DMA: each frame is a packet, whose last beat has `last` set.
#pragma once

#include <ap_axi_sdata.h>
#include <hls_stream.h>

namespace leeboard {

// Frames have a fixed length, so an input's `last` is not read.
template <unsigned BEATS, class Packet, int WIDTH>
void from_packet(hls::stream<Packet> &in, hls::stream<ap_uint<WIDTH>> &out) {
    for (unsigned beat = 0; beat < BEATS; beat++) {
#pragma HLS pipeline II=1 style=flp
        out.write(ap_uint<WIDTH>(in.read().data));
    }
}

template <unsigned BEATS, int WIDTH, class Packet>
void to_packet(hls::stream<ap_uint<WIDTH>> &in, hls::stream<Packet> &out) {
    for (unsigned beat = 0; beat < BEATS; beat++) {
#pragma HLS pipeline II=1 style=flp
        Packet transfer;
        transfer.data = in.read();
        transfer.keep = -1;
        transfer.strb = -1;
        transfer.last = beat == BEATS - 1;
        out.write(transfer);
    }
}

}  // namespace leeboard
