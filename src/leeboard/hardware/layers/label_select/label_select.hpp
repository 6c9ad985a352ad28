// The indices of each vector's K largest values, largest first, and lowest index first on a tie.
#pragma once

#include "elements.hpp"

namespace leeboard {

// Inserts a score into the sorted list of the best so far. Labels come in rising order, so places
// from `label` on are still empty, and an equal score stays behind those before it.
template <unsigned K, class Score, class Label>
inline void insert_label(Score (&scores)[K], Label (&labels)[K], Score score, unsigned label) {
#pragma HLS inline
    for (unsigned place = K; place-- > 0;) {
#pragma HLS unroll
        if (place > 0 && (place > label || score > scores[place - 1])) {
            scores[place] = scores[place - 1];
            labels[place] = labels[place - 1];
        } else if (place == label || score > scores[place]) {
            scores[place] = score;
            labels[place] = label;
        }
    }
}

template <class C>
void label_select(Stream<typename C::Input, C::PE> &in, Stream<typename C::Output, 1> &out) {
    Value<typename C::Input> scores[C::K] = {};
    Value<typename C::Output> labels[C::K] = {};
#pragma HLS array_partition variable=scores type=complete
#pragma HLS array_partition variable=labels type=complete

    for (unsigned vector = 0; vector < C::VECTORS; vector++) {
        for (unsigned first = 0; first < C::LABELS; first += C::PE) {
#pragma HLS pipeline II=1 style=flp
            const auto beat = in.read();
            for (unsigned pe = 0; pe < C::PE; pe++) {
#pragma HLS unroll
                insert_label(scores, labels, get_lane<typename C::Input>(beat, pe), first + pe);
            }
        }
        for (unsigned place = 0; place < C::K; place++) {
#pragma HLS pipeline II=1 style=flp
            out.write(C::Output::encode(labels[place]));
        }
    }
}

}  // namespace leeboard
