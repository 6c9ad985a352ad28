// Constants, packed into 64-bit words and read one row a cycle.
//
// Lane 0 is in the lowest bits, and no element straddles two words. A long row takes whole words,
// which the layer reshapes into one wide port; short rows share a word, a power of two of them.
#pragma once

#include <stdint.h>

#include "elements.hpp"

namespace leeboard {

using Word = uint64_t;

constexpr unsigned power_of_two_within(unsigned n) {
    return n < 2 ? 1 : 2 * power_of_two_within(n / 2);
}

template <class T, unsigned LANES>
class Row {
    static constexpr unsigned LANES_A_WORD = 64 / T::BITS;
    static constexpr unsigned WORDS = (LANES + LANES_A_WORD - 1) / LANES_A_WORD;
    static constexpr unsigned ROWS_A_WORD = power_of_two_within(LANES_A_WORD / LANES);
    Word words[WORDS];

public:
    template <unsigned SIZE>
    Row(const Word (&rom)[SIZE], unsigned row) {
#pragma HLS inline
#pragma HLS array_partition variable=words type=complete
        for (unsigned word = 0; word < WORDS; word++) {
#pragma HLS unroll
            const Word stored = rom[row / ROWS_A_WORD * WORDS + word];
            words[word] = stored >> (row % ROWS_A_WORD * LANES * T::BITS);
        }
    }

    Value<T> operator[](unsigned lane) const {
#pragma HLS inline
        return T::decode(words[lane / LANES_A_WORD] >> (lane % LANES_A_WORD * T::BITS));
    }
};

}  // namespace leeboard
