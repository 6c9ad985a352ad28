// The product of two streams. The matrices of a batch are loaded, and then serve ROWS vectors each.
#pragma once

#include "activation.hpp"
#include "product.hpp"

namespace leeboard {

template <class C>
void matmul(Stream<typename C::Input, C::SIMD> &in,
            Stream<typename C::Weight, C::TRANSPOSED ? C::SIMD : C::PE> &matrices,
            Stream<typename C::Output, C::PE> &out) {
    using Weight = typename C::Weight;
    using Sum = Value<typename C::Output>;
    constexpr unsigned STEPS = C::MW / C::SIMD, FOLDS = C::MH / C::PE;
    // A step reads one word of every bank, and a beat fills one word of one bank.
    constexpr unsigned BANKS = C::TRANSPOSED ? C::PE : C::SIMD;
    constexpr unsigned LINES = C::TRANSPOSED ? C::MH : C::MW;
    constexpr unsigned LINE_BEATS = C::TRANSPOSED ? STEPS : FOLDS;

    Beat<Weight, C::TRANSPOSED ? C::SIMD : C::PE> banks[BANKS][C::HEADS * FOLDS * STEPS];
#pragma HLS array_partition variable=banks type=complete dim=1
    Beat<typename C::Input, C::SIMD> replay[STEPS];
    Sum sums[C::PE];
#pragma HLS array_partition variable=sums type=complete

    for (unsigned batch = 0; batch < C::BATCHES; batch++) {
        for (unsigned line = 0; line < LINES; line++) {
            for (unsigned head = 0; head < C::HEADS; head++) {
                for (unsigned beat = 0; beat < LINE_BEATS; beat++) {
#pragma HLS pipeline II=1 style=flp
                    const unsigned fold = C::TRANSPOSED ? line / BANKS : beat;
                    const unsigned step = C::TRANSPOSED ? beat : line / BANKS;
                    banks[line % BANKS][(head * FOLDS + fold) * STEPS + step] = matrices.read();
                }
            }
        }
        for (unsigned vector = 0; vector < C::ROWS * C::HEADS; vector++) {
            for (unsigned fold = 0; fold < FOLDS; fold++) {
                for (unsigned step = 0; step < STEPS; step++) {
#pragma HLS pipeline II=1 style=flp
                    const auto beat = fold == 0 ? in.read() : replay[step];
                    if (fold == 0) replay[step] = beat;

                    const unsigned word = (vector % C::HEADS * FOLDS + fold) * STEPS + step;
                    for (unsigned pe = 0; pe < C::PE; pe++) {
#pragma HLS unroll
                        Sum sum = step == 0 ? Sum(0) : sums[pe];
                        for (unsigned lane = 0; lane < C::SIMD; lane++) {
#pragma HLS unroll
                            const auto weight = get_lane<Weight>(
                                banks[C::TRANSPOSED ? pe : lane][word], C::TRANSPOSED ? lane : pe);
                            const auto input = get_lane<typename C::Input>(beat, lane);
                            sum += product(input, weight, typename C::Multiplier());
                        }
                        sums[pe] = sum;
                    }
                    if (step == STEPS - 1) out.write(activate<C>(sums, fold));
                }
            }
        }
    }
}

}  // namespace leeboard
