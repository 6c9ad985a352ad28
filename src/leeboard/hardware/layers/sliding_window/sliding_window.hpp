// The sliding window. The image passes through a ring of lines, which fills while windows are sent.
// Positions count beats from the start of the frame; a pixel is FOLDS beats.
#pragma once

#include "elements.hpp"

namespace leeboard {

// Counts to N - 1, and says when it has wrapped.
template <unsigned N>
inline bool wraps(unsigned &counter) {
#pragma HLS inline
    counter = counter == N - 1 ? 0 : counter + 1;
    return counter == 0;
}

// Where the next beat to send lies in its window.
template <class C>
struct WindowCursor {
    unsigned row = 0, column = 0, fold = 0;

    unsigned offset() const {
        return (row * C::DILATION_H * C::WIDTH + column * C::DILATION_W) * C::FOLDS + fold;
    }

    // Moves on, and says whether the window is finished.
    bool step() {
#pragma HLS inline
        if (C::DEPTHWISE)
            return wraps<C::KERNEL_W>(column) && wraps<C::KERNEL_H>(row) && wraps<C::FOLDS>(fold);
        return wraps<C::FOLDS>(fold) && wraps<C::KERNEL_W>(column) && wraps<C::KERNEL_H>(row);
    }
};

template <class C, class Bits, unsigned DEPTH>
void sliding_window(hls::stream<Bits> &in, hls::stream<Bits> &out, Bits (&lines)[DEPTH]) {
    constexpr unsigned BEATS = C::HEIGHT * C::WIDTH * C::FOLDS;
    constexpr unsigned TO_NEXT_WINDOW = C::STRIDE_W * C::FOLDS;
    constexpr unsigned TO_NEXT_ROW =
        C::STRIDE_H * C::WIDTH * C::FOLDS - (C::OUT_W - 1) * TO_NEXT_WINDOW;
    const auto in_ring = [](unsigned slot) { return slot < DEPTH ? slot : slot - DEPTH; };

    WindowCursor<C> cursor;
    unsigned received = 0, received_slot = 0;
    unsigned corner = 0, corner_slot = 0;  // Nothing before the window's corner is needed again.
    unsigned out_row = 0, out_column = 0;
    bool all_sent = false;

    // A stride can leave rows and columns after the last window, and they have to be read too.
    while (!all_sent || received < BEATS) {
#pragma HLS pipeline II=1 style=flp
        const bool can_send = !all_sent && corner + cursor.offset() < received;
        const bool has_room = received < BEATS && (all_sent || received < corner + DEPTH);

        if (can_send) {
            out.write(lines[in_ring(corner_slot + cursor.offset())]);
            if (cursor.step()) {
                const bool row_ends = wraps<C::OUT_W>(out_column);
                const unsigned jump = row_ends ? TO_NEXT_ROW : TO_NEXT_WINDOW;
                all_sent = row_ends && wraps<C::OUT_H>(out_row);
                corner += jump;
                corner_slot = in_ring(corner_slot + jump);
            }
        }
        // Reading ahead never holds up a beat that could be sent.
        if (has_room && (!can_send || !in.empty())) {
            lines[received_slot] = in.read();
            wraps<DEPTH>(received_slot);
            received++;
        }
    }
}

// A shift register of DEPTH beats, less the one at its end.
template <class Bits, unsigned DEPTH>
struct DelayLine {
    static constexpr unsigned WORDS = DEPTH > 1 ? DEPTH - 1 : 1;
    Bits ring[WORDS];
    unsigned slot = 0;

    Bits shift(const Bits &given) {
#pragma HLS inline
        if (DEPTH == 1) return given;
        const Bits oldest = ring[slot];
        ring[slot] = given;
        wraps<WORDS>(slot);
        return oldest;
    }
};

// A parallel window: the image is shifted through delay lines whose ends are the taps, which are
// sent in one beat wherever a window ends. Taps are ALONG beats apart in a row, and rows DOWN.
template <class C, int IN_BITS, int OUT_BITS>
void sliding_window(hls::stream<ap_uint<IN_BITS>> &in, hls::stream<ap_uint<OUT_BITS>> &out) {
    using Bits = ap_uint<IN_BITS>;
    constexpr unsigned TAPS = C::KERNEL_H * C::KERNEL_W;
    constexpr unsigned REACH_H = (C::KERNEL_H - 1) * C::DILATION_H;
    constexpr unsigned REACH_W = (C::KERNEL_W - 1) * C::DILATION_W;
    DelayLine<Bits, C::ALONG> along[C::KERNEL_H][C::KERNEL_W];
#pragma HLS array_partition variable=along dim=0 type=complete
    DelayLine<Bits, C::DOWN> down[C::KERNEL_H];
#pragma HLS array_partition variable=down type=complete
    Bits taps[TAPS + 1];
#pragma HLS array_partition variable=taps type=complete

    for (unsigned y = 0; y < C::HEIGHT; y++) {
        for (unsigned x = 0; x < C::WIDTH; x++) {
            for (unsigned fold = 0; fold < C::FOLDS; fold++) {
#pragma HLS pipeline II=1 style=flp
                taps[TAPS] = in.read();
                ap_uint<OUT_BITS> window = 0;
                for (unsigned tap = 0; tap < TAPS; tap++) {
#pragma HLS unroll
                    const unsigned row = tap / C::KERNEL_W, column = tap % C::KERNEL_W;
                    if (tap == TAPS - 1)
                        taps[tap] = taps[TAPS];
                    else if (column == C::KERNEL_W - 1)
                        taps[tap] = down[row].shift(taps[tap + 1]);
                    else
                        taps[tap] = along[row][column].shift(taps[tap + 1]);
                    window.range(tap * IN_BITS + IN_BITS - 1, tap * IN_BITS) = taps[tap];
                }
                const bool row_ends = y >= REACH_H && (y - REACH_H) % C::STRIDE_H == 0;
                if (row_ends && x >= REACH_W && (x - REACH_W) % C::STRIDE_W == 0) out.write(window);
            }
        }
    }
}

}  // namespace leeboard
