// A transpose, one block at a time. `Order` gives the place in its block of each output: in elements
// if a beat holds whole blocks and is only WIRED, and else in beats.
//
// Where the last axis changes, each lane has a bank. Beats are stored rotated, by one more lane
// after each BANK_STRIDE of them, so that the elements of an output lie in different banks.
#pragma once

#include "elements.hpp"

namespace leeboard {

template <unsigned TURNS, unsigned STRIDE>
struct Loop {};

// Nested loops, the outermost first, as a counter.
template <class... Each>
struct Loops {
    unsigned place() const { return 0; }
    bool step() { return true; }
};

template <unsigned TURNS, unsigned STRIDE, class... Inner>
struct Loops<Loop<TURNS, STRIDE>, Inner...> {
    unsigned turn = 0;
    Loops<Inner...> inner;

    unsigned place() const { return turn * STRIDE + inner.place(); }

    // Moves on, and says whether all loops have started again.
    bool step() {
#pragma HLS inline
        if (!inner.step()) return false;
        turn = turn == TURNS - 1 ? 0 : turn + 1;
        return turn == 0;
    }
};

template <class C>
struct Shuffle {
    static constexpr unsigned BITS = C::Input::BITS, PART = BITS * C::LANES / C::BANKS;
    using Bits = Beat<typename C::Input, C::LANES>;
    using Banks = ap_uint<PART>[C::BANKS][C::BLOCK];

    static void rewire(hls::stream<Bits> &in, hls::stream<Bits> &out) {
        for (unsigned beat = 0; beat < C::BEATS; beat++) {
#pragma HLS pipeline II=1 style=flp
            const Bits given = in.read();
            Bits sent = 0;
            typename C::Order order;
            for (unsigned lane = 0; lane < C::LANES; lane++) {
#pragma HLS unroll
                const unsigned from = lane / C::BLOCK * C::BLOCK + order.place();
                sent.range(lane * BITS + BITS - 1, lane * BITS) =
                    ap_uint<BITS>(given.range(from * BITS + BITS - 1, from * BITS));
                order.step();
            }
            out.write(sent);
        }
    }

    static void fill(hls::stream<Bits> &in, Banks &banks) {
        Loops<Loop<C::BANKS, 1>, Loop<C::BANK_STRIDE, 0>> rotation;
        for (unsigned word = 0; word < C::BLOCK; word++) {
#pragma HLS pipeline II=1 style=flp
            const Bits given = in.read();
            for (unsigned bank = 0; bank < C::BANKS; bank++) {
#pragma HLS unroll
                const unsigned part = (bank + C::BANKS - rotation.place()) % C::BANKS;
                banks[bank][word] = given.range(part * PART + PART - 1, part * PART);
            }
            rotation.step();
        }
    }

    static void drain(const Banks &banks, hls::stream<Bits> &out) {
        Loops<Loop<C::BANKS, 1>, Loop<C::SAME_LANE, 0>> lane;
        typename C::Order order;
        for (unsigned word = 0; word < C::BLOCK; word++) {
#pragma HLS pipeline II=1 style=flp
            Bits sent = 0;
            for (unsigned bank = 0; bank < C::BANKS; bank++) {
#pragma HLS unroll
                const unsigned part = (bank + C::BANKS - lane.place()) % C::BANKS;
                sent.range(part * PART + PART - 1, part * PART) =
                    banks[bank][order.place() + part * C::BANK_STRIDE];
            }
            out.write(sent);
            order.step();
            lane.step();
        }
    }

    // Between two dataflow processes the banks are double, so a block comes while one leaves.
    static void reorder(hls::stream<Bits> &in, hls::stream<Bits> &out) {
        for (unsigned block = 0; block < C::BEATS / C::BLOCK; block++) {
#pragma HLS dataflow
            Banks banks;
#pragma HLS array_partition variable=banks dim=1 type=complete
            fill(in, banks);
            drain(banks, out);
        }
    }
};

template <class C, class Bits>
void shuffle(hls::stream<Bits> &in, hls::stream<Bits> &out) {
    if (C::WIRED)
        Shuffle<C>::rewire(in, out);
    else
        Shuffle<C>::reorder(in, out);
}

}  // namespace leeboard
