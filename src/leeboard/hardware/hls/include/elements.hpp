// Datatypes, and how their elements sit in the beats of a stream: lane 0 in the lowest bits.
#pragma once

#include <ap_int.h>
#include <hls_stream.h>

namespace leeboard {

// A datatype has BITS, a Value to compute with, and the way between the two.
template <int N, class Number>
struct PlainInteger {
    static constexpr int BITS = N;
    using Value = Number;
    static Value decode(ap_uint<N> code) { return code; }
    static ap_uint<N> encode(Value value) { return value; }
};

template <int N>
using Int = PlainInteger<N, ap_int<N>>;
template <int N>
using UInt = PlainInteger<N, ap_uint<N>>;

struct Bipolar {
    static constexpr int BITS = 1;
    using Value = ap_int<2>;
    static Value decode(ap_uint<1> code) { return 2 * code - 1; }
    static ap_uint<1> encode(Value value) { return value > 0; }
};

// A float32 that is only compared. Its Value is an integer that sorts as the float does, with
// -0.0 equal to 0.0, and NaN below everything so that it reaches no threshold.
struct Float32 {
    static constexpr int BITS = 32;
    using Value = ap_int<32>;
    static Value decode(ap_uint<32> code) {
        const int infinity = 0x7f800000;
        const int magnitude = ap_uint<31>(code);
        const bool negative = code >> 31;
        if (magnitude > infinity) return -infinity - 1;
        return negative ? -magnitude : magnitude;
    }
};

template <class T>
using Value = typename T::Value;
template <class T, unsigned LANES>
using Beat = ap_uint<T::BITS * LANES>;
template <class T, unsigned LANES>
using Stream = hls::stream<Beat<T, LANES>>;

template <class T, int WIDTH>
inline Value<T> get_lane(const ap_uint<WIDTH> &beat, unsigned lane) {
#pragma HLS inline
    return T::decode(beat.range(lane * T::BITS + T::BITS - 1, lane * T::BITS));
}

template <class T, int WIDTH>
inline void set_lane(ap_uint<WIDTH> &beat, unsigned lane, Value<T> value) {
#pragma HLS inline
    beat.range(lane * T::BITS + T::BITS - 1, lane * T::BITS) = T::encode(value);
}

// The shares of a stream that is joined or split: FOLDS beats of each vector, of datatype T.
template <class T, unsigned FOLDS>
struct Part {};
template <class... Each>
struct PartList {};

// Passes a frame on, dropping or adding zeros at the top: an AXI-Stream port is whole bytes wide.
template <unsigned BEATS, int IN_WIDTH, int OUT_WIDTH>
void forward(hls::stream<ap_uint<IN_WIDTH>> &in, hls::stream<ap_uint<OUT_WIDTH>> &out) {
    for (unsigned beat = 0; beat < BEATS; beat++) {
#pragma HLS pipeline II=1 style=flp
        out.write(ap_uint<OUT_WIDTH>(in.read()));
    }
}

}  // namespace leeboard
