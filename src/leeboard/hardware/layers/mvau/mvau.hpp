// The matrix-vector unit. Each cycle, PE outputs each take SIMD terms of their dot product.
#pragma once

#include "activation.hpp"
#include "product.hpp"

namespace leeboard {

template <class C, unsigned SIZE, class... Constants>
void mvau(Stream<typename C::Input, C::SIMD> &in, Stream<typename C::Output, C::PE> &out,
          const Word (&weights)[SIZE], const Constants &...activation) {
    using Sum = Value<typename C::Accumulator>;
    constexpr unsigned INPUT_FOLDS = C::MW / C::SIMD, OUTPUT_FOLDS = C::MH / C::PE;

    // A vector is read once, and replayed for each later group of outputs.
    Beat<typename C::Input, C::SIMD> replay[INPUT_FOLDS];
    Sum sums[C::PE];
#pragma HLS array_partition variable=sums type=complete

    for (unsigned vector = 0; vector < C::VECTORS; vector++) {
        for (unsigned group = 0; group < OUTPUT_FOLDS; group++) {
            for (unsigned fold = 0; fold < INPUT_FOLDS; fold++) {
#pragma HLS pipeline II=1 style=flp
                const auto beat = group == 0 ? in.read() : replay[fold];
                if (group == 0) replay[fold] = beat;

                Value<typename C::Input> inputs[C::SIMD];
#pragma HLS array_partition variable=inputs type=complete
                for (unsigned lane = 0; lane < C::SIMD; lane++) {
#pragma HLS unroll
                    inputs[lane] = get_lane<typename C::Input>(beat, lane);
                }

                const Row<typename C::Weight, C::PE * C::SIMD> tile(weights,
                                                                    group * INPUT_FOLDS + fold);
                for (unsigned pe = 0; pe < C::PE; pe++) {
#pragma HLS unroll
                    Sum sum = fold == 0 ? Sum(0) : sums[pe];
                    for (unsigned lane = 0; lane < C::SIMD; lane++) {
#pragma HLS unroll
                        const auto weight = tile[pe * C::SIMD + lane];
                        sum += product(inputs[lane], weight, typename C::Multiplier());
                    }
                    sums[pe] = sum;
                }
                if (fold == INPUT_FOLDS - 1) out.write(activate<C>(sums, group, activation...));
            }
        }
    }
}

}  // namespace leeboard
